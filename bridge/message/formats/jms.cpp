#include "bridge/message/formats/jms.h"

#include <boost/algorithm/hex.hpp>
#include <fmt/format.h>

#include <cmath>
#include <unordered_map>

#include "mappings/selector/lexer.h"
#include "mappings/text/text.h"

namespace topicbridge::jms {
namespace {

constexpr std::string_view escapedPrefix = "tb_x";
constexpr std::string_view hexPrefix = "tb_hex_";

bool isLetterOrDigit(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

// Narrower than JMS, so that the name is also legal in RFH2's XML.
bool isAllowed(std::string_view name) {
  const bool reserved = name.starts_with("JMS") && !name.starts_with("JMSX") && !name.starts_with("JMS_");
  return !reserved && std::ranges::all_of(name, [](char c) { return isLetterOrDigit(c) || c == '_'; }) &&
         (name.starts_with("tb_") || SelectorLexer::isIdentifier(name));
}

std::optional<std::string> unescaped(std::string_view name) {
  name.remove_prefix(escapedPrefix.size());
  if (name.find('_') == std::string_view::npos || !parseDigits(takeUntil(name, '_'))) return std::nullopt;
  return withoutUnderscores(name);
}

template <typename Real>
std::string javaText(Real number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-Infinity" : "Infinity";
  return fmt::to_string(number);
}

}  // namespace

std::optional<QueueUri> queueIn(std::string_view destination) {
  constexpr std::string_view scheme = "queue://";
  if (!destination.starts_with(scheme)) return std::nullopt;
  destination.remove_prefix(scheme.size());
  std::string_view name = takeUntil(destination, '?');
  const std::string_view manager = takeUntil(name, '/');
  return name.empty() ? std::nullopt : std::optional(QueueUri{manager, name});
}

std::string uriOf(const QueueUri& queue) { return fmt::format("queue://{}/{}", queue.manager, queue.name); }

std::optional<std::string_view> temporaryNameIn(std::string_view destination) {
  for (const std::string_view prefix : {temporaryQueuePrefix, temporaryTopicPrefix}) {
    if (destination.starts_with(prefix)) return destination.substr(prefix.size());
  }
  return std::nullopt;
}

std::string withUnderscores(std::string_view name) {
  std::string encoded;
  for (const char c : name) encoded += isLetterOrDigit(c) ? std::string(1, c) : "_" + toHex({&c, 1});
  return encoded;
}

std::string withoutUnderscores(std::string_view name) {
  std::string encoded(name);
  std::ranges::replace(encoded, '_', '%');
  return percentDecoded(encoded);
}

void escapeNames(std::vector<Property>& properties, bool strict, Arena& arena) {
  constexpr size_t few = 16;
  std::unordered_map<std::string_view, size_t> counts;
  // Goes backwards, so that the last property of a name keeps it. That is the one that selectors see.
  std::vector<std::pair<Property*, size_t>> renamed;
  for (auto at = properties.rbegin(); at != properties.rend(); ++at) {
    const size_t later = properties.size() > few
                             ? counts[at->name]++
                             : std::ranges::count(at.base(), properties.end(), at->name, &Property::name);
    if (later > 0 || at->name.starts_with(escapedPrefix) ||
        !(strict ? isAllowed(at->name) : isUtf8(at->name)))
      renamed.emplace_back(&*at, later);
  }
  for (const auto& [property, later] : renamed)
    property->name =
        arena.keep(fmt::format("{}{}_{}", escapedPrefix, later, withUnderscores(property->name)));
}

void unescapeNames(std::vector<Property>& properties, Arena& arena) {
  for (Property& property : properties) {
    if (!property.name.starts_with(escapedPrefix)) continue;
    if (const auto name = unescaped(property.name)) property.name = arena.keep(*name);
  }
}

bool isBinary(const Property& property) {
  return property.value && (property.type == ValueType::bytes || !isUtf8(*property.value));
}

void escapeBinaryValues(std::vector<Property>& properties, Arena& arena) {
  for (Property& property : properties) {
    if (!isBinary(property)) continue;
    property = {arena.keep(std::string(hexPrefix).append(property.name)),
                arena.keep(toHex(property.value.value_or("")))};
  }
}

void unescapeBinaryValues(std::vector<Property>& properties, Arena& arena) {
  for (Property& property : properties) {
    if (!property.name.starts_with(hexPrefix) || !property.value) continue;
    if (const auto bytes = fromHex(*property.value))
      property = {property.name.substr(hexPrefix.size()), arena.keep(*bytes), ValueType::bytes};
  }
}

std::optional<std::string_view> takeProperty(std::vector<Property>& properties, std::string_view name,
                                             bool (*fits)(const Property&)) {
  const auto found = std::ranges::find(properties, name, &Property::name);
  if (found == properties.end()) return std::nullopt;
  const auto value = found->value;
  if (!value || (fits == nullptr ? found->type != ValueType::string || !isPlainText(*value) : !fits(*found)))
    return std::nullopt;
  properties.erase(found);
  return value;
}

bool isGroupSequence(const Property& property) {
  return readValue(ValueType::int32, property.value.value_or("")).has_value();
}

void dropMqBodyProperties(std::vector<Property>& properties) {
  std::erase_if(properties, [](const Property& property) {
    return property.name == mqFormatProperty || property.name == mqEncodingProperty ||
           property.name == mqCharsetProperty;
  });
}

std::string realText(float number) { return javaText(number); }
std::string realText(double number) { return javaText(number); }

std::string toHex(std::string_view bytes) { return boost::algorithm::hex(std::string(bytes)); }

// Most ids are not hex, and boost would throw for each of those.
std::optional<std::string> fromHex(std::string_view digits) {
  if (digits.size() % 2 != 0 || digits.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos)
    return std::nullopt;
  return boost::algorithm::unhex(std::string(digits));
}

}  // namespace topicbridge::jms
