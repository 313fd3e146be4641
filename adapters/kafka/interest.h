#pragma once

#include <string>
#include <string_view>

#include "mappings/plan.h"

namespace topicbridge::kafka {

// The Kafka topics that a route reads. A level may hold a dot, so all from a pattern's first wildcard to its
// last is left open, and the router drops the excess.
class Interest {
 public:
  Interest(const Route& route, const Naming& naming);

  [[nodiscard]] bool matches(std::string_view topic) const;
  [[nodiscard]] bool isLiteral() const { return gap_ == Gap::none; }
  // As librdkafka takes it: a name, or a regular expression that starts with ^.
  [[nodiscard]] std::string subscription() const;

 private:
  enum class Gap : std::uint8_t { none, optional, required };

  std::optional<std::string> head_;  // The levels before the gap, if there are any.
  Gap gap_ = Gap::none;
  std::optional<std::string> tail_;
};

}  // namespace topicbridge::kafka
