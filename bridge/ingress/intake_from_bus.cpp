// The part of Intake for applications on the bus, which can be refused, and can send in transactions.

#include <fmt/format.h>

#include "bridge/base/hash.h"
#include "bridge/base/scope_exit.h"
#include "bridge/ingress/intake.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

// A transaction's copies are all in memory until their commit.
constexpr size_t maxCopiesAtOnce = 1'000'000;

constexpr const char* moreRoom = "let the queues drain, or give the store more room";

std::uint64_t busTargetOf(const Marker& marker, const Message& message) {
  const std::uint64_t target = hashOf(marker.topic.value_or(""), hashOf(message.address));
  const auto failed = std::ranges::find(message.properties, deadMappingProperty, &Property::name);
  return failed == message.properties.end() ? target : hashOf(failed->value.value_or(""), target);
}

}  // namespace

void Intake::atomically(const Task& sends) {
  const auto enter = [this](Step step) {
    step_ = step;
    triedCopies_ = 0;
    triedBytes_ = 0;
    fanOut_.enter(step);
  };
  const ScopeExit leave([&] { enter(Step::single); });
  enter(Step::trial);
  sends();
  enter(Step::promised);
  sends();
}

// Throws Refusal if there is no room. Returns false in a trial, whose copies are not stored.
bool Intake::admits(const Message& message, std::span<const Delivery> deliveries) {
  if (step_ == Step::promised) return true;
  if (backlogs_.isActive()) requireRoomInStore(deliveries);
  if (step_ == Step::single) {
    if (queues_.store().hasRoomFor(sizeOf(message))) return true;
    throw Refusal(Reason::noSpace, "the store has no room for this message", moreRoom);
  }
  triedBytes_ += sizeOf(message);
  if (!queues_.store().hasRoomFor(triedBytes_))
    throw Refusal(Reason::noSpace, "the store has no room for this transaction",
                  "commit more often, or give the store more room");
  triedCopies_ += deliveries.size() + fanOut_.targets().size();
  if (triedCopies_ <= maxCopiesAtOnce) return false;
  throw Refusal(
      Reason::syncpointLimit,
      fmt::format("a transaction may make at most {} copies for subscribers and mappings", maxCopiesAtOnce),
      "commit more often");
}

void Intake::requireRoomInStore(std::span<const Delivery> deliveries) {
  if (queues_.store().fullness() == Fullness::full)
    throw Refusal(Reason::noSpace, queues_.store().shortage(), moreRoom);
  const auto require = [this](const Queue* queue) {
    const std::string objection = queue == nullptr ? "" : backlogs_.objectionTo(*queue);
    if (!objection.empty()) throw Refusal(Reason::noSpace, objection, moreRoom);
  };
  for (const Delivery& delivery : deliveries) require(&queueOf(delivery));
  for (const FanOut::Target& target : fanOut_.targets()) {
    if (target.queue != nullptr) require(target.queue->storage);
    if (target.subscription != nullptr) require(target.subscription->forwarding);
  }
}

bool Intake::dropsAsEcho(bool isEcho, TraceEntry& trace) {
  if (isEcho && step_ != Step::trial) {
    trace.decide("dropped", echoReason);
    drop(Drop::echo);
  }
  return isEcho;
}

// A copy that another gateway sends straight to the bus.
bool Intake::dropsAsRepeat(const Marker& marker, const Message& message, TraceEntry& trace) {
  if (!marker.once || !marker.id || !dedup_.has(*marker.id, busTargetOf(marker, message))) return false;
  if (step_ == Step::trial) return true;
  ++counters_.received;
  countRepeat(trace);
  return true;
}

