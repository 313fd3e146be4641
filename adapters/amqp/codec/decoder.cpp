#include <fmt/format.h>

#include "adapters/amqp/codec/codec.h"
#include "bridge/base/loop.h"
#include "bridge/message/marker.h"
#include "mappings/text/text.h"

namespace topicbridge::amqp {
namespace {

std::string uuidText(pn_uuid_t uuid) {
  std::string text = lowerCase(jms::toHex({uuid.bytes, sizeof uuid.bytes}));
  for (const size_t at : {20, 16, 12, 8}) text.insert(at, "-");
  return text;
}

std::optional<std::int64_t> timeAt(pn_data_t* data) {
  return pn_data_get_timestamp(data) > 0 ? std::optional<std::int64_t>(pn_data_get_timestamp(data))
                                         : std::nullopt;
}

// A gateway writes a copy's address in `to`, but leaves out the prefix of a temporary destination.
bool hasCopiedMarker(const Message& message, std::string_view to) {
  if (!Marker::of(message).copied) return false;
  Message other = message;
  return std::ranges::all_of(destinationPrefixes, [&](std::string_view prefix) {
    const std::string address = std::string(prefix).append(to);
    other.address = address;
    return Marker::of(other).copied;
  });
}

}  // namespace

Message& Decoder::decode(std::string_view bytes) {
  arena_.clear();
  message_.reset();
  message_.transient = true;
  headers_.clear();
  bodyKind_.reset();
  to_ = replyTo_ = {};
  toKind_ = replyKind_ = std::nullopt;
  std::vector<Described> body;
  while (!bytes.empty()) {
    const Described part(bytes);
    switch (part.code) {
      case section::header: readHeader(data_.open(part.value)); break;
      case section::annotations: readAnnotations(data_.open(part.value)); break;
      case section::properties: readProperties(data_.open(part.value)); break;
      case section::applicationProperties: readApplicationProperties(data_.open(part.value)); break;
      case section::data:
      case section::sequence:
      case section::value: body.push_back(part); break;
      case section::deliveryAnnotations:
      case section::footer: break;
      default: throw Undecodable("an AMQP section is of an unknown kind");
    }
    if (body.size() > maxProperties) throw Undecodable("the body has too many AMQP sections");
  }
  readBody(body);
  jms::unescapeNames(message_.properties, arena_);
  if (!profile_.binaryProperties) jms::unescapeBinaryValues(message_.properties, arena_);
  // A message id that a gateway made from the marker adds nothing, so it is dropped.
  const auto own = std::ranges::find(message_.properties, idProperty, &Property::name);
  std::erase_if(headers_, [&](const Property& header) {
    return header.name == jms::messageIdProperty && own != message_.properties.end() &&
           header.value == fmt::format("ID:{}", own->value.value_or(""));
  });
  // This comes before the JMS headers join the properties, since those belong to the message in any case.
  if (hasCarriedFields(message_.properties) && hasCopiedMarker(message_, to_))
    dropCarriedFields(message_.properties);
  NativeFields native = nativeFields;
  native.nullBody = !profile_.dataBodiesOnly;
  absorbCarriedFields(message_, native, arena_);
  completeReplyTo();
  message_.properties.insert(message_.properties.end(), headers_.begin(), headers_.end());
  return message_;
}

std::optional<std::string_view> Decoder::keptText(pn_data_t* data) {
  const auto text = textAt(data);
  return text ? std::optional(arena_.keep(*text)) : std::nullopt;
}

void Decoder::readHeader(pn_data_t* fields) {
  if (pn_data_next(fields)) message_.transient = !pn_data_get_bool(fields);
  if (pn_data_next(fields) && pn_data_type(fields) == PN_UBYTE)
    message_.priority = std::min<std::uint8_t>(pn_data_get_ubyte(fields), maxPriority);
  const std::uint32_t life = pn_data_next(fields) ? pn_data_get_uint(fields) : 0;
  if (life != 0 && life != UINT32_MAX) message_.expiresAt = wallClockMs() + life;
}

void Decoder::readAnnotations(pn_data_t* map) {
  while (pn_data_next(map)) {
    const std::string_view name = textAt(map).value_or("");
    pn_data_next(map);
    const auto number = pn_data_type(map) == PN_BYTE
                            ? std::optional<size_t>(static_cast<unsigned char>(pn_data_get_byte(map)))
                            : std::nullopt;
    if (name == bodyKindAnnotation) bodyKind_ = number;
    if (number && *number < destinationPrefixes.size()) {
      if (name == destinationKindAnnotation) toKind_ = static_cast<DestinationKind>(*number);
      if (name == replyKindAnnotation) replyKind_ = static_cast<DestinationKind>(*number);
    }
    if (name == "x-routing-key") message_.address = keptText(map).value_or("");
  }
}

std::optional<std::string_view> Decoder::idAt(pn_data_t* data) {
  switch (pn_data_type(data)) {
    case PN_UUID: return arena_.keep(std::string(uuidPrefix) + uuidText(pn_data_get_uuid(data)));
    case PN_ULONG: return arena_.keep(fmt::format("{}{}", ulongPrefix, pn_data_get_ulong(data)));
    default: return keptText(data);
  }
}

void Decoder::readProperties(pn_data_t* fields) {
  for (size_t index = 0; pn_data_next(fields); ++index) {
    if (pn_data_type(fields) != PN_NULL) readField(index, fields);
  }
}

void Decoder::readField(size_t index, pn_data_t* field) {
  enum Field : std::uint8_t {
    id,
    user,
    address,
    subject,
    replyAddress,
    correlation,
    contentType,
    encoding,
    expiry,
    creation,
    group,
    sequence,
    replyGroup
  };
  const bool binary = pn_data_type(field) == PN_BINARY;
  const auto text = idAt(field);
  switch (index) {
    case id:
      headers_.push_back(
          {jms::messageIdProperty,
           binary ? arena_.keep(std::string(binaryPrefix) + jms::toHex(text.value_or(""))) : text});
      break;
    case user: headers_.push_back({"JMSXUserID", text}); break;
    case address:
      to_ = text.value_or("");
      if (message_.address.empty()) {
        const auto named = destinationAt(profile_, to_);
        message_.address = named ? arena_.keep(named->name) : withoutScheme(to_);
      }
      break;
    case subject: headers_.push_back({jms::typeProperty, text}); break;
    case replyAddress:
      replyTo_ = text.value_or("");
      message_.replyTo = arena_.keep(replyToAt(profile_, naming_, replyTo_, replyKind_));
      break;
    case correlation:
      message_.correlationId = text;
      if (binary && isPlainText(text.value_or(""))) headers_.push_back({jms::binaryCorrelationProperty, "1"});
      break;
    case contentType: message_.contentType = text; break;
    case encoding: headers_.push_back({contentEncodingProperty, text}); break;
    case expiry:
      if (timeAt(field)) message_.expiresAt = timeAt(field);
      break;
    case creation: message_.timestamp = timeAt(field); break;
    case group: headers_.push_back({jms::groupProperty, text}); break;
    case sequence:
      if (const auto number = static_cast<std::int32_t>(pn_data_get_uint(field)); number != 0)
        headers_.push_back(
            {jms::groupSequenceProperty, arena_.keep(std::to_string(number)), ValueType::int32});
      break;
    case replyGroup: headers_.push_back({replyGroupProperty, text}); break;
    default: break;
  }
}

// Takes back what the encoder has put in properties.
void Decoder::completeReplyTo() {
  if (!message_.replyTo) {
    if (profile_.replyQueueBytes == 0) return;
    message_.replyTo = jms::takeProperty(message_.properties, replyToProperty);
    refuseForgedReplyTo(message_, std::nullopt);
    return;
  }
  const auto queue = jms::queueIn(*message_.replyTo);
  const auto manager =
      queue ? jms::takeProperty(message_.properties, jms::replyManagerProperty) : std::nullopt;
  if (queue && manager) message_.replyTo = arena_.keep(jms::uriOf({*manager, queue->name}));
}

// A type that JMS lacks becomes the nearest that holds its value.
Property Decoder::propertyAt(std::string_view name, pn_data_t* data) {
  const auto as = [&](ValueType type, const auto& value) {
    return Property{name, arena_.keep(fmt::to_string(value)), type};
  };
  const pn_atom_t atom = pn_data_get_atom(data);
  switch (atom.type) {
    case PN_NULL: return {name};
    case PN_STRING:
    case PN_SYMBOL: return {name, keptText(data)};
    case PN_BINARY: return {name, keptText(data), ValueType::bytes};
    case PN_BOOL: return as(ValueType::boolean, atom.u.as_bool);
    case PN_BYTE: return as(ValueType::int8, int{atom.u.as_byte});
    case PN_UBYTE: return as(ValueType::int16, int{atom.u.as_ubyte});
    case PN_SHORT: return as(ValueType::int16, atom.u.as_short);
    case PN_USHORT: return as(ValueType::int32, atom.u.as_ushort);
    case PN_INT: return as(ValueType::int32, atom.u.as_int);
    case PN_UINT: return as(ValueType::int64, atom.u.as_uint);
    case PN_LONG: return as(ValueType::int64, atom.u.as_long);
    case PN_TIMESTAMP: return as(ValueType::int64, atom.u.as_timestamp);
    case PN_ULONG:
      return as(atom.u.as_ulong > INT64_MAX ? ValueType::string : ValueType::int64, atom.u.as_ulong);
    case PN_FLOAT: return as(ValueType::float32, jms::realText(atom.u.as_float));
    case PN_DOUBLE: return as(ValueType::float64, jms::realText(atom.u.as_double));
    case PN_UUID: return as(ValueType::string, uuidText(atom.u.as_uuid));
    case PN_CHAR: {
      std::string text;
      appendUtf8(text, std::min<char32_t>(atom.u.as_char, 0x10FFFF));
      return as(ValueType::string, text);
    }
    default:
      throw Undecodable(fmt::format("the property {} has the AMQP type {}, which JMS does not support",
                                    inQuotes(name), pn_type_name(atom.type)));
  }
}

void Decoder::readApplicationProperties(pn_data_t* map) {
  while (pn_data_next(map)) {
    const std::string_view name = keptText(map).value_or("");
    if (!pn_data_next(map)) break;
    if (name.empty() || name != profile_.duplicateIdProperty)
      message_.properties.push_back(propertyAt(name, map));
  }
}

void Decoder::readBody(const std::vector<Described>& sections) {
  const auto isKind = [&](BodyKind kind) { return bodyKind_ == static_cast<size_t>(kind); };
  constexpr char encodedNull = 0x40;
  if (sections.empty() || (sections.size() == 1 && sections.front().value.starts_with(encodedNull))) {
    message_.isText = isKind(BodyKind::text);
    return;
  }
  const Described& first = sections.front();
  const bool isBytes = std::ranges::all_of(sections, [&](const Described& part) {
    return part.contents(PN_BINARY) && (part.code == section::data || !isKind(BodyKind::object));
  });
  const auto text =
      sections.size() == 1 && !isKind(BodyKind::object) ? first.contents(PN_STRING) : std::nullopt;
  if (text || (isBytes && sections.size() == 1)) {
    message_.body = text ? text : first.contents(PN_BINARY);
    message_.isText = (text || isKind(BodyKind::text)) && isUtf8(message_.body.value_or(""));
    return;
  }
  std::string joined;
  for (const Described& part : sections)
    joined += isBytes ? part.contents(PN_BINARY).value_or("") : part.whole;
  message_.body = arena_.keep(joined);
  if (isBytes) return;
  // Any other body stays in AMQP's encoding. Without the annotation, Qpid JMS takes it for an object.
  const bool isList =
      first.value.starts_with('\x45') || first.value.starts_with('\xC0') || first.value.starts_with('\xD0');
  const BodyKind plain = first.code == section::sequence || (isList && isKind(BodyKind::stream))
                             ? BodyKind::stream
                             : BodyKind::map;
  const bool isMap = first.value.starts_with('\xC1') || first.value.starts_with('\xD1');
  const bool keepsKind = !isKind(BodyKind::object) && (plain == BodyKind::stream || isMap);
  headers_.push_back(
      {jms::bodyProperty, bodyKindNames.at(static_cast<size_t>(keepsKind ? plain : BodyKind::object))});
}

}  // namespace topicbridge::amqp
