#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <thread>

#include "cli/commands/commands.h"
#include "cli/support/remote.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

using namespace std::chrono_literals;

// Redraws one line on a terminal. Elsewhere it prints a line every few seconds, if anything has changed.
class ProgressBar {
 public:
  ProgressBar() = default;
  ~ProgressBar() { static_cast<void>(std::fputs(terminal_ && !shown_.empty() ? "\n" : "", stderr)); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(std::uint64_t left, const std::string& remark) {
    constexpr size_t width = 24;
    total_ = std::max(total_, left);
    const size_t filled = total_ == 0 ? width : width * (total_ - left) / total_;
    std::string line = fmt::format("[{:#<{}}{:.<{}}] {} of {} delivered{}", "", filled, "", width - filled,
                                   total_ - left, total_, printable(remark));
    if (line == shown_ || (!terminal_ && left > 0 && Clock::now() < next_)) return;
    // The escape codes keep the terminal from wrapping the line.
    fmt::print(stderr, "{}{}{}", terminal_ ? "\r\x1B[K\x1B[?7l" : "", line, terminal_ ? "\x1B[?7h" : "\n");
    shown_ = std::move(line);
    next_ = Clock::now() + 3s;
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  std::uint64_t total_ = 0;
  std::string shown_;
  Clock::time_point next_;
};

std::string remarkOn(const json::value& link, const json::array& routes) {
  std::string remark;
  if (const size_t left = link.at("pending_removals").as_array().size(); left > 0)
    remark += fmt::format("; {} to remove", counted(left, "subscription"));
  if (link.at("error") != "")
    remark += fmt::format("; the link is {}: {}", textOf(link.at("state")), textOf(link.at("error")));
  for (const json::value& route : routes) {
    if (route.at("to") == link.at("name") && route.at("paused") == true && route.at("depth") != 0)
      return remark + fmt::format("; waiting for `topicbridge resume {}`", textOf(route.at("mapping")));
  }
  return remark;
}

void awaitRetirement(Remote& remote, const Arguments& arguments) {
  const Clock::time_point start = Clock::now();
  for (ProgressBar bar;; std::this_thread::sleep_for(200ms)) {
    const json::value status = remote.ask({"GET", "/api/status"});
    const json::array& links = status.at("links").as_array();
    const auto* const link = std::ranges::find_if(
        links, [&](const json::value& one) { return textOf(one.at("name")) == arguments.name; });
    if (link == links.end() || link->at("retiring") != true)
      throw Problem("the link was deleted, or its retirement was cancelled, while this command waited",
                    "see `topicbridge status`");
    bar.show(numberOf(link->at("backlog")), remarkOn(*link, status.at("routes").as_array()));
    if (link->at("state") == "retired") return;
    if (arguments.wait.count() > 0 && Clock::now() - start >= arguments.wait)
      throw Problem(
          "the link is not retired yet; the gateway is still retiring it",
          "run this command again to keep watching, and leave the link in the config until it is retired");
  }
}

int setPaused(const Arguments& arguments, bool paused) {
  const json::value answer = Remote(arguments).ask(
      {"POST", fmt::format("/api/routes/{}/{}", inUrl(arguments.name), paused ? "pause" : "resume")});
  for (const json::value& route : answer.at("routes").as_array())
    emit(fmt::format("{} is {}.\n", textOf(route), paused ? "paused, and keeps its messages" : "running"));
  return succeeded;
}

}  // namespace

int retire(const Arguments& arguments) {
  Remote remote(arguments);
  const json::value answer = remote.ask(
      {arguments.cancel ? "DELETE" : "POST", fmt::format("/api/links/{}/retire", inUrl(arguments.name))});
  if (arguments.cancel) {
    emit(fmt::format("Link {} is in use.\n", arguments.name));
    return succeeded;
  }
  awaitRetirement(remote, arguments);
  const auto mappings = json::value_to<std::vector<std::string>>(answer.at("mappings"));
  emit(fmt::format(
      "Link {} is retired, and can be deleted from the config{}. Then run `topicbridge reload`.\n",
      arguments.name,
      mappings.empty() ? "" : fmt::format(", with its mappings: {}", fmt::join(mappings, ", "))));
  return succeeded;
}

int pauseRoute(const Arguments& arguments) { return setPaused(arguments, true); }
int resumeRoute(const Arguments& arguments) { return setPaused(arguments, false); }

}  // namespace topicbridge::cli
