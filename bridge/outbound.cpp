#include "bridge/outbound.h"

#include <utility>

#include "bridge/log.h"
#include "bridge/outgoing.h"

namespace topicbridge {
namespace {

using namespace std::chrono_literals;
using Kind = Outcome::Kind;

constexpr size_t maxBatchMessages = 2048;
constexpr size_t maxBatchBytes = mebibyte;
constexpr size_t maxMessagesInFlight = 16384;
constexpr size_t maxBytesInFlight = 8 * mebibyte;
// How far one turn of the loop searches among the rows of other links.
constexpr size_t maxRowsPerTurn = 256;
constexpr auto stallAfter = 10s;
constexpr auto patienceWhenClosing = 3s;
const std::string refusalSubject = "refusal";

}  // namespace

Outbound::Outbound(Core& core, const LinkContext& context, const Adapter& adapter, Task changed)
    : core_(core),
      context_(context),
      changed_(std::move(changed)),
      supervisor_(
          core.loop, fmt::format("link \"{}\" (sending)", context.config().name),
          [this] { connectionChanged(); }, context.config().capabilities.exclusiveIds),
      waitingRoom_(core.queues, supervisor_, context.config().name),
      reader_(
          core.queues,
          [this](const Queue& queue) { return queue.id < ownsQueue_.size() && ownsQueue_[queue.id]; }, 0),
      pause_(core.loop),
      nextLook_(core.loop),
      patience_(core.loop),
      sink_(adapter.makeSink(context, supervisor_)) {
  rebind();
  adoptQueues();
}

void Outbound::rebind() {
  const Plan& plan = core_.plan;
  const auto own = plan.find(context_.config().name);
  linksOfDomain_.clear();
  for (size_t link = 0; own && link < plan.links.size(); ++link) {
    if (plan.domainOf[link] == plan.domainOf[*own]) linksOfDomain_.push_back(link);
  }
  // A removed mapping's backlog may still be going out without markers.
  countsEchoes_ = countsEchoes_ || !context_.config().capabilities.properties ||
                  std::ranges::any_of(plan.routes, [&](const Route& route) {
                    return route.to == own && !plan.carriesMarker(route);
                  });
}

void Outbound::adoptQueues() {
  const std::vector<bool> before = std::exchange(ownsQueue_, {});
  queues_.clear();
  for (Queue* queue : core_.routeQueues()) {
    if (queue->paused || queue->definition.to != context_.config().name) continue;
    queues_.push_back(queue);
    ownsQueue_.resize(std::max<size_t>(ownsQueue_.size(), queue->id + 1));
    ownsQueue_[queue->id] = true;
    shouldRewind_ = shouldRewind_ || (queue->depth > 0 && (queue->id >= before.size() || !before[queue->id]));
  }
  if (flights_.empty() && !mustRewind_) rewind();
}

void Outbound::start() {
  supervisor_.start([this] { sink_->connect(); });
}

void Outbound::connectionChanged() {
  if (!supervisor_.isUp()) ++connection_;
  pump();
  changed_();
}

void Outbound::close(Task closed) {
  supervisor_.stop();
  closing_ = true;
  closed_ = std::move(closed);
  patience_.start(patienceWhenClosing, [this] { closeSink(); });
  if (flights_.empty()) closeSink();
}

void Outbound::closeSink() {
  if (sinkEnding_ != Ending::none) return;
  sinkEnding_ = Ending::asked;
  patience_.cancel();
  ++connection_;
  sink_->close([this] {
    sinkEnding_ = Ending::done;
    land();
  });
}

void Outbound::allowSending(bool allowed) {
  if (std::exchange(allowed_, allowed) != allowed) pump();
}

void Outbound::watchForStall() {
  const bool waits = supervisor_.isUp() && (!flights_.empty() || pause_.running());
  if (!waits || std::exchange(sinkProgress_, sink_->progress()) != sink_->progress()) movedAt_ = Clock::now();
  const bool stalled = Clock::now() - movedAt_ >= stallAfter;
  if (std::exchange(stalled_, stalled) == stalled) return;
  if (stalled) {
    log::warning("{} is stalled: {}", supervisor_.label(), stall());
  } else if (supervisor_.isUp()) {
    log::info("{} is no longer stalled", supervisor_.label());
  }
}

std::string Outbound::stall() const {
  const auto refusal = supervisor_.notices().find(refusalSubject);
  return fmt::format("it is connected, but the broker has confirmed nothing for {} s{}",
                     std::chrono::floor<std::chrono::seconds>(Clock::now() - movedAt_).count(),
                     refusal == supervisor_.notices().end() ? "" : ": " + refusal->second.text);
}

void Outbound::tick() {
  watchForStall();
  for (Queue* queue : queues_) {
    if (flights_.empty()) core_.trimmer.dropExpired(*queue);
    for (Queue* child : queue->children) core_.trimmer.dropExpired(*child);
  }
}

bool Outbound::hasSentThrough(Sequence sequence) const {
  return std::ranges::all_of(core_.routeQueues(), [&](const Queue* queue) {
    return queue->depth == 0 || queue->head >= sequence || queue->definition.to != context_.config().name;
  });
}

void Outbound::rewind() {
  Sequence oldest = core_.queues.lastSequence();
  for (const Queue* queue : queues_) {
    if (queue->depth > 0) oldest = std::min(oldest, queue->head);
  }
  reader_.seek(oldest);
  mustRewind_ = false;
  shouldRewind_ = false;
}

bool Outbound::hasRoom() const {
  const bool outdated = !flights_.empty() && flights_.front().connection != connection_;
  return supervisor_.isUp() && !outdated && allowed_ && !closing_ && !mustRewind_ && !shouldRewind_ &&
         !pause_.running() && messagesInFlight_ < maxMessagesInFlight && bytesInFlight_ < maxBytesInFlight &&
         !core_.store.congested();
}

void Outbound::pump() {
  if (!hasRoom()) return;
  for (WaitingRoom::Seat* seat : waitingRoom_.due()) {
    if (seat->queue->root().paused) continue;
    QueueReader reader(core_.queues, *seat->queue);
    const size_t limit = seat->available ? std::min<size_t>(seat->queue->depth, maxBatchMessages) : 1;
    seat->sending = hasRoom() && board(reader, limit, seat);
  }
  while (hasRoom() && board(reader_, maxBatchMessages, nullptr)) {
  }
  if (hasRoom() && !reader_.atEnd()) {
    nextLook_.start(0ms, [this] { pump(); });
  } else if (!waitingRoom_.empty() && !nextLook_.running()) {
    nextLook_.start(100ms, [this] { pump(); });
  }
}

// Returns whether there was anything to read.
bool Outbound::board(QueueReader& reader, size_t limit, WaitingRoom::Seat* fromSeat) {
  const size_t maxRows = fromSeat == nullptr ? maxRowsPerTurn : SIZE_MAX;
  auto item = reader.next(maxRows);
  if (!item) return false;
  Flight& flight = flights_.emplace_back();
  flight.fromSeat = fromSeat;
  flight.connection = connection_;
  flight.batch->retriesAddress = fromSeat != nullptr;
  const std::int64_t now = wallClockMs();
  const size_t expected = std::min<size_t>(limit, &item->row->entries().back() - item->entry + 1);
  flight.passengers.reserve(expected);
  flight.batch->messages.reserve(expected);
  while (item) {
    load(flight, std::move(*item), now);
    const bool full = flight.passengers.size() >= limit || flight.bytes >= maxBatchBytes;
    item = full ? std::nullopt : reader.next(maxRows);
  }
  messagesInFlight_ += flight.passengers.size();
  bytesInFlight_ += flight.bytes;
  if (flight.needsSync) {
    core_.store.whenStored([this, &flight] {
      flight.needsSync = false;
      launch();
    });
  }
  launch();
  return true;
}

void Outbound::load(Flight& flight, Item item, std::int64_t now) {
  Batch& batch = *flight.batch;
  if (batch.buffers.empty() || batch.buffers.back() != item.row) {
    batch.buffers.push_back(item.row);
    flight.bytes += item.row->memory();
  }
  Passenger& passenger = flight.passengers.emplace_back(Passenger{std::move(item)});
  Message& message = batch.messages.emplace_back();
  const Outgoing outgoing(passenger.item, context_.config().capabilities, message, batch.arena);
  passenger.divertedTo = waitingRoom_.find(*core_.queues.find(passenger.item.entry->queue), message.address);

  if (message.expiresAt && *message.expiresAt <= now) {
    passenger.fate = Fate::expired;
    passenger.divertedTo = nullptr;
  } else if (!outgoing.fault.empty()) {
    passenger.fate = Fate::unfit;
    passenger.divertedTo = nullptr;
    passenger.fault = batch.arena.keep(outgoing.fault);
  } else if (passenger.divertedTo != nullptr) {
    passenger.fate = Fate::diverted;
    ++passenger.divertedTo->onTheWay;
  } else if (!outgoing.marked) {
    forEachEchoingLedger(message.address, [&](EchoLedger& ledger) {
      ledger.expect(outgoing.hash);
      passenger.expectedEcho = outgoing.hash;
      flight.needsSync = true;
    });
    // Even where nothing reads the topic today, a mapping may be added that does.
    const bool cleared = message.body.value_or("").empty();
    for (const size_t link : linksOfDomain_) {
      if (!message.retain || !core_.plan.links[link].capabilities.retained) continue;
      core_.ledgerOfLink[link]->rememberRetained(message.address,
                                                 cleared ? std::nullopt : std::optional(outgoing.path));
    }
  }
  if (passenger.fate != Fate::sent) batch.messages.pop_back();
}

void Outbound::forEachEchoingLedger(std::string_view address,
                                    const std::function<void(EchoLedger&)>& action) {
  for (const size_t link : linksOfDomain_) {
    if (core_.router().reads(link, address)) action(*core_.ledgerOfLink[link]);
  }
}

void Outbound::launch() {
  auto at = flights_.end();
  while (at != flights_.begin() && !std::prev(at)->launched) --at;
  for (; at != flights_.end() && !at->needsSync; ++at) {
    Flight& flight = *at;
    flight.launched = true;
    auto done = [this, &flight](std::vector<Outcome> outcomes) {
      flight.outcomes = std::move(outcomes);
      flight.landed = true;
      land();
    };
    // Behind a flight that failed, this one would overtake it on the next connection.
    if (flight.connection == connection_ && !mustRewind_ && !flight.batch->messages.empty()) {
      sink_->publish(flight.batch, done);
      continue;
    }
    for (size_t sent = 0; Passenger & passenger : flight.passengers) {
      if (passenger.fate == Fate::sent) withdrawEcho(passenger, flight.batch->messages[sent++].address);
    }
    core_.loop.post([done, count = flight.batch->messages.size()] { done(std::vector<Outcome>(count)); });
  }
}

void Outbound::withdrawEcho(Passenger& passenger, std::string_view address) {
  if (const auto hash = std::exchange(passenger.expectedEcho, std::nullopt)) {
    forEachEchoingLedger(address, [&](EchoLedger& ledger) { ledger.withdraw(*hash); });
  }
}

void Outbound::land() {
  while (!flights_.empty() && flights_.front().landed) {
    Flight& flight = flights_.front();
    settle(flight);
    messagesInFlight_ -= flight.passengers.size();
    bytesInFlight_ -= flight.bytes;
    flights_.pop_front();
  }
  if (flights_.empty() && closing_) {
    closeSink();
    if (sinkEnding_ == Ending::done && closed_) std::exchange(closed_, nullptr)();
  } else if (flights_.empty() && mustRewind_) {
    rewind();
    // A lost connection has its own backoff.
    if (supervisor_.isUp()) pause_.start(backoff_.next(), [this] { pump(); });
  } else if (flights_.empty() && shouldRewind_) {
    rewind();
  }
  pump();
  changed_();
}

// The copies of one row arrived together.
void Outbound::measure(const Flight& flight) {
  const Timeline::Time now = Timeline::now();
  const Row* row = nullptr;
  std::uint64_t copies = 0;
  const auto count = [&] {
    if (copies == 0) return;
    const std::chrono::duration<double> took = now - core_.queues.timeline().timeOf(row->id());
    core_.latency.add(std::max(0.0, took.count()), std::exchange(copies, 0));
  };
  for (size_t sent = 0; const Passenger& passenger : flight.passengers) {
    if (passenger.fate != Fate::sent) continue;
    if (flight.outcomes.at(sent++).kind != Kind::confirmed) continue;
    if (passenger.item.row.get() != row) count();
    row = passenger.item.row.get();
    ++copies;
  }
  count();
}

void Outbound::settle(Flight& flight) {
  measure(flight);
  bool refused = false;
  for (size_t sent = 0; Passenger & passenger : flight.passengers) {
    if (passenger.fate == Fate::diverted) {
      --passenger.divertedTo->onTheWay;
      if (!mustRewind_) moveToSeat(passenger.item, *passenger.divertedTo);
      continue;
    }
    if (passenger.fate == Fate::expired || passenger.fate == Fate::unfit) {
      if (!mustRewind_ && !refused) settleUnsent(passenger);
      continue;
    }
    const Outcome& outcome = flight.outcomes.at(sent);
    const std::string_view address = flight.batch->messages[sent++].address;
    if (outcome.kind == Kind::rejected || outcome.kind == Kind::unavailable) withdrawEcho(passenger, address);
    if (mustRewind_ || refused) continue;
    if (flight.fromSeat != nullptr && outcome.kind == Kind::unavailable) {
      refused = true;
      waitingRoom_.refused(*flight.fromSeat, outcome.reason);
      continue;
    }
    if (flight.fromSeat != nullptr && outcome.kind == Kind::confirmed)
      waitingRoom_.accepted(*flight.fromSeat);
    settle(passenger.item, outcome, address);
  }
  if (flight.fromSeat != nullptr) flight.fromSeat->sending = false;
  if (!mustRewind_) {
    movedAt_ = Clock::now();
    backoff_.reset();
    supervisor_.notice(refusalSubject, std::nullopt);
  }
}

void Outbound::settleUnsent(const Passenger& passenger) {
  if (passenger.fate == Fate::unfit) {
    settle(passenger.item, {Kind::rejected, std::string(passenger.fault)}, "");
  } else if (core_.queues.settle(passenger.item)) {
    core_.counters.drop(Drop::expired);
  }
}

void Outbound::settle(const Item& item, const Outcome& outcome, std::string_view address) {
  if (outcome.kind == Kind::tryAgain) {
    mustRewind_ = true;
    if (!outcome.reason.empty())
      supervisor_.notice(refusalSubject, Notice{Notice::Weight::degraded, outcome.reason});
    return;
  }
  if (outcome.kind == Kind::confirmed) {
    if (!core_.queues.settle(item)) return;
    ++core_.counters.delivered;
    ++core_.queues.find(item.entry->queue)->root().flow.delivered;
    return;
  }
  Queue& queue = *core_.queues.find(item.entry->queue);
  if (WaitingRoom::Seat* seat =
          outcome.kind == Kind::unavailable ? waitingRoom_.open(queue, address) : nullptr) {
    moveToSeat(item, *seat);
  } else if (core_.queues.settle(item)) {
    core_.queues.addMessage(item.message());
    core_.deadLetters.add(queue.definition, decodeCopy(item.copy()), outcome.reason);
  }
}

void Outbound::moveToSeat(const Item& item, WaitingRoom::Seat& seat) {
  if (!core_.queues.settle(item)) return;
  core_.queues.addMessage(item.message());
  core_.queues.addCopy(*seat.queue, decodeCopy(item.copy()));
}

}  // namespace topicbridge
