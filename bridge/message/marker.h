#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "bridge/message/message.h"

// The properties that stop loops. docs/formats.md gives their form.
namespace topicbridge {

inline constexpr std::string_view idProperty = "tb_id";
inline constexpr std::string_view pathProperty = "tb_path";
inline constexpr std::string_view topicProperty = "tb_topic";
// Names a dead letter's mapping, which may be all that tells two dead letters of one message apart.
inline constexpr std::string_view deadMappingProperty = "tb_dead_mapping";
// Marks a copy that an operator has sent again. Its value is the id of the first copy.
inline constexpr std::string_view replayedProperty = "tb_replayed";
// Asks another gateway's bus to drop the copy if it is a duplicate.
inline constexpr std::string_view onceProperty = "tb_once";

inline bool isMarkerProperty(std::string_view name) {
  return name == idProperty || name == pathProperty || name == topicProperty || name == onceProperty;
}

// Ties a marker to one body at one address.
std::uint64_t wireHash(const Message& message);

// The value of tb_path. The lists are separated by commas.
struct Path {
  unsigned hops = 0;
  std::string_view gateways;
  std::string_view domains;
  std::uint64_t hash = 0;

  static std::optional<Path> parse(std::string_view text);
};

bool listHas(std::string_view list, std::string_view item);
void addToList(std::string& list, std::string_view item);

// A trail is a path without its hash. The hash differs for each copy, and pathOf() appends it.
void writeTrail(unsigned hops, std::string_view gateways, std::string_view domains, std::string& trail);
std::string_view pathOf(std::string_view trail, std::uint64_t hash, Arena& arena);

// The marker properties of a received message, checked against its body and address.
struct Marker {
  std::optional<std::string_view> id;
  std::optional<std::string_view> topic;
  Path path;
  bool fits = false;  // The message is a gateway's copy. If not, `path` holds at most `hops`.
  // The path does not fit, because an application copied another message's properties onto this one.
  bool copied = false;
  bool once = false;

  // `knownPath` stands in where the message has no tb_path.
  static Marker of(const Message& message, std::optional<std::string_view> knownPath = std::nullopt);
};

}  // namespace topicbridge
