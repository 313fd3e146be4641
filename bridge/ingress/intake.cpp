#include "bridge/ingress/intake.h"

#include <utility>

#include "bridge/base/hash.h"
#include "bridge/base/log.h"
#include "bridge/ingress/copies.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

Resumption arrivalOf(const Message& message, const Marker& marker) {
  return {Resumption::From::arrival, message.atQueue, message.address, marker.topic.value_or("")};
}

}  // namespace

Intake::Intake(Queues& queues, RouteQueues& routes, Trimmer& trimmer, BacklogGuard& backlogs,
               EchoLedgers& ledgers, Bus& bus, DeadLetters& deadLetters, Counters& counters, Tracer& tracer)
    : queues_(queues),
      routes_(routes),
      trimmer_(trimmer),
      backlogs_(backlogs),
      ledgers_(ledgers),
      bus_(bus),
      fanOut_(bus.fanOut),
      deadLetters_(deadLetters),
      counters_(counters),
      tracer_(tracer),
      newId_(hex(randomNumber()) + hex(0)),
      dedup_(queues.store()),
      replyAliases_(queues.store()),
      addresses_(queues.store()) {}

void Intake::setTable(RoutingTablePtr table) {
  table_ = std::move(table);
  router_ = std::make_unique<Router>(*table_, &bus_, &replyAliases_, &addresses_);
  addresses_.setPlan(plan());
  ledgers_.open(queues_.store(), *table_);
  // A link of the same name may now lead to a broker that has had nothing.
  recent_.clear();
  wayOfTrail_.reset();
  writeTrail(1, table_->mark(), tokenOf(plan().bus()), trailFromBus_);
  busBacklogs_.assign(routes_.all().begin(), routes_.all().end());
  std::erase_if(busBacklogs_,
                [](const Queue* queue) { return queue->depth == 0 || queue->definition.to != busName; });
  anyExactlyOnce_ = std::ranges::any_of(plan().routes, &Route::exactlyOnce);
}

void Intake::take(const Message& message, const Origin& origin, std::vector<const Queue*>& filled) {
  TraceEntry trace(tracer_, plan(), origin.link, message);
  if (isTooLarge(message)) {
    trace.decide("dropped", "it is too large");
    dropTooLarge(plan().links[origin.link].name, message.address, sizeOf(message));
    return;
  }
  ++counters_.received;
  // A replayed copy of our own is no echo: a new route may lead where it has not been.
  const bool mayBeEcho = !origin.replayed && origin.marker == nullptr;
  const auto knownPath =
      mayBeEcho ? std::nullopt : ledgers_.of(table_->link(origin.link).id).retainedPath(message.address);
  const auto& forms = table_->link(origin.link).forms;
  bool taken = false;
  wasRepeat_ = false;
  for (const RoutingTable::FormReaders& readers : forms) {
    const Incoming incoming(message, readers.form, knownPath, plan().links[origin.link].capabilities.queues);
    if (mayBeEcho && &readers == forms.data() && isEcho(message, incoming, origin.link)) {
      counters_.drop(Drop::echo);
      trace.decide("dropped", echoReason);
      return;
    }
    const Marker& marker = origin.marker != nullptr ? *origin.marker : incoming.marker;
    std::optional<RouteSet> routes = readers.routes;
    if (routes && origin.onlyRoutes != nullptr) routes->intersect(*origin.onlyRoutes);
    const Origin narrowed{
        .link = origin.link, .onlyRoutes = routes ? &*routes : origin.onlyRoutes, .mayRepeat = mayBeEcho};
    const auto deliveries = planCopies(incoming.message(), marker, narrowed, false, trace, incoming.fault());
    if (!deliveries.empty()) {
      counters_.extraCopies += std::exchange(taken, true) ? 1 : 0;
      queue(incoming.message(), marker, origin.link, deliveries, filled, trace);
    }
    if (!taken && &readers == &forms.back()) leaveUnrouted(message, marker, origin.link, trace);
  }
}

