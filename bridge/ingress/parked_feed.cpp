#include "bridge/ingress/parked_feed.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace topicbridge {
namespace {

// BusFeed's own notices have the bare name of a queue as their subject.
std::string parkedSubjectOf(const std::string& address) { return "parked for " + address; }

bool mayRelease(const Queue& side) { return side.depth > 0 && !side.parent->paused; }

// Publications are released by order group, so that one route's rate does not hold back the others.
std::map<QueueId, ParkedCopies::SideQueues> streamsOf(const std::string& address,
                                                      const ParkedCopies::SideQueues& sides) {
  const bool isPaced =
      ParkedCopies::isForTopics(address) && std::ranges::any_of(sides, [](const Queue* side) {
        return static_cast<bool>(side->parent->limits.maxRate);
      });
  std::map<QueueId, ParkedCopies::SideQueues> streams;
  for (Queue* side : sides) streams[isPaced ? side->parent->orderGroup : 0].push_back(side);
  return streams;
}

}  // namespace

std::optional<Clock::time_point> ParkedFeed::advance() {
  const auto isBehind = [this](const Queue* side) { return intake_.isBehindOnBus(side->parent); };
  ParkedCopies& parked = bus_.parked;
  const ParkedCopies::ByAddress& all = parked.all();
  size_t allowance = maxWorkPerTurn;
  auto next = all.upper_bound(lastServed_);
  for (size_t left = all.size(); left > 0 && allowance > 0; --left, ++next) {
    if (next == all.end()) next = all.begin();
    lastServed_ = next->first;
    if (isStillBlocked(next->first)) continue;
    for (const auto& [group, sides] : streamsOf(next->first, next->second)) {
      // A publication is parked as it arrives, so whatever waits in a route's own queue is older.
      if (!ParkedCopies::isForTopics(next->first) || std::ranges::none_of(sides, isBehind))
        allowance = release(next->first, sides, allowance);
    }
  }
  for (const std::string& address : parked.removeEmpty()) {
    blockages_.erase(address);
    notices_.notice(parkedSubjectOf(address), std::nullopt);
  }
  return std::exchange(notBefore_, std::nullopt);
}

std::optional<std::uint64_t> ParkedFeed::depthAt(const std::string& address) const {
  const LocalQueue* queue = bus_.queues.find(address);
  if (queue != nullptr && queue->storage == nullptr) queue = bus_.queues.find(queue->definition["TARGET"]);
  if (queue == nullptr || queue->storage == nullptr) return std::nullopt;
  return queue->storage->depth;
}

bool ParkedFeed::isStillBlocked(const std::string& address) const {
  const auto found = blockages_.find(address);
  return found != blockages_.end() && found->second.ruleChanges == bus_.consumers.ruleChanges() &&
         found->second.depth == depthAt(address);
}

// The routes are read as one stream, so that a renamed mapping stays behind its old name's backlog.
size_t ParkedFeed::release(const std::string& address, const ParkedCopies::SideQueues& sides,
                           size_t allowance) {
  if (const auto known = blockages_.find(address); known != blockages_.end())
    known->second.ruleChanges.reset();
  Sequence oldest = UINT64_MAX;
  for (const Queue* side : sides) {
    if (mayRelease(*side)) oldest = std::min(oldest, side->head);
  }
  if (oldest == UINT64_MAX) return allowance;
  QueueReader reader(
      queues_, [&](const Queue& queue) { return std::ranges::count(sides, &queue) > 0 && mayRelease(queue); },
      oldest);
  try {
    while (allowance > 0 && std::ranges::any_of(sides, [](const Queue* side) { return mayRelease(*side); })) {
      requireRoom(address);
      const auto item = reader.next();
      if (!item) break;
      // A copy that waits for a queue has been counted against its route's rate already.
      const Clock::time_point due = queues_.find(item->entry->queue)->root().nextSendAt;
      if (ParkedCopies::isForTopics(address) && due > queues_.clock().now()) {
        notBefore_ = std::min(notBefore_.value_or(due), due);
        break;
      }
      deliver(address, *item);
      allowance -= std::min(allowance, workOf(*item));
      queues_.store().changed(true);
    }
  } catch (const Refusal& refusal) {
    const std::string reason = fmt::format("{}. Fix: {}", refusal.what(), refusal.fix());
    const Blockage now{
        .reason = reason, .ruleChanges = bus_.consumers.ruleChanges(), .depth = depthAt(address)};
    if (std::exchange(blockages_[address], now).reason == reason) return allowance;
    notices_.notice(parkedSubjectOf(address),
                    Notice{.weight = Notice::Weight::degraded,
                           .text = fmt::format("bridged copies wait for {}: {}", address, reason)});
  }
  return allowance;
}

