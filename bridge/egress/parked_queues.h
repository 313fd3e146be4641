#pragma once

#include <map>
#include <string>

#include "bridge/adapter/optional.h"
#include "bridge/base/backoff.h"
#include "bridge/base/string_map.h"
#include "bridge/store/queues.h"

namespace topicbridge {

// An address that has refused a message, or one partition of it.
struct ParkedAddress {
  std::string name;  // What its messages wait for. The store keeps this text, and the status shows it.
  std::string address;
  PartitionIndex partition;    // Not set if the whole address is parked.
  std::vector<Queue*> queues;  // A side queue for each route that has sent to it.
  size_t onTheWay = 0;         // Entries that have been read from their queues, and are yet to move here.
  bool sending = false;
  bool available = false;  // The last try went through.
  bool watched = false;    // As in the Outcome of its last refusal.
  Clock::time_point since;
  Clock::time_point nextTry;
  Clock::time_point oneByOneUntil;
  Backoff backoff;
  std::string reason;         // Of the last refusal, once that is worth reporting.
  QueueId lastGroup = 0;      // The order group that it last sent for.
  size_t reportedQueues = 0;  // How many of its queues have a notice.

  // How many messages wait here, without those of paused routes: of one order group, if that is given.
  [[nodiscard]] std::uint64_t sendable(std::optional<QueueId> group = std::nullopt) const;
  // The order groups that have such messages, starting after `lastGroup`.
  [[nodiscard]] std::vector<QueueId> groupsInTurn() const;
  [[nodiscard]] bool takesBatches(Clock::time_point now) const { return available && now >= oneByOneUntil; }
};

// Messages for an address that cannot take them, such as a missing topic, are parked in a side queue of their
// route, so that they keep their order and the link's other addresses go on.
//
// On a partitioned link, each partition is parked by itself. While the whole address is parked too, all of a
// route's messages pass through the address's queue first, so that none overtakes another.
class ParkedQueues {
 public:
  static constexpr size_t maxAddresses = 10'000;

  ParkedQueues(Queues& queues, Observer& observer, const LinkConfig& link, const PartitionedSink* sink);

  [[nodiscard]] bool empty() const { return parked_.empty(); }
  [[nodiscard]] bool isFull() const { return parked_.size() >= maxAddresses; }
  // Where a message of that queue must be parked, because other messages wait for its address; or null.
  ParkedAddress* find(const Queue& queue, const Message& message);
  // Where to park a message that the sink has refused; or null if too many addresses are parked already.
  ParkedAddress* open(const Queue& queue, std::string_view address, const Outcome& refusal);
  // The side queue to which an entry of `queue` moves, given what find() or open() returned for it.
  Queue& sideQueueFor(Queue& queue, ParkedAddress& found);

  // The addresses to send to now. It removes those that have recovered and are empty.
  std::vector<ParkedAddress*> due();
  // Reads the address's queues of one order group as one stream.
  [[nodiscard]] QueueReader readerOf(const ParkedAddress& parked, QueueId group) const;
  // Notes the outcome of a parked message. Returns whether it must stay parked, with all behind it.
  bool keeps(ParkedAddress& parked, const Outcome& outcome);
  // Makes these watched addresses due for a retry, or all watched addresses.
  void wake(const std::vector<std::string>& addresses);
  void wakeAll();

 private:
  using ByName = std::map<std::string, ParkedAddress, std::less<>>;

  ParkedAddress* named(std::string_view name);
  ParkedAddress& findOrAdd(std::string_view address, PartitionIndex partition);
  ByName::iterator remove(ByName::iterator at);
  void noteReason(ParkedAddress& parked, const Outcome& refusal);
  void report(ParkedAddress& parked, bool reasonIsNew);
  void summarise(size_t unreported, size_t all);

  Queues& queues_;
  const TimeSource& clock_ = queues_.clock();
  Observer& observer_;
  std::string link_;
  const PartitionedSink* sink_;  // Null unless the link is partitioned.
  std::chrono::seconds oneByOneTime_;
  ByName parked_;
  // For each address, how many partitions are parked, by partition count. The count changes as a topic grows.
  StringMap<std::map<std::uint32_t, size_t>> partitionCounts_;
  size_t sideQueues_ = 0;
  size_t reported_ = 0;  // Side queues with a notice.
  size_t summarised_ = 0;
  Clock::time_point nextSummary_;
  Clock::time_point nextLook_;
};

}  // namespace topicbridge
