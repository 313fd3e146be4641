#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bridge/base/counters.h"
#include "bridge/base/scope_exit.h"
#include "bridge/base/string_map.h"
#include "bridge/store/history.h"
#include "bridge/store/queue_index.h"
#include "bridge/store/record.h"
#include "bridge/store/store.h"
#include "bridge/store/timeline.h"
#include "mappings/model/config.h"

namespace topicbridge {

struct QueueDefinition {
  std::string name;
  std::string mapping;  // `mapping`, `from` and `to` are empty unless the queue is a route's.
  std::string from;
  std::string to;
  // Set for a side queue, which holds the messages of the queue `parentName` that wait for this address.
  std::string waitingFor;
  std::string parentName;
  bool indexed = false;  // Entries can be removed in any order, and not only from the front.
};

// The keys and encodings of queues in the store's state.
inline const std::string definitionPrefix = "queue/";
inline const std::string positionsPrefix = "positions/";
inline const std::string lastSequenceKey = "last_sequence";
inline const std::string discardedPrefix = "discarded ";
// Positions are saved in pages, so that a commit which moves thousands of queues writes few values.
inline constexpr size_t queuesPerPage = 128;
std::string encodeDefinition(const QueueDefinition& definition);
// decodeDefinition() and numberAfter() throw MalformedBytes.
QueueDefinition decodeDefinition(std::string_view value);
size_t numberAfter(const std::string& prefix, std::string_view key);

// A durable queue. Its entries lie in the store's rows, among those of other queues.
struct Queue {
  QueueId id = 0;
  QueueDefinition definition;
  QueueLimits limits;
  Queue* parent = nullptr;
  std::vector<Queue*> children;
  Sequence head = 0;  // Every entry up to this one is gone.
  Sequence tail = 0;  // The last entry added in this run.
  std::uint64_t depth = 0;
  std::uint64_t bytes = 0;
  std::uint64_t totalDepth = 0;  // The totals include the children. The limits apply to the totals.
  std::uint64_t totalBytes = 0;
  std::uint64_t* pool = nullptr;  // If set, a shared counter that also counts the queue's bytes.
  Sequence front = 0;             // The oldest entry, if that is known. Valid only while it is above `head`.

  // The rest applies only to a route's queue.
  bool planned = false;   // A mapping feeds the queue.
  size_t forwarders = 0;  // How many subscriptions of the bus feed it.
  bool paused = false;
  KeptRouteId keptAs = 0;  // Set if it has a history.
  Flow flow;
  QueueId orderGroup = 0;        // Equal for the queues of a link whose entries must not pass each other.
  Clock::time_point nextSendAt;  // The earliest that `max_rate` lets the next entry go.

  Queue& root() { return parent == nullptr ? *this : *parent; }
  [[nodiscard]] const Queue& root() const { return parent == nullptr ? *this : *parent; }
  [[nodiscard]] bool full() const { return totalDepth >= limits.maxDepth || totalBytes >= limits.maxBytes; }
  // Counts a message that is being sent against `max_rate`.
  void spendRate(size_t bodyBytes, Clock::time_point now);
  [[nodiscard]] bool halfEmpty() const {
    return totalDepth <= limits.maxDepth / 2 && totalBytes <= limits.maxBytes / 2;
  }
};

// The queues that one source has recently added to, through any route, subscription or dead letter.
class FedQueues {
 public:
  void add(QueueId id) {
    if (id >= lifeOf_.size()) lifeOf_.resize(id + 1);
    if (lifeOf_[id] == 0) ids_.push_back(id);
    lifeOf_[id] = life;
  }
  // Forgets the queues that have had nothing for a while. Call once a second, unless the source is held.
  void age() {
    std::erase_if(ids_, [this](QueueId id) { return --lifeOf_[id] == 0; });
  }
  [[nodiscard]] const std::vector<QueueId>& ids() const { return ids_; }

 private:
  static constexpr std::uint8_t life = 3;

