#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string_view>
#include <vector>

#include "mappings/text/units.h"
#include "mappings/text/value.h"

namespace topicbridge {

inline constexpr std::uint64_t maxBodyBytes = 100 * mebibyte;
inline constexpr std::uint64_t maxMetadataBytes = 16 * mebibyte;
inline constexpr size_t maxProperties = 100'000;
inline constexpr unsigned maxPriority = 9;

struct Property {
  std::string_view name;
  std::optional<std::string_view> value;  // Any bytes, or null. A number or a boolean is readable text.
  ValueType type = ValueType::string;
  bool operator==(const Property&) const = default;
};

// One of the partitions of an address.
struct PartitionIndex {
  std::uint32_t number = 0;
  std::uint32_t count = 0;  // How many partitions the address has. Zero means no partition.
  explicit operator bool() const { return count > 0; }
  bool operator==(const PartitionIndex&) const = default;
};

// A view of a message. Whoever hands it over owns the bytes, and says for how long.
struct Message {
  std::string_view address;              // As on the wire: an MQTT topic, or a Kafka topic.
  std::optional<std::string_view> body;  // A null body differs from an empty one.
  std::vector<Property> properties;      // In order; names may repeat.
  std::optional<std::string_view> key;
  std::optional<std::string_view> correlationId;
  std::optional<std::string_view> replyTo;  // A topic string.
  std::optional<std::string_view> contentType;
  std::optional<std::int64_t> timestamp;  // Both in milliseconds since 1970.
  std::optional<std::int64_t> expiresAt;
  std::optional<std::uint8_t> priority;
  bool transient = false;  // Not persistent: a full queue of the bus may drop it.
  bool isText = false;
  bool retain = false;
  bool atQueue = false;   // On a link with queues, the address is a queue.
  bool bodyOnly = false;  // Going out: no field is to be carried as a property.
  // Coming in, the source's partition. Going out, equal for messages that must stay in order.
  std::uint32_t lane = 0;
  PartitionIndex origin;  // The source partition, if a mirror may keep it. Its number is the incoming lane.

  // Clears every field, but keeps the capacity of `properties`.
  void reset() {
    static const Message blank;
    *this = blank;
  }
  bool operator==(const Message&) const = default;
};

inline void setKey(std::optional<std::string_view> key, Message& message) {
  message.key = key;
  message.origin.number = message.origin.count;  // There is no such partition, so the new key chooses one.
}

// Removes everything that a `plain` copy does not have.
inline void keepBodyOnly(Message& message) {
  message = {.address = message.address,
             .body = message.body,
             .key = message.key,
             .expiresAt = message.expiresAt,
             .transient = message.transient,
             .retain = message.retain,
             .atQueue = message.atQueue,
             .bodyOnly = true,
             .lane = message.lane,
             .origin = message.origin};
}

// The size of everything in the message except its body.
inline size_t metadataSize(const Message& message) {
  size_t size = message.address.size();
  for (const auto* text : {&message.key, &message.correlationId, &message.replyTo, &message.contentType})
    size += text->value_or("").size();
  for (const Property& property : message.properties)
    size += property.name.size() + property.value.value_or("").size() + 4;
  return size;
}

inline size_t sizeOf(const Message& message) {
  return message.body.value_or("").size() + metadataSize(message);
}

inline bool isTooLarge(const Message& message) {
  return message.body.value_or("").size() > maxBodyBytes || message.properties.size() > maxProperties ||
         metadataSize(message) > maxMetadataBytes;
}

// Owns short texts for as long as views of them are in use.
class Arena {
 public:
  char* allocate(size_t size) { return static_cast<char*>(memory_.allocate(size + 1, 1)); }
  std::string_view keep(std::string_view text) {
    char* const copy = allocate(text.size());
    text.copy(copy, text.size());
    return {copy, text.size()};
  }
  void clear() { memory_.release(); }

 private:
  std::pmr::monotonic_buffer_resource memory_;
};

// Messages on their way to one link, with the buffers that they view.
struct Batch {
  std::vector<Message> messages;
  std::vector<std::uint64_t> serials;  // Each message's number in the Journal of an exactly-once link.
  bool retriesAddress = false;  // The first message's address was unavailable, and should be tried afresh.
  PartitionIndex retriedPartition;  // If set, only this partition of that address.
  std::vector<std::shared_ptr<const void>> buffers;
  Arena arena;
};

}  // namespace topicbridge
