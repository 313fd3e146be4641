#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/daemon/reloader.h"
#include "cli/support/remote.h"
#include "mappings/read/config_reader.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

std::string planIn(const json::value& answer, bool dryRun) {
  const json::array& changes = answer.at("changes").as_array();
  Table table({"ACTION", "OF", "NAME", "QUEUED", "DETAIL"});
  for (const json::value& change : changes) {
    table.add({textOf(change.at("action")), textOf(change.at("kind")), textOf(change.at("name")),
               change.at("queued") == 0 ? "" : json::serialize(change.at("queued")),
               textOf(change.at("detail"))});
  }
  std::string text = changes.empty() ? "" : table.text() + "\n";
  for (const auto& [field, label] : {std::pair{"notes", "Note"}, {"pending", "Pending"}}) {
    for (const json::value& line : answer.at(field).as_array())
      text += fmt::format("{}: {}.\n", label, printable(textOf(line)));
  }
  const std::string file = textOf(answer.at("file"));
  if (changes.empty())
    return text +
           fmt::format("The gateway already runs the config in {}; there is nothing to change.\n", file);
  const std::string effect = fmt::format("{}, affecting {}", counted(changes.size(), "change"),
                                         counted(numberOf(answer.at("queued")), "queued message"));
  return text + (dryRun ? fmt::format("Reloading {} would make {}. Nothing has changed yet.\n", file, effect)
                        : fmt::format("Reloaded {}: {}.\n", file, effect));
}

// A dry run's candidate file may lie in another folder, so the default config is tried too.
Remote gatewayOf(Arguments arguments) {
  const std::string usual = Arguments().config;
  if (arguments.url.empty() && arguments.data.empty() && !runsIn(findDataFolder(arguments.config)) &&
      arguments.dryRun && std::filesystem::is_regular_file(usual)) {
    arguments.config = usual;
  }
  return Remote(arguments);
}

}  // namespace

int reload(const Arguments& arguments) {
  Parameters parameters;
  if (arguments.dryRun) parameters.emplace("dry_run", "true");
  if (arguments.force) parameters.emplace("force", "true");
  if (arguments.namesConfig)
    parameters.emplace("file", std::filesystem::absolute(arguments.config).lexically_normal());
  const json::value answer =
      gatewayOf(arguments).ask({"POST", "/api/reload" + queryOf(parameters)}, Reloader::connectTimeout, 409);
  fmt::print(stderr, "{}", textOf(answer.at("report")));
  if (arguments.json) emit(json::serialize(answer) + "\n");
  if (answer.as_object().contains("error")) {
    throw Problem(fmt::format("the reload {} refused, and nothing has changed: {}",
                              arguments.dryRun ? "would be" : "is", textOf(answer.at("error"))),
                  textOf(answer.at("fix")));
  }
  if (!arguments.json) emit(planIn(answer, arguments.dryRun));
  const json::array& failures = answer.at("failures").as_array();
  for (const json::value& failure : failures)
    fmt::print(stderr, "topicbridge: the rest is applied, but an MQSC file stopped at {}\n", textOf(failure));
  const json::array& links = answer.at("failed_links").as_array();
  for (const json::value& link : links) fmt::print(stderr, "topicbridge: {}\n", textOf(link.at("report")));
  return failures.empty() && links.empty() ? succeeded : failed;
}

}  // namespace topicbridge::cli