  std::vector<QueueId> ids_;
  std::vector<std::uint8_t> lifeOf_;  // By id: for how many more calls of age() the queue is remembered.
};

// An entry that has been read. It keeps its row in memory.
struct Item {
  RowPtr row;
  const Row::Entry* entry = nullptr;

  [[nodiscard]] std::string_view message() const { return row->message(*entry); }
  [[nodiscard]] std::string_view copy() const { return row->copy(*entry); }
  [[nodiscard]] Message head() const { return decodeHead(message(), decodeCopy(copy())); }
};

// A long job on the loop stops for a commit once it has handled about this many bytes.
inline constexpr size_t maxWorkPerTurn = 4 * mebibyte;
inline size_t workOf(const Item& item) { return kibibyte + item.entry->messageSize; }

// Every durable queue. Threading: call only on the loop.
class Queues {
 public:
  explicit Queues(Store& store);

  // Finds the queue with the definition's name, or creates it.
  Queue& open(const QueueDefinition& definition);
  // Finds or creates the child queue in which a route's messages wait for one address.
  Queue& openSideQueue(const Queue& route, std::string_view address);
  // The queue must be empty and have no children.
  void remove(Queue& queue);
  // Frees the name of an indexed queue at once. Its entries are removed by sweep().
  void discard(Queue& queue);
  [[nodiscard]] static bool isDiscarded(const Queue& queue);
  // Builds the index of a queue that has none, as after a salvage.
  void index(Queue& queue);
  [[nodiscard]] Queue* find(std::string_view name) const;
  [[nodiscard]] Queue* find(QueueId id) const { return id < queues_.size() ? queues_[id].get() : nullptr; }
  [[nodiscard]] std::vector<Queue*> all() const;
  // Every queue's id is below this.
  [[nodiscard]] size_t idLimit() const { return queues_.size(); }

  // Stores a message once. Follow it with an addCopy() for each queue, at least one.
  void addMessage(const Message& message, const Stamp& stamp);
  void addMessage(std::string_view encoded);
  void addCopy(Queue& queue, const Copy& copy);
  // Puts a copy straight into the route's history, if it has one.
  void addFinished(const Queue& route, const Copy& copy, CopyOutcome outcome, std::string_view reason = "");
  // Runs `adding`, and records in `fed` each queue that gets a copy meanwhile.
  template <typename Adding>
  void addFrom(FedQueues& fed, const Adding& adding) {
    fed_ = &fed;
    const ScopeExit restore([this] { fed_ = nullptr; });
    adding();
  }

  // Removes the oldest entry of a queue. Returns false if `item` is gone already, and throws std::logic_error
  // if an older entry is still there.
  bool settle(const Item& item);
  // As settle(), and the route's history keeps the entry, if it has one. The item then needs its data.
  bool finish(const Item& item, CopyOutcome outcome, std::string_view reason = "");
  bool drop(const Item& item, Drop reason) {
    return finish(item, CopyOutcome::dropped, dropNames.at(static_cast<size_t>(reason)));
  }
  // Whether the entry is above its queue's head. An indexed queue may have removed it even so.
  [[nodiscard]] bool isLive(const Row::Entry& entry) const {
    const Queue* queue = find(entry.queue);
    return queue != nullptr && entry.sequence > queue->head;
  }
  [[nodiscard]] Sequence lastSequence() const { return lastSequence_; }
  // Of all queues together.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  // As isLive(), and exact for an indexed queue too. The row must outlive the filter.
  QueueIndex::Filter liveIn(const Row& row);
  // The entry must be live. For settle(), it must also be in an indexed queue.
  Item read(const Slot& slot);
  void settle(const EntryRef& ref);
  QueueIndex& index() { return index_; }
  // Removes some entries of discarded queues. Returns whether more are left.
  bool sweep();

