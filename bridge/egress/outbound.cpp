#include "bridge/egress/outbound.h"

#include <utility>

#include "bridge/base/fault_point.h"
#include "bridge/base/log.h"

namespace topicbridge {
namespace {

using namespace std::chrono_literals;

constexpr auto stallAfter = 10s;
constexpr auto closeTimeout = 3s;
constexpr auto overflowRetryDelay = 1s;
const std::string refusalSubject = "refusal";
const std::string memorySubject = "memory";
const std::string overflowSubject = "waiting addresses";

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
    window_ = SendWindow(sendsExactlyOnce() ? SendWindow::leastForTransactions : SendWindow::least);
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

void Outbound::endOverflow() {
  overflowRetryAt_.reset();
  supervisor_.notice(overflowSubject, std::nullopt);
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
    if (batch.retriesOverflow()) endOverflow();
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
  for (size_t at = 0; poison_.hasLostConnection() && at < outgoing.serials.size(); ++at) {
    const Outcome::Kind kind = batch.outcomes.at(at).kind;
    if (kind != Outcome::Kind::tryAgain)
      poison_.answered(outgoing.serials[at], kind == Outcome::Kind::confirmed);
  }
  const bool alone = batch.sentInSearch && outgoing.messages.size() == 1;
  poison_.confirmed(count(Outcome::Kind::confirmed));
  if (batch.connection == connection_ || count(Outcome::Kind::tryAgain) == 0) return;
  unanswered_ += count(Outcome::Kind::tryAgain);
  const Clock::time_point now = loop_.now();
  const auto lastOpen = std::ranges::find(batch.outcomes.rbegin(), batch.outcomes.rend(),
                                          Outcome::Kind::tryAgain, &Outcome::kind);
  const Sequence last = outgoing.serials.at(batch.outcomes.rend() - lastOpen - 1);
  std::optional<PoisonDetector::LoneMessage> lone;
  if (alone) {
    const auto sent = std::ranges::find(batch.entries, outgoing.serials[0], &InFlightBatch::Entry::serial);
    lone = {outgoing.serials[0], outgoing.messages[0].address, sizeOf(outgoing.messages[0]),
            now - batch.sentAt.value_or(now), decodeCopy(sent->item.copy()).failure.has_value()};
  }
  if (poison_.cutOff(batch.connection, count(Outcome::Kind::tryAgain), last, lone, now))
    journal_.put(outgoing.serials[0], Journal::Record{Journal::State::poison});
}

}  // namespace topicbridge
