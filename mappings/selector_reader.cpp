#include "mappings/selector_reader.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "mappings/text.h"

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

// What a selector can do with a value of that type.
ValueType familyOf(ValueType type) { return type >= ValueType::int8 ? ValueType::float64 : type; }

std::string neededBy(const Selector::Use& use) {
  if (use.type == ValueType::float64) return "a number";
  return use.type == ValueType::boolean ? "true or false" : "text";
}

void review(const Field& field, const Selector::Use& use, Types types, const LinkConfig& source) {
  const auto warn = [&](const std::string& because, const std::string& fix) {
    field.warningAt(use.column,
                    fmt::format("the selector needs {} to be {}, which can never match, since {}",
                                inQuotes(use.name), neededBy(use), because),
                    fix);
  };
  types.insert({{"JMSPriority", ValueType::int32},
                {"JMSTimestamp", ValueType::int64},
                {"JMSDeliveryMode", ValueType::string},
                {"JMSMessageID", ValueType::string},
                {"JMSCorrelationID", ValueType::string}});
  const auto declared = types.find(use.name);
  if (!source.capabilities.properties) {
    warn(fmt::format("link {} speaks {}, which has no properties", inQuotes(source.name),
                     source.capabilities.protocol),
         "use `version: 5` if the broker has it, or select by topic");
  } else if (declared != types.end()) {
    if (familyOf(declared->second) != use.type)
      warn(fmt::format("its type is {}", nameOf(declared->second)), "change the comparison, or `types`");
  } else if (use.type != ValueType::string && !source.capabilities.typedProperties) {
    warn(fmt::format("link {} carries properties as text", inQuotes(source.name)),
         fmt::format("add `types: {{{}: {}}}`", use.name, nameOf(use.type)));
  }
}

}  // namespace

void readSelection(Section& section, const std::vector<const LinkConfig*>& sources, MappingConfig& mapping) {
  const Field field = section["selector"];
  const Types types = readTypes(section["types"]);
  for (const auto& [name, type] : types) appendType(mapping.types, name, type);
  try {
    mapping.selector = Selector(field.text().value_or(""));
  } catch (const SelectorError& error) {
    field.errorAt(error.column(),
                  fmt::format("in the selector, at column {}: {}", error.column(), error.what()),
                  error.fix());
  }
  std::set<std::string> seen;
  for (const Selector::Use& use : mapping.selector.uses()) {
    if (!seen.insert(use.name).second) continue;
    for (const LinkConfig* source : sources) review(field, use, types, *source);
  }
  for (const Selector::Use& use : mapping.selector.needlesslyQuoted()) {
    field.warningAt(use.column,
                    fmt::format("in a selector, {} is the name of a property", inQuotes(use.name)),
                    "put text in single quotes");
  }
}

}  // namespace topicbridge
