#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bridge/store/history_record.h"
#include "bridge/store/store.h"

namespace topicbridge {

struct Queue;

// A route that has a history, even if it is no longer configured. Times are in milliseconds.
struct KeptRoute {
  std::string name;
  std::string mapping;
  std::string from;
  std::string to;
  std::int64_t keep = 0;
  std::int64_t since = 0;    // The history lacks nothing that finished from then on, unless it is too old.
  std::int64_t endedAt = 0;  // When the route last had work. Zero while it is configured.

  // How far back the history reaches.
  [[nodiscard]] std::int64_t reach(std::int64_t now) const { return std::max(since, now - keep); }
};

// The copies that routes with `keep` have finished with. Such a copy stays where it is in its row, and the
// row's HistoryRecord says what became of it. The record is committed together with the queue's position.
//
// Threading: use only on the loop.
class History {
 public:
  // The state's keys that start with this are the history's, as are those of HistoryRecord.
  static constexpr std::string_view prefix = "history/";

  struct Finish {
    KeptRouteId route;
    CopyOutcome outcome;
    std::string_view reason;
  };

  explicit History(Store& store);

  // Gives each route's queue its `keptAs`. A configured route without `keep` loses its history.
  void configure(const std::vector<Queue*>& routes);
  [[nodiscard]] const std::map<KeptRouteId, KeptRoute>& routes() const { return routes_; }
  [[nodiscard]] const KeptRoute* find(KeptRouteId id) const;
  // Replaces a route, or erases it and so its history.
  void update(KeptRouteId id, std::optional<KeptRoute> route);
  // Rises whenever history may have become too old for a reason other than time.
  [[nodiscard]] std::uint64_t ruleChanges() const { return ruleChanges_; }

  // Keeps an entry of a row that has its data. `previous` is the sequence of the entry that last left the
  // same queue. The row that is being filled has the id 0 here, until sealed() is called.
  void add(Sequence rowId, const Row& row, const Row::Entry& entry, Sequence previous, const Finish& finish,
           const std::function<std::int64_t()>& arrivedAt);
  void sealed(Sequence rowId);

  // Gives nothing for a row without history.
  [[nodiscard]] std::optional<HistoryRecord> recordOf(Sequence row) const;
  // The first record of a row after that one. Call flush() first.
  [[nodiscard]] std::optional<std::pair<Sequence, HistoryRecord>> recordAfter(Sequence row) const;
  // Replaces a record that had `oldBytes`, or removes it if `record` has no runs. Call flush() first.
  void replace(Sequence row, const HistoryRecord& record, std::uint64_t oldBytes);
  // The lowest row whose record has gained an entry since the last call.
  std::optional<Sequence> takeLowestChanged() { return std::exchange(lowestChanged_, std::nullopt); }

  // About how much of the store the history takes.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  // Hands the store what has changed.
  void flush();

 private:
  Store& store_;
  std::map<KeptRouteId, KeptRoute> routes_;
  KeptRouteId lastRoute_ = 0;
  std::uint64_t bytes_ = 0;
  bool totalsChanged_ = false;
  std::uint64_t ruleChanges_ = 0;
  std::map<Sequence, HistoryRecord> open_;  // The records that have changed since flush().
  std::optional<Sequence> lowestChanged_;
  // The run that add() has last extended, and its row. Null after flush().
  HistoryRecord::Run* lastRun_ = nullptr;
  std::map<Sequence, HistoryRecord>::iterator lastRecord_;
};

}  // namespace topicbridge
