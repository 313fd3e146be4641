#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/support/input.h"
#include "cli/support/remote.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge::cli {
namespace {

json::value changeRoute(Remote& remote, const std::string& route, const char* action,
                        const Parameters& query) {
  return remote.ask({"POST", fmt::format("/api/routes/{}/{}{}", inUrl(route), action, queryOf(query))},
                    longJob);
}

bool isAgreed(const std::string& question) {
  fmt::print(stderr, "{} [y/N] ", printable(question));
  Input input("", Input::Kind::text);
  const std::string typed = input.lines(kibibyte);
  if (!input.isTerminal()) fmt::print(stderr, "\n");
  std::string_view rest = typed;
  return isAmong(lowerCase(trimmed(takeUntil(rest, '\n'))), "y yes");
}

}  // namespace

int replay(const Arguments& arguments) {
  Remote remote(arguments);
  Parameters query = arguments.parameters;
  if (arguments.dryRun) query.emplace("dry_run", "true");
  const json::value answer = changeRoute(remote, arguments.name, "replay", query);
  if (answer.at("complete") == false)
    fmt::print(stderr, "Note: the history reaches back only to {}.\n", textOf(answer.at("since")));
  if (const auto expired = numberOf(answer.at("expired")); expired > 0)
    fmt::print(stderr, "Note: left out {}.\n", counted(expired, "expired message"));
  const std::string what = fmt::format("{} ({}) on {}", counted(numberOf(answer.at("count")), "message"),
                                       formatSize(numberOf(answer.at("bytes"))), textOf(answer.at("route")));
  if (arguments.json) {
    emit(json::serialize(answer) + "\n");
  } else {
    emit(arguments.dryRun ? fmt::format("A replay would queue {}. Nothing has been sent.\n", what)
                          : fmt::format("Queued {}, to be sent again.\n", what));
  }
  return succeeded;
}

// Only the messages that the question has counted are purged.
int purgeBacklog(const Arguments& arguments) {
  Remote remote(arguments);
  json::value answer = changeRoute(remote, arguments.name, "purge", {{"dry_run", "true"}});
  const std::string route = textOf(answer.at("route"));
  if (const auto waiting = numberOf(answer.at("count")); waiting > 0) {
    if (!arguments.yes && !isAgreed(fmt::format("Delete {} from {}, never to be delivered?",
                                                counted(waiting, "message"), route)))
      throw Problem("nothing is purged", "answer y to the question, or add --yes");
    answer = changeRoute(remote, route, "purge", {{"through", json::serialize(answer.at("through"))}});
  }
  emit(arguments.json
           ? json::serialize(answer) + "\n"
           : fmt::format("Purged {} from {}.\n", counted(numberOf(answer.at("count")), "message"), route));
  return succeeded;
}

}  // namespace topicbridge::cli
