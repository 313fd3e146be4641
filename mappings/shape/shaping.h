#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "mappings/selector/headers.h"
#include "mappings/shape/template.h"
#include "mappings/text/glob.h"
#include "mappings/text/value.h"

namespace topicbridge {

// How a mapping changes the copies that go from its `from` side to its `to` side.
struct Shaping {
  // The start of the name of every property that the gateway adds. No mapping sets or removes those.
  static constexpr std::string_view ownPrefix = "tb_";

  // An entry of `set`.
  struct Setting {
    std::string name;
    std::optional<Header> header;  // Not set for a property.
    Template value;
    std::optional<ValueType> type;  // If not set, the type is that of the template's one field, or text.
  };

  // Whether a template works out where each copy goes.
  [[nodiscard]] bool computesPlace() const { return address || topic; }
  // Whether a copy differs from its message in more than where it goes.
  [[nodiscard]] bool editsMessage() const {
    return key || retain || !set.empty() || !removedProperties.empty() || !removedHeaders.empty();
  }
  [[nodiscard]] bool changes(Header header) const {
    return std::ranges::count(removedHeaders, header) + std::ranges::count(set, header, &Setting::header) > 0;
  }

  std::optional<Template> address;  // Set only if `to_address` has a field.
  std::optional<Template> topic;
  Pattern topicOutline;
  std::optional<Template> key;
  std::vector<Setting> set;
  std::vector<Glob> removedProperties;
  std::vector<Header> removedHeaders;
  std::optional<bool> retain;
  std::optional<size_t> maxAddresses;  // How many different addresses the templates may give.
  // Some template takes a wildcard of the source topic, or puts the whole topic into a new name.
  bool usesWildcards = false;
};

}  // namespace topicbridge
