#include "cli/commands.h"
#include "mappings/problem.h"

namespace topicbridge::cli {

int showConsole(const Arguments& /*arguments*/) { throw Problem("this version lacks that command", "use a later one"); }

}  // namespace topicbridge::cli
