#include "bridge/store/record.h"

#include "bridge/base/bytes.h"
#include "bridge/message/edits.h"
#include "bridge/message/marker.h"

namespace topicbridge {
namespace {

// A record opens with a number whose bits say, from the lowest, which optional parts follow.
template <typename... Parts>
std::uint64_t presence(const Parts&... parts) {
  std::uint64_t bits = 0;
  unsigned bit = 0;
  ((bits |= std::uint64_t{static_cast<bool>(parts)} << bit++), ...);
  return bits;
}

class PartReader : public ByteReader {
 public:
  explicit PartReader(std::string_view bytes) : ByteReader(bytes), bits_(number()) {}

  bool flag() {
    const bool set = (bits_ & 1U) != 0;
    bits_ >>= 1U;
    return set;
  }
  // read() fills the field in place, since copying a freshly written optional stalls the processor.
  void read(std::optional<std::string_view>& field) {
    field.reset();
    if (flag()) field = text();
  }
  void read(std::optional<std::int64_t>& field) {
    field.reset();
    if (flag()) field = static_cast<std::int64_t>(number());
  }
  std::uint8_t priority() {
    const std::uint64_t value = number();
    if (value > maxPriority) throw MalformedBytes();
    return static_cast<std::uint8_t>(value);
  }

