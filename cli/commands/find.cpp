#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <map>

#include "cli/commands/commands.h"
#include "cli/support/remote.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

constexpr std::uint64_t usualCopyCount = 100;
constexpr size_t shownBodyBytes = 80;

// Says on stderr how far a search has come: in one line on a terminal, and otherwise now and then.
class SearchProgress {
 public:
  void show(const json::value& progress) {
    if (Clock::now() < nextAt_) return;
    nextAt_ = Clock::now() + (terminal_ ? std::chrono::seconds(0) : std::chrono::seconds(5));
    fmt::print(stderr, "{}Searching the {}: {}%. Stop with Ctrl-C.{}", terminal_ ? "\r" : "",
               textOf(progress.at("part")), numberOf(progress.at("percent")), terminal_ ? "\x1B[K" : "\n");
    isShown_ = terminal_;
  }

  void clear() {
    if (std::exchange(isShown_, false)) fmt::print(stderr, "\r\x1B[K");
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  bool isShown_ = false;
  Clock::time_point nextAt_ = Clock::now() + std::chrono::seconds(1);
};

// With --json, prints each copy as it comes. Otherwise gives it to `keep`. Returns how many there were.
std::uint64_t searchCopies(Remote& remote, const Arguments& arguments, const Parameters& filter,
                           const std::function<void(const json::value&)>& keep) {
  const std::uint64_t most = arguments.count.value_or(arguments.json ? UINT64_MAX : usualCopyCount);
  SearchProgress progress;
  std::uint64_t found = 0;
  for (std::string cursor;;) {
    Parameters query = filter;
    if (!cursor.empty()) query.emplace("cursor", cursor);
    query.emplace("limit", std::to_string(std::min<std::uint64_t>(most - found, 999) + 1));
    const json::value page = remote.ask({"GET", "/api/find" + queryOf(query)});
    progress.clear();
    for (const json::value& copy : page.at("messages").as_array()) {
      if (found == most) {
        fmt::print(stderr, "There are more than {}. Raise --count, or narrow the search.\n", most);
        return found;
      }
      ++found;
      arguments.json ? emit(json::serialize(copy) + "\n") : keep(copy);
    }
    cursor = textOf(page.at("next"));
    if (cursor.empty()) return found;
    progress.show(page.at("progress"));
  }
}

std::string fieldOf(const json::value& copy, const char* name) { return bytesOf(copy, name).value_or(""); }

std::string bodyStartOf(const json::value& copy) {
  const std::string body = fieldOf(copy, "body");
  size_t end = std::min(body.size(), shownBodyBytes);
  while (end > 0 && end < body.size() && (static_cast<unsigned char>(body[end]) & 0xC0U) == 0x80U) --end;
  return body.substr(0, end) + (end < body.size() ? "..." : "");
}

// What has happened to one message and its replays.
class Way {
 public:
  void add(const json::value& copy) {
    const bool isReplay = copy.as_object().contains("replay_of");
    const std::string route = fieldOf(copy, "route");
    if (heading_.empty()) {
      const auto correlationId = bytesOf(copy, "correlation_id");
      heading_ =
          fmt::format("{}\n  {}",
                      printable(fmt::format("Message {}{}", originalIdOf(copy),
                                            correlationId ? ", correlation id " + *correlationId : "")),
                      printable("body: " + bodyStartOf(copy)));
    }
    if (isReplay && !route.empty()) {
      steps_.push_back({fieldOf(copy, "received"), "replayed", "on " + route});
    } else if (!route.empty() && !std::exchange(hasArrival_, true)) {
      steps_.push_back({fieldOf(copy, "received"), "received",
                        fmt::format("from {} at {}", fieldOf(copy, "from"), fieldOf(copy, "source"))});
    }
    std::string where = route.empty() ? "on the bus's queue " + fieldOf(copy, "queue")
                                      : fmt::format("on {}, for {}", route, fieldOf(copy, "target"));
    if (const auto reason = bytesOf(copy, "reason")) where += ": " + *reason;
    if (copy.at("outcome") == "dead_lettered" && !copy.at("queue").is_null())
      where += fmt::format(" (dead letter {})", numberOf(copy.at("sequence")));
    steps_.push_back({fieldOf(copy, "time"), fieldOf(copy, "outcome"), where});
  }

  static std::string originalIdOf(const json::value& copy) {
    return bytesOf(copy, "replay_of").value_or(fieldOf(copy, "id"));
  }

  // The arrival comes first. Within a millisecond, a copy that is still queued comes last.
  std::string text() {
    std::ranges::stable_sort(steps_, {}, [](const std::vector<std::string>& step) {
      return std::tuple(step[1] != "received", step[0], step[1] == "queued");
    });
    Table table({"  TIME (UTC)", "WHAT", "WHERE"});
    for (const auto& step : steps_) table.add({"  " + step[0], step[1], step[2]});
    return heading_ + "\n" + table.text();
  }

 private:
  std::string heading_;
  std::vector<std::vector<std::string>> steps_;
  bool hasArrival_ = false;
};

// "Not found" must not be taken for "never came" where there is no history to say so.
void explainAbsence(Remote& remote, const Parameters& filter) {
  const auto wanted = filter.find("route");
  const json::value status = remote.ask({"GET", "/api/status"});
  size_t forgetful = 0;
  std::string reach;
  for (const json::value& route : status.at("routes").as_array()) {
    if (wanted != filter.end() && textOf(route.at("name")) != wanted->second &&
        textOf(route.at("mapping")) != wanted->second)
      continue;
    forgetful += route.at("history_since").is_null() ? 1 : 0;
    reach = std::max(reach, textOf(route.at("history_since")));
  }
  fmt::print(stderr, "No copy is found.\n");
  if (!reach.empty()) fmt::print(stderr, "The history is whole from {} on.\n", reach);
  if (forgetful > 0)
    fmt::print(stderr,
               "What was delivered on {} without `keep` cannot be found. Fix: give a mapping `keep: 24h`.\n",
               counted(forgetful, "route"));
}

}  // namespace

int find(const Arguments& arguments) {
  Remote remote(arguments);
  std::vector<Way> ways;
  std::map<std::string, size_t> indexes;
  const auto keep = [&](const json::value& copy) {
    const auto [index, isNew] = indexes.try_emplace(Way::originalIdOf(copy), ways.size());
    if (isNew) ways.emplace_back();
    ways[index->second].add(copy);
  };
  if (searchCopies(remote, arguments, arguments.parameters, keep) == 0)
    explainAbsence(remote, arguments.parameters);
  for (Way& way : ways) emit((&way == ways.data() ? "" : "\n") + way.text());
  return succeeded;
}

int listBacklog(const Arguments& arguments) {
  Remote remote(arguments);
  Table table({"RECEIVED", "ID", "TARGET", "CORRELATION ID", "BODY"});
  const auto keep = [&](const json::value& copy) {
    table.add({fieldOf(copy, "received"), fieldOf(copy, "id"), fieldOf(copy, "target"),
               fieldOf(copy, "correlation_id"), bodyStartOf(copy)});
  };
  if (searchCopies(remote, arguments, {{"route", arguments.name}, {"outcome", "queued"}}, keep) == 0) {
    fmt::print(stderr, "Nothing waits on {}.\n", printable(arguments.name));
  } else if (!arguments.json) {
    emit(table.text());
  }
  return succeeded;
}

}  // namespace topicbridge::cli
