#include "tests/support/paths.h"

namespace topicbridge::test {

std::string programPath() { return TOPICBRIDGE_BUILD "/topicbridge"; }
std::string sourceFolder() { return TOPICBRIDGE_SOURCE; }

}  // namespace topicbridge::test
