#include "mappings/model/bus_link.h"

#include <fmt/format.h>

#include "mappings/text/text.h"

namespace topicbridge {

std::vector<LinkConfig> withBus(std::vector<LinkConfig> links) {
  LinkConfig& bus = links.emplace_back();
  bus.name = busName;
  bus.capabilities = {.protocol = "the bus",
                      .properties = true,
                      .addresses = true,
                      .typedProperties = true,
                      .queues = true,
                      .retained = true,
                      .bodyKinds = BodyKinds::amqp,
                      .addressFault = topicStringFault,
                      .queueFault = objectNameFault};
  return links;
}

std::string topicStringFault(std::string_view topic) {
  if (topic.empty() || topic.size() > Pattern::maxBytes)
    return fmt::format("a topic of the bus must have 1 to {} bytes, and this has {}", Pattern::maxBytes,
                       topic.size());
  if (!isPlainText(topic))
    return fmt::format("the topic {} holds a control character or is not UTF-8", inQuotes(topic));
  return "";
}

std::string subscriptionNameFault(std::string_view name) {
  if (!trimmed(name).empty() && name.size() <= Pattern::maxBytes && isPlainText(name)) return "";
  return fmt::format("a subscription's name is 1 to {} bytes of UTF-8 without control characters",
                     Pattern::maxBytes);
}

std::string objectNameFault(std::string_view name) {
  if (!name.empty() && name.size() <= maxObjectNameBytes && isAlphanumericOr(name, "./_%")) return "";
  return fmt::format("{} is not a name of 1 to {} letters, digits and . / _ %", inQuotes(name),
                     maxObjectNameBytes);
}

}  // namespace topicbridge