 private:
  std::uint64_t bits_;
};

void put(std::string& out, const std::optional<std::string_view>& text) {
  if (text) putText(out, *text);
}

void put(std::string& out, const std::optional<std::int64_t>& time) {
  if (time) putNumber(out, static_cast<std::uint64_t>(*time));
}

// A typed property is stored as textProperty plus its ValueType.
enum PropertyType : std::uint8_t { endOfProperties = 0, nullProperty = 1, textProperty = 2 };

// Returns whether the message has a body.
bool readHead(PartReader& reader, Message& message) {
  reader.read(message.expiresAt);
  reader.read(message.timestamp);
  reader.read(message.key);
  message.retain = reader.flag();
  message.isText = reader.flag();
  const bool hasBody = reader.flag();
  reader.read(message.correlationId);
  reader.read(message.replyTo);
  reader.read(message.contentType);
  message.priority = reader.flag() ? std::optional(reader.priority()) : std::nullopt;
  message.transient = reader.flag();
  return hasBody;
}

}  // namespace

void encodeMessage(const Message& message, const Stamp& stamp, std::string& out) {
  putNumber(out, presence(message.expiresAt, message.timestamp, message.key, message.retain, message.isText,
                          message.body, message.correlationId, message.replyTo, message.contentType,
                          message.priority, message.transient));
  put(out, message.expiresAt);
  put(out, message.timestamp);
  put(out, message.key);
  put(out, message.correlationId);
  put(out, message.replyTo);
  put(out, message.contentType);
  if (message.priority) putNumber(out, *message.priority);
  putText(out, stamp.id);
  putText(out, stamp.trail);
  putText(out, message.address);
  putNumber(out, message.lane | (std::uint64_t{message.origin.count} << 32U));
  for (const Property& property : message.properties) {
    if (isMarkerProperty(property.name)) continue;
    putNumber(out, property.value ? textProperty + static_cast<unsigned>(property.type) : +nullProperty);
    putText(out, property.name);
    put(out, property.value);
  }
  putNumber(out, endOfProperties);
  out += message.body.value_or("");
}

Stamp decodeMessage(std::string_view bytes, Message& message) {
  PartReader reader(bytes);
  const bool hasBody = readHead(reader, message);
  const Stamp stamp{reader.text(), reader.text()};
  message.address = reader.text();
  const std::uint64_t laneAndCount = reader.number();
  message.lane = static_cast<std::uint32_t>(laneAndCount);
  const auto partitions = static_cast<std::uint32_t>(laneAndCount >> 32U);
  message.origin = {partitions > 0 ? message.lane : 0, partitions};
  message.properties.clear();
  for (std::uint64_t type = reader.number(); type != endOfProperties; type = reader.number()) {
    if (type >= textProperty + typeNames.size()) throw MalformedBytes();
    Property& property = message.properties.emplace_back();
    property.name = reader.text();
    if (type == nullProperty) continue;
    property.value = reader.text();
    property.type = static_cast<ValueType>(type - textProperty);
  }
  message.body = hasBody ? std::optional(reader.rest()) : std::nullopt;
  return stamp;
}

void applyShape(const Copy& copy, Message& message) {
  if (copy.edits && !copy.failure) applyEdits(*copy.edits, message);
  if (copy.replyTo) message.replyTo = copy.replyTo;
  if (!copy.replayOf) return;
  std::erase_if(message.properties,
                [](const Property& property) { return property.name == replayedProperty; });
  message.properties.push_back({replayedProperty, copy.replayOf});
  // An old value must not replace the one that is retained now.
  message.retain = false;
}

Identity::Identity(std::string_view messageBytes, std::string_view copyBytes) {
  PartReader reader(messageBytes);
  Message message;
  readHead(reader, message);
  ids[0] = reader.text();
  correlationIds[0] = message.correlationId;
  // Most copies have neither of these, and history reads the identity of every copy.
  constexpr std::uint64_t editsOrReplay = (1U << 12U) | (1U << 14U);
  if ((ByteReader(copyBytes).number() & editsOrReplay) == 0) return;
  const Copy copy = decodeCopy(copyBytes);
  ids[1] = copy.replayOf;
  if (copy.edits) applyEdits(*copy.edits, message);
  if (message.correlationId != correlationIds[0]) correlationIds[1] = message.correlationId;
}

Message decodeHead(std::string_view bytes, const Copy& copy) {
  PartReader reader(bytes);
  Message message;
  readHead(reader, message);
  applyShape(copy, message);
  return message;
}

void encodeCopy(const Copy& copy, std::string& out, std::optional<std::int64_t> receivedAt) {
  if (copy.receivedAt) receivedAt = copy.receivedAt;
  putNumber(out, presence(copy.address, copy.topic, copy.replyTo, copy.plain, copy.keyedByTopic, copy.failure,
                          copy.published, copy.types, copy.placement, copy.rfh2, copy.charset,
                          copy.resumption, copy.edits, receivedAt, copy.replayOf));
  put(out, copy.address);
  put(out, copy.topic);
  put(out, copy.replyTo);
  if (const auto& failure = copy.failure) {
    for (const std::string_view text : {failure->mapping, failure->from, failure->to, failure->reason})
      putText(out, text);
    put(out, failure->at);
  }
  put(out, copy.types);
  if (copy.placement) {
    putNumber(out, copy.placement->priority);
    put(out, copy.placement->at);
  }
  put(out, copy.charset);
  if (const auto& resumption = copy.resumption) {
    putNumber(out, (2 * static_cast<unsigned>(resumption->from)) + (resumption->atQueue ? 1 : 0));
    putText(out, resumption->address);
    putText(out, resumption->topic);
  }
  put(out, copy.edits);
  put(out, receivedAt);
  put(out, copy.replayOf);
}

Copy decodeCopy(std::string_view bytes) {
  PartReader reader(bytes);
  Copy copy;
  reader.read(copy.address);
  reader.read(copy.topic);
  reader.read(copy.replyTo);
  copy.plain = reader.flag();
  copy.keyedByTopic = reader.flag();
  if (reader.flag()) {
    copy.failure = {reader.text(), reader.text(), reader.text(), reader.text(),
                    static_cast<std::int64_t>(reader.number())};
  }
  copy.published = reader.flag();
  reader.read(copy.types);
  if (reader.flag()) copy.placement = {reader.priority(), static_cast<std::int64_t>(reader.number())};
  copy.rfh2 = reader.flag();
  reader.read(copy.charset);
  if (reader.flag()) {
    const std::uint64_t kind = reader.number();
    if (kind / 2 > static_cast<unsigned>(Resumption::From::arrival)) throw MalformedBytes();
    copy.resumption = {static_cast<Resumption::From>(kind / 2), kind % 2 != 0, reader.text(), reader.text()};
  }
  reader.read(copy.edits);
  reader.read(copy.receivedAt);
  reader.read(copy.replayOf);
  return copy;
}

}  // namespace topicbridge
