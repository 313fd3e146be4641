#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>
#include <fmt/format.h>

#include <algorithm>

#include "adapters/kafka/options.h"
#include "adapters/net/base64.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/text_file.h"
#include "mappings/text/units.h"

namespace topicbridge::kafka {
namespace {

constexpr size_t maxTokenBytes = 64 * kibibyte;

// The characters of b64token in RFC 6750.
bool isTokenCharacter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view("-._~+/=").find(c) != std::string_view::npos;
}

std::optional<std::int64_t> expiryOf(std::string_view token) {
  constexpr double latestSeconds = 1e11;
  const std::vector<std::string_view> parts = split(token, '.');
  if (parts.size() != 3) return std::nullopt;
  std::string encoded(parts[1]);
  std::ranges::replace(encoded, '-', '+');
  std::ranges::replace(encoded, '_', '/');
  encoded.append((4 - encoded.size() % 4) % 4, '=');
  boost::system::error_code error;
  const boost::json::value claims = boost::json::parse(fromBase64(encoded).value_or(""), error);
  const boost::json::value* const expiry =
      claims.is_object() ? claims.get_object().if_contains("exp") : nullptr;
  if (expiry == nullptr || !expiry->is_number()) return std::nullopt;
  return static_cast<std::int64_t>(1000 * std::clamp(expiry->to_number<double>(), 0.0, latestSeconds));
}

}  // namespace

Token Token::readFrom(const std::filesystem::path& file) {
  const std::string text = normalizeText(readFile(file, maxTokenBytes));
  const std::string_view value = trimmed(text);
  if (value.empty() || !std::ranges::all_of(value, isTokenCharacter)) {
    throw Problem(fmt::format("{} {}", inQuotes(file.string()),
                              value.empty() ? "is empty" : "holds something other than one bearer token"),
                  "write only the access token to that file, without JSON, quotes or the word Bearer");
  }
  return {std::string(value), expiryOf(value)};
}

}  // namespace topicbridge::kafka
