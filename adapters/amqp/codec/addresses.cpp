#include "adapters/amqp/codec/addresses.h"

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include <algorithm>

#include "bridge/message/carried_fields.h"
#include "mappings/text/text.h"

namespace topicbridge::amqp {
namespace {

constexpr std::string_view topicScheme = "topic://";

// MQ also allows a slash in a queue's name, but a name with one is far more often a topic.
bool looksLikeQueue(const Profile& profile, std::string_view name) {
  return !name.empty() && name.size() <= profile.replyQueueBytes && isAlphanumericOr(name, "._%");
}

// The kind of an address that has neither an annotation nor one of the profile's prefixes.
DestinationKind kindOfBare(const Profile& profile, std::string_view address) {
  return !profile.prefixes.front().empty() || looksLikeQueue(profile, address) ? DestinationKind::queue
                                                                               : DestinationKind::topic;
}

}  // namespace

WireAddress WireAddress::of(const Message& message) {
  if (!message.atQueue) return {message.address, DestinationKind::topic};
  const auto temporary = jms::temporaryNameIn(message.address);
  if (!temporary) return {message.address, DestinationKind::queue};
  return {*temporary, kindSpeltIn(message.address)};
}

DestinationKind kindSpeltIn(std::string_view destination) {
  if (jms::queueIn(destination)) return DestinationKind::queue;
  const auto* const found = std::ranges::find_if(destinationPrefixes, [&](std::string_view prefix) {
    return !prefix.empty() && destination.starts_with(prefix);
  });
  return found == destinationPrefixes.end()
             ? DestinationKind::topic
             : static_cast<DestinationKind>(found - destinationPrefixes.begin());
}

std::string addressOn(const Profile& profile, const WireAddress& destination) {
  const bool isWhole = destination.kind != DestinationKind::topic &&
                       std::ranges::any_of(profile.wholeAddresses, [&](std::string_view start) {
                         return destination.name.starts_with(start);
                       });
  if (isWhole) return std::string(destination.name);
  const std::string& prefix = profile.prefixes.at(static_cast<size_t>(destination.kind));
  return prefix + (profile.encodesNames ? pathSegment(destination.name) : std::string(destination.name));
}

std::optional<Destination> destinationAt(const Profile& profile, std::string_view address) {
  for (size_t kind = 0; kind < profile.prefixes.size(); ++kind) {
    const std::string& prefix = profile.prefixes.at(kind);
    if (prefix.empty() || !address.starts_with(prefix)) continue;
    const std::string_view name = address.substr(prefix.size());
    return Destination{profile.encodesNames ? percentDecoded(name) : std::string(name),
                       static_cast<DestinationKind>(kind)};
  }
  return std::nullopt;
}

std::string replyAddressOn(const Profile& profile, const Naming& naming, std::string_view replyTo) {
  const DestinationKind kind = kindSpeltIn(replyTo);
  if (kind == DestinationKind::topic) {
    const std::string name = naming.spell(replyTo);
    return looksLikeQueue(profile, name) ? std::string(topicScheme) + name : addressOn(profile, {name, kind});
  }
  const auto queue = jms::queueIn(replyTo);
  const std::string_view prefix = destinationPrefixes.at(static_cast<size_t>(kind));
  const std::string_view name = queue ? queue->name : replyTo.substr(prefix.size());
  if (profile.replyQueueBytes > 0 && !looksLikeQueue(profile, name)) return std::string(prefix).append(name);
  return addressOn(profile, {name, kind});
}

bool fitsReplyField(const Profile& profile, std::string_view address) {
  return profile.replyQueueBytes == 0 || address.size() <= profile.replyQueueBytes;
}

std::string replyToAt(const Profile& profile, const Naming& naming, std::string_view address,
                      std::optional<DestinationKind> stated) {
  // MQ pads a name with blanks.
  if (profile.replyQueueBytes > 0) address = address.substr(0, address.find_last_not_of(' ') + 1);
  const auto prefixed = destinationAt(profile, address);
  const auto queue = jms::queueIn(address);
  if (queue && (!prefixed || queue->manager.empty())) return jms::uriOf(*queue);
  const Destination reply =
      prefixed.value_or(Destination{std::string(address), kindOfBare(profile, address)});
  const std::string_view prefix = destinationPrefixes.at(static_cast<size_t>(stated.value_or(reply.kind)));
  return prefix.empty() ? replyToForTopic(naming.read(withoutScheme(reply.name)))
                        : std::string(prefix) + reply.name;
}

std::string_view withoutScheme(std::string_view address) {
  if (address.starts_with(topicScheme)) return address.substr(topicScheme.size());
  if (!address.starts_with("amqp://") && !address.starts_with("amqps://")) return address;
  for (int slashes = 0; slashes < 3; ++slashes) takeUntil(address, '/');
  return address;
}

std::string pathSegment(std::string_view name) {
  return boost::urls::encode(name, boost::urls::unreserved_chars);
}

}  // namespace topicbridge::amqp