void Intake::leaveUnrouted(const Message& message, const Marker& marker, size_t link, TraceEntry& trace) {
  if (wasRepeat_) {
    countRepeat(trace);
    return;
  }
  if (message.atQueue) {
    const std::string reason =
        fmt::format("no mapping that reads queue {} routes it to a domain that it has not already visited",
                    message.address);
    trace.decide("dead_lettered", reason);
    deadLetter(message, marker, link, reason);
    return;
  }
  const bool echo = table_->isAmong(marker.path.gateways);
  trace.decide("dropped",
               echo ? echoReason : "no mapping routes it to a domain that it has not already visited");
  counters_.drop(echo ? Drop::echo : Drop::noRoute);
}

void Intake::takeUnreadable(const Message& message, const std::string& link, const std::string& reason) {
  const size_t index = plan().find(link).value_or(plan().bus());
  TraceEntry(tracer_, plan(), index, message).decide("dead_lettered", reason);
  ++counters_.received;
  idOf({});
  queues_.addMessage(message, stampOf({}, index, {}));
  deadLetters_.add({.from = link}, {}, reason);
}

void Intake::deadLetter(const Message& message, const Marker& marker, size_t link,
                        const std::string& reason) {
  idOf(marker);
  queues_.addMessage(message, stampOf(marker, link, {}));
  deadLetters_.add({.from = plan().links[link].name},
                   {.topic = marker.topic, .resumption = arrivalOf(message, marker)}, reason);
}

std::string Intake::takeAgain(const Message& message, const Stamp& stamp, std::string_view topic, size_t link,
                              const Route* only) {
  Arena arena;
  Marker marker{stamp.id, topic.empty() ? std::nullopt : std::optional(topic),
                Path::parse(pathOf(stamp.trail, 0, arena)).value_or(Path{}), true};
  // The marker may name the route's target, which has had a copy by another mapping, but not this copy.
  std::string domains;
  for (const std::string_view token : split(marker.path.domains, ',')) {
    if (only == nullptr || token != tokenOf(only->to)) addToList(domains, token);
  }
  marker.path.domains = domains;
  marker.path.hops = 0;
  TraceEntry trace(tracer_, plan(), link, message);
  const bool local = only == nullptr && link == plan().bus() && !message.atQueue;
  for (const RoutingTable::FormReaders& readers : table_->link(link).forms) {
    if (only != nullptr && readers.form != only->reads) continue;
    std::optional<RouteSet> routes = readers.routes;
    if (only != nullptr) routes.emplace().set(only->id);
    const Incoming incoming(message, readers.form, std::nullopt, plan().links[link].capabilities.queues);
    const auto deliveries = planCopies(incoming.message(), marker, {link, routes ? &*routes : nullptr}, local,
                                       trace, incoming.fault());
    if (deliveries.empty() && !local) continue;
    if (only != nullptr && !deliveries.front().fault.empty()) {
      trace.decide("dead_lettered", deliveries.front().fault);
      return deliveries.front().fault;
    }
    ++counters_.received;
    std::vector<const Queue*> filled;
    queue(incoming.message(), marker, link, deliveries, filled, trace);
    return "";
  }
  return only != nullptr ? "its mapping no longer takes it" : "no mapping takes it";
}

void Intake::replay(const Item& item, Queue& route) {
  Message message;
  const Stamp stamp = decodeMessage(item.message(), message);
  Copy copy = decodeCopy(item.copy());
  copy.replayOf = stamp.id;
  copy.receivedAt.reset();
  copy.placement.reset();
  copy.resumption.reset();
  ++counters_.received;
  queues_.addMessage(message, {idOf({}), stamp.trail});
  addToRoute(route, copy);
}

void Intake::placeOnBus(const Item& item) {
  Queue& route = *queues_.find(item.entry->queue);
  Message message;
  const Stamp stamp = decodeMessage(item.message(), message);
  queues_.settle(item);
  fanOut_.start(message, stamp.id);
  JsonFields json(message);
  const Copy copy = decodeCopy(item.copy());
  fanOut_.plan({copy, &route}, json);
  // A mapping may read the address that a subscription sends to, and would take the copy there for an echo.
  for (const FanOut::Target& target : fanOut_.targets()) {
    const auto link = forwardedTo(target);
    if (!link || copy.replayOf || !isRead(*link, target.subscription->destination)) continue;
    publishParked(item, route, target.topic, true);
    return;
  }
  route.spendRate(message.body.value_or("").size(), queues_.clock().now());
  if (fanOut_.addsCopies()) queues_.addMessage(item.message());
  fanOut_.place(stamp);
  countCopies(fanOut_.targets().size());
  queues_.store().changed(true);
}

