#include "bridge/message/carried_fields.h"

#include <fmt/format.h>

#include <array>

#include "bridge/message/formats/jms.h"
#include "bridge/message/marker.h"
#include "bridge/message/selection.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

constexpr std::string_view escapedPrefix = "tb_escaped_";
constexpr std::string_view nullPrefix = "tb_null_";
constexpr std::string_view nullBody = "tb_null";
constexpr std::string_view priorityName = "tb_priority";
constexpr std::string_view typesName = "tb_types";

template <typename Value>
struct Carried {
  std::string_view name;
  Value Message::* field;
  bool NativeFields::* native;
};

using Text = Carried<std::optional<std::string_view>>;
using Time = Carried<std::optional<std::int64_t>>;
using Flag = Carried<bool>;

constexpr std::array texts{Text{"tb_key", &Message::key, &NativeFields::key},
                           Text{correlationProperty, &Message::correlationId, &NativeFields::publishFields},
                           Text{replyToProperty, &Message::replyTo, &NativeFields::publishFields},
                           Text{"tb_content_type", &Message::contentType, &NativeFields::contentType}};
constexpr std::array times{Time{"tb_timestamp", &Message::timestamp, &NativeFields::timestamp},
                           Time{"tb_expires", &Message::expiresAt, &NativeFields::publishFields}};
constexpr std::array flags{Flag{"tb_text", &Message::isText, &NativeFields::publishFields},
                           Flag{"tb_retain", &Message::retain, &NativeFields::retain},
                           Flag{"tb_transient", &Message::transient, &NativeFields::jmsFields}};

// Most of these stay properties inside the gateway, but describe one message just as the fields do.
constexpr auto otherCarriedNames = std::to_array<std::string_view>(
    {nullBody, priorityName, typesName, deadMappingProperty, "tb_dead_reason", jms::messageIdProperty,
     jms::bodyProperty, jms::binaryCorrelationProperty, jms::replyManagerProperty, "tb_content_encoding"});

bool isCarriedField(const Property& property) {
  std::string_view name = property.name;
  if (!name.starts_with("tb_") || isMarkerProperty(name)) return false;
  if (name.starts_with(escapedPrefix)) name.remove_prefix(escapedPrefix.size());
  return std::ranges::count(texts, name, &Text::name) + std::ranges::count(times, name, &Time::name) +
             std::ranges::count(flags, name, &Flag::name) + std::ranges::count(otherCarriedNames, name) >
         0;
}

void escape(Property& property, Arena& arena) {
  if (property.value && isPlainText(property.name) && isPlainText(*property.value) &&
      !property.name.starts_with(escapedPrefix) && !property.name.starts_with(nullPrefix)) {
    return;
  }
  property.name =
      arena.keep(std::string(property.value ? escapedPrefix : nullPrefix) + percentEncoded(property.name));
  property.value = arena.keep(percentEncoded(property.value.value_or("")));
}

void unescape(Property& property, Arena& arena) {
  if (property.name.starts_with(escapedPrefix)) {
    property = {arena.keep(percentDecoded(property.name.substr(escapedPrefix.size()))),
                arena.keep(percentDecoded(property.value.value_or("")))};
  } else if (property.name.starts_with(nullPrefix)) {
    property = {arena.keep(percentDecoded(property.name.substr(nullPrefix.size()))), std::nullopt};
  }
}

// Moves a property into its field, and returns whether it did. An unreadable one stays a property.
bool absorb(Message& message, NativeFields native, std::string_view name, std::string_view value) {
  const auto carriedAs = [&](const auto& carried) {
    return carried.name == name && !(native.*carried.native);
  };
  if (const auto* text = std::ranges::find_if(texts, carriedAs); text != texts.end()) {
    message.*text->field = value;
    return true;
  }
  if (const auto* time = std::ranges::find_if(times, carriedAs); time != times.end()) {
    const auto number = parseDigits(value);
    if (!number || *number > INT64_MAX) return false;
    message.*time->field = static_cast<std::int64_t>(*number);
    return true;
  }
  if (const auto* flag = std::ranges::find_if(flags, carriedAs); flag != flags.end() && value == "1") {
    message.*flag->field = true;
    return true;
  }
  if (name == priorityName && !native.jmsFields) {
    const auto priority = parseDigits(value);
    if (!priority || *priority > maxPriority) return false;
    message.priority = static_cast<std::uint8_t>(*priority);
    return true;
  }
  if (name != nullBody || native.nullBody) return false;
  if (message.body == "") message.body.reset();
  return true;
}

}  // namespace

void packFields(const Message& message, NativeFields native, Arena& arena,
                std::vector<Property>& properties) {
  properties = message.properties;
  if (message.bodyOnly) return;
  for (const Text& text : texts) {
    if (!(native.*text.native) && message.*text.field) properties.push_back({text.name, message.*text.field});
  }
  for (const Time& time : times) {
    const auto& value = message.*time.field;
    if (!(native.*time.native) && value)
      properties.push_back({time.name, arena.keep(fmt::to_string(*value))});
  }
  for (const Flag& flag : flags) {
    if (!(native.*flag.native) && message.*flag.field) properties.push_back({flag.name, "1"});
  }
  if (!native.nullBody && !message.body) properties.push_back({nullBody, "1"});
  if (!native.jmsFields) {
    if (message.priority) properties.push_back({priorityName, arena.keep(std::to_string(*message.priority))});
    if (const std::string types = typesOf(message); !types.empty())
      properties.push_back({typesName, arena.keep(types)});
  }
  if (native.binaryProperties) return;
  for (Property& property : properties) escape(property, arena);
}

void unpackFields(Message& message, NativeFields native, Arena& arena) {
  // hasCarriedFields() comes first, since Marker::of() hashes the body.
  if (hasCarriedFields(message.properties) && Marker::of(message).copied)
    dropCarriedFields(message.properties);
  absorbCarriedFields(message, native, arena);
}

bool hasCarriedFields(const std::vector<Property>& properties) {
  return std::ranges::any_of(properties, isCarriedField);
}

void dropCarriedFields(std::vector<Property>& properties) { std::erase_if(properties, isCarriedField); }

void absorbCarriedFields(Message& message, NativeFields native, Arena& arena) {
  size_t kept = 0;
  std::optional<std::string_view> types;
  for (Property property : message.properties) {
    if (property.name.starts_with("tb_")) {
      if (!native.binaryProperties) unescape(property, arena);
      if (property.name == typesName && property.value && !native.jmsFields) {
        types = property.value;
        continue;
      }
      if (property.value && absorb(message, native, property.name, *property.value)) continue;
    }
    message.properties[kept++] = property;
  }
  message.properties.resize(kept);
  if (types) applyTypes(*types, message);
}

void refuseForgedReplyTo(Message& message, std::optional<std::string_view> brokersReplyTo) {
  if (jms::temporaryNameIn(message.replyTo.value_or(""))) message.replyTo = brokersReplyTo;
}

std::string replyToForTopic(std::string topic) {
  if (jms::temporaryNameIn(topic)) topic.insert(0, "/");
  return topic;
}

}  // namespace topicbridge
