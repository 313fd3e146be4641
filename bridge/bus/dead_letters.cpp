#include "bridge/bus/dead_letters.h"

#include "bridge/base/log.h"
#include "mappings/model/bus_link.h"

namespace topicbridge {
namespace {

// No mapping can have this name.
constexpr std::string_view outletMapping = "(dead-letters)";

}  // namespace

QueueDefinition DeadLetters::outletTo(const std::string& link) {
  return {fmt::format("{}:any>{}", outletMapping, link), std::string(outletMapping), "any", link};
}

bool DeadLetters::isOutlet(const QueueDefinition& route) { return route.mapping == outletMapping; }

void DeadLetters::sendThrough(Queue& outlet, std::string address, bool isFixed) {
  outlet_ = &outlet;
  address_ = std::move(address);
  isFixed_ = isFixed;
}

bool DeadLetters::isSending(const std::string& from) const {
  const auto last = lastFrom_.find(from);
  if (outlet_ == nullptr || outlet_->totalDepth == 0 || last == lastFrom_.end()) return false;
  return outlet_->totalDepth > outlet_->depth || outlet_->head < last->second;
}

void DeadLetters::add(const QueueDefinition& route, Copy copy, std::string_view reason) {
  const std::int64_t now = queues_.clock().wallClockMs();
  copy.failure = {route.mapping, route.from, route.to, reason, now};
  copy.placement = {0, now};
  const bool leaves =
      outlet_ != nullptr && !isOutlet(route) && (route.from != busName || route.to != busName);
  if (leaves) {
    if (outlet_->totalDepth == 0) lastFrom_.clear();
    queues_.addCopy(*outlet_, {.address = address_,
                               .topic = copy.topic ? copy.topic : copy.address,
                               .keyedByTopic = isFixed_,
                               .failure = copy.failure});
    lastFrom_[route.from] = queues_.lastSequence();
    ++counters_.extraCopies;
  } else {
    queues_.addCopy(*queues_.find(deadLetterQueue), copy);
  }
  ++counters_.deadLettered;
  if (Queue* const queue = queues_.find(route.name)) {
    ++queue->root().flow.deadLettered;
    queue->root().flow.deadLetteredAt = queues_.clock().now();
    // A search relies on this entry following the dead letter's own.
    queues_.addFinished(*queue, copy, CopyOutcome::deadLettered);
  }
  if (!throttle_.allows(route.mapping.empty() ? route.from : route.mapping)) return;
  std::string who = route.from == busName ? "the bus" : fmt::format("link \"{}\"", route.from);
  if (!route.mapping.empty())
    who = fmt::format("mapping \"{}\" ({} to {})", route.mapping, route.from, route.to);
  log::warning("{} is dead-lettering: {}. See: {}", who, reason,
               leaves ? fmt::format("{} on link \"{}\"", address_, outlet_->definition.to)
                      : "topicbridge dead-letters list");
}

void DeadLetters::addFromBus(const Copy& copy, std::string_view reason) {
  add({.from = std::string(busName), .to = std::string(busName)}, copy, reason);
}

}  // namespace topicbridge