  History& history() { return history_; }
  // The row has lost some of its history, and may no longer be needed.
  void reviewRow(Sequence id) { touchedIds_.insert(id); }
  // No queue has an entry in the rows up to this one, which are synced. This looks at every queue.
  [[nodiscard]] Sequence drainedThrough() const;
  // The row must have no history, and no entry that is still in a queue.
  void removeRow(Sequence id);
  // The row with its data, unless that is over `maxBytes` or some entry is still in a queue.
  RowPtr smallFinishedRow(Sequence id, size_t maxBytes);
  bool areNeighbours(Sequence row, Sequence later);
  // Replaces neighbouring rows that hold only history with one row, whose record is `merged`.
  void mergeRows(const std::vector<RowPtr>& rows, const HistoryRecord& merged);

  // Hands the store what has changed. Call just before each commit.
  void flush();
  // Rewrites rows that have been mostly dead since before `cutoff`. One call does a bounded amount of work.
  void compact(Clock::time_point cutoff);

  [[nodiscard]] const Timeline& timeline() const { return timeline_; }
  [[nodiscard]] const TimeSource& clock() const { return store_.clock(); }
  Store& store() { return store_; }

 private:
  Queue& place(QueueId id, QueueDefinition definition);
  void saveDefinition(const Queue& queue);
  QueueIndex::Filter neededIn(const Row& row, const std::optional<HistoryRecord>& kept);
  RowPtr rowForGet(Sequence id);
  void makeRoom(size_t messageBytes);
  void seal();
  void addEntry(QueueId queue, const Copy& copy, bool isKept);
  void account(Queue& queue, std::int64_t depth, std::int64_t bytes);
  void review(const Row& row);
  void savePositions(size_t page);

  Store& store_;
  std::vector<std::unique_ptr<Queue>> queues_;  // By id, with gaps.
  std::set<QueueId> freeIds_;
  StringMap<Queue*> byName_;
  Sequence lastSequence_ = 0;
  std::uint64_t bytes_ = 0;
  Row filling_;
  FedQueues* fed_ = nullptr;
  Timeline timeline_{store_};
  Timeline::Time fillingSince_;
  std::string scratch_;
  std::vector<bool> movedPages_;
  RowPtr touched_;  // The row that an entry was last settled from. It awaits review().
  std::map<Sequence, Clock::time_point> sparseSince_;

  QueueIndex index_;
  History history_{store_};
  Sequence lastFinished_ = 0;  // The last entry of addFinished().
  bool fillingIsIndexed_ = false;
  std::set<Sequence>
      touchedIds_;  // The rows that have lost indexed entries or history since the last commit.
  std::deque<RowPtr> lastRead_;
  std::vector<Queue*> discarded_;
};

// Reads the synced entries of some queues, oldest first, without removing them.
class QueueReader {
 public:
  using Filter = std::function<bool(const Queue&)>;
  using EntryFilter = std::function<bool(const Row::Entry&)>;

  // Without `needsData`, an item's message() must not be used.
  QueueReader(Queues& queues, const Filter& filter, Sequence after, bool needsData = true);
  QueueReader(Queues& queues, EntryFilter filter, Sequence after, bool needsData = true);
  // Reads one queue from its oldest entry.
  QueueReader(Queues& queues, const Queue& queue, bool needsData = true);

  // From now on, items of rows larger than `bytes` may lack their data. Queues::read() loads it.
  void leaveDataOver(size_t bytes) { maxDataBytes_ = bytes; }
  void seek(Sequence after);
  // Makes next() return that item again. It must be the last that next() has returned.
  void putBack(const Item& item) { after_ = item.entry->sequence - 1; }
  // Every wanted entry up to this one has been returned.
  [[nodiscard]] Sequence position() const { return after_; }
  // Returns nothing at the end, or after skipping `maxRows` rows of other queues.
  std::optional<Item> next(size_t maxRows = SIZE_MAX);
  [[nodiscard]] bool atEnd() const { return !row_ && after_ >= queues_.store().lastRowId(); }

 private:
  [[nodiscard]] bool wants(const Row::Entry& entry) const;

  Queues& queues_;
  EntryFilter filter_;
  size_t maxDataBytes_;
  Sequence after_;
  RowPtr row_;
  size_t index_ = 0;
};

}  // namespace topicbridge
