#include "bridge/message/edits.h"

#include "bridge/base/bytes.h"
#include "bridge/message/formats/jms.h"

namespace topicbridge {
namespace {

// The store holds these numbers, so they must not change.
enum class Edit : std::uint8_t { removeProperties, setProperty, setKey, setRetain, setHeader, clearHeader };

template <typename Kind>
void putKind(std::string& out, Kind kind) {
  putNumber(out, static_cast<std::uint64_t>(kind));
}

template <typename Kind>
Kind readKind(ByteReader& reader, Kind last) {
  const std::uint64_t number = reader.number();
  if (number > static_cast<std::uint64_t>(last)) throw MalformedBytes();
  return static_cast<Kind>(number);
}

void removeNamed(std::string_view name, Message& message) {
  std::erase_if(message.properties, [&](const Property& property) { return property.name == name; });
}

// The names are sorted, since a sender decides how many there are.
void removeListed(ByteReader& reader, Message& message) {
  thread_local std::vector<std::string_view> names;
  names.clear();
  for (std::uint64_t left = reader.number(); left > 0; --left) names.push_back(reader.text());
  std::ranges::sort(names);
  std::erase_if(message.properties,
                [](const Property& property) { return std::ranges::binary_search(names, property.name); });
}

template <typename Number>
std::optional<Number> numberIn(std::optional<std::string_view> text) {
  const auto number = parseDigits(text.value_or(""));
  return number ? std::optional(static_cast<Number>(*number)) : std::nullopt;
}

}  // namespace

void EditWriter::removeProperties(std::span<const std::string_view> names) {
  if (names.empty()) return;
  putKind(edits_, Edit::removeProperties);
  putNumber(edits_, names.size());
  for (const std::string_view name : names) putText(edits_, name);
}

void EditWriter::setProperty(std::string_view name, std::string_view value, ValueType type) {
  putKind(edits_, Edit::setProperty);
  putText(edits_, name);
  putText(edits_, value);
  putKind(edits_, type);
}

void EditWriter::setKey(std::string_view key) {
  putKind(edits_, Edit::setKey);
  putText(edits_, key);
}

void EditWriter::setRetain(bool retain) {
  putKind(edits_, Edit::setRetain);
  putNumber(edits_, retain ? 1 : 0);
}

void EditWriter::setHeader(Header header, std::optional<std::string_view> value) {
  putKind(edits_, value ? Edit::setHeader : Edit::clearHeader);
  putKind(edits_, header);
  if (value) putText(edits_, *value);
}

void applyEdits(std::string_view edits, Message& message) {
  for (ByteReader reader(edits); !reader.done();) {
    switch (const Edit edit = readKind(reader, Edit::clearHeader)) {
      case Edit::removeProperties: removeListed(reader, message); break;
      case Edit::setProperty: {
        const Property property{reader.text(), reader.text(), readKind(reader, ValueType::float64)};
        removeNamed(property.name, message);
        message.properties.push_back(property);
        break;
      }
      case Edit::setKey: setKey(reader.text(), message); break;
      case Edit::setRetain: message.retain = reader.number() != 0; break;
      case Edit::setHeader:
      case Edit::clearHeader: {
        const Header header = readKind(reader, Header::deliveryMode);
        setHeader(header, edit == Edit::setHeader ? std::optional(reader.text()) : std::nullopt, message);
      }
    }
  }
}

void setHeader(Header header, std::optional<std::string_view> value, Message& message) {
  switch (header) {
    case Header::correlationId:
      removeNamed(jms::binaryCorrelationProperty, message);
      message.correlationId = value;
      break;
    case Header::replyTo:
      removeNamed(jms::replyManagerProperty, message);
      message.replyTo = value;
      break;
    case Header::priority: message.priority = numberIn<std::uint8_t>(value); break;
    case Header::timestamp: message.timestamp = numberIn<std::int64_t>(value); break;
    case Header::expiration:
      message.expiresAt = numberIn<std::int64_t>(value);
      // In JMS, zero means never.
      if (message.expiresAt == 0) message.expiresAt.reset();
      break;
    case Header::deliveryMode: message.transient = value == transientMode;
  }
}

Property headerOf(Header header, const Message& message, std::string& scratch) {
  const std::string_view name = headerNames.at(static_cast<size_t>(header));
  const auto number = [&](std::optional<std::int64_t> field, ValueType type) {
    if (!field) return Property{name};
    scratch = std::to_string(*field);
    return Property{name, scratch, type};
  };
  switch (header) {
    case Header::correlationId: return {name, message.correlationId};
    case Header::replyTo: return {name, message.replyTo};
    case Header::priority: return number(message.priority, ValueType::int32);
    case Header::timestamp: return number(message.timestamp, ValueType::int64);
    case Header::expiration: return number(message.expiresAt, ValueType::int64);
    case Header::deliveryMode: break;
  }
  return {name, message.transient ? transientMode : persistentMode};
}

}  // namespace topicbridge
