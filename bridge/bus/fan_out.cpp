#include "bridge/bus/fan_out.h"

#include <algorithm>
#include <span>
#include <utility>

#include "bridge/base/log.h"
#include "bridge/message/selection.h"
#include "mappings/text/text.h"

namespace topicbridge {

void FanOut::enter(Step step) {
  step_ = step;
  ++plan_;
}

void FanOut::start(const Message& message, std::string_view id, const Application* publisher) {
  publisher_ = publisher;
  message_ = &message;
  id_ = id;
  targets_.clear();
  undecided_.clear();
  retaining_.clear();
  spans_.clear();
  if (step_ != Step::trial) ++plan_;
}

void FanOut::present(const Copy& copy) {
  presented_ = *message_;
  applyCopy(copy, presented_);
  if (!presented_.priority && copy.published)
    presented_.priority = static_cast<std::uint8_t>(parts_.topics.priorityOf(presented_.address));
}

void FanOut::plan(const Way& way, JsonFields& json) {
  present(way.copy);
  const size_t first = targets_.size();
  if (way.copy.published) {
    if (presented_.retain && !isTemporaryTopic(presented_.address)) retaining_.push_back(way.copy);
    for (Subscription* subscription : parts_.subscriptions.match(presented_.address))
      consider(way, *subscription, json);
  } else {
    planForQueue(targets_.emplace_back(Target{way}), presented_.address);
  }
  if (way.route != nullptr)
    spans_.push_back({.route = way.route, .first = first, .end = targets_.size(), .copy = way.copy});
}

void FanOut::plan(const Way& way, Subscription& subscription, JsonFields& json) {
  present(way.copy);
  consider(way, subscription, json);
}

bool FanOut::reaches(const Subscription& subscription) const {
  const std::string_view topic = presented_.address;
  if (subscription.expiresAt != INT64_MAX && subscription.expiresAt <= parts_.queues.clock().wallClockMs())
    return false;
  if (publisher_ != nullptr && !subscription.noLocal.empty() &&
      subscription.noLocal == (subscription.durable ? publisher_->clientId : publisher_->connection))
    return false;
  // Only the connection that has a temporary topic can make such a subscription.
  if (isTemporaryTopic(topic)) return !subscription.durable && subscription.filter.pattern.isLiteral();
  return !isUnderAny(topic, subscription.blocked) &&
         parts_.authority.allows(subscription.user, maySubscribe, topic);
}

void FanOut::consider(const Way& way, Subscription& subscription, JsonFields& json) {
  if (!reaches(subscription)) return;
  const std::optional<bool> verdict = evaluate(subscription.selector, presented_, id_, &json);
  if (const auto lack = verdict ? std::nullopt : lackOf(subscription.selector, json))
    undecided_.push_back({&subscription, *lack});
  if (verdict != true) return;
  Target& target = targets_.emplace_back(Target{way, &subscription});
  target.topic = presented_.address;
  if (subscription.forwarding == nullptr) {
    planForQueue(target, subscription.destination);
    return;
  }
  Copy& copy = target.way.copy;
  copy.address = subscription.destination;
  copy.topic = presented_.address;
  copy.keyedByTopic = true;
  copy.published = false;
}

void FanOut::planForQueue(Target& target, std::string_view queue) {
  target.address = queue;
  target.transient = presented_.transient;
  const std::string_view rule =
      target.subscription == nullptr ? "ASPUB" : target.subscription->definition["PUBPRTY"];
  if (rule == "ASPUB") {
    target.priority = presented_.priority;
  } else if (const auto fixed = parseDigits(rule)) {
    target.priority = static_cast<unsigned>(*fixed);
  }
  // A non-durable subscriber is closed instead of waited for, so that it never holds up a source.
  const bool mayWait = target.way.route != nullptr && target.isDurable();
  target.waits = mayWait && parts_.parked.hasBacklogFor(queue);
  reserve(target);
  if (target.refusal)
    target.waits = mayWait && target.refusal->isTemporary() && !parts_.localQueues.isGoneForGood(queue);
}

void FanOut::reserve(Target& target) {
  Destination destination;
  try {
    destination = parts_.localQueues.openForPut(target.address);
    requireLocalQueue(destination);
  } catch (const Refusal& refusal) {
    target.refusal = refusal;
    return;
  }
  LocalQueue& base = *destination.base;
  if (std::exchange(base.plan, plan_) != plan_) base.planned = base.plannedBytes = 0;
  const size_t bodyBytes = presented_.body.value_or("").size();
  target.refusal = LocalQueues::refusalOf(base, bodyBytes, base.planned);
  if (!target.refusal && step_ != Step::promised)
    target.refusal = parts_.localQueues.refusalOfBytes(base, bodyBytes);
  if (target.refusal || target.waits) return;
  ++base.planned;
  base.plannedBytes += bodyBytes;
  target.queue = &base;
  if (!target.priority) target.priority = destination.named->priority;
}

bool FanOut::isDropped(const Target& target) {
  return target.refusal && !target.waits && target.refusal->reason() == Reason::queueFull &&
         (target.transient || !target.isDurable());
}

bool FanOut::addsCopies() const {
  return !std::ranges::all_of(targets_, isDropped) ||
         std::ranges::any_of(spans_, [](const Span& span) { return span.route->keptAs != 0; });
}

void FanOut::place(const Stamp& stamp) {
  for (const Copy& copy : retaining_) parts_.retained.keep(*message_, stamp, copy);
  for (const Undecided& one : undecided_) parts_.counters.countUnknown(one.lack);
  finishRoutes();
  for (const Target& target : targets_) {
    if (target.waits) {
      Copy copy = target.way.copy;
      if (target.priority)
        copy.placement = {.priority = *target.priority, .at = parts_.queues.clock().wallClockMs()};
      parts_.parked.add(*target.way.route, target.address, copy);
    } else if (target.refusal) {
      isDropped(target) ? drop(target, *target.refusal) : deadLetter(target, *target.refusal);
      continue;
    } else if (target.queue != nullptr) {
      parts_.localQueues.add(*target.queue, target.way.copy, target.priority.value_or(0));
    }
    if (Subscription* const subscription = target.subscription) {
      if (subscription->forwarding != nullptr)
        parts_.queues.addCopy(*subscription->forwarding, target.way.copy);
      if (retains()) onLiveValue(*subscription, target.topic);
      ++subscription->messages;
      subscription->lastMessageAt = parts_.queues.clock().wallClockMs();
    }
  }
}

// DeadLetters records the copies that are refused for good.
void FanOut::finishRoutes() {
  for (const Span& span : spans_) {
    const auto own = std::span(targets_).subspan(span.first, span.end - span.first);
    const auto isTaken = [](const Target& target) { return !target.refusal; };
    if (const auto parked = std::ranges::find_if(own, &Target::waits); parked != own.end()) {
      // This tells ParkedFeed which copy stands for the message.
      parked->way.copy.resumption = {.from = Resumption::From::route};
    } else if (own.empty() ? retains() : std::ranges::any_of(own, isTaken)) {
      ++span.route->flow.delivered;
      parts_.queues.addFinished(*span.route, span.copy, CopyOutcome::delivered);
    } else if (std::ranges::all_of(own, isDropped)) {
      const Drop reason = own.empty() ? Drop::noSubscriber : Drop::queueFull;
      parts_.queues.addFinished(*span.route, span.copy, CopyOutcome::dropped,
                                dropNames.at(static_cast<size_t>(reason)));
    }
  }
}

void FanOut::drop(const Target& target, const Refusal& refusal) {
  parts_.counters.drop(Drop::queueFull);
  if (!target.isDurable()) {
    parts_.localQueues.find(target.address)->overflowed = true;
  } else if (throttle_.allows(std::string(target.address))) {
    log::warning("the bus is dropping non-persistent publications: {}. Fix: {}, or set NPMSGDLV(ALLDUR).",
                 refusal.what(), refusal.fix());
  }
}

void FanOut::deadLetter(const Target& target, const Refusal& refusal) {
  std::string reason = refusal.what();
  if (target.subscription != nullptr) reason += ", for subscription " + inQuotes(target.subscription->name());
  Copy copy = target.way.copy;
  copy.resumption = {.from = Resumption::From::busQueue, .address = target.address};
  if (const Queue* const route = target.way.route) {
    parts_.deadLetters.add(route->definition, copy, reason);
  } else {
    parts_.deadLetters.addFromBus(copy, reason);
  }
}

}  // namespace topicbridge
