#pragma once

#include <vector>

#include "bridge/message/message.h"

// A field that a protocol has no place for crosses as a tb_ property. docs/formats.md lists them.
namespace topicbridge {

// Each also carries a value that a broker's own field has no room or no form for.
inline constexpr std::string_view replyToProperty = "tb_reply_to";
inline constexpr std::string_view correlationProperty = "tb_correlation_id";

// The fields that a protocol carries by itself.
struct NativeFields {
  bool key = false;
  bool timestamp = false;
  bool nullBody = false;
  bool publishFields = false;  // Correlation id, reply-to, expiry and the text flag.
  bool contentType = false;
  bool retain = false;
  bool binaryProperties = false;
  bool jmsFields = false;  // Priority, persistence and the types of properties.
};

// Fills `properties` with what to send. They view `message` and `arena`.
void packFields(const Message& message, NativeFields native, Arena& arena, std::vector<Property>& properties);

// Turns carried fields back into fields, in place. The message must have its address and body: if its marker
// does not fit them, the carried fields belong to another message, and are dropped instead.
void unpackFields(Message& message, NativeFields native, Arena& arena);

// The steps of unpackFields(), for a reader that must judge the marker by itself.
bool hasCarriedFields(const std::vector<Property>& properties);
void dropCarriedFields(std::vector<Property>& properties);
void absorbCarriedFields(Message& message, NativeFields native, Arena& arena);

// A reply to a temporary destination needs no mapping to that name (ReplyTopics). So on a link with queues,
// only the broker's own reply-to field may name one, or a sender could steer a reply to any queue. These two
// functions guard the other ways in.

// Call after a property or a header in the body may have set the reply-to. If that names a temporary
// destination, `brokersReplyTo` replaces it.
void refuseForgedReplyTo(Message& message, std::optional<std::string_view> brokersReplyTo);
// The reply-to for a topic. A topic that is spelt like a temporary destination gets a leading slash.
std::string replyToForTopic(std::string topic);

}  // namespace topicbridge
