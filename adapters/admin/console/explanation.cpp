#include "adapters/admin/console/explanation.h"

#include <boost/json.hpp>
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "adapters/admin/console/live_outcome.h"
#include "bridge/egress/outgoing.h"
#include "bridge/ingress/copies.h"
#include "bridge/message/edits.h"
#include "bridge/message/marker.h"
#include "bridge/message/selection.h"
#include "mappings/text/text.h"

namespace topicbridge::console {

namespace json = boost::json;

namespace {

constexpr std::string_view sampleId = "00000000000000000000000000000000";

// Gives the message those properties as the source link would hand them over. Returns what that has changed.
std::string assignProperties(const Plan& plan, const Question& question, Message& message) {
  for (const Assignment& property : question.properties) assign(property, message);
  const LinkConfig& source = plan.links[question.link];
  const auto readsRfh2 = [&](size_t route) { return plan.routes[route].reads.format == Format::rfh2; };
  if (source.capabilities.typedProperties || message.properties.empty() ||
      std::ranges::any_of(plan.routesFrom(question.link), readsRfh2))
    return "";
  if (!source.capabilities.properties) {
    message.properties.clear();
    return fmt::format("link {} carries no properties, so the message has none", source.name);
  }
  std::string note;
  for (Property& property : message.properties) {
    if (std::exchange(property.type, ValueType::string) == ValueType::string || !note.empty()) continue;
    note =
        fmt::format("link {} carries properties as text, so {} is text unless the mapping's `types` names it",
                    source.name, property.name);
  }
  return note;
}

std::vector<std::string> addressesToTry(const Plan& plan, const Question& question) {
  if (!question.address.empty()) return {question.address};
  const Capabilities& source = plan.links[question.link].capabilities;
  std::vector<std::string> addresses{source.naming.spell(question.topic)};
  std::set<std::string> seen{""};
  for (const size_t route : plan.routesFrom(question.link)) {
    if (!source.queues && seen.insert(plan.routes[route].readAddress).second)
      addresses.push_back(plan.routes[route].readAddress);
  }
  return addresses;
}

void show(const Message& message, ExplainedCopy& shown) {
  const auto add = [&](const Property& property) {
    shown.properties.emplace_back(std::string(property.name), property.type,
                                  std::optional<std::string>(property.value));
  };
  shown.key = message.key;
  shown.retain = message.retain;
  for (const Property& property : message.properties) {
    if (!isMarkerProperty(property.name)) add(property);
  }
  std::string digits;
  for (size_t index = 0; index < headerNames.size(); ++index) {
    const auto header = static_cast<Header>(index);
    const Property property = headerOf(header, message, digits);
    if (property.value && (header != Header::deliveryMode || message.transient)) add(property);
  }
}

// An RFH2 header is shown as the properties that it holds.
void showOnLink(std::string_view stored, Copy copy, Capabilities link, ExplainedCopy& shown) {
  Arena arena;
  Message message;
  shown.fault = Outgoing(stored, copy, link, message, arena).fault;
  if (shown.fault.empty() && !shown.delivery.fixed) shown.fault = link.addressFault(shown.delivery.address);
  if (!shown.fault.empty()) return;
  if (std::exchange(copy.rfh2, false)) {
    link.properties = true;
    message = {};
    shown.fault = Outgoing(stored, copy, link, message, arena).fault;
  }
  // No property carries these for a plain copy.
  if (message.bodyOnly && !link.partitioned) message.key.reset();
  if (message.bodyOnly && !link.retained) message.retain = false;
  show(message, shown);
}

void showOnBus(std::string_view stored, const Copy& copy, const Capabilities& bus, ExplainedCopy& shown) {
  if (!shown.delivery.fixed) shown.fault = bus.addressFault(shown.delivery.address);
  if (!shown.fault.empty()) return;
  Message message;
  decodeMessage(stored, message);
  applyCopy(copy, message);
  show(message, shown);
}

// JSON holds only text, and has no numbers for NaN and the infinities.
std::string asText(const std::string& bytes) { return isUtf8(bytes) ? bytes : printable(bytes); }

json::value valueOf(const Assignment& property) {
  if (!property.value) return nullptr;
  const ValueType type = property.type == ValueType::float32 ? ValueType::float64 : property.type;
  return std::visit(
      [&]<typename Type>(Type value) -> json::value {
        if constexpr (std::is_arithmetic_v<Type>) {
          if (std::isfinite(static_cast<double>(value))) return value;
        }
        return json::string(asText(*property.value));
      },
      readValue(type, *property.value).value_or(Value()));
}

json::object entryOf(const Plan& plan, const ExplainedCopy& copy) {
  const Delivery& delivery = copy.delivery;
  const Route& route = plan.routes[delivery.route];
  json::object entry{
      {"mapping", route.mapping}, {"link", plan.links[route.to].name}, {"topic", delivery.topic}};
  if (delivery.address != delivery.topic || !route.writeAddress.empty()) entry["address"] = delivery.address;
  if (copy.key) entry["key"] = asText(*copy.key);
  json::object properties;
  for (const Assignment& property : copy.properties) properties[asText(property.name)] = valueOf(property);
  if (!properties.empty()) entry["properties"] = std::move(properties);
  if (copy.retain) entry["retain"] = true;
  if (!route.selector.empty()) entry["selector"] = route.selector.text();
  if (!copy.waits.empty()) entry["waits"] = copy.waits;
  return entry;
}

}  // namespace

Explanation follow(const RoutingTable& table, const Question& question, Gateway* running) {
  const Plan& plan = table.plan();
  Message message{.body = question.body,
                  .key = question.key,
                  .retain = question.retain,
                  .atQueue = plan.links[question.link].capabilities.queues && !question.address.empty()};
  std::string note = assignProperties(plan, question, message);
  JsonFields fields(message);
  Router router =
      running == nullptr ? Router(table) : Router(table, &running->bus(), nullptr, &running->addressLimit());
  Explanation explanation;
  std::span<const Delivery> deliveries;
  const std::vector<std::string> addresses = addressesToTry(plan, question);
  for (const std::string& address : addresses) {
    message.address = address;
    Arrival arrival{.link = question.link,
                    .address = address,
                    .key = message.key,
                    .replyTo = message.replyTo,
                    .atQueue = message.atQueue,
                    .message = &message,
                    .id = sampleId,
                    .json = &fields};
    if (!question.topic.empty()) arrival.carriedTopic = question.topic;
    deliveries = router.route(arrival, &explanation.skipped);
    if (!deliveries.empty() || !explanation.skipped.empty()) break;
  }
  const auto hasSelector = [&](const Skipped& skip) { return !plan.routes[skip.route].selector.empty(); };
  if (std::ranges::any_of(explanation.skipped, hasSelector)) explanation.note = std::move(note);
  std::optional<LiveOutcome> live;
  if (running != nullptr) live.emplace(*running, message, fields, explanation);
  if (live && question.link == plan.bus() && question.address.empty()) live->addLocalSubscribers();
  std::string stored;
  encodeMessage(message, {sampleId, ""}, stored);
  for (const Delivery& delivery : deliveries) {
    ExplainedCopy& shown = explanation.copies.emplace_back(ExplainedCopy{delivery, delivery.fault});
    if (!shown.fault.empty()) continue;
    const Copy copy = copyOf(plan, delivery, message);
    const size_t target = plan.routes[delivery.route].to;
    if (target == plan.bus()) {
      showOnBus(stored, copy, plan.links[target].capabilities, shown);
    } else {
      showOnLink(stored, copy, plan.links[target].capabilities, shown);
    }
    if (live && shown.fault.empty()) live->judge(question.link, copy, shown);
  }
  return explanation;
}

std::string asJson(const Plan& plan, const Explanation& explanation) {
  json::array deliveries;
  json::array skipped;
  const auto skip = [&](size_t route, const std::string& reason) {
    skipped.push_back(json::object{{"mapping", plan.routes[route].mapping}, {"reason", reason}});
  };
  for (const ExplainedCopy& copy : explanation.copies) {
    if (!copy.dropped.empty()) {
      skip(copy.delivery.route, "dropped: " + copy.dropped);
    } else if (copy.fault.empty()) {
      deliveries.push_back(entryOf(plan, copy));
    } else {
      skip(copy.delivery.route, "dead-lettered: " + copy.fault);
    }
  }
  for (const auto& [route, reason] : explanation.skipped) skip(route, reason);
  json::object answer{{"deliveries", std::move(deliveries)}, {"skipped", std::move(skipped)}};
  json::array subscribers;
  for (const auto& [subscription, queue, outcome, reason] : explanation.subscribers)
    subscribers.push_back(json::object{
        {"subscription", subscription}, {"queue", queue}, {"outcome", outcome}, {"reason", reason}});
  if (!subscribers.empty()) answer["subscribers"] = std::move(subscribers);
  if (!explanation.note.empty()) answer["note"] = asText(explanation.note);
  return json::serialize(answer);
}

std::string literalOf(const Assignment& property) {
  if (!property.value) return "null";
  if (property.type >= ValueType::boolean) return *property.value;
  std::string literal = "'";
  for (const char character : *property.value) literal.append(character == '\'' ? 2 : 1, character);
  return literal + "'";
}

}  // namespace topicbridge::console
