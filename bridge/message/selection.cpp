#include "bridge/message/selection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "bridge/message/edits.h"
#include "bridge/message/formats/jms.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

using JsonKind = JsonFields::Field::Kind;

constexpr std::string_view messageIdHeader = "JMSMessageID";
constexpr std::string_view jmsDefaultPriority = "4";

// If a name is repeated, the last property counts, as in a map that was filled in order.
Property lastNamed(std::string_view name, const Message& message) {
  const auto last =
      std::ranges::find(message.properties.rbegin(), message.properties.rend(), name, &Property::name);
  return last == message.properties.rend() ? Property{name} : *last;
}

Value valueOf(const Property& property) {
  return property.value ? readValue(property.type, *property.value).value_or(Value()) : Value();
}

// An object or an array is not NULL, but equals nothing.
Value valueOf(const std::optional<JsonFields::Field>& field) {
  if (!field || field->kind == JsonKind::null) return {};
  if (field->kind >= JsonKind::object) return Bytes{};
  if (field->kind != JsonKind::number) return valueOf(Property{"", field->text, typeOf(*field)});
  if (const auto whole = readValue(ValueType::int64, field->text)) return *whole;
  return readValue(ValueType::float64, field->text).value_or(Value());
}

std::string describe(const JsonPath& path, const std::optional<JsonFields::Field>& field) {
  constexpr size_t longestNumber = 40;
  if (!field) return "its body has no " + path.text;
  if (field->kind == JsonKind::string)
    return fmt::format("{} is the text {}", path.text, inQuotes(field->text));
  if (field->kind < JsonKind::object)
    return fmt::format("{} is {}", path.text, field->text.substr(0, longestNumber));
  return fmt::format("{} is an {}", path.text, field->kind == JsonKind::object ? "object" : "array");
}

}  // namespace

std::string applyTypes(std::string_view types, Message& message) {
  // A map avoids quadratic time, since both lists come from outside and may be long.
  std::map<std::string, ValueType, std::less<>> typeOfName;
  forEachType(types, [&](std::string_view name, ValueType type) {
    if (typeOfName.size() < maxProperties) typeOfName.emplace(name, type);
  });
  std::string fault;
  for (Property& property : message.properties) {
    const auto found = typeOfName.find(property.name);
    if (found == typeOfName.end() || property.type != ValueType::string || !property.value) continue;
    if (readValue(found->second, *property.value)) {
      property.type = found->second;
    } else {
      fault = fmt::format("its property {} is {}, which is not of the type {} that `types` declares",
                          inQuotes(property.name), inQuotes(*property.value), nameOf(found->second));
    }
  }
  return fault;
}

std::string typesOf(const Message& message) {
  std::string types;
  for (const Property& property : message.properties) {
    if (property.type != ValueType::string) appendType(types, property.name, property.type);
  }
  return types;
}

Property propertyNamed(std::string_view name, const Message& message, std::string_view id,
                       std::string& scratch) {
  if (const auto header = headerNamed(name)) {
    if (header == Header::priority && !message.priority) return {name, jmsDefaultPriority, ValueType::int32};
    return headerOf(*header, message, scratch);
  }
  if (name != messageIdHeader) return lastNamed(name, message);
  if (const Property given = lastNamed(jms::messageIdProperty, message); given.value) return given;
  return {name, scratch.assign("ID:").append(id)};
}

std::optional<bool> evaluate(const Selector& selector, const Message& message, std::string_view id,
                             JsonFields* json) {
  if (selector.empty()) return true;
  std::string digits;
  std::string messageId;
  // JMS does not let a selector read JMSReplyTo or JMSExpiration, so those name ordinary properties.
  const auto lookup = [&](std::string_view name) {
    if (name == "JMSReplyTo" || name == "JMSExpiration") return valueOf(lastNamed(name, message));
    return valueOf(propertyNamed(name, message, id, name == messageIdHeader ? messageId : digits));
  };
  JsonFields own(message);
  JsonFields& fields = json == nullptr ? own : *json;
  return selector.evaluate(std::cref(lookup),
                           [&fields](const JsonPath& path) { return valueOf(fields.find(path)); });
}

std::optional<JsonLack> lackOf(const Selector& selector, JsonFields& json) {
  const auto isNull = [&](const JsonPath& path) { return valueOf(json.find(path)) == Value(); };
  if (std::ranges::none_of(selector.fields(), isNull)) return std::nullopt;
  return json.fault().empty() ? JsonLack::missingField : JsonLack::notJson;
}

std::string whyNotSelected(const Selector& selector, std::optional<bool> verdict, JsonFields& json) {
  constexpr size_t maxShown = 5;
  std::vector<std::string> facts;
  for (const JsonPath& path : selector.fields()) {
    const auto field = json.find(path);
    std::string fact = json.fault().empty() ? describe(path, field) : std::string(json.fault());
    if (facts.size() < maxShown && std::ranges::count(facts, fact) == 0) facts.push_back(std::move(fact));
  }
  const char* outcome = verdict ? "false" : "unknown";
  if (!verdict && !lackOf(selector, json)) outcome = "unknown, as when a property is missing";
  return fmt::format("the selector {} is {}{}{}", selector.text(), outcome, facts.empty() ? "" : ": ",
                     fmt::join(facts, ", and "));
}

void assign(const Assignment& assignment, Message& message) {
  if (const auto header = headerNamed(assignment.name)) {
    requireHeaderValue(*header, assignment.value);
    setHeader(*header, assignment.value, message);
  } else {
    message.properties.push_back({assignment.name, assignment.value, assignment.type});
  }
}

}  // namespace topicbridge
