#include "adapters/jms/delivery.h"

#include <fmt/format.h>

#include "bridge/base/hash.h"
#include "mappings/text/text.h"

namespace topicbridge::jms {
namespace {

// An MQ application may give many messages one id, so the id alone does not make a message a repeat.
std::uint64_t identityOf(const MessageDecoder::Decoded& decoded) {
  const Message& message = decoded.message;
  std::uint64_t hash = static_cast<std::uint64_t>(decoded.timestamp) + (message.atQueue ? 1 : 0);
  for (const std::string_view part : {decoded.id.value_or(""), message.address, message.body.value_or("")})
    hash = hashOf(part, hash);
  return hash;
}

}  // namespace

std::optional<StoredIds::Record> Deliveries::handOver(ByteReader& frame, const Origin& origin,
                                                      StoredIds* storedIds) {
  literalAddress_ =
      origin.queue.empty() && origin.filter.isLiteral() ? naming_.spell(origin.filter.text()) : "";
  std::vector<std::uint64_t> ids;
  while (!frame.done()) {
    MessageDecoder::Decoded& decoded = decoder_.decode(frame);
    const bool hasAddress = findAddress(decoded, origin);
    if (storedIds != nullptr && decoded.id) {
      if (storedIds->contains(ids.emplace_back(identityOf(decoded)))) continue;
    } else if (storedIds != nullptr) {
      observer_.notice("message ids",
                       Notice{Notice::Weight::remark,
                              "some messages have no JMSMessageID, so they are delivered at least "
                              "once; enable message ids in the sending application"});
    }
    decoder_.finish();
    if (hasAddress) {
      inlet_.accept(decoded.message, {});
    } else {
      inlet_.acceptUnreadable(
          decoded.message,
          fmt::format("the message came through the subscription to {}, but its JMSDestination is {}, which "
                      "does not match; map the topic without a wildcard",
                      inQuotes(origin.filter.text()), inQuotes(decoded.destination)));
    }
  }
  return ids.empty() ? std::nullopt : std::optional(storedIds->add(std::move(ids)));
}

bool Deliveries::findAddress(MessageDecoder::Decoded& decoded, const Origin& origin) {
  Message& message = decoded.message;
  message.atQueue = !origin.queue.empty();
  message.address = message.atQueue ? origin.queue : literalAddress_;
  if (!message.address.empty()) return true;
  message.address = decoded.destination;
  return !message.address.empty() && origin.filter.matches(naming_.read(message.address));
}

}  // namespace topicbridge::jms
