#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace topicbridge {

// The place of one value in a JSON body, such as $.order.items[0] or $['unit price'].
struct JsonPath {
  struct Step {
    std::string member;
    std::optional<size_t> index;  // If set, the step leads into an array.
  };

  [[nodiscard]] static bool startsAt(std::string_view text) {
    return text.starts_with("$.") || text.starts_with("$[");
  }
  // Parses the path at the front of `text`, which may go on after it. Throws Problem.
  static JsonPath at(std::string_view text);
  // The path of a member of the body's own object, as a user would write it.
  static std::string spell(std::string_view member);

  std::string text;  // As it was written.
  std::vector<Step> steps;
};

}  // namespace topicbridge
