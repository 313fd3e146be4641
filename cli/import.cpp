#include "cli/commands.h"
#include "mappings/problem.h"

namespace topicbridge::cli {

int importMosquitto(const Arguments& /*arguments*/) { throw Problem("this version lacks that command", "use a later one"); }
int importWas(const Arguments& /*arguments*/) { throw Problem("this version lacks that command", "use a later one"); }
int init(const Arguments& /*arguments*/) { throw Problem("this version lacks that command", "use a later one"); }

}  // namespace topicbridge::cli
