#include "tests/support/paths.h"

namespace topicbridge::test {

std::string programPath() { return TOPICBRIDGE_BUILD "/topicbridge"; }
std::string sourceFolder() { return TOPICBRIDGE_SOURCE; }
std::string mosquittoPath() { return TOPICBRIDGE_MOSQUITTO; }

}  // namespace topicbridge::test
