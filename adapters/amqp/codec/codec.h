#pragma once

#include <string>
#include <string_view>

#include "adapters/amqp/codec/addresses.h"
#include "adapters/amqp/codec/data.h"
#include "adapters/amqp/codec/profile.h"
#include "bridge/message/carried_fields.h"
#include "bridge/message/formats/jms.h"
#include "mappings/model/capabilities.h"

// A Message as AMQP sections, by the conventions of Qpid JMS. docs/reference/amqp.md has the table.
namespace topicbridge::amqp {

inline constexpr NativeFields nativeFields{.timestamp = true,
                                           .nullBody = true,
                                           .publishFields = true,
                                           .contentType = true,
                                           .binaryProperties = true,
                                           .jmsFields = true};

namespace section {
enum Code : std::uint8_t {
  header = 0x70,
  deliveryAnnotations,
  annotations,
  properties,
  applicationProperties,
  data,
  sequence,
  value,
  footer
};
}  // namespace section

// The values of x-opt-jms-msg-type, and the names that tb_body has for them.
enum class BodyKind : std::uint8_t { none, object, map, bytes, stream, text };
inline constexpr std::array<std::string_view, 6> bodyKindNames{"", "object", "map", "", "stream", ""};

inline constexpr std::string_view destinationKindAnnotation = "x-opt-jms-dest";
inline constexpr std::string_view bodyKindAnnotation = "x-opt-jms-msg-type";
inline constexpr std::string_view replyKindAnnotation = "x-opt-jms-reply-to";

// The prefixes with which Qpid JMS spells an id that is no string.
inline constexpr std::string_view uuidPrefix = "ID:AMQP_UUID:";
inline constexpr std::string_view ulongPrefix = "ID:AMQP_ULONG:";
inline constexpr std::string_view binaryPrefix = "ID:AMQP_BINARY:";
inline constexpr std::string_view contentEncodingProperty = "tb_content_encoding";
inline constexpr std::string_view replyGroupProperty = "JMS_AMQP_REPLY_TO_GROUP_ID";

class Encoder {
 public:
  Encoder(const Profile& profile, const Naming& naming) : profile_(profile), naming_(naming) {}

  // The encoded message is `head` and then `body`. `head` is valid until the next call. `body` views the
  // message.
  struct Encoded {
    std::string_view head;
    std::string_view body;
  };
  // Throws Undecodable if the message cannot be sent.
  Encoded encode(const Message& message, unsigned earlierDeliveries = 0);

 private:
  BodyKind kindOf(const Message& message, bool& encodedAlready);
  void putHeader(const Message& message, unsigned earlierDeliveries);
  void putAnnotations(const Message& message, BodyKind kind);
  void putProperties(const Message& message);
  void putReplyTo(std::optional<std::string_view> replyTo);
  void putId(std::string_view id) const;
  void putApplicationProperties(const Message& message);

  const Profile& profile_;
  const Naming& naming_;
  Data data_;
  Arena arena_;
  std::vector<Property> properties_;
  std::string head_;
};

class Decoder {
 public:
  Decoder(const Profile& profile, const Naming& naming) : profile_(profile), naming_(naming) {}

  // The result views `bytes`, and is valid until the next call. Its address is the topic that the message
  // names, if any. Throws Undecodable.
  Message& decode(std::string_view bytes);
  // These give fields of the last decoded message, as they were on the wire.
  [[nodiscard]] std::string_view to() const { return to_; }
  [[nodiscard]] std::optional<DestinationKind> toKind() const { return toKind_; }
  [[nodiscard]] std::string_view replyTo() const { return replyTo_; }
  [[nodiscard]] std::optional<DestinationKind> replyKind() const { return replyKind_; }

 private:
  void readHeader(pn_data_t* fields);
  void readAnnotations(pn_data_t* map);
  void readProperties(pn_data_t* fields);
  void readField(size_t index, pn_data_t* field);
  void completeReplyTo();
  void readApplicationProperties(pn_data_t* map);
  void readBody(const std::vector<Described>& sections);
  std::optional<std::string_view> idAt(pn_data_t* data);
  Property propertyAt(std::string_view name, pn_data_t* data);
  std::optional<std::string_view> keptText(pn_data_t* data);

  const Profile& profile_;
  const Naming& naming_;
  Data data_;
  Arena arena_;
  Message message_;
  std::vector<Property> headers_;  // The JMS headers that become properties.
  std::optional<size_t> bodyKind_;
  std::string_view to_;
  std::optional<DestinationKind> toKind_;
  std::string_view replyTo_;
  std::optional<DestinationKind> replyKind_;
};

}  // namespace topicbridge::amqp
