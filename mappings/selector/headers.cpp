#include "mappings/selector/headers.h"

#include <fmt/format.h>

#include <algorithm>

#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

// In the year 2001. A smaller number is a duration or is in seconds, and would have every copy dropped as
// expired.
constexpr std::uint64_t earliestExpiration = 1'000'000'000'000;

}  // namespace

std::optional<Header> headerNamed(std::string_view name) {
  const auto* const found = std::ranges::find(headerNames, name);
  if (found == headerNames.end()) return std::nullopt;
  return static_cast<Header>(found - headerNames.begin());
}

void requireHeaderValue(Header header, std::optional<std::string_view> value) {
  const std::uint64_t number = parseDigits(value.value_or("")).value_or(UINT64_MAX);
  const auto need = [&](bool fits, const char* fix) {
    if (fits) return;
    throw Problem(fmt::format("{} cannot be {}", headerNames.at(static_cast<size_t>(header)),
                              inQuotes(value.value_or("NULL"))),
                  fix);
  };
  switch (header) {
    case Header::correlationId:
    case Header::replyTo: break;
    case Header::priority: need(number <= 9, "write a digit from 0 to 9"); break;
    case Header::timestamp: need(number <= INT64_MAX, "write the milliseconds since 1970"); break;
    case Header::expiration:
      need(number == 0 || (number >= earliestExpiration && number <= INT64_MAX),
           "write the milliseconds since 1970, not a time to live; or 0 for never");
      break;
    case Header::deliveryMode:
      need(value == persistentMode || value == transientMode, "write PERSISTENT or NON_PERSISTENT");
  }
}

}  // namespace topicbridge
