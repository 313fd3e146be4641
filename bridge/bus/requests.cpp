#include "bridge/bus/requests.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "bridge/base/loop.h"
#include "bridge/bus/refusal.h"

namespace topicbridge {
namespace {

// The names that Qpid JMS, Azure Service Bus, Artemis, ActiveMQ Classic, RabbitMQ and JMS use.
constexpr auto deliveryTimeNames = std::to_array<std::string_view>(
    {"x-opt-delivery-time", "x-opt-scheduled-enqueue-time", "_AMQ_SCHED_DELIVERY", "JMSDeliveryTime"});
constexpr auto deliveryDelayNames = std::to_array<std::string_view>(
    {"x-opt-delivery-delay", "AMQ_SCHEDULED_DELAY", "AMQ_SCHEDULED_PERIOD", "AMQ_SCHEDULED_CRON", "x-delay"});

bool isAboutDelay(std::string_view name) {
  return std::ranges::count(deliveryTimeNames, name) + std::ranges::count(deliveryDelayNames, name) > 0;
}

}  // namespace

void requireNoDelay(std::string_view name, std::int64_t milliseconds) {
  if (!isAboutDelay(name) ||
      milliseconds <= (std::ranges::count(deliveryTimeNames, name) > 0 ? wallClockMs() : 0))
    return;
  throw Refusal(
      Reason::options,
      fmt::format("the message asks with {} for a later delivery, and the bus cannot delay one", name),
      "send the message when it is due, without a delivery delay");
}

void requireNoDelay(const Message& message) {
  for (const Property& property : message.properties) {
    const std::string_view text = property.value.value_or("");
    if (text.empty() || text.starts_with('-') || !isAboutDelay(property.name)) continue;
    // A value that is not a number, such as a cron entry, counts as a delay.
    const std::uint64_t number = std::min<std::uint64_t>(parseDigits(text).value_or(INT64_MAX), INT64_MAX);
    requireNoDelay(property.name, static_cast<std::int64_t>(number));
  }
}

void takeRetainRequest(Message& message) {
  const auto asks = [](const Property& property) {
    return (property.name == "JMS_IBM_Retain" || property.name == "tb_retain") &&
           (property.value == "1" || property.value == "true");
  };
  if (std::erase_if(message.properties, asks) > 0) message.retain = true;
}

void setIdentity(Message& message, std::optional<std::string_view> user) {
  std::erase_if(message.properties, [](const Property& property) { return property.name == userIdProperty; });
  if (user) message.properties.push_back({.name = userIdProperty, .value = user});
}

}  // namespace topicbridge
