#pragma once

#include <string_view>

namespace topicbridge::importing {

// The text of config/starter.yaml, which looks for the schema beside itself, under this name.
std::string_view starterConfig();
inline constexpr std::string_view schemaFileName = "topicbridge.schema.json";
std::string_view configSchema();

}  // namespace topicbridge::importing
