#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "bridge/message/message.h"

// Encodes a message and its copies for a row. Decoded values view the row. Decoding throws MalformedBytes.
namespace topicbridge {

// What the gateway adds to a message on entry.
struct Stamp {
  std::string_view id;
  std::string_view trail;
};

// Leaves out the marker's properties, which are generated for each copy.
void encodeMessage(const Message& message, const Stamp& stamp, std::string& out);
Stamp decodeMessage(std::string_view bytes, Message& message);

struct Failure {
  std::string_view mapping;
  std::string_view from;
  std::string_view to;
  std::string_view reason;
  std::int64_t at = 0;
};

// Where a retry starts for a dead letter that never reached its route's queue.
struct Resumption {
  // The store holds these numbers. `arrival` may take any route, and `route` only the letter's own.
  enum class From : std::uint8_t { routeQueue, busQueue, route, arrival };
  From from = From::routeQueue;
  bool atQueue = false;
  std::string_view address;  // The queue of the bus, or the address that the message was read from.
  std::string_view topic;    // The topic that the message carried at that address, if any.
};

// Where a copy stands in a queue of the bus.
struct Placement {
  unsigned priority = 0;
  std::int64_t at = 0;  // When the copy was put on the queue.
};

// How one queue's copy differs from the message. It suffices for delivery even if the mapping is gone.
struct Copy {
  std::optional<std::string_view> address;
  std::optional<std::string_view> topic;  // Set if the topic travels in tb_topic.
  std::optional<std::string_view> replyTo;
  bool plain = false;
  bool keyedByTopic = false;              // The topic is the key, if the message has none.
  std::optional<Failure> failure;         // Set for a dead letter.
  bool published = false;                 // On the bus, `address` is a topic and not a queue.
  std::optional<std::string_view> types;  // A type list, for the message's text properties.
  std::optional<Placement> placement;
  bool rfh2 = false;
  std::optional<std::string_view> charset;  // The character set to convert the body to.
  std::optional<Resumption> resumption;
  std::optional<std::string_view> edits;     // See edits.h. A dead letter shows the message without them.
  std::optional<std::int64_t> receivedAt;    // Set on a route that keeps a history.
  std::optional<std::string_view> replayOf;  // For a replayed copy, the id of the first.
};

// `receivedAt` is for a copy that has none of its own.
void encodeCopy(const Copy& copy, std::string& out, std::optional<std::int64_t> receivedAt = std::nullopt);
Copy decodeCopy(std::string_view bytes);

// Decodes only a message's key, flags and headers, as that copy's edits leave them.
Message decodeHead(std::string_view bytes, const Copy& copy);
// What a copy can be looked up by. Its message and its edits may each give an id of either kind.
struct Identity {
  Identity(std::string_view messageBytes, std::string_view copyBytes);

  std::array<std::optional<std::string_view>, 2> ids;
  std::array<std::optional<std::string_view>, 2> correlationIds;
};
// Gives the message the copy's edits and reply-to, and the mark of a replayed copy.
void applyShape(const Copy& copy, Message& message);

}  // namespace topicbridge
