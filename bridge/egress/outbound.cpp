#include "bridge/egress/outbound.h"

#include <utility>

#include "bridge/base/fault_point.h"
#include "bridge/base/log.h"

namespace topicbridge {
namespace {

using namespace std::chrono_literals;

constexpr size_t maxBatchMessages = 2048;
// A shortage of memory cuts no batch shorter than this, or batches would dwindle to single messages.
constexpr size_t leastBatchMessages = 256;
constexpr size_t maxBatchBytes = mebibyte;
// How far one turn of the loop searches among the rows of other links.
constexpr size_t maxRowsPerTurn = 256;
constexpr auto stallAfter = 10s;
constexpr auto closeTimeout = 3s;
constexpr auto overflowRetryDelay = 1s;
constexpr auto parkedLookInterval = 100ms;
constexpr auto slowAnswer = 1s;
constexpr auto memoryRetryDelay = 10ms;
// One task of the loop takes at most this many turns that find nothing to send.
constexpr size_t maxFruitlessTurns = 8;
const std::string refusalSubject = "refusal";
const std::string memorySubject = "memory";
const std::string overflowSubject = "waiting addresses";

bool retriesOverflow(const InFlightBatch& batch) {
  return batch.outgoing->retriesAddress && batch.fromParked == nullptr;
}

LinkContext withSendLog(LinkContext context, Journal& journal) {
  if (journal.isExactlyOnce()) context.sendLog = &journal;
  return context;
}

}  // namespace

Outbound::Outbound(const Collaborators& with, LinkContext context, const Adapter& adapter, bool exactlyOnce)
    : context_(std::move(context)),
      loop_(context_.loop),
      queues_(with.queues),
      routes_(with.routes),
      trimmer_(with.trimmer),
      changed_(with.changed),
      drained_(with.drained),
      supervisor_(
          loop_, fmt::format("link \"{}\" (sending)", context_.config().name),
          [this] { connectionChanged(); }, context_.config().capabilities.exclusiveIds),
      journal_(queues_, context_.config().name, exactlyOnce),
      sink_(adapter.makeSink(withSendLog(context_, journal_), supervisor_)),
      parked_(queues_, supervisor_, context_.config(), partitions_),
      echoes_(with.ledgers, dynamic_cast<const EchoSuppressingSink*>(sink_.get())),
      builder_(queues_, context_.config().capabilities, limits_.bodyCopies, journal_, parked_, echoes_),
      settler_(queues_, with.deadLetters, with.counters, with.latency, journal_, parked_, echoes_),
      memory_(with.memory, [this] { pump(); }) {
  adoptQueues();
  for (const Queue* queue : own_) unanswered_ += queue->totalDepth;
}

QueueReader Outbound::readerOfAll() {
  Sequence oldest = queues_.lastSequence();
  for (const Queue* queue : own_) {
    if (queue->depth > 0) oldest = std::min(oldest, queue->head);
  }
  const auto owns = [this](const Queue& queue) {
    return queue.id < ownsQueue_.size() && ownsQueue_[queue.id];
  };
  return {queues_, owns, oldest};
}

void Outbound::setRoutes(const RoutingTablePtr& table, size_t link) {
  echoes_.setRoutes(table, link);
  auto* const checker = dynamic_cast<TopicCheckingSink*>(sink_.get());
  if (checker == nullptr) return;
  std::vector<Pattern> topics;
  for (const Route& route : table->plan().routes) {
    if (route.to == link && route.writeAddress.empty()) topics.push_back(route.written());
  }
  checker->expectTopics(topics, !table->link(link).routes.empty());
}

void Outbound::adoptQueues() {
  const std::vector<bool> before = std::exchange(ownsQueue_, {});
  own_.clear();
  for (Queue* queue : routes_.all()) {
    if (queue->paused || queue->definition.to != context_.config().name) continue;
    own_.push_back(queue);
    ownsQueue_.resize(std::max<size_t>(ownsQueue_.size(), queue->id + 1));
    ownsQueue_[queue->id] = true;
    if (queue->depth > 0 && (queue->id >= before.size() || !before[queue->id]))
      reading_ = std::max(reading_, Reading::rewindForGap);
  }
  scheduler_.setQueues(own_);
  if (inFlight_.empty() && reading_ != Reading::rewindToResend) rewind();
}

void Outbound::start() {
  supervisor_.start([this] { sink_->connect(); });
}

void Outbound::connectionChanged() {
  if (!supervisor_.isUp()) ++connection_;
  if (state_ == State::online && !supervisor_.isUp()) {
    state_ = State::offline;
    if (inFlight_.empty()) poison_.sawOutage();
  } else if (state_ == State::offline && supervisor_.isUp()) {
    state_ = State::online;
    window_ = {};
    if (poison_.idleTime() > 0s) pumpAfter(pause_, poison_.idleTime());
    delayResending();
    parked_.wakeAll();
    pump();
  }
  changed_();
}

// No protocol shows a client that the broker has finished with its dead connection, so only time can keep the
// old messages and their repeats apart. The wait outlasts a connection, or a link that fails often would
// never send.
void Outbound::delayResending() {
  const std::chrono::milliseconds whole = context_.config().capabilities.resendDelay;
  const size_t unanswered = std::min(std::exchange(unanswered_, 0), limits_.unansweredForFullDelay);
  const auto delay = whole * unanswered / limits_.unansweredForFullDelay;
  if (delay == 0ms) return;
  if (delay >= 1s) {
    log::info(
        "{} waits {} ms, in case the broker is still working through its last connection (resend_delay)",
        supervisor_.label(), delay.count());
  }
  pumpAfter(resendDelay_, delay);
}

void Outbound::close(Task closed) {
  supervisor_.stop();
  state_ = State::finishingBatches;
  closed_ = std::move(closed);
  closeTimeout_.start(closeTimeout, [this] { closeSink(); });
  if (inFlight_.empty()) closeSink();
}

void Outbound::closeSink() {
  if (state_ != State::finishingBatches) return;
  state_ = State::closingSink;
  closeTimeout_.cancel();
  ++connection_;
  sink_->close([this] {
    state_ = State::closed;
    completeAnswered();
  });
}

void Outbound::setListening(bool listening) {
  if (std::exchange(listening_, listening) != listening) pump();
}

void Outbound::watchForStall() {
  const bool waits = supervisor_.isUp() && (!inFlight_.empty() || pause_.running());
  if (!waits || std::exchange(sinkProgress_, sink_->progress()) != sink_->progress()) movedAt_ = loop_.now();
  const bool stalled = loop_.now() - movedAt_ >= stallAfter;
  if (std::exchange(stalled_, stalled) == stalled) return;
  if (stalled) {
    log::warning("{} is stalled: {}", supervisor_.label(), stall());
  } else if (supervisor_.isUp()) {
    log::info("{} is no longer stalled", supervisor_.label());
  }
}

std::string Outbound::stall() const {
  if (!stalled_) return "";
  const auto refusal = supervisor_.notices().find(refusalSubject);
  return fmt::format("it is connected, but the broker has confirmed nothing for {} s{}",
                     std::chrono::floor<std::chrono::seconds>(loop_.now() - movedAt_).count(),
                     refusal == supervisor_.notices().end() ? "" : ": " + refusal->second.text);
}

void Outbound::tick() {
  watchForStall();
  if (partitions_ != nullptr) parked_.wake(partitions_->takeRecovered());
  const Notice shortOfMemory{Notice::Weight::degraded,
                             "a large message waits for memory, which other links are using to send theirs"};
  supervisor_.notice(memorySubject,
                     memory_.waited() < stallAfter ? std::nullopt : std::optional(shortOfMemory));
  for (Queue* queue : own_) {
    if (DeadLetters::isOutlet(queue->definition)) continue;
    if (inFlight_.empty()) trimmer_.dropExpired(*queue);
    for (Queue* child : queue->children) trimmer_.dropExpired(*child);
  }
}

bool Outbound::hasSentThrough(Sequence sequence) const {
  return std::ranges::all_of(routes_.all(), [&](const Queue* queue) {
    // An entry gets a new sequence when it is parked, so any parked entry may be an earlier one.
    return queue->definition.to != context_.config().name ||
           (queue->totalDepth == queue->depth && (queue->depth == 0 || queue->head >= sequence));
  });
}

void Outbound::rewind() {
  scheduler_.rewind();
  reading_ = journal_.empty() ? Reading::inOrder : Reading::journalFirst;
}

bool Outbound::hasRoom() const {
  if (!inFlight_.empty()) {
    const InFlightBatch& first = inFlight_.front();
    if (first.connection != connection_ || first.outOfTurn || poison_.isSearching()) return false;
    // Another refusal would rewind the link, and repeat whatever had been sent behind that batch.
    if (retriesOverflow(inFlight_.back())) return false;
  }
  return state_ == State::online && listening_ && reading_ < Reading::rewindForGap && !pause_.running() &&
         !resendDelay_.running() && messagesInFlight_ < limits_.maxInFlight && memory_.hasRoom() &&
         !queues_.store().congested();
}

size_t Outbound::roomInWindow() const {
  return scheduler_.groups() < 2
             ? SIZE_MAX
             : window_.size() - std::min(window_.size(), awaitingAnswer_ - parkedAwaitingAnswer_);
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

void Outbound::endOverflow() {
  overflowRetryAt_.reset();
  supervisor_.notice(overflowSubject, std::nullopt);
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
  const size_t expected = std::min<size_t>(limit, &item->row->entries().back() - item->entry + 1);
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

void Outbound::submit(InFlightBatch& batch) {
  messagesInFlight_ += batch.entries.size();
  batch.unansweredWithIt = awaitingAnswer_ += batch.outgoing->messages.size();
  if (batch.fromParked != nullptr) parkedAwaitingAnswer_ += batch.outgoing->messages.size();
  batch.sentInSearch = poison_.isSearching();
  // A broker remembers only so many ids, so the stored positions of the queues must not fall far behind.
  if (sendsExactlyOnce() && context_.config().capabilities.deduplicatesById) {
    queues_.store().changed(true);
    batch.stage = Stage::awaitingSync;
  }
  if (batch.stage == Stage::awaitingSync) {
    queues_.store().whenStored(guard_([this, &batch] {
      batch.stage = Stage::staged;
      sendStaged();
    }));
  }
  sendStaged();
}

void Outbound::sendStaged() {
  auto at = inFlight_.end();
  while (at != inFlight_.begin() && std::prev(at)->stage < Stage::sent) --at;
  for (; at != inFlight_.end() && at->stage == Stage::staged; ++at) {
    InFlightBatch& batch = *at;
    batch.stage = Stage::sent;
    const Sink::Done done =
        guard_([this, &batch](std::vector<Outcome> outcomes) { answered(batch, std::move(outcomes)); });
    const size_t count = batch.outgoing->messages.size();
    // Behind a batch that has failed, this batch would overtake it on the next connection.
    if (batch.connection != connection_ || reading_ == Reading::rewindToResend || count == 0) {
      for (size_t sent = 0; InFlightBatch::Entry & entry : batch.entries) {
        if (entry.disposition == InFlightBatch::Disposition::send)
          echoes_.withdraw(batch, entry, batch.outgoing->messages[sent++].address);
      }
      loop_.post([done, count] { done(std::vector<Outcome>(count)); });
    } else if (injectedFault == FaultPoint::earlyForget) {
      sink_->publish(batch.outgoing, [](const auto& /*outcomes*/) {});
      loop_.post([done, count] { done(std::vector<Outcome>(count, {Outcome::Kind::confirmed})); });
    } else {
      batch.sentAt = loop_.now();
      sink_->publish(batch.outgoing, done);
    }
  }
}

void Outbound::answered(InFlightBatch& batch, std::vector<Outcome> outcomes) {
  batch.outcomes = std::move(outcomes);
  batch.stage = Stage::answered;
  awaitingAnswer_ -= batch.outgoing->messages.size();
  if (batch.fromParked != nullptr) parkedAwaitingAnswer_ -= batch.outgoing->messages.size();
  if (batch.sentAt && std::ranges::count(batch.outcomes, Outcome::Kind::confirmed, &Outcome::kind) > 0)
    window_.confirmed(loop_.now() - *batch.sentAt, batch.unansweredWithIt);
  completeAnswered();
}

void Outbound::completeAnswered() {
  while (!inFlight_.empty() && inFlight_.front().stage == Stage::answered) {
    // Links that all refuse one large message must store it anew in turn, and not in one commit.
    if (Settler::copiesLargeMessage(inFlight_.front()) && queues_.store().hasLargeCommitPending()) {
      queues_.store().whenStored(guard_([this] { completeAnswered(); }));
      break;
    }
    complete(inFlight_.front());
    inFlight_.pop_front();
  }
  journal_.save();
  if (inFlight_.empty()) becameIdle();
  pump();
  drained_();
}

void Outbound::complete(InFlightBatch& batch) {
  const Settler::Result result = settler_.settle(batch, reading_ == Reading::rewindToResend);
  messagesInFlight_ -= batch.entries.size();
  if (batch.outOfTurn) reading_ = std::max(reading_, Reading::rewindForGap);
  if (result.mustResend) reading_ = Reading::rewindToResend;
  if (result.confirmedOutOfTurn) movedAt_ = loop_.now();
  if (result.overflow) {
    overflowRetryAt_ = loop_.now() + overflowRetryDelay;
    supervisor_.notice(
        overflowSubject,
        Notice{
            Notice::Weight::degraded,
            fmt::format(
                "all of this link's messages wait, since the limit of {} waiting addresses is reached and {}",
                ParkedQueues::maxAddresses, result.reason)});
  } else if (!result.reason.empty()) {
    supervisor_.notice(refusalSubject, Notice{Notice::Weight::degraded, result.reason});
  } else if (!result.mustResend && !batch.outOfTurn) {
    movedAt_ = loop_.now();
    if (stalled_) watchForStall();
    backoff_.reset();
    supervisor_.notice(refusalSubject, std::nullopt);
    if (retriesOverflow(batch)) endOverflow();
  }
  if (batch.sentAt && state_ <= State::online) watchForPoison(batch);
}

void Outbound::becameIdle() {
  if (state_ > State::online) {
    closeSink();
    if (state_ == State::closed && closed_) std::exchange(closed_, nullptr)();
    return;
  }
  if (poison_.wantsProbe() && !probe_) probe_ = builder_.findProbe(readerOfAll(), poison_);
  const bool resends = reading_ == Reading::rewindToResend;
  if (reading_ >= Reading::rewindForGap) rewind();
  // A lost connection has the supervisor's backoff.
  if (resends && state_ == State::online && !pause_.running()) pumpAfter(pause_, backoff_.next(loop_));
  if (resends && state_ == State::offline && poison_.madeProgress()) supervisor_.retryAtOnce();
}

void Outbound::watchForPoison(const InFlightBatch& batch) {
  const Batch& outgoing = *batch.outgoing;
  const auto count = [&](Outcome::Kind kind) {
    return static_cast<size_t>(std::ranges::count(batch.outcomes, kind, &Outcome::kind));
  };
  for (size_t at = 0; poison_.isSearching() && at < outgoing.serials.size(); ++at) {
    const Outcome::Kind kind = batch.outcomes.at(at).kind;
    if (kind != Outcome::Kind::tryAgain)
      poison_.answered(outgoing.serials[at], kind == Outcome::Kind::confirmed);
  }
  const bool alone = batch.sentInSearch && outgoing.messages.size() == 1;
  poison_.confirmed(count(Outcome::Kind::confirmed));
  if (batch.connection == connection_ || count(Outcome::Kind::tryAgain) == 0) return;
  unanswered_ += count(Outcome::Kind::tryAgain);
  const Clock::time_point now = loop_.now();
  std::optional<PoisonDetector::LoneMessage> lone;
  if (alone) {
    const auto sent = std::ranges::find(batch.entries, outgoing.serials[0], &InFlightBatch::Entry::serial);
    lone = {outgoing.serials[0], outgoing.messages[0].address, sizeOf(outgoing.messages[0]),
            now - batch.sentAt.value_or(now), decodeCopy(sent->item.copy()).failure.has_value()};
  }
  if (poison_.cutOff(batch.connection, count(Outcome::Kind::tryAgain), lone, now))
    journal_.put(outgoing.serials[0], Journal::Record{Journal::State::poison});
}

}  // namespace topicbridge
