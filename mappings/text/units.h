#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace topicbridge {

inline constexpr std::uint64_t kibibyte = 1024;
inline constexpr std::uint64_t mebibyte = 1024 * kibibyte;

// Messages, or bytes of their bodies, a second. Zero means no limit.
struct Rate {
  double perSecond = 0;
  bool countsBytes = false;
  explicit operator bool() const { return perSecond > 0; }
  bool operator==(const Rate&) const = default;
};

// These parse values as people write them, in any letter case, and return nothing for other text.
std::optional<bool> parseFlag(std::string_view text);                           // yes, Off, true
std::optional<std::uint64_t> parseCount(std::string_view text);                 // 5000, 5_000
std::optional<std::uint64_t> parseSize(std::string_view text);                  // 512, 10MiB, 1.5 GB
std::optional<std::chrono::milliseconds> parseDuration(std::string_view text);  // 30s, 1h30m; 30 is seconds
std::optional<Rate> parseRate(std::string_view text);                           // 200/s, 30/min, 1MiB/s

// A time as people write it: 10m, which is that long ago, or 2027-01-31T09:30:00Z in the form of RFC 3339.
struct Moment {
  std::int64_t milliseconds = 0;  // Since 1970, or before now.
  bool isAgo = false;

  [[nodiscard]] std::int64_t at(std::int64_t now) const { return isAgo ? now - milliseconds : milliseconds; }
  auto operator<=>(const Moment&) const = default;
};
inline constexpr const char* momentRule =
    "write how long ago, as in 10m or 2h, or a date and time with its zone, as in 2027-01-31T09:30:00Z or "
    "2027-01-31T10:30:00+01:00";
std::optional<Moment> parseMoment(std::string_view text);

// Parses all of `text` as a number in `base`. No sign or blank is allowed.
std::optional<std::uint64_t> parseDigits(std::string_view text, int base = 10);

std::string formatSize(std::uint64_t bytes);
std::string formatRate(const Rate& rate);

}  // namespace topicbridge
