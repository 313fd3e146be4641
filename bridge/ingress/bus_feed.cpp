#include "bridge/ingress/bus_feed.h"

#include <fmt/format.h>

#include <utility>

namespace topicbridge {

void BusFeed::setTable(RoutingTablePtr table) {
  table_ = std::move(table);
  const Plan& plan = table_->plan();
  replay_.setRoutes(table_, plan.bus());
  const auto before = std::exchange(readings_, {});
  if (replaying_) replaying_->routes.clear();
  for (const size_t index : table_->link(plan.bus()).routes) {
    const Route& route = plan.routes[index];
    if (replaying_ && replay_.routes().contains(route.id) && replay_.isPending(route) &&
        !replaying_->finished.contains(route.fingerprint))
      replaying_->routes.push_back(&route);
    if (route.readAddress.empty()) continue;
    Reading& reading = readings_[route.readAddress];
    const Queue& queue = routes_.of(route);
    if (queue.full() && !queue.limits.dropOldest) reading.filled.push_back(&queue);
    reading.fed.add(queue.id);
  }
  for (const auto& [queue, reading] : before) {
    if (!readings_.contains(queue)) notices_.notice(queue, std::nullopt);
  }
  adoptQueues();
}

void BusFeed::adoptQueues() {
  std::vector<Queue*> running = routes_.all();
  std::erase_if(running, [](const Queue* queue) { return queue->paused || queue->definition.to != busName; });
  scheduler_.setQueues(running);
}

// ParkedFeed reads the side queues.
std::optional<Clock::time_point> BusFeed::catchUp() {
  constexpr size_t workPerRoute = maxWorkPerTurn / 16;
  constexpr size_t maxRows = 16;
  constexpr size_t largeRowBytes = 512 * kibibyte;
  if (!intake_.isBehindOnBus()) {
    isBehind_ = false;
    return std::nullopt;
  }
  if (!std::exchange(isBehind_, true)) scheduler_.rewind();
  for (size_t work = 0; work < maxWorkPerTurn;) {
    QueueReader* const reader = scheduler_.beginTurn();
    if (reader == nullptr) break;
    // A large body is not kept in memory while it waits.
    reader->leaveDataOver(largeRowBytes);
    std::optional<Clock::time_point> notBefore;
    for (const size_t end = work + workPerRoute; work < end;) {
      const auto item = reader->next(maxRows);
      if (!item) {
        work += reader->atEnd() ? 0 : workPerRoute;
        break;
      }
      if (const Queue& route = *queues_.find(item->entry->queue); route.nextSendAt > queues_.clock().now()) {
        item->row->dataSize() > largeRowBytes ? reader->seek(item->entry->sequence - 1)
                                              : reader->putBack(*item);
        notBefore = route.nextSendAt;
        break;
      }
      work += workOf(*item);
      intake_.placeOnBus(item->row->data().empty() ? queues_.read({item->entry->sequence, item->row->id()})
                                                   : *item);
      if (item->row->dataSize() > largeRowBytes) reader->seek(item->entry->sequence);
    }
    scheduler_.endTurn(notBefore);
  }
  return scheduler_.nextTurnAt();
}

void BusFeed::advance(const Replay::Others& others) {
  if (queues_.store().congested()) return;
  const Clock::time_point never = Clock::time_point::max();
  const Clock::time_point parkedAt = parked_.advance().value_or(never);
  if (const Clock::time_point next = std::min(parkedAt, catchUp().value_or(never)); next != never) {
    const Clock::time_point now = queues_.clock().now();
    nextTurn_.start(std::max<Clock::duration>(next - now, std::chrono::milliseconds(1)), changed_);
  }
  if (queues_.store().fullness() == Fullness::full) return;
  replay_.advance([this](const std::vector<const Route*>& routes,
                         const RetainedSource::Done& done) { replaying_ = {routes, "", "", done}; },
                  [](const Route& /*route*/) { return true; }, others);
  if (replaying_ && backlogs_.objectionTo(replaying_->fed, false).empty()) replaySome(*replaying_);
  for (auto& [name, reading] : readings_) drain(name, reading);
}

void BusFeed::tick() {
  parked_.tick();
  for (auto& [name, reading] : readings_) {
    if (!reading.isHeld) reading.fed.age();
  }
}

void BusFeed::replaySome(Replaying& replaying) {
  // Each route is walked by itself, so a value that two of them match goes with the one walked last.
  std::vector<const Queue*> ignored;
  for (std::vector<const Route*>& routes = replaying.routes; !routes.empty(); routes.pop_back()) {
    const Route& route = *routes.back();
    if (std::exchange(replaying.fingerprint, route.fingerprint) != route.fingerprint) replaying.from.clear();
    if (!route.readAddress.empty()) continue;
    const auto next = bus_.retained.visitSome(
        route.renaming.from(), replaying.from, [&](const Stored& value, std::string_view /*message*/) {
          const bool comesLater = std::any_of(routes.begin(), routes.end() - 1, [&](const Route* other) {
            return other->readAddress.empty() && other->renaming.from().matches(value.message.address);
          });
          if (comesLater) return;
          queues_.addFrom(replaying.fed, [&] {
            feed(value, value.message, {.onlyRoutes = &replay_.routes(), .replayed = true}, ignored);
          });
        });
    if (!next) {
      replaying.finished.insert(std::exchange(replaying.fingerprint, {}));
      continue;
    }
    replaying.from = *next;
    queues_.store().changed(true);
    return;
  }
  const RetainedSource::Done done = std::move(replaying.done);
  replaying_.reset();
  done({});
}

void BusFeed::drain(const std::string& name, Reading& reading) {
  std::vector<const Queue*>& filled = reading.filled;
  std::erase_if(filled, [](const Queue* queue) { return queue->halfEmpty(); });
  const std::string objection = backlogs_.objectionTo(reading.fed, reading.isHeld);
  reading.isHeld = !objection.empty();
  if (reading.isHeld) {
    notices_.notice(name, Notice{Notice::Weight::degraded,
                                 fmt::format("the queue {} is not being read, because {}", name, objection)});
    return;
  }
  std::vector<Consumers::Found> found;
  try {
    const LocalQueue& queue = bus_.queues.openForGet(name);
    if (queue.holdsDeadLetters())
      throw Refusal(Reason::aliasBaseType, "it is an alias of the dead-letter queue", "");
    if (queue.storage->depth > 0 && filled.empty())
      found = bus_.consumers.browse({administrator, name, std::nullopt, Consumers::maxBatch});
    notices_.notice(name, std::nullopt);
  } catch (const Refusal& refusal) {
    notices_.notice(name, Notice{Notice::Weight::degraded,
                                 fmt::format("a mapping cannot read {}: {}", name, refusal.what())});
  }
  for (const auto& [item, slot] : found) {
    if (!filled.empty() || !backlogs_.objectionTo(reading.fed, false).empty()) return;
    const Stored value(item.message(), item.copy());
    Message message = value.message;
    message.address = name;
    message.atQueue = true;
    bus_.consumers.consume(bus_.queues.openForGet(name), EntryRef(*item.row, *item.entry));
    // A replayed copy is for its own route's target alone.
    if (value.copy.replayOf) {
      intake_.drop(Drop::echo);
      continue;
    }
    queues_.addFrom(reading.fed, [&] { feed(value, std::move(message), {}, filled); });
  }
}

void BusFeed::feed(const Stored& value, Message message, Intake::Origin origin,
                   std::vector<const Queue*>& filled) {
  Arena arena;
  const Marker marker{value.stamp.id, value.topic(),
                      Path::parse(pathOf(value.stamp.trail, 0, arena)).value_or(Path{}), true};
  origin.link = table_->plan().bus();
  origin.marker = &marker;
  message.bodyOnly = false;
  intake_.take(message, origin, filled);
}

std::string BusFeed::troubleOf(const std::string& queue) const {
  const auto found = notices_.notices().find(queue);
  return found == notices_.notices().end() ? "" : found->second.text;
}

}  // namespace topicbridge
