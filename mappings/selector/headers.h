#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

// The JMS headers that a message keeps in fields of its own, and that users name as if they were properties.
namespace topicbridge {

// The store holds these numbers, so they must not change.
enum class Header : std::uint8_t { correlationId, replyTo, priority, timestamp, expiration, deliveryMode };
inline constexpr std::array<std::string_view, 6> headerNames{
    "JMSCorrelationID", "JMSReplyTo", "JMSPriority", "JMSTimestamp", "JMSExpiration", "JMSDeliveryMode"};
inline constexpr std::string_view persistentMode = "PERSISTENT";
inline constexpr std::string_view transientMode = "NON_PERSISTENT";

std::optional<Header> headerNamed(std::string_view name);
// Throws Problem unless the header can take that value. Nothing stands for NULL.
void requireHeaderValue(Header header, std::optional<std::string_view> value);

}  // namespace topicbridge
