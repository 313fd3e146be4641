#pragma once

#include "adapters/admin/http/call.h"
#include "cli/support/arguments.h"

namespace topicbridge::cli {

// Reads a config and verifies its MQSC files. If either has errors, adds them to `report` and returns
// nothing. With `inPlaceOf`, relative paths start beside that file. `scripts`, if given, gets each MQSC
// file's diagnostics, and their warnings are then in the report too.
std::optional<Config> verifiedConfig(const std::string& file, bool needsSecrets, Diagnostics& diagnostics,
                                     std::string& report, std::vector<Diagnostics>* scripts = nullptr,
                                     const std::string& inPlaceOf = "");
// Like verifiedConfig(), but prints the report to stderr.
std::optional<Config> loadConfig(const std::string& file, bool needsSecrets, Diagnostics& diagnostics);

// Runs the gateway until a signal stops it, and then exits. Returns only if the config is refused.
int run(const Arguments& arguments);

inline constexpr const char* backupPath = "/api/backup";
// Copies are staged in this part of the data folder, the only place where a sandboxed gateway may write.
inline constexpr const char* stagingName = "staging";

// Removes a file or folder, ignoring errors.
void discard(const std::filesystem::path& path);

// The running gateway's side of `backup`.
std::vector<http::ApiRoute> backupRoutes(Loop& loop, const DataFolder& folder, Database& database);

}  // namespace topicbridge::cli
