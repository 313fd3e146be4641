#include "cli/backup.h"

#include "cli/commands.h"

namespace topicbridge::cli {

std::vector<http::ApiRoute> backupRoutes(Loop& /*loop*/, const DataFolder& /*folder*/) { return {}; }
int backUp(const Arguments& /*arguments*/) { throw Problem("this version lacks that command", "use a later one"); }

}  // namespace topicbridge::cli
