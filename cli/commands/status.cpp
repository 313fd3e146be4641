#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <thread>

#include "cli/commands/commands.h"
#include "cli/daemon/daemon.h"
#include "cli/support/remote.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge::cli {
namespace {

std::string cell(const json::value& value) {
  return value.is_string() ? std::string(value.as_string()) : json::serialize(value);
}

std::string ageText(const json::value& age) {
  if (age.is_null()) return "";
  const auto seconds = numberOf(age);
  if (seconds < 60) return fmt::format("{}s", seconds);
  if (seconds < 3600) return fmt::format("{}m{:02}s", seconds / 60, seconds % 60);
  if (seconds < 86400) return fmt::format("{}h{:02}m", seconds / 3600, seconds / 60 % 60);
  return fmt::format("{}d{:02}h", seconds / 86400, seconds / 3600 % 24);
}

std::vector<std::string> detailsOf(const json::value& link) {
  constexpr size_t mostRemovals = 5;
  std::vector<std::string> details;
  if (link.at("error") != "") details.push_back(cell(link.at("error")));
  for (const json::value& notice : link.at("notices").as_array()) {
    if (notice != link.at("error")) details.push_back(cell(notice));
  }
  const json::array& removals = link.at("pending_removals").as_array();
  for (size_t at = 0; at < std::min(removals.size(), mostRemovals); ++at)
    details.push_back("pending: removing the subscription to " + cell(removals[at]));
  if (removals.size() > mostRemovals)
    details.push_back(fmt::format("pending: and {} more", removals.size() - mostRemovals));
  if (link.at("lag").is_number() && link.at("lag") != 0)
    details.push_back(
        fmt::format("its broker has {} to be read", counted(numberOf(link.at("lag")), "more record")));
  if (link.at("retiring") == true)
    details.emplace_back(link.at("state") == "retired" ? "it can be deleted from the config"
                                                       : "it is being retired");
  if (link.at("last_error") != "" && link.at("last_error") != link.at("error"))
    details.push_back(
        fmt::format("last error, at {}: {}", cell(link.at("last_error_time")), cell(link.at("last_error"))));
  return details;
}

std::string linksText(const json::array& links) {
  Table table({"LINK", "STATE", "DETAIL"});
  for (const json::value& link : links) {
    const std::vector<std::string> details = detailsOf(link);
    table.add({cell(link.at("name")), cell(link.at("state")), details.empty() ? "" : details.front()});
    for (size_t at = 1; at < details.size(); ++at) table.add({"", "", details[at]});
  }
  return links.empty() ? "" : table.text() + "\n";
}

std::string routesText(const json::array& routes) {
  Table table({"MAPPING", "FROM", "TO", "RATE/S", "DEPTH", "SIZE", "OLDEST", "DETAIL"});
  for (const json::value& route : routes) {
    table.add({cell(route.at("mapping")), cell(route.at("from")), cell(route.at("to")),
               fmt::to_string(route.at("rate").to_number<double>()), cell(route.at("depth")),
               formatSize(numberOf(route.at("bytes"))), ageText(route.at("oldest_age_seconds")),
               cell(route.at("note"))});
  }
  return routes.empty() ? "" : table.text() + "\n";
}

std::string historyText(const json::array& routes) {
  Table table({"HISTORY OF", "KEEP", "REACHES BACK TO"});
  bool any = false;
  for (const json::value& route : routes) {
    if (route.at("history_since").is_null()) continue;
    any = true;
    table.add({cell(route.at("name")), ageText(route.at("keep_seconds")), cell(route.at("history_since"))});
  }
  return any ? table.text() + "\n" : "";
}

std::string queuesText(const json::array& queues) {
  Table table({"QUEUE", "DEPTH", "OLDEST"});
  for (const json::value& queue : queues)
    table.add({cell(queue.at("name")), cell(queue.at("depth")), ageText(queue.at("oldest_age_seconds"))});
  return table.text();
}

std::string countersText(const json::object& counters) {
  Table table({"SINCE START", "MESSAGES"});
  for (const auto& [name, value] : counters) {
    if (!value.is_object()) table.add({std::string(name), cell(value)});
  }
  for (const auto& [reason, value] : counters.at("dropped").as_object()) {
    if (value != 0) table.add({"dropped: " + std::string(reason), cell(value)});
  }
  for (const auto& [reason, value] : counters.at("selector_unknown").as_object()) {
    if (value != 0) table.add({"selector unknown: " + std::string(reason), cell(value)});
  }
  return table.text();
}

// A link that is connected but in trouble does not make the gateway unready, so the first line names it.
std::string readinessText(const json::value& answer) {
  if (!answer.at("ready").as_bool()) return "not ready";
  std::vector<std::string> troubles;
  for (const json::value& link : answer.at("links").as_array()) {
    if (link.at("error") != "")
      troubles.push_back(fmt::format("link \"{}\" is {}", cell(link.at("name")), cell(link.at("state"))));
  }
  if (troubles.empty()) return "ready";
  return troubles.size() == 1 ? "ready, but " + troubles.front()
                              : fmt::format("ready, but {} links are in trouble", troubles.size());
}

std::string storeTroubleText(const json::value& answer) {
  if (const std::string error = textOf(answer.at("store_error")); !error.empty())
    return fmt::format("\nNothing is acknowledged, because {}.", printable(error));
  const std::string warning = textOf(answer.at("store_warning"));
  const json::value& left = answer.at("store_full_in_seconds");
  const bool fillsToday = !left.is_null() && numberOf(left) < 86400 && answer.at("store_full") == false;
  return (warning.empty() ? "" : fmt::format("\nWarning: {}.", printable(warning))) +
         (fillsToday ? fmt::format("\nIf its backlogs go on growing, the store is full in {}.", ageText(left))
                     : "");
}

std::string formatStatus(const std::string& body, bool asJson) {
  if (asJson) return body + "\n";
  const json::value answer = json::parse(body);
  const auto history = numberOf(answer.at("history_bytes"));
  const auto clients = numberOf(answer.at("clients"));
  return fmt::format(
      "Gateway {} is {}. Its store holds {}{}.{}{}{}\n\n{}{}{}\n{}", cell(answer.at("gateway")),
      readinessText(answer),
      formatSize(numberOf(answer.at("store_bytes"))) +
          (history == 0 ? "" : fmt::format(", of which {} is history", formatSize(history))),
      answer.at("store_full") == true ? ", and is full" : "",
      clients == 0 ? "" : fmt::format(" Its bus has {}.", counted(clients, "client")),
      storeTroubleText(answer),
      answer.at("reload_refused") == true ? "\nIts last reload was refused, so it runs an earlier config."
                                          : "",
      linksText(answer.at("links").as_array()),
      routesText(answer.at("routes").as_array()) + historyText(answer.at("routes").as_array()),
      queuesText(answer.at("queues").as_array()), countersText(answer.at("counters").as_object()));
}

std::string statusText(const Arguments& arguments) {
  return formatStatus(Remote(arguments).call({"GET", "/api/status"}), arguments.json);
}

// Whether the gateway runs, or its config would let it start. Prints the config's errors. Throws Problem if
// the config or the data folder cannot be read.
bool runsOrCanStart(const Arguments& arguments) {
  if (runsIn(dataFolderOf(arguments)) || !arguments.data.empty()) return true;
  Diagnostics diagnostics(arguments.config);
  return loadConfig(arguments.config, false, diagnostics).has_value();
}

int awaitReady(const Arguments& arguments) {
  constexpr std::chrono::milliseconds interval{100};
  constexpr std::chrono::seconds leastTimeToAnswer{2};
  constexpr std::chrono::milliseconds longestWait = std::chrono::years(100);  // The clock must not overflow.
  const Clock::time_point deadline = Clock::now() + std::min(arguments.wait, longestWait);
  // Waiting cannot mend a wrong URL or config, so those fail here.
  std::optional<Remote> atUrl;
  if (!arguments.url.empty()) atUrl.emplace(arguments);
  if (!atUrl && !runsOrCanStart(arguments)) return failed;

  const auto fetch = [&](Remote& remote) {
    remote.giveUpAt(std::max(deadline, Clock::now() + leastTimeToAnswer));
    return remote.call({"GET", "/api/status"});
  };
  for (bool isLast = false; !isLast;) {
    try {
      // The data folder is read for each attempt, since a gateway may get another port when it starts.
      std::optional<Remote> inFolder;
      const std::string body = fetch(atUrl ? *atUrl : inFolder.emplace(arguments));
      const bool ready = json::parse(body).at("ready").as_bool();
      isLast = Clock::now() >= deadline;
      if (ready || isLast) emit(formatStatus(body, arguments.json));
      if (ready) return succeeded;
    } catch (const Refused&) {
      throw;
    } catch (const Problem& problem) {
      isLast = Clock::now() >= deadline;
      if (isLast) complain(problem);
    }
    if (!isLast) std::this_thread::sleep_for(interval);
  }
  throw Problem(fmt::format("the gateway was not ready within {:g} s",
                            std::chrono::duration<double>(arguments.wait).count()),
                "see the reason above and the gateway's log, or give --wait a longer time");
}

// Cuts the text to the terminal's height, and adds the escape codes that draw it over the last screen.
std::string asScreen(const std::string& text) {
  winsize size{};
  const size_t rows = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 2 ? size.ws_row : 24;
  std::vector<std::string_view> lines = split(text, '\n');
  if (lines.size() > rows) {
    lines.resize(rows - 1);
    lines.back() = "(the rest does not fit)";
  }
  return fmt::format("\x1B[H\x1B[?7l{}\x1B[J\x1B[?7h", fmt::join(lines, "\x1B[K\n"));
}

}  // namespace

int status(const Arguments& arguments) {
  if (arguments.waits) return awaitReady(arguments);
  std::string text = statusText(arguments);
  const bool redraws = arguments.watch && !arguments.json && isatty(STDOUT_FILENO) != 0;
  emit(redraws ? asScreen(text) : text);
  while (arguments.watch) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    try {
      text = statusText(arguments);
    } catch (const Problem& problem) {
      // The gateway may only be restarting, so the watch goes on.
      text = redraws ? printable(problem.what()) + ".\n" : "";
      if (!redraws) complain(problem);
    }
    emit(redraws ? asScreen(text) : fmt::format("{}{}", arguments.json ? "" : "\n", text));
  }
  return succeeded;
}

int showConsole(const Arguments& arguments) {
  emit(Remote(arguments).consoleAddress() + "\n");
  return succeeded;
}

}  // namespace topicbridge::cli
