#pragma once

#include <map>

#include "bridge/base/throttle.h"
#include "bridge/store/queues.h"

namespace topicbridge {

// Removes history that is too old or that must make room, and merges the small rows of the rest. A slow
// stream has a row for each message, and millions of those would slow every start and every search.
//
// It works only just after a commit, when all that it has changed before is on the disk.
//
// Threading: use only on the loop.
class HistorySweeper {
 public:
  explicit HistorySweeper(Queues& queues) : queues_(queues) {}

  // Call once a second.
  void tick();
  void afterCommit();

 private:
  // Looks for the expired history of all routes with one `keep`.
  struct Expiry {
    Sequence from = 0;           // No row up to this one has history of those routes.
    std::optional<Sequence> at;  // Set during a pass.
    Clock::time_point nextPass;
    bool hasLeftSome = false;  // In this pass, so that `from` must stay.
    size_t passedOver = 0;     // The records since the first of those.
    bool wasShort = false;     // The last pass did not pass over many.
  };

  void reviewRoutes(std::int64_t now);
  void giveWay();
  void shrink(Sequence row, const HistoryRecord& rest, std::uint64_t oldBytes);
  // These two return whether they have work left.
  bool expire(std::int64_t keep, Expiry& expiry, std::int64_t now);
  bool mergeSmallRows(std::int64_t now);

  Queues& queues_;
  History& history_ = queues_.history();
  std::map<std::int64_t, Expiry> expiries_;  // By `keep`. The one for 0 makes a single pass over everything.
  std::optional<std::uint64_t> ruleChanges_;
  Sequence mergedThrough_ = 0;
  bool isDue_ = false;
  std::uint64_t bytesAtSweep_ = 0;
  std::optional<Sequence> drainedThrough_;  // Worked out at most once after each commit.
  size_t work_ = 0;                         // Records that have been looked at since the commit.
  Throttle throttle_;
};

}  // namespace topicbridge
