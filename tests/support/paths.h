#pragma once

#include <string>

namespace topicbridge::test {

std::string programPath();
std::string sourceFolder();
std::string mosquittoPath();

}  // namespace topicbridge::test
