// The part of Outbound that decides which entries to send next, and reads them into batches.

#include <utility>

#include "bridge/egress/outbound.h"

namespace topicbridge {
namespace {

using namespace std::chrono_literals;

constexpr size_t maxBatchMessages = 2048;
// A shortage of memory cuts no batch shorter than this, or batches would dwindle to single messages.
constexpr size_t leastBatchMessages = 256;
constexpr size_t maxBatchBytes = mebibyte;
// How far one turn of the loop searches among the rows of other links.
constexpr size_t maxRowsPerTurn = 256;
constexpr auto parkedLookInterval = 100ms;
constexpr auto slowAnswer = 1s;
constexpr auto memoryRetryDelay = 10ms;
// One task of the loop takes at most this many turns that find nothing to send.
constexpr size_t maxFruitlessTurns = 8;

}  // namespace

bool Outbound::hasRoom() const {
  if (!inFlight_.empty()) {
    const InFlightBatch& first = inFlight_.front();
    if (first.connection != connection_ || first.outOfTurn || poison_.isSearching()) return false;
    // Another refusal would rewind the link, and repeat whatever had been sent behind that batch.
    if (inFlight_.back().retriesOverflow()) return false;
  }
  return state_ == State::online && listening_ && reading_ < Reading::rewindForGap && !pause_.running() &&
         !resendDelay_.running() && messagesInFlight_ < limits_.maxInFlight && memory_.hasRoom() &&
         !queues_.store().congested();
}

size_t Outbound::roomInWindow() const {
  const size_t size = window_.size();
  return scheduler_.groups() < 2 ? SIZE_MAX : size - std::min(size, awaitingAnswer_ - parkedAwaitingAnswer_);
}

// Several batches fit into the window, so that a turn ends soon.
size_t Outbound::batchLimit() const {
  if (scheduler_.groups() < 2) return maxBatchMessages;
  return std::clamp<size_t>(window_.size() / std::clamp<size_t>(scheduler_.readers(), 2, 8), 1,
                            maxBatchMessages);
}

// Returns when to look at the parked addresses again. Their batches do not count against the window, or they
// would crowd out the other routes. They share one batch's worth of room instead.
Clock::time_point Outbound::stageParked() {
  if (parked_.empty()) return Clock::time_point::max();
  Clock::time_point lookAt = loop_.now() + parkedLookInterval;
  const std::vector<ParkedAddress*> due = parked_.due();
  if (due.empty()) return lookAt;
  const size_t sharing =
      due.size() + inFlight_.size() - std::ranges::count(inFlight_, nullptr, &InFlightBatch::fromParked);
  const size_t share = std::max<size_t>(batchLimit() / (scheduler_.groups() < 2 ? 1 : sharing), 1);
  for (ParkedAddress* address : due) {
    for (const QueueId group : address->groupsInTurn()) {
      if (address->sending || !hasRoom()) break;
      QueueReader reader = parked_.readerOf(*address, group);
      const size_t limit =
          address->takesBatches(loop_.now()) ? std::min<size_t>(address->sendable(group), share) : 1;
      address->lastGroup = group;
      address->sending = stage(reader, limit, address) == Staging::staged;
      lookAt = std::min(lookAt, notBefore_.value_or(lookAt));
    }
  }
  return lookAt;
}

void Outbound::pump() {
  if (!hasRoom() || stageOutOfTurn()) return;
  Clock::time_point lookAt = stageParked();
  retryOverflow();
  for (size_t fruitless = 0; !overflowRetryAt_ && hasRoom() && roomInWindow() > 0;) {
    const std::optional<Staging> turn = stageTurn(std::min(batchLimit(), roomInWindow()));
    if (turn == Staging::needsMemory && !notBefore_) break;
    if (turn == Staging::staged || (turn && ++fruitless <= maxFruitlessTurns)) continue;
    lookAt = std::min(lookAt, scheduler_.nextTurnAt().value_or(lookAt));
    break;
  }
  if (lookAt == Clock::time_point::max() || (nextLook_.running() && nextLookAt_ <= lookAt)) return;
  nextLookAt_ = std::max(lookAt, loop_.now());
  pumpAfter(nextLook_, std::max(nextLookAt_ - loop_.now(), Clock::duration{}));
}

// Gives nothing if it is nobody's turn.
std::optional<Outbound::Staging> Outbound::stageTurn(size_t limit) {
  QueueReader* const reader = scheduler_.beginTurn();
  if (reader == nullptr) return std::nullopt;
  const Staging staging = stage(*reader, limit, nullptr);
  if (staging == Staging::needsMemory && scheduler_.groups() > 1) notBefore_ = loop_.now() + memoryRetryDelay;
  scheduler_.endTurn(notBefore_);
  return staging;
}

// While the broker is slow to answer, a route with a rate sends no more, or the broker would get it all at
// once.
std::optional<Item> Outbound::nextDue(QueueReader& reader, bool fromParked) {
  auto item = reader.next(fromParked ? SIZE_MAX : maxRowsPerTurn);
  if (!item) return item;
  const Queue& route = queues_.find(item->entry->queue)->root();
  if (!route.limits.maxRate || (!fromParked && scheduler_.isRepeating())) return item;
  const Clock::time_point now = loop_.now();
  const bool isSlow = !inFlight_.empty() && now - inFlight_.front().sentAt.value_or(now) > slowAnswer;
  if (!isSlow && route.nextSendAt <= now) return item;
  reader.putBack(*item);
  notBefore_ = std::max(route.nextSendAt, isSlow ? now + parkedLookInterval : now);
  return std::nullopt;
}

void Outbound::retryOverflow() {
  if (!overflowRetryAt_ || !hasRoom()) return;
  const bool isDue = *overflowRetryAt_ <= loop_.now();
  if (!parked_.isFull() || (isDue && stageTurn(1) != Staging::staged && !scheduler_.nextTurnAt()))
    endOverflow();
}

bool Outbound::hasMemoryFor(const Item& item) {
  return !MemoryBudget::isLarge(*item.row) || memory_.admits(*item.row, builder_.bodyCopiesOf(item));
}

// A large message has a batch to itself, and its body is read only once there is memory for it.
Outbound::Staging Outbound::stage(QueueReader& reader, size_t limit, ParkedAddress* fromParked) {
  notBefore_.reset();
  reader.leaveDataOver(MemoryBudget::largeRowBytes);
  auto item = nextDue(reader, fromParked != nullptr);
  if (!item) return Staging::nothing;
  if (MemoryBudget::isLarge(*item->row)) {
    const bool admitted = hasMemoryFor(*item);
    // Seeking also makes the reader let go of the row.
    reader.seek(item->entry->sequence - (admitted ? 0 : 1));
    if (!admitted) return Staging::needsMemory;
    limit = 1;
  }
  InFlightBatch& batch = inFlight_.emplace_back(memory_, connection_);
  batch.fromParked = fromParked;
  Batch& outgoing = *batch.outgoing;
  outgoing.retriesAddress = fromParked != nullptr || overflowRetryAt_;
  if (fromParked != nullptr) outgoing.retriedPartition = fromParked->partition;
  const std::int64_t now = loop_.wallClockMs();
  const auto expected = std::min<size_t>({limit, queues_.find(item->entry->queue)->depth,
                                          queues_.store().lastRowId() - item->entry->sequence + 1,
                                          1 + (maxBatchBytes / item->entry->messageSize)});
  batch.entries.reserve(expected);
  outgoing.messages.reserve(expected);
  outgoing.serials.reserve(expected);
  while (item) {
    Queue& route = queues_.find(item->entry->queue)->root();
    const size_t sent = outgoing.messages.size();
    builder_.add(batch, std::move(*item), now);
    if (route.limits.maxRate && outgoing.messages.size() > sent &&
        (fromParked != nullptr || !scheduler_.isRepeating()))
      route.spendRate(outgoing.messages.back().body.value_or("").size(), loop_.now());
    const bool full = batch.entries.size() >= limit || batch.bytes >= maxBatchBytes ||
                      outgoing.messages.size() >= poison_.limit() ||
                      (batch.entries.size() >= leastBatchMessages && !memory_.hasRoom());
    item = full ? std::nullopt : nextDue(reader, fromParked != nullptr);
    if (!item || !MemoryBudget::isLarge(*item->row)) continue;
    reader.seek(item->entry->sequence - 1);
    break;
  }
  submit(batch);
  return Staging::staged;
}

// Stages the poison detector's probe, or the copies that a failure has left open. Returns whether there were
// any.
bool Outbound::stageOutOfTurn() {
  std::vector<Item> items;
  const auto probe = std::exchange(probe_, std::nullopt);
  if (probe && poison_.hasTried(probe->entry->sequence) && queues_.isLive(*probe->entry))
    items.push_back(*probe);
  if (items.empty() && reading_ == Reading::journalFirst)
    items = journal_.openItems(std::min(poison_.limit(), maxBatchMessages));
  if (items.empty()) {
    reading_ = Reading::inOrder;
    return false;
  }
  const auto large =
      std::ranges::find_if(items, [](const Item& one) { return MemoryBudget::isLarge(*one.row); });
  items.erase(large == items.begin() ? large + 1 : large, items.end());
  if (!hasMemoryFor(items.front())) {
    probe_ = probe;
    return true;
  }
  InFlightBatch& batch = inFlight_.emplace_back(memory_, connection_);
  batch.outOfTurn = true;
  for (Item& item : items) builder_.add(batch, std::move(item), loop_.wallClockMs());
  submit(batch);
  return true;
}

}  // namespace topicbridge