std::optional<size_t> Intake::forwardedTo(const FanOut::Target& target) const {
  const Queue* const forwarding = target.subscription == nullptr ? nullptr : target.subscription->forwarding;
  return forwarding == nullptr ? std::nullopt : table_->indexOf(forwarding->definition.to);
}

bool Intake::isRead(size_t link, std::string_view address) const {
  return std::ranges::any_of(table_->link(link).sameDomain,
                             [&](size_t reader) { return table_->link(reader).addresses.contains(address); });
}

void Intake::countCopies(size_t copies) {
  if (copies > 0) {
    counters_.extraCopies += copies - 1;
  } else if (fanOut_.retains()) {
    ++counters_.delivered;
  } else {
    counters_.drop(Drop::noSubscriber);
  }
}

void Intake::countUndecided() {
  for (const auto& [route, lack] : router_->undecided()) {
    counters_.countUnknown(lack);
    ++routes_.of(plan().routes[route]).flow.selectorUnknown;
  }
}

void Intake::countRepeat(TraceEntry& trace) {
  trace.decide("dropped", "it is a duplicate: a copy with this tb_id has come before");
  counters_.drop(Drop::duplicate);
}

std::uint64_t Intake::targetOf(const Delivery& delivery) const {
  const std::uint64_t target =
      hashOf(delivery.topic, hashOf(delivery.address, hashOf(tokenOf(routeOf(delivery).to))));
  return failedMapping_.empty() ? target : hashOf(failedMapping_, target);
}

// A queue and a topic may have the same name.
std::uint64_t Intake::recentTargetOf(const Delivery& delivery) const {
  const bool toQueue = delivery.fixed && plan().links[routeOf(delivery).to].capabilities.queues;
  return targetOf(delivery) + (toQueue ? 1 : 0);
}

bool Intake::isRepeat(const Delivery& delivery) {
  bool repeat = false;
  if (routeOf(delivery).exactlyOnce) {
    repeat = dedup_.has(id_, targetOf(delivery));
    if (!repeat) firstCopies_.push_back(targetOf(delivery));
  } else if (checkedAt_) {
    repeat = recent_.has(id_, recentTargetOf(delivery), *checkedAt_);
  }
  wasRepeat_ = wasRepeat_ || repeat;
  return repeat;
}

// Call only in the task that queues the copies. A repeat's acknowledgement then waits for the same commit.
void Intake::rememberCopies(std::span<const Delivery> deliveries) {
  if (!checkedAt_) return;
  for (const Delivery& delivery : deliveries) {
    if (delivery.fault.empty()) recent_.add(id_, recentTargetOf(delivery), *checkedAt_);
  }
}

void Intake::warnIfNotFromGateway(std::span<const Delivery> deliveries) {
  for (const Delivery& delivery : deliveries) {
    const Route& route = routeOf(delivery);
    if (!route.exactlyOnce || !route.fromGateway || delivery.after || !throttle_.allows(route.name)) continue;
    log::warning(
        "mapping \"{}\" has `from_gateway`, but has read a message that no gateway sent; such messages are "
        "delivered at least once",
        route.mapping);
  }
}

std::string_view Intake::idOf(const Marker& marker) {
  if (!marker.id) writeHex(++idCount_, &newId_[16]);
  return id_ = marker.id.value_or(newId_);
}

bool Intake::endsOnBus(const Delivery& delivery) const {
  if (routeOf(delivery).to != plan().bus() || !delivery.fault.empty() || !delivery.parkedFor.empty())
    return false;
  const Queue& queue = queueOf(delivery);
  return !queue.paused && !queue.limits.maxRate && !isBehindOnBus(&queue);
}

bool Intake::isBehindOnBus(const Queue* route) const {
  return std::ranges::any_of(busBacklogs_, [&](const Queue* other) {
    return other->depth > 0 && !other->paused && (route == nullptr || other->orderGroup == route->orderGroup);
  });
}

