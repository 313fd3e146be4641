#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/support/remote.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

constexpr std::uint64_t usualEntryCount = 100;

void addAuditRows(const json::value& entry, Table& table) {
  const std::string detail = textOf(entry.at("detail"));
  const std::string target = textOf(entry.at("target"));
  std::string_view rest = detail;
  const std::string_view first = takeUntil(rest, '\n');
  table.add({textOf(entry.at("time")), textOf(entry.at("user")), textOf(entry.at("from")),
             (entry.at("refused") == true ? "refused: " : "") + textOf(entry.at("action")),
             fmt::format("{}{}{}", target, target.empty() || first.empty() ? "" : ": ", first)});
  while (!rest.empty()) table.add({"", "", "", "", fmt::format("  {}", takeUntil(rest, '\n'))});
}

}  // namespace

// The gateway gives the newest entry first, and the command prints it last, as a log has it.
int audit(const Arguments& arguments) {
  Remote remote(arguments);
  const bool wantsAll = arguments.json || arguments.parameters.contains("since");
  const std::uint64_t most = arguments.count.value_or(wantsAll ? UINT64_MAX : usualEntryCount);
  std::vector<json::value> entries;
  bool more = true;
  for (Parameters query = arguments.parameters; more && entries.size() < most;) {
    query.erase("limit");
    query.emplace("limit", std::to_string(std::min<std::uint64_t>(most - entries.size(), 1000)));
    const json::value page = remote.ask({"GET", "/api/audit" + queryOf(query)});
    entries.insert(entries.end(), page.at("entries").as_array().begin(), page.at("entries").as_array().end());
    more = !page.at("next").is_null();
    query.erase("cursor");
    query.emplace("cursor", textOf(page.at("next")));
  }
  std::ranges::reverse(entries);
  Table table({"TIME", "USER", "FROM", "ACTION", "DETAIL"});
  for (const json::value& entry : entries)
    arguments.json ? emit(json::serialize(entry) + "\n") : addAuditRows(entry, table);
  if (!arguments.json && !entries.empty()) emit(table.text());
  if (entries.empty() && !more) fmt::print(stderr, "The audit trail has no such entries.\n");
  if (more) fmt::print(stderr, "There are older entries. Raise --count, or give --since.\n");
  return succeeded;
}

}  // namespace topicbridge::cli
