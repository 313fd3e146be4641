#pragma once

#include "cli/cases/case_file.h"

namespace topicbridge::cli {

// Runs the case, and returns a line for each difference from what it expects. The order of copies is not
// compared.
std::vector<std::string> differencesOf(const TestCase& testCase, const RoutingTable& table);

}  // namespace topicbridge::cli
