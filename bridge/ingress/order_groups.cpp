#include "bridge/ingress/order_groups.h"

#include <bit>
#include <utility>

#include "bridge/base/bytes.h"
#include "bridge/bus/dead_letters.h"
#include "bridge/bus/subscriptions.h"
#include "bridge/ingress/succession.h"
#include "mappings/model/bus_link.h"

namespace topicbridge {
namespace {

const std::string footprintPrefix = "footprint/";

void putPattern(std::string& out, const Pattern& pattern) {
  putNumber(out, pattern.levels().size());
  for (const Level& level : pattern.levels()) {
    putNumber(out, static_cast<unsigned>(level.kind));
    putText(out, level.text);
  }
}

Pattern readPattern(ByteReader& reader) {
  std::vector<Level> levels;
  for (std::uint64_t left = reader.number(); left > 0; --left) {
    const std::uint64_t kind = reader.number();
    if (kind > static_cast<unsigned>(Level::Kind::many)) throw MalformedBytes();
    levels.push_back({static_cast<Level::Kind>(kind), std::string(reader.text())});
  }
  return Pattern(std::move(levels));
}

void putFootprint(std::string& out, const Footprint& footprint) {
  putText(out, footprint.from);
  for (const bool flag : {footprint.read.isQueue, footprint.written.isQueue, footprint.keyed, footprint.fixed,
                          footprint.partial})
    putNumber(out, flag ? 1 : 0);
  putPattern(out, footprint.read.pattern);
  putPattern(out, footprint.written.pattern);
  putNumber(out, footprint.excluded.size());
  for (const Pattern& excluded : footprint.excluded) putPattern(out, excluded);
}

Footprint readFootprint(ByteReader& reader) {
  Footprint footprint{.from = std::string(reader.text())};
  for (bool* flag : {&footprint.read.isQueue, &footprint.written.isQueue, &footprint.keyed, &footprint.fixed,
                     &footprint.partial})
    *flag = reader.number() != 0;
  footprint.read.pattern = readPattern(reader);
  footprint.written.pattern = readPattern(reader);
  for (std::uint64_t left = reader.number(); left > 0; --left)
    footprint.excluded.push_back(readPattern(reader));
  return footprint;
}

// The subscriptions of the bus may send any topic to any address of the link.
std::vector<Footprint> footprintsOfForwarding() {
  const Pattern all({Level::many()});
  const Footprint toAddresses{.from = std::string(busName), .read = {all}, .written = {all}, .fixed = true};
  Footprint toQueues = toAddresses;
  toQueues.written.isQueue = true;
  return {toAddresses, toQueues};
}

}  // namespace

std::string OrderGroups::encode(const Record& record) {
  std::string out;
  putNumber(out, std::bit_cast<std::uint64_t>(record.rate.perSecond));
  putNumber(out, record.rate.countsBytes ? 1 : 0);
  putNumber(out, record.current ? 1 : 0);
  if (record.current) putFootprint(out, *record.current);
  for (const Earlier& earlier : record.earlier) {
    putFootprint(out, earlier.footprint);
    putNumber(out, earlier.through);
  }
  return out;
}

OrderGroups::Record OrderGroups::decode(std::string_view bytes) {
  ByteReader reader(bytes);
  Record record{{std::bit_cast<double>(reader.number()), reader.number() != 0}};
  if (reader.number() != 0) record.current = readFootprint(reader);
  while (!reader.done()) record.earlier.push_back({readFootprint(reader), reader.number()});
  return record;
}

OrderGroups::OrderGroups(Queues& queues) : queues_(queues) {
  for (const auto& [key, value] : queues.store().scan(footprintPrefix))
    records_.emplace(key.substr(footprintPrefix.size()), decode(value));
}

// A backlog without a record, as in a store of format 3, gets the footprint of which nothing is known.
bool OrderGroups::update(const Queue& queue, const std::optional<Footprint>& footprint, const Rate& rate) {
  const auto [known, isNew] = records_.try_emplace(queue.definition.name);
  Record& record = known->second;
  if (!isNew && record.current == footprint && record.rate == rate) return false;
  const bool isChanged = record.current != footprint;
  if (queue.totalDepth > 0 && (isNew || (record.current && isChanged)))
    record.earlier.push_back({record.current.value_or(Footprint{}), queues_.lastSequence()});
  record.current = footprint;
  record.rate = rate;
  queues_.store().put(footprintPrefix + queue.definition.name, encode(record));
  mayPrune_ = true;
  return isChanged;
}

// A route that takes over a backlog's source topics stays behind it, even if it gives them other names.
void OrderGroups::keepAheadOf(const std::vector<Footprint>& added, const Queue& queue, size_t& comparisons) {
  const auto found = records_.find(queue.definition.name);
  if (found == records_.end() || found->second.earlier.empty()) return;
  std::vector<Earlier>& earlier = found->second.earlier;
  const size_t known = earlier.size();
  comparisons += known * added.size();
  if (comparisons > LinkOrder::maxComparisons) earlier.push_back({{}, queues_.lastSequence()});
  for (size_t at = 0; at < known && comparisons <= LinkOrder::maxComparisons; ++at) {
    const Earlier old = earlier[at];
    for (const Footprint& footprint : added) {
      if (footprint.from == old.footprint.from &&
          footprint.read.pattern.overlaps(old.footprint.read.pattern) &&
          std::ranges::count(earlier, footprint, &Earlier::footprint) == 0)
        earlier.push_back({footprint, old.through});
    }
  }
  if (earlier.size() > known) queues_.store().put(footprintPrefix + found->first, encode(found->second));
}

void OrderGroups::setPlan(const Plan& plan, const std::vector<Queue*>& routes) {
  std::map<size_t, LinkOrder> orders;
  std::map<std::string_view, std::vector<Footprint>> addedTo;
  std::set<std::string_view> pacedLinks;
  for (const Route& route : plan.routes) {
    LinkOrder& order = orders.try_emplace(route.to, plan, route.to).first->second;
    if (route.limits.maxRate) pacedLinks.insert(plan.links[route.to].name);
    const std::optional footprint = order.footprintOf(route);
    if (update(*queues_.find(route.name), footprint, route.limits.maxRate))
      addedTo[plan.links[route.to].name].push_back(*footprint);
  }
  for (Queue* queue : routes) {
    const QueueDefinition& route = queue->definition;
    if (queue->planned || DeadLetters::isOutlet(route) || route.mapping == forwardingName) continue;
    const auto record = records_.find(route.name);
    const bool isKnown = record != records_.end();
    if (!isKnown && queue->totalDepth == 0) continue;
    // The consumer that a rate protects is still there when its mapping has been renamed or removed.
    Rate& rate = queue->limits.maxRate;
    if (isKnown) rate = record->second.rate;
    if (queue->totalDepth > 0 && (rate || pacedLinks.contains(route.to))) {
      const std::vector<const Route*> successors = successorsOf(queues_.store(), plan, route);
      if (!successors.empty()) rate = successors.front()->limits.maxRate;
    }
    update(*queue, std::nullopt, rate);
  }
  prune();
  size_t comparisons = 0;
  for (const Queue* queue : routes) {
    if (queue->totalDepth > 0) keepAheadOf(addedTo[queue->definition.to], *queue, comparisons);
  }
}

bool OrderGroups::prune() {
  bool pruned = false;
  if (!std::exchange(mayPrune_, false)) return pruned;
  for (auto at = records_.begin(); at != records_.end();) {
    auto& [name, record] = *at;
    const Queue* const queue = record.earlier.empty() ? nullptr : queues_.find(name);
    // An entry gets a new sequence when it is parked, so any parked entry may be an earlier one.
    const size_t dropped = std::erase_if(record.earlier, [&](const Earlier& earlier) {
      return queue == nullptr ||
             (queue->totalDepth == queue->depth && (queue->depth == 0 || queue->head >= earlier.through));
    });
    const bool isOver = !record.current && record.earlier.empty();
    if (dropped > 0 || isOver)
      queues_.store().put(footprintPrefix + name, isOver ? std::nullopt : std::optional(encode(record)),
                          false);
    pruned = pruned || dropped > 0;
    mayPrune_ = mayPrune_ || !record.earlier.empty();
    at = isOver ? records_.erase(at) : std::next(at);
  }
  return pruned;
}

std::vector<Footprint> OrderGroups::footprintsOf(const Queue& queue) const {
  if (queue.definition.mapping == forwardingName) return footprintsOfForwarding();
  std::vector<Footprint> footprints;
  const auto found = records_.find(queue.definition.name);
  if (found == records_.end()) return footprints;
  const Record& record = found->second;
  if (record.current) footprints.push_back(*record.current);
  for (const Earlier& earlier : record.earlier) footprints.push_back(earlier.footprint);
  return footprints;
}

// The table's groups hold, except on a link that also has footprints which are not in the config.
void OrderGroups::assign(const RoutingTable& table, const std::vector<Queue*>& routes,
                         const std::vector<Queue*>& byId) {
  const Plan& plan = table.plan();
  std::map<std::string_view, std::vector<Queue*>> byTarget;
  for (Queue* queue : routes) {
    queue->orderGroup = queue->id;
    const bool mayBeEdited = mayPrune_ && queue->totalDepth > 0;
    const bool hasOthers =
        (mayBeEdited || !queue->planned) && footprintsOf(*queue).size() > (queue->planned ? 1 : 0);
    if (hasOthers) byTarget.try_emplace(queue->definition.to);
  }
  for (size_t route = 0; route < plan.routes.size(); ++route)
    byId[plan.routes[route].id]->orderGroup = byId[plan.routes[table.orderGroupOf(route)].id]->id;
  for (Queue* queue : routes) {
    if (const auto found = byTarget.find(queue->definition.to); found != byTarget.end())
      found->second.push_back(queue);
  }
  for (const auto& [target, all] : byTarget) {
    const auto link = plan.find(target);
    if (!link) continue;
    std::vector<std::vector<Footprint>> footprints;
    footprints.reserve(all.size());
    for (const Queue* queue : all) footprints.push_back(footprintsOf(*queue));
    const std::vector<size_t> groups = LinkOrder(plan, *link).groupsOf(footprints);
    for (size_t at = 0; at < all.size(); ++at) all[at]->orderGroup = all[groups[at]]->id;
  }
}

}  // namespace topicbridge
