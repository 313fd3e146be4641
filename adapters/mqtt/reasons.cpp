#include "adapters/mqtt/reasons.h"

#include <fmt/format.h>

#include <array>
#include <map>

#include "adapters/mqtt/codec/packet.h"
#include "bridge/adapter/refusal_rule.h"
#include "mappings/text/text.h"

namespace topicbridge::mqtt {
namespace {

constexpr std::uint8_t notAuthorised = 0x87;
constexpr std::uint8_t quotaExceeded = 0x97;

RefusalCause causeOf(std::uint8_t code) {
  switch (code) {
    case notAuthorised: return RefusalCause::authority;
    case 0x90: return RefusalCause::invalidAddress;
    case 0x95: return RefusalCause::tooLarge;
    case 0x99: return RefusalCause::malformed;
    case quotaExceeded: return RefusalCause::quota;
    case 0x89:
    case 0x96: return RefusalCause::load;
    default: return RefusalCause::unstated;
  }
}

const char* wordsOf(std::uint8_t code) {
  static const std::map<std::uint8_t, const char*> words{
      {0x00, "no reason given"},
      {0x80, "unspecified error"},
      {0x81, "malformed packet"},
      {0x82, "protocol error"},
      {0x83, "implementation-specific error"},
      {0x84, "unsupported protocol version; set the link's `version`"},
      {0x85, "client id not accepted"},
      {0x86, "bad user name or password"},
      {notAuthorised, "not authorised"},
      {0x88, "server unavailable"},
      {0x89, "server busy"},
      {0x8A, "banned"},
      {0x8B, "server shutting down"},
      {0x8C, "bad authentication method"},
      {0x8D, "keep-alive timeout"},
      {0x8E, "session taken over by another client with the same client id"},
      {0x8F, "topic filter invalid"},
      {0x90, "topic name invalid"},
      {packetIdInUse, "packet id in use"},
      {0x92, "packet id not found"},
      {0x93, "receive maximum exceeded"},
      {0x95, "packet too large"},
      {0x96, "message rate too high"},
      {quotaExceeded, "quota exceeded"},
      {0x98, "administrative action"},
      {0x99, "payload format invalid"},
      {0x9A, "retain not supported"},
      {0x9B, "QoS not supported"},
      {0x9C, "use another server"},
      {0x9D, "server moved"},
      {0x9E, "shared subscriptions not supported"},
      {0x9F, "connection rate exceeded"},
      {0xA0, "maximum connect time"},
      {0xA2, "wildcard subscriptions not supported"}};
  const auto found = words.find(code);
  return found == words.end() ? "unknown reason" : found->second;
}

std::string faultOfFields(const Message& message, std::span<const Property> properties) {
  if (message.replyTo) {
    if (const std::string fault = topicFault(*message.replyTo); !fault.empty())
      return "its reply-to is wrong: " + fault;
  }
  if (!isPlainText(message.contentType.value_or(""))) return "its content type is not plain UTF-8 text";
  if (std::max(message.contentType.value_or("").size(), message.correlationId.value_or("").size()) >
      maxStringBytes) {
    return fmt::format("its content type or correlation id is over MQTT's {} bytes", maxStringBytes);
  }
  for (const Property& property : properties) {
    if (std::max(property.name.size(), property.value.value_or("").size()) > maxStringBytes) {
      return fmt::format("its property {} is over MQTT's {} bytes", inQuotes(property.name), maxStringBytes);
    }
  }
  return {};
}

}  // namespace

std::string reasonText(std::uint8_t code) { return fmt::format("{} (code 0x{:02X})", wordsOf(code), code); }

std::string refusalText(Version version, std::uint8_t code) {
  // Translates MQTT 3's return codes. A broker without MQTT 5 also gives them to an MQTT 5 client.
  constexpr std::array<std::uint8_t, 6> asFive{0x00, 0x84, 0x85, 0x88, 0x86, 0x87};
  const std::uint8_t meaning = code < asFive.size() ? asFive.at(code) : code;
  std::string_view advice;
  if (meaning == 0x86 || meaning == notAuthorised)
    advice = "; check `username` and `password`, and that they may use this `client_id`";
  if (meaning == 0x85) advice = "; the link's `client_id` must be one that the broker allows";
  // Mosquitto gives that code to an MQTT 3 client whose keep-alive is over its limit.
  if (meaning == 0x85 && version != Version::v5)
    advice = "; the link's `client_id` and `keep_alive` must be ones that the broker allows";
  return fmt::format("the broker refused the connection: {}{}",
                     version == Version::v5 ? reasonText(meaning) : wordsOf(meaning), advice);
}

std::string disconnectText(std::uint8_t code) {
  return "the broker ended the connection: " + reasonText(code);
}

std::string noAnswerText() { return fmt::format("no answer within {} s", connectTimeout.count()); }

std::string hungUpText() {
  return "the broker hung up before accepting the connection; check the port, the scheme, `version`, and "
         "whether it wants a client certificate";
}

bool mayBlameOptions(std::uint8_t code) {
  return code == 0x01 || code == 0x84 || code == 0x9A || code == 0x9B;
}

std::string subscriptionRefusalText(std::string_view filter, std::uint8_t code) {
  const bool aboutRights = code == firstFailureCode || code == notAuthorised;
  return fmt::format("the broker refused the subscription to {}: {}{}", inQuotes(filter), reasonText(code),
                     aboutRights ? "; let this user subscribe to it" : "");
}

Outcome publicationRefusal(std::string_view topic, std::uint8_t code) {
  return refused(causeOf(code),
                 fmt::format("the broker refused it on {}: {}{}", inQuotes(topic), reasonText(code),
                             code == notAuthorised ? "; let this user publish there" : ""));
}

std::optional<Outcome> faultOf(const Publication& publication, Version version,
                               std::uint64_t maxPacketBytes) {
  if (const size_t size = publishBytes(version, publication); size > maxPacketBytes) {
    return refused(RefusalCause::tooLarge,
                   fmt::format("it is too large: its packet has {} bytes, and the broker takes at most {}",
                               size, maxPacketBytes));
  }
  if (std::string fault = topicFault(publication.message.address); !fault.empty())
    return refused(RefusalCause::invalidAddress, std::move(fault));
  if (std::string fault = faultOfFields(publication.message, publication.properties); !fault.empty())
    return refused(RefusalCause::malformed, std::move(fault));
  return std::nullopt;
}

}  // namespace topicbridge::mqtt
