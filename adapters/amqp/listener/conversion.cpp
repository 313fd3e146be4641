#include "adapters/amqp/listener/conversion.h"

#include <fmt/format.h>

#include "bridge/formats/jms.h"
#include "bridge/marker.h"
#include "bridge/outgoing.h"

namespace topicbridge::amqp {
namespace {

// AMQP's default, which a JMS client does not spell out.
constexpr std::uint8_t usualPriority = 4;

bool asksToRetain(const Property& property) {
  return (property.name == "JMS_IBM_Retain" || property.name == "tb_retain") &&
         (property.value == "1" || property.value == "true");
}

}  // namespace

Message& Conversion::read(std::string_view bytes, bool fromGateway) {
  arena_.clear();
  try {
    Message& message = decoder_.decode(bytes);
    if (!message.priority && !fromGateway) message.priority = usualPriority;
    if (std::erase_if(message.properties, asksToRetain) > 0) message.retain = true;
    if (!message.replyTo.value_or("").empty() && !decoder_.replyKind())
      message.replyTo = arena_.keep(spell(locate(gateway_.bus(), decoder_.replyTo(), std::nullopt)));
    return message;
  } catch (const Undecodable& error) {
    throw Refusal(Reason::format, fmt::format("the message cannot be read, since {}", error.what()),
                  "send what JMS can express");
  }
}

BusAddress Conversion::destination() { return locate(gateway_.bus(), decoder_.to(), decoder_.toKind()); }

// What an application has published on this bus goes to other applications unmarked, so that they may publish
// it again.
void Conversion::mark(Stored& stored, const Reader& reader) {
  Message& message = stored.message;
  if (message.bodyOnly) return;
  if (reader.isGateway || !gateway_.startedOnBus(stored.stamp)) {
    message.properties.push_back({idProperty, stored.stamp.id});
    message.properties.push_back({pathProperty, pathOf(stored.stamp.trail, wireHash(message), arena_)});
  } else if (std::ranges::count(message.properties, jms::messageIdProperty, &Property::name) == 0) {
    message.properties.push_back(
        {jms::messageIdProperty, arena_.keep(fmt::format("ID:{}", stored.stamp.id))});
  }
}

Encoder::Encoded Conversion::write(const Item& item, const Slot& slot, unsigned earlierDeliveries,
                                   const Reader& reader) {
  arena_.clear();
  Stored stored(item.message(), item.copy());
  Message& message = stored.message;
  const auto topic = stored.topic();
  const bool namesQueue = !reader.queue.empty() && (reader.isGateway || stored.copy.failure);
  if (namesQueue) message.address = reader.queue;
  message.atQueue = namesQueue || !stored.copy.published;
  if (message.atQueue && topic && !message.bodyOnly) message.properties.push_back({topicProperty, topic});
  if (stored.copy.failure) {
    showFailure(*stored.copy.failure, message);
  } else if (message.priority || slot.priority != 0) {
    message.priority = static_cast<std::uint8_t>(slot.priority);
  }
  mark(stored, reader);
  if (message.atQueue ? isTemporaryQueue(message.address) : isTemporaryTopic(message.address)) {
    message.address = arena_.keep(spell({std::string(message.address), message.atQueue}));
    message.atQueue = true;
  }
  try {
    return encoder_.encode(message, earlierDeliveries);
  } catch (const Undecodable& error) {
    throw Refusal(Reason::format, fmt::format("it cannot be sent over AMQP, since {}", error.what()), "");
  }
}

}  // namespace topicbridge::amqp
