#include <boost/json.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "bridge/router.h"
#include "bridge/selection.h"
#include "cli/commands.h"
#include "cli/table.h"
#include "mappings/problem.h"
#include "mappings/text.h"

namespace topicbridge::cli {
namespace {

namespace json = boost::json;

struct Explanation {
  std::vector<Delivery> deliveries;
  std::vector<Skipped> skipped;
};

// Without --address, the message is taken to come on its own topic; failing that, at an address that is read.
Explanation follow(const Plan& plan, size_t link, const Arguments& arguments) {
  std::vector<std::string> addresses{arguments.address};
  if (arguments.address.empty()) {
    addresses = {plan.links[link].capabilities.naming.spell(arguments.name)};
    std::set<std::string> seen{""};
    for (const size_t route : plan.routesFrom(link)) {
      if (!plan.links[link].capabilities.queues && seen.insert(plan.routes[route].readAddress).second)
        addresses.push_back(plan.routes[route].readAddress);
    }
  }
  const std::vector<Assignment> properties(arguments.properties.begin(), arguments.properties.end());
  Message message;
  for (const Assignment& property : properties) assign(property, message);
  const bool hasQueues = plan.links[link].capabilities.queues;
  Router router(plan);
  Explanation explanation;
  for (const std::string& address : addresses) {
    const auto deliveries = router.route({.link = link,
                                          .address = address,
                                          .carriedTopic = arguments.name,
                                          .atQueue = hasQueues && !arguments.address.empty(),
                                          .message = &message},
                                         &explanation.skipped);
    explanation.deliveries.assign(deliveries.begin(), deliveries.end());
    if (!deliveries.empty() || !explanation.skipped.empty()) break;
  }
  return explanation;
}

// Why the copy would be dead-lettered, or nothing.
std::string faultOf(const Plan& plan, const Delivery& delivery) {
  if (!delivery.fault.empty() || delivery.fixed) return delivery.fault;
  return plan.links[plan.routes[delivery.route].to].capabilities.addressFault(delivery.address);
}

std::string asJson(const Plan& plan, const Explanation& explanation) {
  json::array deliveries;
  json::array skipped;
  for (const Delivery& delivery : explanation.deliveries) {
    const Route& route = plan.routes[delivery.route];
    if (const std::string fault = faultOf(plan, delivery); !fault.empty()) {
      skipped.push_back(json::object{{"mapping", route.mapping}, {"reason", "dead-lettered: " + fault}});
      continue;
    }
    json::object entry{
        {"mapping", route.mapping}, {"link", plan.links[route.to].name}, {"topic", delivery.topic}};
    if (delivery.address != delivery.topic || !route.writeAddress.empty())
      entry["address"] = delivery.address;
    if (!route.selector.empty()) entry["selector"] = route.selector.text();
    deliveries.push_back(std::move(entry));
  }
  for (const Skipped& skip : explanation.skipped) {
    skipped.push_back(json::object{{"mapping", plan.routes[skip.route].mapping}, {"reason", skip.reason}});
  }
  return json::serialize(
             json::object{{"deliveries", std::move(deliveries)}, {"skipped", std::move(skipped)}}) +
         "\n";
}

std::string noMatchText(const Plan& plan, size_t link, const std::string& topic) {
  constexpr size_t maxListed = 20;
  const std::vector<size_t> routes = plan.routesFrom(link);
  std::string text = fmt::format("No mapping from {} matches {}.\n", plan.links[link].name, inQuotes(topic));
  if (routes.empty() || routes.size() > maxListed) return text;
  Table table({"MAPPING", "READS"});
  for (const size_t id : routes) {
    const Route& route = plan.routes[id];
    table.add(
        {route.mapping, route.renaming.from().text() +
                            (route.readAddress.empty() ? "" : ", with --address " + route.readAddress)});
  }
  return text + "\n" + table.text();
}

std::string asText(const Plan& plan, const Explanation& explanation) {
  Table table({"MAPPING", "FROM", "TO", "TOPIC", "OUTCOME"});
  const auto add = [&](size_t id, const std::string& topic, const std::string& outcome) {
    const Route& route = plan.routes[id];
    table.add({route.mapping, plan.links[route.from].name, plan.links[route.to].name, topic, outcome});
  };
  for (const Delivery& delivery : explanation.deliveries) {
    const Route& route = plan.routes[delivery.route];
    std::string outcome =
        delivery.address == delivery.topic ? "delivered" : "delivered at " + delivery.address;
    if (!plan.carriesMarker(route)) outcome += " without a marker";
    if (const std::string fault = faultOf(plan, delivery); !fault.empty())
      outcome = "dead-lettered: " + fault;
    const std::string selector = route.selector.empty() ? "" : fmt::format(" and {}", route.selector.text());
    add(delivery.route, delivery.topic,
        fmt::format("{} (matches {}{})", outcome, route.renaming.from().text(), selector));
  }
  for (const Skipped& skip : explanation.skipped) add(skip.route, "-", "skipped: " + skip.reason);
  return table.text();
}

}  // namespace

int explain(const Arguments& arguments) {
  Diagnostics diagnostics(arguments.config);
  const auto config = loadConfig(arguments.config, false, diagnostics);
  if (!config) return failed;
  const Plan plan(*config);
  const size_t link = findLink(plan.links, arguments.from);
  const Explanation explanation = follow(plan, link, arguments);
  if (arguments.json) {
    emit(asJson(plan, explanation));
  } else if (explanation.deliveries.empty() && explanation.skipped.empty()) {
    emit(noMatchText(plan, link, arguments.name));
  } else {
    emit(asText(plan, explanation));
  }
  return succeeded;
}

}  // namespace topicbridge::cli