// Returns the copies for the routes, and plans those for the bus's subscribers in fanOut_.
std::span<const Delivery> Intake::planCopies(const Message& message, const Marker& marker,
                                             const Origin& origin, bool local, TraceEntry& trace,
                                             std::string_view fault) {
  covered_.clear();
  for (size_t link = 0; marker.fits && link < plan().links.size(); ++link) {
    if (listHas(marker.path.domains, tokenOf(link))) covered_.push_back(plan().domainOf[link]);
  }
  firstCopies_.clear();
  checkedAt_.reset();
  std::function<bool(const Delivery&)> check;
  if (origin.mayRepeat && marker.id) {
    checkedAt_ = queues_.clock().now();
    const auto failed = std::ranges::find(message.properties, deadMappingProperty, &Property::name);
    failedMapping_ = failed == message.properties.end() ? "" : failed->value.value_or("");
    check = [this](const Delivery& delivery) { return isRepeat(delivery); };
  }
  JsonFields json(message);
  const Arrival arrival{
      origin.link, message.address,          marker.topic,    message.key,    message.replyTo,
      covered_,    origin.onlyRoutes,        message.atQueue, &message,       idOf(marker),
      fault,       check ? &check : nullptr, &json,           origin.isRouted};
  skipped_.clear();
  auto deliveries = router_->route(arrival, trace ? &skipped_ : nullptr);

  fanOut_.start(message, id_, origin.publisher);
  if (local) fanOut_.plan({{.published = true}, origin.parkedBy}, json);
  for (size_t at = 0; at < deliveries.size(); ++at) {
    const Delivery& delivery = deliveries[at];
    if (endsOnBus(delivery)) fanOut_.plan({copyOf(plan(), delivery, message), &queueOf(delivery), at}, json);
  }
  for (const FanOut::Target& target : fanOut_.targets()) {
    if (const auto link = forwardedTo(target))
      deliveries = router_->goOn(*link, target.subscription->destination, target.way.copy.topic.value_or(""),
                                 target.way.delivery);
  }
  if (anyExactlyOnce_ && origin.mayRepeat && !marker.id) warnIfNotFromGateway(deliveries);
  if (step_ != Step::trial) countUndecided();
  if (trace) trace.skipped(skipped_, fanOut_, json);
  return deliveries;
}

void Intake::queue(const Message& message, const Marker& marker, size_t link,
                   std::span<const Delivery> deliveries, std::vector<const Queue*>& filled,
                   TraceEntry& trace) {
  if (!firstCopies_.empty()) dedup_.add(marker, firstCopies_);
  if (marker.path.hops >= table_->settings().maxHops) {
    const std::string reason = fmt::format(
        "it has made {} hops and `max_hops` is {}; an application may be copying the gateway's properties "
        "onto its replies, which makes a loop",
        marker.path.hops, table_->settings().maxHops);
    trace.decide("dead_lettered", reason);
    queues_.addMessage(message, stampOf(marker, link, {}));
    Copy copy = deliveries.empty() ? Copy{.published = true} : copyOf(plan(), deliveries.front(), message);
    copy.resumption = arrivalOf(message, marker);
    if (deliveries.empty()) {
      deadLetters_.addFromBus(copy, reason);
    } else {
      deadLetters_.add(queueOf(deliveries.front()).definition, copy, reason);
    }
    return;
  }
  rememberCopies(deliveries);
  const Stamp stamp = stampOf(marker, link, deliveries);
  endsOnBus_.clear();
  for (const Delivery& delivery : deliveries) endsOnBus_.push_back(endsOnBus(delivery));
  const auto routed = static_cast<size_t>(std::count(endsOnBus_.begin(), endsOnBus_.end(), false));
  if (routed > 0 || fanOut_.addsCopies()) queues_.addMessage(message, stamp);
  for (size_t at = 0; at < deliveries.size(); ++at) {
    const Delivery& delivery = deliveries[at];
    if (!delivery.fault.empty()) {
      deadLetterCopy(message, marker, deliveries, delivery);
      continue;
    }
    if (const Route& route = routeOf(delivery); route.shaping.maxAddresses)
      addresses_.remember(route, delivery.address);
    if (!endsOnBus_[at]) queueCopy(message, delivery, filled);
  }
  fanOut_.place(stamp);
  for (const FanOut::Target& target : fanOut_.targets()) {
    if (target.waits) noteIfFull(*target.way.route, filled);
  }
  const size_t copies = routed + fanOut_.targets().size();
  countCopies(copies);
  if (!trace) return;
  trace.queued(id_, deliveries, routes_, fanOut_);
  if (copies == 0)
    trace.decide(fanOut_.retains() ? "retained" : "dropped", "no subscription of the bus takes it");
}

