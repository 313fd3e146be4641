#include "adapters/amqp/listener/conversion.h"

#include <fmt/format.h>

#include "bridge/bus/requests.h"
#include "bridge/egress/outgoing.h"
#include "bridge/message/formats/body_forms.h"
#include "bridge/message/formats/jms.h"
#include "bridge/message/marker.h"

namespace topicbridge::amqp {
namespace {

// AMQP's default, which a JMS client does not spell out.
constexpr std::uint8_t usualPriority = 4;

// Reads a time or a delay, which may have any integer type.
std::int64_t millisecondsAt(pn_data_t* data) {
  const pn_atom_t atom = pn_data_get_atom(data);
  switch (atom.type) {
    case PN_NULL: return 0;
    case PN_TIMESTAMP: return atom.u.as_timestamp;
    case PN_LONG: return atom.u.as_long;
    case PN_ULONG: return static_cast<std::int64_t>(std::min<std::uint64_t>(atom.u.as_ulong, INT64_MAX));
    case PN_INT: return atom.u.as_int;
    case PN_UINT: return atom.u.as_uint;
    default: return INT64_MAX;  // A value of another type cannot be known to be due.
  }
}

// On the bus, queue://A/B is the queue A/B if there is one, and otherwise B on the queue manager A.
bool namesQueueUri(const Bus& bus, std::string_view address) {
  const auto queue = jms::queueIn(address);
  if (!queue) return false;
  if (queue->manager.empty()) return !isTemporaryQueue(queue->name);
  return !bus.queues.all().contains(fmt::format("{}/{}", queue->manager, queue->name));
}

}  // namespace

// The decoder keeps no annotations but those of JMS.
void Conversion::refuseDelay(std::string_view bytes) {
  while (!bytes.empty()) {
    const Described part(bytes);
    if (part.code > section::annotations) return;
    if (part.code == section::header) continue;
    // This test spares nearly every message a second decoding.
    if (part.value.find("-time") == std::string_view::npos &&
        part.value.find("-delay") == std::string_view::npos)
      continue;
    for (pn_data_t* const map = annotations_.open(part.value); pn_data_next(map);) {
      const std::string_view name = textAt(map).value_or("");
      if (pn_data_next(map)) requireNoDelay(name, millisecondsAt(map));
    }
  }
}

Message& Conversion::read(std::string_view bytes, const Application& sender) {
  arena_.clear();
  try {
    Message& message = decoder_.decode(bytes);
    refuseDelay(bytes);
    if (!message.priority && !sender.isGateway) message.priority = usualPriority;
    Bus& bus = gateway_.bus();
    if (!message.replyTo.value_or("").empty() && !decoder_.replyKind() &&
        !namesQueueUri(bus, decoder_.replyTo())) {
      // A gateway could not mend the reply-to of a copy that is refused.
      const bool isTopic = sender.isGateway && bus.queues.find(decoder_.replyTo()) == nullptr;
      const auto kind = isTopic ? std::optional(DestinationKind::topic) : std::nullopt;
      message.replyTo = arena_.keep(spell(locate(bus, sender.user, decoder_.replyTo(), kind)));
    }
    return message;
  } catch (const Undecodable& error) {
    throw Refusal(Reason::format, fmt::format("the message cannot be read, since {}", error.what()),
                  "send only body and property types that JMS has");
  }
}

BusAddress Conversion::destination(const Application& sender) {
  return locate(gateway_.bus(), sender.user, decoder_.to(), decoder_.toKind(), true);
}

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
  jms::convertBody(message, jms::BodyForm::amqp, arena_);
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
