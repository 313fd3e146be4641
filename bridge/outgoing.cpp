#include "bridge/outgoing.h"

#include "bridge/hash.h"
#include "bridge/marker.h"
#include "bridge/selection.h"

namespace topicbridge {

Outgoing::Outgoing(const Item& item, bool linkCarriesProperties, Message& message, Arena& arena) {
  constexpr size_t usualProperties = 4;
  message.properties.reserve(usualProperties);
  const Stamp stamp = decodeMessage(item.message(), message);
  const Copy copy = decodeCopy(item.copy());
  message.lane += static_cast<std::uint32_t>(hashOf(message.address));
  if (copy.address) message.address = *copy.address;
  if (copy.replyTo) message.replyTo = copy.replyTo;
  if (copy.keyedByTopic && !message.key) message.key = copy.topic;

  hash = wireHash(message);
  path = pathOf(stamp.trail, hash, arena);
  marked = linkCarriesProperties && !copy.plain;
  if (!marked) {
    keepBodyOnly(message);
    return;
  }
  if (copy.types) applyTypes(*copy.types, message);
  message.properties.push_back({idProperty, stamp.id});
  message.properties.push_back({pathProperty, path});
  if (copy.topic) message.properties.push_back({topicProperty, copy.topic});
}

}  // namespace topicbridge
