#include "bridge/routing/routing_table.h"

#include <map>

#include "bridge/base/hash.h"
#include "bridge/message/marker.h"
#include "mappings/model/footprint.h"

namespace topicbridge {
namespace {

std::uint32_t intern(StringMap<std::uint32_t>& ids, const std::string& name) {
  return ids.try_emplace(name, static_cast<std::uint32_t>(ids.size())).first->second;
}

}  // namespace

RoutingTable::RoutingTable(Plan plan, Settings settings, const RoutingTable* previous)
    : plan_(std::move(plan)),
      settings_(std::move(settings)),
      mark_(plan_.group.name.empty() ? settings_.storeMark : hex(hashOf(plan_.group.name))),
      links_(plan_.links.size()) {
  if (previous != nullptr) {
    routeIds_ = previous->routeIds_;
    linkIds_ = previous->linkIds_;
  }
  if (!settings_.replySecret.empty()) replyTopics_.emplace(plan_, settings_.replySecret);
  for (size_t index = 0; index < plan_.routes.size(); ++index) addRoute(index);
  for (size_t index = 0; index < links_.size(); ++index) {
    const LinkConfig& config = plan_.links[index];
    Link& link = links_[index];
    link.id = LinkId{intern(linkIds_, config.name)};
    indexOfLink_.resize(linkIds_.size());
    indexOfLink_[static_cast<size_t>(link.id)] = index;
    link.pathToken =
        config.domain.empty() ? "~" + hex(hashOf(config.name, hashOf(mark_))).substr(0, 10) : config.domain;
    for (size_t other = 0; other < links_.size(); ++other) {
      if (plan_.domainOf[other] == plan_.domainOf[index]) link.sameDomain.push_back(other);
    }
    groupByForm(link);
  }
  groupByOrder();
}

void RoutingTable::groupByOrder() {
  std::map<size_t, std::vector<size_t>> byTarget;
  for (size_t route = 0; route < plan_.routes.size(); ++route)
    byTarget[plan_.routes[route].to].push_back(route);
  orderGroups_.resize(plan_.routes.size());
  for (const auto& [target, routes] : byTarget) {
    LinkOrder order(plan_, target);
    std::vector<std::vector<Footprint>> footprints(routes.size());
    for (size_t at = 0; at < routes.size(); ++at)
      footprints[at].push_back(order.footprintOf(plan_.routes[routes[at]]));
    const std::vector<size_t> groups = order.groupsOf(footprints);
    for (size_t at = 0; at < routes.size(); ++at) orderGroups_[routes[at]] = routes[groups[at]];
  }
}

void RoutingTable::addRoute(size_t index) {
  Route& route = plan_.routes[index];
  route.id = intern(routeIds_, route.name);
  if (!route.shaping.topic) links_[plan_.domainOf[route.to]].returns.add(route.renaming.to(), index);
  Link& source = links_[route.from];
  source.routes.push_back(index);
  source.subscriptions.push_back({route.id, route.mapping, route.name, route.fingerprint,
                                  route.renaming.from(), route.readAddress, route.start,
                                  route.exactlyOnce && !route.fromGateway, route.unbuffered,
                                  plan_.links[route.to].capabilities.retained});
  if (route.readAddress.empty()) {
    source.topics.add(route.renaming.from(), index);
    return;
  }
  AddressReaders& readers = source.addresses[route.readAddress];
  readers.tree.add(route.renaming.from(), index);
  readers.routes.push_back(index);
}

void RoutingTable::groupByForm(Link& link) const {
  std::map<Form, RouteSet> readers;
  for (const size_t index : link.routes) readers[plan_.routes[index].reads].set(plan_.routes[index].id);
  for (auto& [form, routes] : readers)
    link.forms.push_back({form, readers.size() == 1 ? std::nullopt : std::optional(std::move(routes))});
  if (link.forms.empty()) link.forms.emplace_back();
}

bool RoutingTable::isAmong(std::string_view gateways) const {
  return listHas(gateways, mark_) || (!plan_.group.name.empty() && listHas(gateways, settings_.storeMark));
}

void RoutingTable::match(size_t link, std::string_view topic, std::vector<size_t>& routes) const {
  routes.clear();
  links_[link].topics.match(topic, routes);
  if (!plan_.links[link].capabilities.naming.hides(topic)) return;
  std::erase_if(routes, [&](size_t index) {
    return plan_.routes[index].renaming.from().levels().front().kind != Level::Kind::literal;
  });
}

bool RoutingTable::reads(size_t link, std::string_view address) const {
  if (links_[link].routes.empty()) return false;
  if (links_[link].addresses.contains(address)) return true;
  std::vector<size_t> routes;
  match(link, plan_.links[link].capabilities.naming.read(address), routes);
  return !routes.empty();
}

}  // namespace topicbridge
