#include "mappings/text/units.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <map>

#include "mappings/text/text.h"

namespace topicbridge {
namespace {

using Units = std::map<std::string_view, double>;
constexpr double largestExact = 9e15;

std::string_view takeWhile(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text = trimmed(text.substr(taken.size()));
  return taken;
}

// Removes a number and its unit from the front of `text`, and returns their product.
std::optional<double> takeQuantity(std::string_view& text, const Units& units) {
  std::string digits(takeWhile(text, "0123456789._"));
  std::erase(digits, '_');
  double number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  const auto unit = units.find(takeWhile(text, "abcdefghijklmnopqrstuvwxyz"));
  if (error != std::errc() || end != digits.data() + digits.size() || unit == units.end())
    return std::nullopt;
  if (number * unit->second > largestExact) return std::nullopt;
  return number * unit->second;
}

}  // namespace

std::optional<bool> parseFlag(std::string_view text) {
  const std::string word = lowerCase(trimmed(text));
  if (isAmong(word, "true yes y on 1")) return true;
  if (isAmong(word, "false no n off 0")) return false;
  return std::nullopt;
}

std::optional<std::uint64_t> parseDigits(std::string_view text, int base) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::optional<std::uint64_t> parseCount(std::string_view text) {
  std::string digits(trimmed(text));
  std::erase(digits, '_');
  return parseDigits(digits);
}

std::optional<std::uint64_t> parseSize(std::string_view text) {
  static const Units units{{"", 1},         {"b", 1},        {"kb", 1e3},    {"mb", 1e6},    {"gb", 1e9},
                           {"tb", 1e12},    {"k", 0x1p10},   {"m", 0x1p20},  {"g", 0x1p30},  {"t", 0x1p40},
                           {"ki", 0x1p10},  {"mi", 0x1p20},  {"gi", 0x1p30}, {"ti", 0x1p40}, {"kib", 0x1p10},
                           {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  const std::string lower = lowerCase(trimmed(text));
  // "1.000" is a thousand in much of the world; a fraction of a byte is never meant.
  if (lower.find('.') != std::string::npos && lower.find_first_of("kmgt") == std::string::npos) {
    return std::nullopt;
  }
  std::string_view rest = lower;
  const auto bytes = takeQuantity(rest, units);
  if (!bytes || !rest.empty()) return std::nullopt;
  return static_cast<std::uint64_t>(std::llround(*bytes));
}

std::optional<std::chrono::milliseconds> parseDuration(std::string_view text) {
  static const Units units{{"ms", 1},        {"s", 1e3},     {"sec", 1e3},   {"second", 1e3},
                           {"seconds", 1e3}, {"m", 6e4},     {"min", 6e4},   {"minute", 6e4},
                           {"minutes", 6e4}, {"h", 36e5},    {"hour", 36e5}, {"hours", 36e5},
                           {"d", 864e5},     {"day", 864e5}, {"days", 864e5}};
  std::string lower = lowerCase(trimmed(text));
  if (parseCount(lower)) lower += 's';
  std::string_view rest = lower;
  double total = 0;
  do {
    const auto part = takeQuantity(rest, units);
    if (!part || total + *part > largestExact) return std::nullopt;
    total += *part;
  } while (!rest.empty());
  return std::chrono::milliseconds(std::llround(total));
}

// A bare number is refused, since it could be a year, a Unix time or seconds ago.
std::optional<Moment> parseMoment(std::string_view text) {
  if (const auto ago = parseDuration(text))
    return parseCount(text) ? std::nullopt : std::optional(Moment{ago->count(), true});
  constexpr size_t dateBytes = 10;
  std::string upper = upperCase(trimmed(text));
  if (upper.size() > dateBytes && upper[dateBytes] == ' ') upper[dateBytes] = 'T';
  std::tm parts{};
  const char* const afterSeconds = strptime(upper.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (afterSeconds == nullptr) return std::nullopt;
  std::string_view rest = afterSeconds;
  const auto fraction = rest.starts_with('.')
                            ? parseDuration(fmt::format("0{}s", takeWhile(rest, ".0123456789")))
                            : std::chrono::milliseconds(0);
  const std::string zoneText(rest);
  std::tm zone{};
  const char* const end = strptime(zoneText.c_str(), "%z", &zone);
  const int day = parts.tm_mday;
  const std::int64_t seconds = timegm(&parts);
  // timegm() turns the 30th of February into a day of March.
  if (end == nullptr || *end != '\0' || !fraction || parts.tm_mday != day) return std::nullopt;
  return Moment{((seconds - zone.tm_gmtoff) * 1000) + fraction->count()};
}

// A size must end in B, since 5k/s may mean messages and 5Mb/s means bits.
std::optional<Rate> parseRate(std::string_view text) {
  const std::string_view amount = trimmed(takeUntil(text, '/'));
  const bool countsBytes = amount.ends_with('B');
  const auto count = countsBytes ? parseSize(amount) : parseCount(amount);
  const auto period = parseDuration("1" + std::string(text));
  if (!count || *count == 0 || !period || text.empty() ||
      text.find_first_of("0123456789.") != std::string_view::npos)
    return std::nullopt;
  return Rate{static_cast<double>(*count) / std::chrono::duration<double>(*period).count(), countsBytes};
}

std::string formatRate(const Rate& rate) {
  if (rate.countsBytes && rate.perSecond >= 1)
    return formatSize(static_cast<std::uint64_t>(rate.perSecond)) + "/s";
  return fmt::format("{:.7g}{}/s", rate.perSecond, rate.countsBytes ? " bytes" : "");
}

std::string formatSize(std::uint64_t bytes) {
  constexpr std::array names{"bytes", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < names.size(); ++unit) amount /= 1024;
  return fmt::format("{:.4g} {}", amount, names.at(unit));
}

}  // namespace topicbridge
