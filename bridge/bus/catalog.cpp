#include "bridge/bus/catalog.h"

#include <fmt/format.h>

#include "bridge/base/bytes.h"
#include "bridge/bus/refusal.h"

namespace topicbridge::catalog {
namespace {

std::string prefixOf(ObjectType type) {
  if (type == ObjectType::topic) return "bus/topic/";
  return type == ObjectType::subscription ? "bus/subscription/" : "bus/queue/";
}

}  // namespace

std::vector<Definition> load(Store& store, ObjectType type) {
  const std::string prefix = prefixOf(type);
  const StateEntries saved = store.scan(prefix);
  std::vector<Definition> definitions = builtInObjects();
  std::erase_if(definitions, [&](const Definition& definition) {
    return prefixOf(definition.type) != prefix || saved.contains(prefix + definition.name);
  });
  for (const auto& [key, value] : saved) {
    ByteReader reader(value);
    const std::uint64_t number = reader.number();
    if (number > static_cast<unsigned>(ObjectType::subscription)) throw MalformedBytes();
    Definition& definition =
        definitions.emplace_back(Definition{static_cast<ObjectType>(number), key.substr(prefix.size())});
    while (!reader.done()) {
      const std::string_view attribute = reader.text();
      definition.set(attribute, reader.text());
    }
  }
  return definitions;
}

void save(Store& store, const Definition& definition) {
  std::string value;
  putNumber(value, static_cast<unsigned>(definition.type));
  for (const auto& [attribute, text] : definition.attributes) {
    putText(value, attribute);
    putText(value, text);
  }
  store.put(prefixOf(definition.type) + definition.name, std::move(value));
}

void erase(Store& store, const Definition& definition) {
  store.put(prefixOf(definition.type) + definition.name, std::nullopt);
}

void requireRoom(size_t count, const char* kind) {
  if (count < maxObjects) return;
  throw Refusal(Reason::resourceProblem, fmt::format("the bus has {} {}, which is the limit", count, kind),
                "delete some, or spread them over several gateways");
}

}  // namespace topicbridge::catalog
