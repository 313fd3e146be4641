#pragma once

#include <optional>
#include <string>
#include <vector>

#include "adapters/admin/console/explanation.h"

// The cases of `topicbridge test`. docs/reference/shaping.md describes their file.
namespace topicbridge::cli {

// One copy that a case expects. What is not set is not compared.
struct ExpectedCopy {
  std::optional<std::string> link;
  std::optional<std::string> mapping;
  std::optional<std::string> address;
  std::optional<std::string> topic;
  std::optional<Assignment> key;       // A null value asks for no key.
  std::vector<Assignment> properties;  // A null value asks for no such property.
  std::optional<bool> retain;
  std::optional<std::string> deadLetter;  // Some of the reason. If not set, the copy must be delivered.
};

struct TestCase {
  std::string name;
  Position at;
  console::Question message;
  std::vector<ExpectedCopy> expected;
};

// The result counts only if `diagnostics` has no errors afterwards.
std::vector<TestCase> readCases(const std::string& file, const Plan& plan, Diagnostics& diagnostics);

}  // namespace topicbridge::cli
