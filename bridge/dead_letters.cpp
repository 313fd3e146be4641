#include "bridge/dead_letters.h"

#include "bridge/bus/definition.h"
#include "bridge/log.h"
#include "mappings/bus_link.h"

namespace topicbridge {

void DeadLetters::add(const QueueDefinition& route, Copy copy, std::string_view reason) {
  const std::int64_t now = wallClockMs();
  copy.failure = {route.mapping, route.from, route.to, reason, now};
  copy.placement = {0, now};
  queues_.addCopy(*queues_.find(deadLetterQueue), copy);
  ++counters_.deadLettered;
  if (Queue* const queue = queues_.find(route.name)) ++queue->root().flow.deadLettered;
  if (!throttle_.allows(route.mapping.empty() ? route.from : route.mapping)) return;
  std::string who = route.from == busName ? "the bus" : fmt::format("link \"{}\"", route.from);
  if (!route.mapping.empty())
    who = fmt::format("mapping \"{}\" ({} to {})", route.mapping, route.from, route.to);
  log::warning("{} is dead-lettering: {}. See: topicbridge dead-letters list", who, reason);
}

void DeadLetters::addFromBus(const Copy& copy, std::string_view reason) {
  add({.from = std::string(busName), .to = std::string(busName)}, copy, reason);
}

}  // namespace topicbridge
