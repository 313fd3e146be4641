#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace topicbridge {

enum class Drop : std::uint8_t { echo, noRoute, superseded, tooLarge, expired, queueFull };
inline constexpr std::array<std::string_view, 6> dropNames{"echo",      "no_route", "superseded",
                                                           "too_large", "expired",  "queue_full"};

// Since the gateway started. At every moment:
//   recovered + received + extraCopies = delivered + (the routes' depths) + deadLettered + (all dropped)
struct Counters {
  std::uint64_t recovered = 0;    // Copies that were queued at the start.
  std::uint64_t received = 0;     // Messages from sources.
  std::uint64_t extraCopies = 0;  // Copies beyond the first of each message.
  std::uint64_t delivered = 0;
  std::uint64_t deadLettered = 0;
  std::array<std::uint64_t, dropNames.size()> dropped{};

  void drop(Drop reason) { ++dropped.at(static_cast<size_t>(reason)); }
};

}  // namespace topicbridge