void Intake::publish(const Message& message, Needs needs, const Application* publisher) {
  const size_t bus = plan().bus();
  const Marker marker = Marker::of(message);
  TraceEntry trace(tracer_, plan(), bus, message, step_ != Step::trial);
  if (dropsAsEcho(table_->isAmong(marker.path.gateways), trace)) return;
  if (dropsAsRepeat(marker, message, trace)) return;
  const auto deliveries =
      planCopies(message, marker, {.link = bus, .publisher = publisher, .mayRepeat = true}, true, trace);
  if (marker.once && marker.id) firstCopies_.push_back(busTargetOf(marker, message));
  try {
    if (step_ != Step::promised) requireRoom(deliveries, needs);
    if (!admits(message, deliveries)) return;
  } catch (const Refusal& refusal) {
    trace.decide("refused", refusal.what());
    throw;
  }
  ++counters_.received;
  std::vector<const Queue*> filled;
  queue(message, marker, bus, deliveries, filled, trace);
}

void Intake::publishParked(const Item& item, Queue& route, std::string_view topic, bool isRouted) {
  Stored value(item.message(), item.copy());
  Message& message = value.message;
  route.spendRate(message.body.value_or("").size(), queues_.clock().now());
  message.address = topic;
  message.bodyOnly = false;
  Arena arena;
  Marker marker{.id = value.stamp.id,
                .path = Path::parse(pathOf(value.stamp.trail, 0, arena)).value_or(Path{}),
                .fits = true};
  // The stamp counts this gateway's hop already.
  marker.path.hops -= std::min(marker.path.hops, 1U);
  const size_t bus = plan().bus();
  TraceEntry trace(tracer_, plan(), bus, message);
  const auto deliveries =
      planCopies(message, marker,
                 {.link = bus, .parkedBy = &route, .isRouted = isRouted || value.copy.replayOf}, true, trace);
  std::vector<const Queue*> filled;
  queue(message, marker, bus, deliveries, filled, trace);
}

void Intake::put(const Message& message) {
  const Marker marker = Marker::of(message);
  TraceEntry trace(tracer_, plan(), plan().bus(), message, step_ != Step::trial);
  // An application may put back what it has got. It is an echo only if another gateway brings it.
  const std::string_view gateways = marker.path.gateways;
  if (dropsAsEcho(table_->isAmong(gateways) && !gateways.ends_with(table_->mark()), trace)) return;
  if (dropsAsRepeat(marker, message, trace)) return;
  fanOut_.start(message, idOf(marker));
  JsonFields json(message);
  fanOut_.plan({{.topic = marker.topic}}, json);
  if (const auto& refusal = fanOut_.targets().front().refusal; refusal && step_ != Step::promised) {
    trace.decide("refused", refusal->what());
    throw Refusal(*refusal);
  }
  if (!admits(message, {})) return;
  ++counters_.received;
  if (marker.once) dedup_.add(marker, {busTargetOf(marker, message)});
  if (trace) trace.queued(id_, {}, routes_, fanOut_);
  const Stamp stamp = stampOf(marker, plan().bus(), {});
  if (fanOut_.addsCopies()) queues_.addMessage(message, stamp);
  fanOut_.place(stamp);
}

// A local publisher cannot be held, so it is refused instead.
void Intake::requireRoom(std::span<const Delivery> deliveries, Needs needs) const {
  const auto fail = [](const std::string& who, const Refusal& refusal) { throw Refusal(who, refusal); };
  for (const Delivery& delivery : deliveries) {
    const Queue& queue = queueOf(delivery);
    if (!delivery.fault.empty() || !queue.full() || queue.limits.dropOldest) continue;
    fail("mapping " + inQuotes(queue.definition.mapping),
         {Reason::queueFull, "its queue is at `max_depth` or `max_bytes`",
          fmt::format("try again once link {} has caught up", queue.definition.to)});
  }
  for (const FanOut::Target& target : fanOut_.targets()) {
    if (!target.refusal || needs == Needs::none || (needs == Needs::durable && !target.isDurable())) continue;
    fail(target.subscription != nullptr ? "subscription " + inQuotes(target.subscription->name())
                                        : "mapping " + inQuotes(target.way.route->definition.mapping),
         *target.refusal);
  }
}

}  // namespace topicbridge
