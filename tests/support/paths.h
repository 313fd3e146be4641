#pragma once

#include <string>

namespace topicbridge::test {

std::string programPath();
std::string sourceFolder();

}  // namespace topicbridge::test
