#pragma once

#include <string>
#include <vector>

#include "adapters/jms/destinations.h"
#include "bridge/message/message.h"

// A Message as the agent's frames have it. docs/reference/jms.md says what becomes of each field.
namespace topicbridge::jms {

class MessageEncoder {
 public:
  explicit MessageEncoder(const LinkConfig& link) : link_(link), options_(optionsOf(link)) {}

  // Appends the message to the frame. Throws Problem if it cannot be sent, and then leaves a part of it
  // there.
  void encode(const Message& message, std::string& frame);

 private:
  ProviderDestination replyToOf(const Message& message);
  std::optional<std::string_view> correlationIdOf(const Message& message);
  [[nodiscard]] bool maySet(const Property& property, Body kind) const;
  std::vector<Property> takeProviderProperties(Body kind);
  void putProperties(const Message& message, Body kind, std::string& frame);

  const LinkConfig& link_;
  const LinkOptions& options_;
  Arena arena_;
  std::vector<Property> properties_;
};

class MessageDecoder {
 public:
  struct Decoded {
    Message message;                     // It has no address yet.
    std::string_view destination;        // The name that the message gives for where it was sent.
    std::optional<std::string_view> id;  // The provider's own JMSMessageID.
    std::int64_t timestamp = 0;          // The provider's own JMSTimestamp.
  };

  explicit MessageDecoder(const LinkConfig& link) : link_(link), dialect_(optionsOf(link).profile.dialect) {}

  // Takes the next message from the frame. The result views the frame, and is valid until the next call.
  // Throws MalformedBytes.
  Decoded& decode(ByteReader& frame);
  // Turns carried fields back into fields. Call it once the message has its address.
  void finish();

 private:
  [[nodiscard]] bool isNoise(const Property& property) const;
  void readProperties(ByteReader& frame);
  void readBody(ByteReader& frame);
  void tidyMqProperties();

  const LinkConfig& link_;
  const Dialect& dialect_;
  Arena arena_;
  Decoded decoded_;
  std::optional<std::string_view> type_;
  std::optional<std::string_view> bodyKind_;  // The value of tb_body, for a map or a stream.
};

}  // namespace topicbridge::jms
