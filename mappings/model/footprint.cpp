#include "mappings/model/footprint.h"

#include <algorithm>
#include <numeric>

namespace topicbridge {
namespace {

Footprint::Area areaOf(const Capabilities& link, const std::string& address, const Pattern& topics) {
  if (address.empty()) return {topics};
  return {Pattern::literal(link.naming.read(address)), link.queues};
}

// Whether every topic of `inner` is one of `outer`. It may miss that where both have a # and `outer` has a +.
bool coversAll(const Pattern& outer, const Pattern& inner) {
  const auto has = [](const Pattern& pattern, const Level& level) {
    return std::ranges::count(pattern.levels(), level) > 0;
  };
  if (has(outer, Level::one()) && has(inner, Level::many())) return outer == inner;
  return outer.matches(inner.text());
}

bool excludes(const Footprint& excluding, const Footprint& reading) {
  return std::ranges::any_of(
      excluding.excluded, [&](const Pattern& excluded) { return coversAll(excluded, reading.read.pattern); });
}

bool readTheSame(const Footprint& one, const Footprint& other) {
  return one.read.isQueue == other.read.isQueue && one.read.pattern.overlaps(other.read.pattern) &&
         !excludes(one, other) && !excludes(other, one);
}

// Two areas can overlap only if the start of one begins with the start of the other.
std::string startOf(const Footprint::Area& area) {
  std::string start = area.isQueue ? "q/" : "t/";
  for (const Level& level : area.pattern.levels()) {
    if (level.kind != Level::Kind::literal) break;
    start.append(level.text).append("/");
  }
  return start;
}

class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parent_(count) { std::iota(parent_.begin(), parent_.end(), 0); }

  size_t find(size_t member) {
    while (parent_[member] != member) member = parent_[member] = parent_[parent_[member]];
    return member;
  }
  void join(size_t one, size_t other) { parent_[find(one)] = find(other); }

 private:
  std::vector<size_t> parent_;
};

}  // namespace

LinkOrder::LinkOrder(const Plan& plan, size_t link) : plan_(plan), target_(plan.domainOf[link]) {
  for (const Route& route : plan.routes) {
    bool& setsKey = feeders_[plan.domainOf[route.to]][plan.domainOf[route.from]];
    setsKey = setsKey || route.shaping.key;
  }
  for (size_t at = 0; at < plan.links.size(); ++at) domainOfName_[plan.links[at].name] = plan.domainOf[at];
}

// The domains from which a message can reach `domain` on its way to the link, `domain` included.
const std::set<size_t>& LinkOrder::upstreamOf(size_t domain) {
  std::set<size_t>& upstream = upstream_[domain];
  if (!upstream.insert(domain).second) return upstream;
  for (std::vector<size_t> open{domain}; !open.empty();) {
    const size_t next = open.back();
    open.pop_back();
    for (const auto& [feeder, setsKey] : feeders_[next]) {
      if (feeder != target_ && upstream.insert(feeder).second) open.push_back(feeder);
    }
  }
  return upstream;
}

Footprint LinkOrder::footprintOf(const Route& route) {
  const Capabilities& target = plan_.links[route.to].capabilities;
  Footprint footprint{
      .from = plan_.links[route.from].name,
      .read = areaOf(plan_.links[route.from].capabilities, route.readAddress, route.renaming.from()),
      .written = areaOf(target, route.writeAddress, route.written()),
      .keyed = route.shaping.key.has_value(),
      .fixed = !route.writeAddress.empty() || target.partitioned};
  const bool dividesLog = plan_.links[route.from].capabilities.partitioned && !route.readAddress.empty() &&
                          (route.renaming.from() != Pattern({Level::many()}) || !route.exclude.empty());
  footprint.partial = dividesLog || !route.selector.empty();
  if (const auto& address = route.shaping.address)
    footprint.written.pattern = address->outline(target.naming.separator);
  if (route.readAddress.empty() && (!route.returning || route.renaming.from() == route.renaming.to()))
    footprint.excluded = route.exclude;
  // A copy keeps the key that an earlier hop has given it.
  const size_t source = plan_.domainOf[route.from];
  for (const size_t domain : upstreamOf(source)) {
    for (const auto& [feeder, setsKey] : feeders_[domain])
      footprint.keyed = footprint.keyed || (setsKey && feeder != source && feeder != target_);
  }
  return footprint;
}

// Two routes that divide a source's messages keep one order, wherever they write. If either takes them all,
// its own copies have that order.
bool LinkOrder::shareSource(const Footprint& one, const Footprint& other) {
  const auto first = domainOfName_.find(one.from);
  const auto second = domainOfName_.find(other.from);
  return (first == domainOfName_.end() || second == domainOfName_.end() || first->second == second->second) &&
         readTheSame(one, other);
}

bool LinkOrder::shareOrder(const Footprint& one, const Footprint& other) {
  if (!one.written.pattern.overlaps(other.written.pattern)) return false;
  // A source link that is gone may have been renamed, so it counts as the other's.
  const auto first = domainOfName_.find(one.from);
  const auto second = domainOfName_.find(other.from);
  if (first != domainOfName_.end() && second != domainOfName_.end() && first->second != second->second) {
    // One source's messages may come by two ways, under different names.
    const std::set<size_t>& upstream = upstreamOf(first->second);
    return std::ranges::any_of(upstreamOf(second->second),
                               [&](size_t domain) { return upstream.contains(domain); });
  }
  return one.keyed || other.keyed || readTheSame(one, other);
}

std::vector<size_t> LinkOrder::groupsOf(const std::vector<std::vector<Footprint>>& routes) {
  struct Entry {
    std::string start;
    size_t route;
    const Footprint* footprint;
    bool (LinkOrder::*ties)(const Footprint&, const Footprint&);
  };
  std::vector<size_t> groups(routes.size());
  DisjointSets sets(routes.size());
  std::vector<Entry> entries;
  std::map<std::string_view, size_t> keyedOnTopics;  // By source link. One key may span any of those topics.
  for (size_t route = 0; route < routes.size(); ++route) {
    for (const Footprint& footprint : routes[route]) {
      if (footprint.from.empty()) return groups;
      entries.push_back({"writes/" + startOf(footprint.written), route, &footprint, &LinkOrder::shareOrder});
      if (footprint.partial)
        entries.push_back({"reads/" + startOf(footprint.read), route, &footprint, &LinkOrder::shareSource});
      if (footprint.keyed && !footprint.fixed)
        sets.join(route, keyedOnTopics.try_emplace(footprint.from, route).first->second);
    }
  }
  std::ranges::sort(entries, {}, &Entry::start);
  size_t comparisons = 0;
  for (auto one = entries.begin(); one != entries.end(); ++one) {
    for (auto other = one + 1; other != entries.end() && other->start.starts_with(one->start); ++other) {
      if (++comparisons > maxComparisons) return groups;
      if (sets.find(one->route) != sets.find(other->route) &&
          (this->*one->ties)(*one->footprint, *other->footprint))
        sets.join(one->route, other->route);
    }
  }
  for (size_t route = 0; route < routes.size(); ++route) groups[route] = sets.find(route);
  return groups;
}

}  // namespace topicbridge