void Intake::deadLetterCopy(const Message& message, const Marker& marker,
                            std::span<const Delivery> deliveries, const Delivery& failed) {
  Resumption resumption = arrivalOf(message, marker);
  if (failed.after) {
    const Delivery& before = deliveries[*failed.after];
    const bool queues = plan().links[routeOf(failed).from].capabilities.queues;
    resumption = {.atQueue = before.fixed && queues, .address = before.address, .topic = before.topic};
  }
  resumption.from = Resumption::From::route;
  Copy copy = copyOf(plan(), failed, message);
  copy.resumption = resumption;
  deadLetters_.add(queueOf(failed).definition, copy, failed.fault);
}

void Intake::queueCopy(const Message& message, const Delivery& delivery, std::vector<const Queue*>& filled) {
  Queue& route = queueOf(delivery);
  if (delivery.parkedFor.empty()) {
    addToRoute(route, copyOf(plan(), delivery, message));
  } else {
    bus_.parked.add(route, delivery.parkedFor, copyOf(plan(), delivery, message));
  }
  noteIfFull(route, filled);
}

void Intake::addToRoute(Queue& route, const Copy& copy) {
  if (route.depth == 0 && route.definition.to == busName) {
    std::erase_if(busBacklogs_, [](const Queue* other) { return other->depth == 0; });
    busBacklogs_.push_back(&route);
  }
  queues_.addCopy(route, copy);
}

void Intake::noteIfFull(const Queue& route, std::vector<const Queue*>& filled) {
  if (!route.full()) return;
  if (route.limits.dropOldest) {
    trimmer_.watch(route);
  } else if (std::ranges::find(filled, &route) == filled.end()) {
    filled.push_back(&route);
  }
}

void Intake::drop(Drop reason) {
  ++counters_.received;
  counters_.drop(reason);
}

void Intake::dropTooLarge(const std::string& link, std::string_view address, size_t bytes) {
  drop(Drop::tooLarge);
  if (!throttle_.allows(link)) return;
  log::error(
      "link \"{}\": refused a message of {} bytes on {} as too large; the limits are {} for the body, and {} "
      "or {} properties for the rest",
      link, bytes, inQuotes(address), formatSize(maxBodyBytes), formatSize(maxMetadataBytes), maxProperties);
}

bool Intake::isEcho(const Message& wire, const Incoming& incoming, size_t link) {
  if (table_->isAmong(incoming.marker.path.gateways)) return true;
  if (incoming.marker.fits && !incoming.markerIsInside) return false;
  EchoLedger& ledger = ledgers_.of(table_->link(link).id);
  return ledger.mayExpect() && ledger.consume(wireHash(wire));
}

Stamp Intake::stampOf(const Marker& marker, size_t link, std::span<const Delivery> deliveries) {
  // Most messages are unmarked, and go the same single way as the one before.
  std::optional<std::pair<size_t, size_t>> way;
  const bool unmarked = marker.path.hops == 0 && marker.path.gateways.empty() && marker.path.domains.empty();
  if (unmarked && deliveries.size() == 1 && deliveries.front().fault.empty())
    way.emplace(link, routeOf(deliveries.front()).to);
  if (way && way == wayOfTrail_) return {id_, trail_};
  wayOfTrail_ = way;
  gateways_ = marker.path.gateways;
  addToList(gateways_, table_->mark());
  domains_ = marker.path.domains;
  addToList(domains_, tokenOf(link));
  for (const Delivery& delivery : deliveries) {
    if (delivery.fault.empty()) addToList(domains_, tokenOf(routeOf(delivery).to));
  }
  writeTrail(marker.path.hops + 1, gateways_, domains_, trail_);
  return {id_, trail_};
}

}  // namespace topicbridge
