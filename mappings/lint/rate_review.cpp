#include <fmt/format.h>

#include "mappings/lint/plan_review.h"
#include "mappings/model/footprint.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

// Each route that waits for its rate has a reader of its own, which a link looks at in every turn.
constexpr size_t maxRatesPerLink = 1000;

void warnOfRoutesBehindRates(const Plan& plan, size_t link, Diagnostics& diagnostics) {
  LinkOrder order(plan, link);
  std::vector<const Route*> routes;
  std::vector<std::vector<Footprint>> footprints;
  for (const Route& route : plan.routes) {
    if (route.to != link) continue;
    routes.push_back(&route);
    footprints.push_back({order.footprintOf(route)});
  }
  const std::vector<size_t> groups = order.groupsOf(footprints);
  std::map<size_t, const Route*> unlimitedOfGroup;
  for (size_t at = 0; at < routes.size(); ++at) {
    if (!routes[at]->limits.maxRate) unlimitedOfGroup.try_emplace(groups[at], routes[at]);
  }
  for (size_t at = 0; at < routes.size(); ++at) {
    const auto other = unlimitedOfGroup.find(groups[at]);
    if (!routes[at]->limits.maxRate || other == unlimitedOfGroup.end()) continue;
    diagnostics.warning(
        routes[at]->at,
        fmt::format(
            "mapping {}: its `max_rate` can delay mapping {} too, since their copies must stay in order",
            inQuotes(routes[at]->mapping), inQuotes(other->second->mapping)),
        "keep their source topics apart, as with `exclude`; docs/guarantees.md says when routes keep one "
        "order");
  }
}

}  // namespace

void reviewRates(const Plan& plan, Diagnostics& diagnostics) {
  std::map<size_t, size_t> ratesOfLink;
  for (const Route& route : plan.routes) {
    if (!route.limits.maxRate || ++ratesOfLink[route.to] != maxRatesPerLink + 1) continue;
    diagnostics.error(route.at,
                      fmt::format("more than {} mappings to link {} have a `max_rate`", maxRatesPerLink,
                                  inQuotes(plan.links[route.to].name)),
                      "cover several topics with one mapping, or use a second link");
  }
  for (const auto& [link, count] : ratesOfLink) warnOfRoutesBehindRates(plan, link, diagnostics);
}

}  // namespace topicbridge