// Makes the checks that need no copy to be read from the disk.
void ParkedFeed::requireRoom(const std::string& address) {
  // Each parked publication has a topic of its own, which a newer topic object may have enabled.
  if (ParkedCopies::isForTopics(address) || bus_.queues.isGoneForGood(address)) return;
  const Destination destination = bus_.queues.openForPut(address);
  if (destination.base == nullptr) {
    bus_.topics.requireEnabled(destination.topic);
  } else if (const auto refusal = refusalOf(*destination.base, 0)) {
    throw Refusal(*refusal);
  }
}

std::optional<Refusal> ParkedFeed::refusalOf(LocalQueue& queue, size_t bodyBytes) const {
  queue.plannedBytes = 0;  // What FanOut planned last is in the queue by now.
  const auto refusal = LocalQueues::refusalOf(queue, bodyBytes);
  return refusal ? refusal : bus_.queues.refusalOfBytes(queue, bodyBytes);
}

void ParkedFeed::deliver(const std::string& address, const Item& item) {
  const Copy copy = decodeCopy(item.copy());
  const bool expired = item.head().expiresAt.value_or(INT64_MAX) <= queues_.clock().wallClockMs();
  if (bus_.queues.isGoneForGood(address) && isTemporaryQueue(address)) {
    deadLetter(item, goneWithItsOwner(address));
    return;
  }
  if (expired || bus_.queues.isGoneForGood(address)) {
    queues_.drop(item, expired ? Drop::expired : Drop::purged);
    counters_.drop(expired ? Drop::expired : Drop::purged);
    return;
  }
  Destination destination;
  if (ParkedCopies::isForTopics(address)) {
    destination.topic = Stored(item.message(), item.copy()).message.address;
  } else {
    destination = bus_.queues.openForPut(address);
    // A subscription's copy is published already, and could go round for ever.
    if (copy.published) requireLocalQueue(destination);
  }
  if (destination.base != nullptr) {
    put(destination, item);
    return;
  }
  bus_.topics.requireEnabled(destination.topic);
  Queue& route = queues_.find(item.entry->queue)->root();
  queues_.settle(item);
  intake_.publishParked(item, route, destination.topic);
}

void ParkedFeed::put(const Destination& destination, const Item& item) {
  LocalQueue& queue = *destination.base;
  Stored stored(item.message(), item.copy());
  const auto refusal = refusalOf(queue, stored.message.body.value_or("").size());
  if (refusal && refusal->isTemporary()) throw Refusal(*refusal);
  if (refusal) {
    deadLetter(item, *refusal);
    return;
  }
  Copy& copy = stored.copy;
  if (std::exchange(copy.resumption, std::nullopt)) {
    ++queues_.find(item.entry->queue)->root().flow.delivered;
    queues_.finish(item, CopyOutcome::delivered);
  } else {
    queues_.settle(item);
  }
  queues_.addMessage(item.message());
  bus_.queues.add(queue, copy, copy.placement ? copy.placement->priority : destination.named->priority);
}

void ParkedFeed::deadLetter(const Item& item, const Refusal& refusal) {
  Queue& side = *queues_.find(item.entry->queue);
  Copy copy = decodeCopy(item.copy());
  copy.resumption = {.from = Resumption::From::busQueue, .address = side.definition.waitingFor};
  queues_.settle(item);
  queues_.addMessage(item.message());
  deadLetters_.add(side.root().definition, copy, refusal.what());
}

void ParkedFeed::tick() {
  // The limit of a queue that is not durable also depends on what the others hold.
  for (auto& [address, blockage] : blockages_) blockage.ruleChanges.reset();
  for (const auto& [address, sides] : bus_.parked.all()) {
    for (Queue* side : sides) trimmer_.dropExpired(*side);
  }
}

std::string ParkedFeed::reasonFor(const std::string& address) const {
  const auto found = blockages_.find(address);
  return found == blockages_.end() ? "" : found->second.reason;
}

}  // namespace topicbridge
