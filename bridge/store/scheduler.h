#pragma once

#include <map>
#include <optional>
#include <vector>

#include "bridge/store/queues.h"

namespace topicbridge {

// Decides whose entries a link takes next. The queues of one order group are read together, oldest entry
// first, and the groups take turns, so that one's backlog or rate does not hold up another.
//
// The entries of all queues share the store's rows, and each reader passes over whole rows. So while the link
// keeps up, one reader serves every group. Only when it falls behind do the busy groups get readers of their
// own.
class Scheduler {
 public:
  explicit Scheduler(Queues& queues);

  // Call again when their order groups or rates have changed. A queue that is new is read from its oldest
  // entry, so none of its entries may be under way at the next turn.
  void setQueues(const std::vector<Queue*>& queues);
  // Gives out again, before any other, the entries that were given out and are still in their queues.
  void rewind();

  // The reader whose turn it is, or null if none has anything to do now. Follow it with endTurn().
  QueueReader* beginTurn();
  // `notBefore` is given if the reader's next entry must wait until then.
  void endTurn(std::optional<Clock::time_point> notBefore);
  // When beginTurn() will next have a reader, unless new entries come first.
  [[nodiscard]] std::optional<Clock::time_point> nextTurnAt() const;

  // Whether the turn in hand repeats entries after rewind(). Those have been counted against their rate.
  [[nodiscard]] bool isRepeating() const { return repeating_; }
  [[nodiscard]] size_t groups() const { return groups_.size(); }
  [[nodiscard]] size_t readers() const { return streams_.size(); }

 private:
  // Which groups share a reader.
  enum class Sharing : std::uint8_t { common, byDepth, none };
  using StreamKey = std::pair<Sharing, std::uint64_t>;
  struct Stream {
    explicit Stream(Scheduler& scheduler);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;

    QueueReader reader;
    Clock::time_point readyAt;
    std::uint64_t lastTurn = 0;
    bool isBehind = false;  // Its last turn ended before its last entry.
  };
  struct Group {
    std::vector<const Queue*> queues;
    bool isPaced = false;
    std::optional<StreamKey> stream;
  };

  [[nodiscard]] Sequence readThrough(const Queue& queue) const;
  // Where the group's first unread entry may follow, if it has one.
  [[nodiscard]] std::optional<Sequence> startOf(const Group& group) const;
  void savePositions();
  void assignStreams(bool apart);
  Stream& openStream(const StreamKey& key) { return streams_.try_emplace(key, *this).first->second; }
  bool seekRepeat();

  Queues& queues_;
  Sequence recovered_ = queues_.store().lastRowId();  // The last entry of an earlier run, at the latest.
  std::vector<Group> groups_;
  std::map<StreamKey, Stream> streams_;
  // These two are by queue id. A stream's reader may be further on than `readThrough_` says.
  std::vector<Stream*> streamOf_;
  std::vector<Sequence> readThrough_;
  QueueReader repeats_;
  bool repeating_ = false;
  std::map<StreamKey, Stream>::iterator current_;
  std::uint64_t turns_ = 0;
  Clock::time_point nextAssignment_;
};

}  // namespace topicbridge
