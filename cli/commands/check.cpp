#include <boost/json.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/adapters.h"
#include "cli/commands/commands.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

// A running gateway reports these faults as the link's state instead, so that its other links go on.
void tryRuntimes(const Config& config, Diagnostics& diagnostics) {
  for (const LinkConfig& link : config.links) {
    const auto tryRuntime = protocolOf(link).kind.tryRuntime;
    if (const Obstacle obstacle = tryRuntime != nullptr ? tryRuntime(link) : Obstacle{})
      diagnostics.error(link.at, fmt::format("link {}: {}", inQuotes(link.name), obstacle.cause),
                        obstacle.fix);
  }
}

boost::json::array problemsIn(const std::vector<Diagnostics>& files) {
  boost::json::array problems;
  for (const Diagnostics& file : files) {
    for (const Diagnostic& one : file.sorted()) {
      problems.push_back({{"severity", one.isError ? "error" : "warning"},
                          {"file", printable(file.fileOf(one.at))},
                          {"line", one.at.line},
                          {"column", one.at.column},
                          {"cause", printable(one.cause)},
                          {"fix", printable(one.fix)}});
    }
  }
  return problems;
}

}  // namespace

size_t findLink(const std::vector<LinkConfig>& links, const std::string& name) {
  std::vector<std::string> names;
  for (const LinkConfig& link : links) {
    if (link.name == name) return names.size();
    names.push_back(link.name);
  }
  throw Problem(fmt::format("there is no link {}", inQuotes(name)),
                fmt::format("use one of: {}", fmt::join(names, ", ")));
}

int check(const Arguments& arguments) {
  Diagnostics diagnostics(arguments.config);
  std::vector<Diagnostics> files;
  std::string report;
  const auto config =
      verifiedConfig(arguments.config, !arguments.withoutSecrets, diagnostics, report, &files);
  if (config) {
    if (!arguments.withoutSecrets) tryRuntimes(*config, diagnostics);
    report += diagnostics.report();
  }
  files.insert(files.begin(), diagnostics);
  size_t errors = 0;
  size_t warnings = 0;
  for (const Diagnostics& file : files) {
    errors += file.errors();
    warnings += file.warnings();
  }
  const bool passes = config && errors == 0 && (!arguments.strict || warnings == 0);
  if (arguments.json) {
    const boost::json::object result{
        {"ok", passes}, {"errors", errors}, {"warnings", warnings}, {"problems", problemsIn(files)}};
    emit(boost::json::serialize(result) + "\n");
    return passes ? succeeded : failed;
  }
  fmt::print(stderr, "{}", report);
  if (!config) return failed;
  if (!passes) {
    fmt::print(stderr, "{}: {}.\n", printable(arguments.config),
               errors > 0 ? counted(errors, "error")
                          : counted(warnings, "warning") + ", which --strict does not allow");
    return failed;
  }
  emit(fmt::format("{} is OK: {}, {}{}.\n", printable(arguments.config),
                   counted(config->links.size(), "link"), counted(config->mappings.size(), "mapping"),
                   warnings == 0 ? "" : ", " + counted(warnings, "warning")));
  return succeeded;
}

}  // namespace topicbridge::cli
