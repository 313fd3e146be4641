#include "adapters/jms/codec.h"
#include "adapters/jms/conventions.h"
#include "bridge/message/formats/structured_body.h"
#include "bridge/message/marker.h"
#include "mappings/text/charset.h"
#include "mappings/text/text.h"

namespace topicbridge::jms {
namespace {

struct WireValue {
  std::optional<std::string_view> text;
  ValueType type = ValueType::string;
  bool isCharacter = false;
};

WireValue takeValue(ByteReader& frame) {
  const std::uint64_t type = frame.number();
  const std::string_view text = frame.text();
  if (type > nullValue) throw MalformedBytes();
  if (type == nullValue) return {};
  return type == characterValue ? WireValue{text, ValueType::string, true}
                                : WireValue{text, static_cast<ValueType>(type)};
}

// A provider returns properties in any order. An earlier one of a repeated name is called tb_xN_NAME, where N
// counts the later ones, so this order puts those of one name back in theirs.
bool comesBefore(const Property& left, const Property& right) {
  const auto laterOnes = [](std::string_view name) {
    constexpr std::string_view prefix = "tb_x";
    if (!name.starts_with(prefix)) return std::uint64_t{0};
    name.remove_prefix(prefix.size());
    return parseDigits(takeUntil(name, '_')).value_or(0);
  };
  return std::pair(laterOnes(right.name), left.name) < std::pair(laterOnes(left.name), right.name);
}

std::string_view valueNamed(const std::vector<Property>& properties, std::string_view name) {
  const auto found = std::ranges::find(properties, name, &Property::name);
  return found == properties.end() ? "" : found->value.value_or("");
}

// IBM's clients give Java's name for the set, which several CCSIDs may share. The descriptor has the number
// itself, unless a header stands between it and the body.
std::optional<std::uint64_t> ccsidOfBody(const std::vector<Property>& properties) {
  const auto described = parseDigits(valueNamed(properties, descriptorCcsidProperty));
  if (described && trimmed(valueNamed(properties, "JMS_IBM_MQMD_Format")) ==
                       trimmed(valueNamed(properties, mqFormatProperty)))
    return described;
  std::string_view name = valueNamed(properties, mqCharsetProperty);
  if (const auto number = parseDigits(name)) return number;
  if (name.starts_with("x-")) name.remove_prefix(2);
  const auto charset = charsetNamed(name);
  return charset ? ccsidOf(*charset) : std::nullopt;
}

}  // namespace

MessageDecoder::Decoded& MessageDecoder::decode(ByteReader& frame) {
  arena_.clear();
  Message& message = decoded_.message;
  message.reset();
  frame.number();
  decoded_.destination = frame.text();
  const auto replyPlace = static_cast<Place>(frame.number());
  const std::string_view replyName = frame.text();
  if (replyPlace != Place::none) message.replyTo = arena_.keep(replyToOf(link_, replyPlace, replyName));
  decoded_.id = takeOptional(frame);
  message.correlationId = takeOptional(frame);
  if (dialect_.hexCorrelationIds && message.correlationId &&
      message.correlationId->starts_with(foreignIdPrefix)) {
    const std::string_view inner = message.correlationId->substr(foreignIdPrefix.size());
    if (inner.starts_with(idPrefix) || inner.starts_with(foreignIdPrefix)) message.correlationId = inner;
  }
  type_ = takeOptional(frame);
  if (const std::uint64_t priority = frame.number(); priority != defaultPriority)
    message.priority = static_cast<std::uint8_t>(std::min<std::uint64_t>(priority, maxPriority));
  message.transient = frame.number() == 0;
  decoded_.timestamp = static_cast<std::int64_t>(frame.number());
  if (decoded_.timestamp != 0) message.timestamp = decoded_.timestamp;
  if (const std::uint64_t expiry = frame.number(); expiry != 0)
    message.expiresAt = static_cast<std::int64_t>(expiry);
  readProperties(frame);
  readBody(frame);
  return decoded_;
}

// What a provider adds to every message says nothing about this one. MQ's message types 1 and 8 follow from
// whether it has a reply-to.
bool MessageDecoder::isNoise(const Property& property) const {
  const std::string_view name = property.name;
  const std::string_view value = property.value.value_or("");
  if (isProvidersOwn(dialect_, name)) return true;
  if (!name.starts_with("JMS")) return false;
  return isAmong(name, "JMSXDeliveryCount JMSXRcvTimestamp JMSXProducerTXID JMSXConsumerTXID JMSXState") ||
         (name.starts_with("JMSX") && trimmed(value).empty()) ||
         (name == groupSequenceProperty && value == "0") ||
         (name == "JMS_IBM_MsgType" && (value == "1" || value == "8"));
}

void MessageDecoder::readProperties(ByteReader& frame) {
  std::vector<Property>& properties = decoded_.message.properties;
  for (std::uint64_t left = frame.number(); left > 0; --left) {
    const std::string_view name = frame.text();
    const WireValue value = takeValue(frame);
    if (const Property property{name, value.text, value.type}; !isNoise(property))
      properties.push_back(property);
  }
}

void MessageDecoder::readBody(ByteReader& frame) {
  Message& message = decoded_.message;
  const auto kind = static_cast<Body>(frame.number());
  bodyKind_.reset();
  if (kind != Body::map && kind != Body::stream) {
    message.body = takeOptional(frame);
    message.isText = kind == Body::text;
    if (kind == Body::object) message.contentType = objectContentType;
    return;
  }
  StructuredBody body{kind == Body::map};
  for (std::uint64_t left = frame.number(); left > 0; --left) {
    const std::string_view name = frame.text();
    const WireValue value = takeValue(frame);
    body.items.push_back(
        {std::string(name), std::optional<std::string>(value.text), value.type, value.isCharacter});
  }
  Message structured;
  setStructuredBody(structured, std::move(body), arena_);
  message.body = structured.body;
  bodyKind_ = takeProperty(structured.properties, bodyProperty);
}

// Text is UTF-8 by now, so its Format and CCSID would mislead. Those of bytes stay, unless they are MQ's
// defaults.
void MessageDecoder::tidyMqProperties() {
  Message& message = decoded_.message;
  const bool isBytes = !message.isText && !bodyKind_ && !message.contentType;
  const auto ccsid = isBytes ? ccsidOfBody(message.properties) : std::nullopt;
  for (Property& property : message.properties) {
    if (property.name == mqFormatProperty) property.value = trimmed(property.value.value_or(""));
    if (property.name == mqCharsetProperty && ccsid)
      property = {mqCharsetProperty, arena_.keep(std::to_string(*ccsid)), ValueType::int32};
  }
  const bool dropsDescriptor = dialect_.messageDescriptor && !optionsOf(link_).descriptor.reads;
  std::erase_if(message.properties, [&](const Property& property) {
    if (property.name.starts_with(descriptorPrefix)) return dropsDescriptor;
    if (property.name == mqFormatProperty) return !isBytes || property.value == "";
    if (property.name == mqEncodingProperty) return !isBytes || property.value == "273";
    return property.name == mqCharsetProperty && (!isBytes || property.value == "1208");
  });
}

void MessageDecoder::finish() {
  Message& message = decoded_.message;
  std::vector<Property>& properties = message.properties;
  if (dialect_.mqProperties) tidyMqProperties();
  // The provider has stamped a gateway's copy with the gateway's own user and program.
  const bool isCopy = Marker::of(message).fits;
  if (isCopy)
    std::erase_if(properties,
                  [](const Property& one) { return one.name == "JMSXUserID" || one.name == "JMSXAppID"; });
  unescapeBinaryValues(properties, arena_);
  std::ranges::sort(properties, comesBefore);
  unescapeNames(properties, arena_);
  if (!isCopy && hasCarriedFields(properties) && Marker::of(message).copied) dropCarriedFields(properties);
  NativeFields native = sentFields;
  native.publishFields = false;
  const auto providersReplyTo = message.replyTo;
  absorbCarriedFields(message, native, arena_);
  refuseForgedReplyTo(message, providersReplyTo);
  if (bodyKind_) {
    takeProperty(properties, bodyProperty);
    properties.push_back({bodyProperty, bodyKind_});
  }
  if (type_) properties.push_back({typeProperty, type_});
  if (decoded_.id && !isCopy && std::ranges::count(properties, messageIdProperty, &Property::name) == 0)
    properties.push_back({messageIdProperty, decoded_.id});
}

}  // namespace topicbridge::jms
