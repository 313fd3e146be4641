#include "bridge/bus_feed.h"

#include <fmt/format.h>

namespace topicbridge {

BusFeed::BusFeed(Core& core, Intake& intake, const Task& changed)
    : core_(core),
      intake_(intake),
      notices_(core.loop, "the bus", changed),
      replay_(core, core.plan.bus(), notices_, changed) {
  for (const size_t id : core.plan.routesFrom(core.plan.bus())) {
    const std::string& queue = core.plan.routes[id].readAddress;
    if (queue.empty()) continue;
    std::vector<const Queue*>& filled = filledByQueue_[queue];
    const Queue* const route = core.queueOfRoute[id];
    if (route->full() && !route->limits.dropOldest) filled.push_back(route);
  }
}

void BusFeed::advance(const Replay::Others& others) {
  if (core_.store.fullness() != nullptr || core_.store.congested()) return;
  replay_.advance([this](const std::vector<size_t>& routes,
                         const Replay::Done& done) { replaying_ = {routes, "", done}; },
                  others);
  if (replaying_) replaySome(*replaying_);
  for (auto& [name, filled] : filledByQueue_) drain(name, filled);
}

void BusFeed::replaySome(Replaying& replaying) {
  // Each route is walked by itself, so a value that two of them match goes with the one walked last.
  std::vector<const Queue*> ignored;
  const auto matches = [&](size_t id, const Stored& value) {
    return core_.plan.routes[id].renaming.from().matches(value.message.address);
  };
  for (std::vector<size_t>& routes = replaying.routes; !routes.empty();
       routes.pop_back(), replaying.from.clear()) {
    const Route& route = core_.plan.routes[routes.back()];
    if (!route.readAddress.empty()) continue;
    const auto next = core_.bus.retained.visitSome(
        route.renaming.from(), replaying.from, [&](const Stored& value, std::string_view /*message*/) {
          const bool comesLater = std::any_of(routes.begin(), routes.end() - 1, [&](size_t id) {
            return core_.plan.routes[id].readAddress.empty() && matches(id, value);
          });
          if (!comesLater)
            feed(value, value.message, {.onlyRoutes = &replay_.routes(), .replayed = true}, ignored);
        });
    if (!next) continue;
    replaying.from = *next;
    core_.store.changed(true);
    return;
  }
  const Replay::Done done = std::move(replaying.done);
  replaying_.reset();
  done(std::nullopt);
}

void BusFeed::drain(const std::string& name, std::vector<const Queue*>& filled) {
  std::erase_if(filled, [](const Queue* queue) { return queue->halfEmpty(); });
  std::vector<Consumers::Found> found;
  try {
    const LocalQueue& queue = core_.bus.queues.openForGet(name);
    if (queue.holdsDeadLetters())
      throw Refusal(Reason::aliasBaseType, "it is an alias of the dead-letter queue", "");
    if (queue.storage->depth > 0 && filled.empty())
      found = core_.bus.consumers.browse({administrator, name, std::nullopt, Consumers::maxBatch});
    notices_.notice(name, std::nullopt);
  } catch (const Refusal& refusal) {
    notices_.notice(name, Notice{Notice::Weight::degraded,
                                 fmt::format("a mapping cannot read {}: {}", name, refusal.what())});
  }
  for (const auto& [item, slot] : found) {
    if (!filled.empty()) return;
    const Stored value(item.message(), item.copy());
    Message message = value.message;
    message.address = name;
    message.atQueue = true;
    core_.bus.consumers.consume(core_.bus.queues.openForGet(name), Ticket(*item.row, *item.entry));
    feed(value, std::move(message), {}, filled);
  }
}

void BusFeed::feed(const Stored& value, Message message, Intake::Origin origin,
                   std::vector<const Queue*>& filled) {
  Arena arena;
  const Marker marker{value.stamp.id, value.topic(),
                      Path::parse(pathOf(value.stamp.trail, 0, arena)).value_or(Path{}), true};
  origin.link = core_.plan.bus();
  origin.marker = &marker;
  message.bodyOnly = false;
  intake_.take(message, origin, filled);
}

std::string BusFeed::troubleOf(const std::string& queue) const {
  const auto found = notices_.notices().find(queue);
  return found == notices_.notices().end() ? "" : found->second.text;
}

}  // namespace topicbridge
