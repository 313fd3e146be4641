#pragma once

#include <string>

#include "cli/commands.h"
#include "mappings/endpoint.h"

namespace topicbridge::cli {

// A running gateway, found through its data folder alone. Throws Problem.
class Remote {
 public:
  explicit Remote(const Arguments& arguments);

  // The body of a successful answer.
  [[nodiscard]] std::string call(const std::string& method, const std::string& target) const;

 private:
  Endpoint address_;
  std::string token_;
};

}  // namespace topicbridge::cli
