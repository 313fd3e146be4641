#include <fmt/format.h>

#include <map>
#include <set>

#include "mappings/model/plan.h"
#include "mappings/read/section_readers.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

constexpr size_t maxTypes = 200;

using Types = std::map<std::string, ValueType>;

Types readTypes(const Field& field) {
  Types types;
  for (const Field& entry : Section(field).all()) {
    const auto word = entry.choice({typeNames.begin(), typeNames.end()});
    if (const auto type = typeNamed(word.value_or(""))) types[entry.key()] = *type;
  }
  if (types.size() > maxTypes)
    field.error(fmt::format("there are more than {} types", maxTypes), "list fewer");
  return types;
}

// Selectors treat all numeric types alike, and float64 stands for them.
ValueType familyOf(ValueType type) { return type >= ValueType::int8 ? ValueType::float64 : type; }

std::string neededBy(const Selector::Use& use) {
  if (use.type == ValueType::float64) return "a number";
  return use.type == ValueType::boolean ? "true or false" : "text";
}

// Returns why no message from `source` could ever match this use of a property, if that is so.
std::optional<Problem> mismatchOf(const Selector::Use& use, Types types, const LinkConfig& source) {
  const auto because = [&](const std::string& cause, const std::string& fix) {
    return Problem(fmt::format("the selector needs {} to be {}, which can never match, since {}",
                               inQuotes(use.name), neededBy(use), cause),
                   fix);
  };
  types.insert({{"JMSPriority", ValueType::int32},
                {"JMSTimestamp", ValueType::int64},
                {"JMSDeliveryMode", ValueType::string},
                {"JMSMessageID", ValueType::string},
                {"JMSCorrelationID", ValueType::string}});
  const auto declared = types.find(use.name);
  if (!source.capabilities.properties) {
    return because(
        fmt::format("link {} speaks {}, which has no properties", inQuotes(source.name),
                    source.capabilities.protocol),
        fmt::format("write {} for a field of a JSON body, or use `version: 5` if the broker has it",
                    JsonPath::spell(use.name)));
  }
  if (declared != types.end() && familyOf(declared->second) != use.type)
    return because(fmt::format("its type is {}", nameOf(declared->second)),
                   "change the comparison, or `types`");
  if (declared != types.end() || use.type == ValueType::string || source.capabilities.typedProperties)
    return std::nullopt;
  return because(fmt::format("link {} carries properties as text", inQuotes(source.name)),
                 fmt::format("add `types: {{{}: {}}}`, or write {} for a field of a JSON body", use.name,
                             nameOf(use.type), JsonPath::spell(use.name)));
}

}  // namespace

std::vector<std::string> selectorWarnings(const Selector& selector, const Pattern& topics, const Plan& plan) {
  std::set<std::string> warnings;
  for (const Route& route : plan.routes) {
    if (selector.empty() || route.to != plan.bus() || !route.writeAddress.empty() ||
        route.reads.format == Format::rfh2 || !route.written().overlaps(topics)) {
      continue;
    }
    Types types;
    forEachType(route.types, [&](std::string_view name, ValueType type) { types.emplace(name, type); });
    for (const Selector::Use& use : selector.uses()) {
      if (std::ranges::count(route.shaping.set, use.name, &Shaping::Setting::name) > 0) continue;
      if (const auto mismatch = mismatchOf(use, types, plan.links[route.from]))
        warnings.insert(fmt::format("for mapping {}, {}; {}", inQuotes(route.mapping), mismatch->what(),
                                    mismatch->fix()));
    }
  }
  return {warnings.begin(), warnings.end()};
}

void readSelection(Section& section, const std::vector<const LinkConfig*>& sources, MappingConfig& mapping) {
  const Field field = section["selector"];
  const Types types = readTypes(section["types"]);
  for (const auto& [name, type] : types) appendType(mapping.types, name, type);
  try {
    mapping.selector = Selector(field.text().value_or(""));
  } catch (const SelectorError& error) {
    field.pointingAt(error.column())
        .error(fmt::format("in the selector, at column {}: {}", error.column(), error.what()), error.fix());
  }
  std::set<std::string> seen;
  for (const Selector::Use& use : mapping.selector.uses()) {
    if (!seen.insert(use.name).second) continue;
    for (const LinkConfig* source : sources) {
      if (const auto mismatch = mismatchOf(use, types, *source))
        field.pointingAt(use.column).warning(mismatch->what(), mismatch->fix());
    }
  }
  for (const Selector::Use& use : mapping.selector.needlesslyQuoted()) {
    field.pointingAt(use.column)
        .warning(fmt::format("in a selector, {} is the name of a property", inQuotes(use.name)),
                 "put text in single quotes");
  }
}

}  // namespace topicbridge
