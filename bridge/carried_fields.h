#pragma once

#include <vector>

#include "bridge/message.h"

// A field that a protocol has no place for crosses as a tb_ property. docs/formats.md lists them.
namespace topicbridge {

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

// The reverse, in place.
void unpackFields(Message& message, NativeFields native, Arena& arena);

}  // namespace topicbridge
