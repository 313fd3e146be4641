#include <fmt/format.h>

#include "adapters/admin/console/explanation.h"
#include "cli/commands/commands.h"
#include "cli/support/remote.h"
#include "mappings/text/text.h"
#include "mappings/text/text_file.h"

namespace topicbridge::cli {
namespace {

using console::ExplainedCopy;
using console::Explanation;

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

// Says nothing of a copy that has only a topic and a body.
std::string detailsOf(const Plan& plan, const ExplainedCopy& copy) {
  if (!copy.key && copy.properties.empty() && !copy.retain) return "";
  const Route& route = plan.routes[copy.delivery.route];
  Table table({"  address", copy.delivery.address});
  if (copy.key) table.add({"  key", *copy.key});
  for (const Assignment& property : copy.properties)
    table.add({"  property", fmt::format("{} = {}", property.name, console::literalOf(property))});
  if (copy.retain) table.add({"  retain", "true"});
  return fmt::format("\nThe copy that {} sends to {}:\n{}", route.mapping, plan.links[route.to].name,
                     table.text());
}

std::string asText(const Plan& plan, const Explanation& explanation) {
  Table table({"MAPPING", "FROM", "TO", "TOPIC", "OUTCOME"});
  const auto add = [&](size_t id, const std::string& topic, const std::string& outcome) {
    const Route& route = plan.routes[id];
    table.add({route.mapping, plan.links[route.from].name, plan.links[route.to].name, topic, outcome});
  };
  std::string details;
  for (const ExplainedCopy& copy : explanation.copies) {
    const Delivery& delivery = copy.delivery;
    details += detailsOf(plan, copy);
    const Route& route = plan.routes[delivery.route];
    std::string outcome =
        delivery.address == delivery.topic ? "delivered" : "delivered at " + delivery.address;
    if (!plan.carriesMarker(route)) outcome += " without a marker";
    // Only the running gateway knows the bus's objects.
    if (route.to == plan.bus())
      outcome += delivery.fixed ? ", or waits if that queue is full, disabled or missing"
                                : ", or waits if the topic or a subscriber's queue refuses it";
    if (!copy.fault.empty()) outcome = "dead-lettered: " + copy.fault;
    const std::string selector = route.selector.empty() ? "" : fmt::format(" and {}", route.selector.text());
    add(delivery.route, delivery.topic,
        fmt::format("{} (matches {}{})", outcome, route.renaming.from().text(), selector));
  }
  for (const Skipped& skip : explanation.skipped) add(skip.route, "-", "skipped: " + skip.reason);
  return table.text() + details +
         (explanation.note.empty() ? "" : "\nNote: " + printable(explanation.note) + ".\n");
}

std::string liveText(json::object answer) {
  Table table({"MAPPING", "TO", "TOPIC", "OUTCOME"});
  for (const json::value& copy : answer["deliveries"].as_array()) {
    const auto waits = bytesOf(copy, "waits");
    const auto address = bytesOf(copy, "address");
    table.add({textOf(copy.at("mapping")), textOf(copy.at("link")), textOf(copy.at("topic")),
               waits ? "waits " + *waits : "delivered" + (address ? " at " + *address : "")});
  }
  for (const json::value& skip : answer["skipped"].as_array()) {
    const std::string reason = textOf(skip.at("reason"));
    const bool isOutcome = reason.starts_with("dead-lettered: ") || reason.starts_with("dropped: ");
    table.add({textOf(skip.at("mapping")), "-", "-", (isOutcome ? "" : "skipped: ") + reason});
  }
  const bool isMapped = !answer["deliveries"].as_array().empty() || !answer["skipped"].as_array().empty();
  std::string text = isMapped ? table.text() : "No mapping takes the message.\n";
  if (answer["subscribers"].is_array()) {
    Table subscribers({"SUBSCRIPTION", "QUEUE", "OUTCOME", "REASON"});
    for (const json::value& one : answer["subscribers"].as_array())
      subscribers.add({textOf(one.at("subscription")), textOf(one.at("queue")), textOf(one.at("outcome")),
                       textOf(one.at("reason"))});
    text += "\n" + subscribers.text();
  }
  return text + (answer["note"].is_null() ? "" : "\nNote: " + printable(textOf(answer["note"])) + ".\n");
}

int explainLive(const Arguments& arguments, const std::string& body) {
  Parameters query{{"from", arguments.from},
                   {"topic", arguments.name},
                   {"address", arguments.address},
                   {"body", body},
                   {"retain", arguments.retain ? "true" : "false"}};
  if (arguments.key) query.emplace("key", *arguments.key);
  for (const std::string& property : arguments.properties) query.emplace("property", property);
  const json::value answer = Remote(arguments).ask({"GET", "/api/explain" + queryOf(query)});
  emit(arguments.json ? json::serialize(answer) + "\n" : liveText(answer.as_object()));
  return succeeded;
}

}  // namespace

int explain(const Arguments& arguments) {
  if (arguments.name.empty() && arguments.address.empty()) {
    complain(Problem("the message has neither a topic nor an address", "give TOPIC, or --address, or both"));
    return wrongUsage;
  }
  const std::string body = arguments.file.empty() ? arguments.body : readFile(arguments.file, maxBodyBytes);
  if (arguments.live || !arguments.url.empty() || !arguments.user.empty() || !arguments.data.empty())
    return explainLive(arguments, body);
  Diagnostics diagnostics(arguments.config);
  const auto config = loadConfig(arguments.config, false, diagnostics);
  if (!config) return failed;
  const RoutingTable table{Plan(*config)};
  const Plan& plan = table.plan();
  const size_t link = findLink(plan.links, arguments.from);
  const Explanation explanation = console::follow(
      table, {.link = link,
              .topic = arguments.name,
              .address = arguments.address,
              .properties = std::vector<Assignment>(arguments.properties.begin(), arguments.properties.end()),
              .key = arguments.key,
              .body = body,
              .retain = arguments.retain});
  if (arguments.json) {
    emit(console::asJson(plan, explanation) + "\n");
  } else if (explanation.copies.empty() && explanation.skipped.empty()) {
    emit(noMatchText(plan, link, arguments.name.empty() ? arguments.address : arguments.name));
  } else {
    emit(asText(plan, explanation));
  }
  return succeeded;
}

}  // namespace topicbridge::cli
