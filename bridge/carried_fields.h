#pragma once

#include <vector>

#include "bridge/message.h"

// A field that a protocol has no place for crosses as a tb_ property. docs/formats.md lists them.
namespace topicbridge {

// The fields that a protocol carries by itself.
struct NativeFields {
  bool keyAndTimestamp = false;
  bool nullBody = false;
  bool publishFields = false;  // Correlation id, reply-to, content type, expiry, text and retain flags.
  bool binaryProperties = false;
  bool jmsFields = false;  // Priority, persistence and the types of properties.
};

// Fills `properties` with what to send. They view `message` and `arena`.
void packFields(const Message& message, NativeFields native, Arena& arena, std::vector<Property>& properties);

// The reverse, in place.
void unpackFields(Message& message, NativeFields native, Arena& arena);

}  // namespace topicbridge
