#include <fmt/format.h>

#include "adapters/amqp/codec/codec.h"
#include "bridge/base/hash.h"
#include "bridge/base/loop.h"
#include "bridge/message/marker.h"
#include "mappings/text/text.h"

namespace topicbridge::amqp {
namespace {

// Proton's codec holds 65,535 values at once.
constexpr size_t maxApplicationProperties = 32'000;

void putText(pn_data_t* data, std::optional<std::string_view> text) {
  text ? pn_data_put_string(data, bytesOf(*text)) : pn_data_put_null(data);
}

void putTime(pn_data_t* data, std::optional<std::int64_t> time) {
  time ? pn_data_put_timestamp(data, *time) : pn_data_put_null(data);
}

void putValue(pn_data_t* data, const Property& property) {
  const std::string_view text = property.value.value_or("");
  const Value value = property.value ? readValue(property.type, text).value_or(Value(text)) : Value();
  if (const auto* const number = std::get_if<std::int32_t>(&value)) {
    if (property.type == ValueType::int8) pn_data_put_byte(data, static_cast<std::int8_t>(*number));
    if (property.type == ValueType::int16) pn_data_put_short(data, static_cast<std::int16_t>(*number));
    if (property.type == ValueType::int32) pn_data_put_int(data, *number);
  } else if (const auto* const wide = std::get_if<std::int64_t>(&value)) {
    pn_data_put_long(data, *wide);
  } else if (const auto* const truth = std::get_if<bool>(&value)) {
    pn_data_put_bool(data, *truth);
  } else if (const auto* const single = std::get_if<float>(&value)) {
    pn_data_put_float(data, *single);
  } else if (const auto* const real = std::get_if<double>(&value)) {
    pn_data_put_double(data, *real);
  } else if (jms::isBinary(property)) {
    pn_data_put_binary(data, bytesOf(text));
  } else {
    putText(data, property.value);
  }
}

std::optional<std::string_view> valueOf(const Message& message, std::string_view name) {
  const auto found = std::ranges::find(message.properties, name, &Property::name);
  return found == message.properties.end() ? std::nullopt : found->value;
}

}  // namespace

Encoder::Encoded Encoder::encode(const Message& message, unsigned earlierDeliveries) {
  arena_.clear();
  head_.clear();
  NativeFields native = nativeFields;
  native.nullBody = !profile_.dataBodiesOnly;
  packFields(message, native, arena_, properties_);
  if (!profile_.binaryProperties) jms::escapeBinaryValues(properties_, arena_);
  bool encodedAlready = false;
  const BodyKind kind = kindOf(message, encodedAlready);
  putHeader(message, earlierDeliveries);
  if (profile_.annotations) putAnnotations(message, kind);
  putProperties(message);
  putApplicationProperties(message);

  const std::string_view body = message.body.value_or("");
  if (encodedAlready) return {head_, body};
  const bool isData = profile_.dataBodiesOnly || (message.body && kind != BodyKind::text);
  head_ += {'\0', '\x53', static_cast<char>(isData ? section::data : section::value)};
  if (message.body || isData) {
    head_ += isData ? '\xB0' : '\xB1';
    putWord(head_, static_cast<std::uint32_t>(body.size()));
  } else {
    head_ += '\x40';
  }
  return {head_, body};
}

// Any application can claim that its body is already AMQP, and a broker hangs up on a body that is not.
BodyKind Encoder::kindOf(const Message& message, bool& encodedAlready) {
  const auto claimed = valueOf(message, jms::bodyProperty).value_or("");
  const auto* const named = claimed.empty() ? bodyKindNames.end() : std::ranges::find(bodyKindNames, claimed);
  try {
    for (std::string_view rest = named == bodyKindNames.end() ? "" : message.body.value_or("");
         !rest.empty();) {
      const Described part(rest);
      const bool alone = part.whole.size() == message.body.value_or("").size();
      if (part.code != section::sequence && (part.code != section::value || !alone))
        throw Undecodable("an AMQP section is not a body section");
      Data::check(part.value);
      encodedAlready = rest.empty();
    }
  } catch (const Undecodable&) {
    encodedAlready = false;
  }
  if (encodedAlready) {
    jms::takeProperty(properties_, jms::bodyProperty);
    return static_cast<BodyKind>(named - bodyKindNames.begin());
  }
  if (message.isText && isUtf8(message.body.value_or(""))) return BodyKind::text;
  if (!message.body) return BodyKind::none;
  return message.contentType == jms::objectContentType ? BodyKind::object : BodyKind::bytes;
}

void Encoder::putHeader(const Message& message, unsigned earlierDeliveries) {
  pn_data_t* const fields = data_.start(section::header, PN_LIST);
  pn_data_put_bool(fields, !message.transient);
  message.priority ? pn_data_put_ubyte(fields, *message.priority) : pn_data_put_null(fields);
  // The largest time to live stands for none.
  const std::int64_t left =
      message.expiresAt ? std::max<std::int64_t>(1, *message.expiresAt - wallClockMs()) : INT64_MAX;
  left < UINT32_MAX ? pn_data_put_uint(fields, static_cast<std::uint32_t>(left)) : pn_data_put_null(fields);
  if (earlierDeliveries > 0) {
    pn_data_put_bool(fields, false);
    pn_data_put_uint(fields, earlierDeliveries);
  }
  data_.appendTo(head_);
}

void Encoder::putAnnotations(const Message& message, BodyKind kind) {
  pn_data_t* const map = data_.start(section::annotations, PN_MAP);
  const auto put = [&](std::string_view name, size_t value) {
    pn_data_put_symbol(map, bytesOf(name));
    pn_data_put_byte(map, static_cast<std::int8_t>(value));
  };
  const bool terse = profile_.dataBodiesOnly;
  const DestinationKind replyKind = kindSpeltIn(message.replyTo.value_or(""));
  const bool saysBody = !terse || kind != BodyKind::bytes;
  const bool saysReply = message.replyTo && (!terse || replyKind > DestinationKind::topic);
  if (saysBody) put(bodyKindAnnotation, static_cast<size_t>(kind));
  if (!terse) put(destinationKindAnnotation, static_cast<size_t>(WireAddress::of(message).kind));
  if (saysReply) put(replyKindAnnotation, static_cast<size_t>(replyKind));
  if (saysBody || saysReply) data_.appendTo(head_);
}

void Encoder::putId(std::string_view id) const {
  pn_data_t* const data = data_.get();
  const auto after = [&](std::string_view prefix) {
    return std::string(id.starts_with(prefix) ? id.substr(prefix.size()) : "?");
  };
  std::string digits = after(uuidPrefix);
  std::erase(digits, '-');
  const auto uuid = profile_.typedIds ? jms::fromHex(digits) : std::nullopt;
  const auto number = profile_.typedIds ? parseDigits(after(ulongPrefix)) : std::nullopt;
  if (pn_uuid_t bytes{}; uuid && uuid->size() == sizeof bytes.bytes) {
    uuid->copy(bytes.bytes, uuid->size());
    pn_data_put_uuid(data, bytes);
  } else if (number) {
    pn_data_put_ulong(data, *number);
  } else if (const auto binary = jms::fromHex(after(binaryPrefix))) {
    pn_data_put_binary(data, bytesOf(*binary));
  } else {
    pn_data_put_string(data, bytesOf(id));
  }
}

void Encoder::putReplyTo(std::optional<std::string_view> replyTo) {
  if (!replyTo) {
    pn_data_put_null(data_.get());
    return;
  }
  const std::string_view text = arena_.keep(printable(*replyTo));
  const std::string address = replyAddressOn(profile_, naming_, text);
  if (!fitsReplyField(profile_, address)) {
    pn_data_put_null(data_.get());
    properties_.push_back({replyToProperty, text});
    return;
  }
  putText(data_.get(), address);
  if (const auto queue = jms::queueIn(text); queue && !queue->manager.empty())
    properties_.push_back({jms::replyManagerProperty, queue->manager});
}

void Encoder::putProperties(const Message& message) {
  pn_data_t* const fields = data_.start(section::properties, PN_LIST);
  const auto ownId = valueOf(message, idProperty);
  if (const auto id = jms::takeProperty(properties_, jms::messageIdProperty)) {
    putId(*id);
  } else {
    putText(fields, ownId && isUtf8(*ownId) ? std::optional(arena_.keep(fmt::format("ID:{}", *ownId)))
                                            : std::nullopt);
  }
  // A broker may refuse a user id that is not the gateway's own, so that stays a property.
  pn_data_put_null(fields);
  putText(fields,
          std::string(message.atQueue ? "" : profile_.topicUrl).append(WireAddress::of(message).name));
  putText(fields, jms::takeProperty(properties_, jms::typeProperty));
  putReplyTo(message.replyTo);

  const bool binary = jms::takeProperty(properties_, jms::binaryCorrelationProperty).has_value();
  if (!message.correlationId) {
    pn_data_put_null(fields);
  } else if (binary || !isPlainText(*message.correlationId)) {
    pn_data_put_binary(fields, bytesOf(*message.correlationId));
  } else {
    putId(*message.correlationId);
  }
  message.contentType ? pn_data_put_symbol(fields, bytesOf(*message.contentType)) : pn_data_put_null(fields);
  const auto encoding = jms::takeProperty(properties_, contentEncodingProperty);
  encoding ? pn_data_put_symbol(fields, bytesOf(*encoding)) : pn_data_put_null(fields);
  putTime(fields, message.expiresAt);
  putTime(fields, message.timestamp);
  putText(fields, jms::takeProperty(properties_, jms::groupProperty));
  const auto number = jms::takeProperty(properties_, jms::groupSequenceProperty, jms::isGroupSequence);
  const Value sequence = readValue(ValueType::int32, number.value_or("")).value_or(Value());
  number ? pn_data_put_uint(fields, static_cast<std::uint32_t>(std::get<std::int32_t>(sequence)))
         : pn_data_put_null(fields);
  putText(fields, jms::takeProperty(properties_, replyGroupProperty));
  data_.appendTo(head_);
}

void Encoder::putApplicationProperties(const Message& message) {
  if (properties_.size() > maxApplicationProperties)
    throw Undecodable(fmt::format("the message has more than {} properties", maxApplicationProperties));
  // At one address, a message may have a copy for each of several topics, and a dead letter for each mapping.
  const auto id = profile_.duplicateIdProperty.empty() ? std::nullopt : valueOf(message, idProperty);
  if (id) {
    std::uint64_t copy = 0;
    for (const std::string_view name : {pathProperty, topicProperty, deadMappingProperty})
      copy = hashOf(valueOf(message, name).value_or(""), copy);
    properties_.push_back({profile_.duplicateIdProperty, arena_.keep(fmt::format("{}-{}", *id, hex(copy)))});
  }
  if (properties_.empty()) return;
  jms::escapeNames(properties_, profile_.jmsNames, arena_);
  pn_data_t* const map = data_.start(section::applicationProperties, PN_MAP);
  for (const Property& property : properties_) {
    putText(map, property.name);
    putValue(map, property);
  }
  data_.appendTo(head_);
}

}  // namespace topicbridge::amqp
