#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace topicbridge {

enum class Drop : std::uint8_t {
  echo,
  noRoute,
  superseded,
  tooLarge,
  expired,
  queueFull,
  noSubscriber,
  purged,
  duplicate
};
inline constexpr std::array<std::string_view, 9> dropNames{"echo",          "no_route", "superseded",
                                                           "too_large",     "expired",  "queue_full",
                                                           "no_subscriber", "purged",   "duplicate"};

// Why a selector could not read a field of a JSON body.
enum class JsonLack : std::uint8_t { notJson, missingField };
inline constexpr std::array<std::string_view, 2> jsonLackNames{"not_json", "missing_field"};

// One route's counts since the gateway started.
struct Flow {
  std::uint64_t delivered = 0;
  std::uint64_t deadLettered = 0;
  std::uint64_t selectorUnknown = 0;  // Messages that its selector passed over for a JsonLack.
  double rate = 0;                    // Deliveries a second, over the last few.
  std::uint64_t sampled = 0;          // What `delivered` was when the rate was last computed.
  std::optional<std::chrono::steady_clock::time_point> deliveredAt;  // To within a second.
  std::optional<std::chrono::steady_clock::time_point> deadLetteredAt;
};

// The counts since the gateway started. At every moment:
//   recovered + received + extraCopies = delivered + (the depths of routes and queues) + deadLettered + (all
//   dropped)
struct Counters {
  std::uint64_t recovered = 0;    // Copies that were queued at the start.
  std::uint64_t received = 0;     // Messages from sources, and from applications on the bus.
  std::uint64_t extraCopies = 0;  // Copies beyond the first of each message.
  std::uint64_t delivered = 0;
  std::uint64_t deadLettered = 0;
  std::array<std::uint64_t, dropNames.size()> dropped{};
  // How often a selector of a mapping or a subscription was unknown. No part of the sum above.
  std::array<std::uint64_t, jsonLackNames.size()> selectorUnknown{};

  void drop(Drop reason, std::uint64_t count = 1) { dropped.at(static_cast<size_t>(reason)) += count; }
  void countUnknown(JsonLack reason) { ++selectorUnknown.at(static_cast<size_t>(reason)); }
};

}  // namespace topicbridge
