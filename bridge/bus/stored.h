#pragma once

#include <optional>
#include <string_view>

#include "bridge/store/record.h"

namespace topicbridge {

// A copy on the bus as its consumers see it. It views the bytes that it was made from.
struct Stored {
  Stored(std::string_view messageBytes, std::string_view copyBytes);

  // The topic that it was published on, here or where it came from.
  [[nodiscard]] std::optional<std::string_view> topic() const {
    return copy.published && !copy.topic ? message.address : copy.topic;
  }

  Message message;
  Stamp stamp;
  Copy copy;
  std::string_view source;  // The address at which it entered the gateway.
};

// Makes a message what that copy of it is. A dead letter stays whole.
void applyCopy(const Copy& copy, Message& message);

}  // namespace topicbridge
