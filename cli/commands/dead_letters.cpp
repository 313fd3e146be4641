#include <fmt/format.h>

#include <set>

#include "cli/commands/commands.h"
#include "cli/support/remote.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

constexpr std::uint64_t usualCount = 100;

Parameters filterIn(const Arguments& arguments) {
  Parameters query = arguments.parameters;
  for (const std::string& id : arguments.words) query.emplace("id", id);
  return query;
}

// Visits up to `most` letters. Returns whether there are more.
bool forEachLetter(const Arguments& arguments, std::uint64_t most,
                   const std::function<void(const json::value&)>& visit) {
  Remote remote(arguments);
  for (json::value next = 0; !next.is_null();) {
    Parameters query = filterIn(arguments);
    query.emplace("after", json::serialize(next));
    query.emplace("limit", std::to_string(std::min<std::uint64_t>(most, 999) + 1));
    const json::value page = remote.ask({"GET", "/api/dead-letters" + queryOf(query)}, longJob);
    for (const json::value& letter : page.at("messages").as_array()) {
      if (most-- == 0) return true;
      visit(letter);
    }
    next = page.at("next");
  }
  return false;
}

std::string letterDetailsOf(const json::value& letter) {
  std::string text;
  const auto add = [&](const std::string& label, const std::string& value) {
    text += printable(fmt::format("{:<15} {}", label + ":", value)) + "\n";
  };
  add("id", json::serialize(letter.at("sequence")));
  for (const char* field : {"time", "route", "reason", "source", "target", "topic", "key", "correlation_id",
                            "reply_to", "content_type", "priority", "persistent"}) {
    if (const auto value = bytesOf(letter, field)) add(field, *value);
  }
  add("tb_id", bytesOf(letter, "id").value_or(""));
  for (const json::value& property : letter.at("properties").as_array())
    add("property", fmt::format("{} = {}", bytesOf(property, "name").value_or(""),
                                bytesOf(property, "value").value_or("NULL")));
  add("body", bytesOf(letter, "body").value_or("(none)"));
  return text;
}

int summarise(const Arguments& arguments) {
  const json::value summary =
      Remote(arguments).ask({"GET", "/api/dead-letters/summary" + queryOf(filterIn(arguments))}, longJob);
  Table table({"COUNT", "ROUTE", "REASON"});
  for (const json::value& group : summary.at("groups").as_array())
    table.add({json::serialize(group.at("count")), textOf(group.at("route")), textOf(group.at("reason"))});
  emit(arguments.json ? json::serialize(summary) + "\n" : table.text());
  return succeeded;
}

json::value change(const Arguments& arguments, const char* action) {
  json::value answer = Remote(arguments).ask(
      {"POST", fmt::format("/api/dead-letters/{}{}", action, queryOf(filterIn(arguments)))}, longJob);
  if (arguments.json) emit(json::serialize(answer) + "\n");
  return answer;
}

// An id that matches no letter is an error; a filter that matches none is not.
int requireNamed(const Arguments& arguments, std::uint64_t found) {
  const std::set<std::string> ids(arguments.words.begin(), arguments.words.end());
  if (found >= ids.size()) return succeeded;
  throw Problem(fmt::format("there is no dead letter for {} of the ids", ids.size() - found),
                "take them from `topicbridge dead-letters list`");
}

}  // namespace

int listDeadLetters(const Arguments& arguments) {
  if (arguments.summary) return summarise(arguments);
  Table table({"ID", "TIME", "ROUTE", "TOPIC", "REASON"});
  size_t shown = 0;
  const auto show = [&](const json::value& letter) {
    ++shown;
    if (arguments.json) {
      emit(json::serialize(letter) + "\n");
      return;
    }
    table.add({json::serialize(letter.at("sequence")), textOf(letter.at("time")), textOf(letter.at("route")),
               bytesOf(letter, "source").value_or(""), bytesOf(letter, "reason").value_or("")});
  };
  const bool more =
      forEachLetter(arguments, arguments.count.value_or(arguments.json ? UINT64_MAX : usualCount), show);
  if (shown > 0 && !arguments.json) emit(table.text());
  if (shown == 0 && !more)
    fmt::print(stderr, "There are no {}dead letters.\n", arguments.parameters.empty() ? "" : "such ");
  if (more) fmt::print(stderr, "There are more dead letters. Raise --count, or see --summary.\n");
  return succeeded;
}

int showDeadLetters(const Arguments& arguments) {
  std::uint64_t found = 0;
  forEachLetter(arguments, UINT64_MAX, [&](const json::value& letter) {
    emit(arguments.json ? json::serialize(letter) + "\n"
                        : (found == 0 ? "" : "\n") + letterDetailsOf(letter));
    ++found;
  });
  return requireNamed(arguments, found);
}

int retryDeadLetters(const Arguments& arguments) {
  const json::value answer = change(arguments, "retry");
  const auto retried = numberOf(answer.at("retried"));
  const auto kept = numberOf(answer.at("kept"));
  if (!arguments.json) emit(fmt::format("Retried {}.\n", counted(retried, "dead letter")));
  if (kept == 0) return requireNamed(arguments, retried);
  fmt::print(stderr, "topicbridge: {} could not be retried, and remain dead letters:\n", kept);
  for (const json::value& why : answer.at("why").as_array())
    fmt::print(stderr, "  {}\n", printable(textOf(why)));
  return failed;
}

int purgeDeadLetters(const Arguments& arguments) {
  const auto purged = numberOf(change(arguments, "purge").at("purged"));
  if (!arguments.json) emit(fmt::format("Purged {}.\n", counted(purged, "dead letter")));
  return requireNamed(arguments, purged);
}

}  // namespace topicbridge::cli
