#include <fmt/format.h>

#include <thread>

#include "bridge/ingress/tracer.h"
#include "cli/commands/commands.h"
#include "cli/support/remote.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

std::string linesOf(const json::value& event) {
  const auto bytes = numberOf(event.at("bytes"));
  const std::string body = textOf(event.at("body_start"));
  std::string lines =
      printable(fmt::format("{} {} {} ({}) {}{}", textOf(event.at("time")), textOf(event.at("link")),
                            textOf(event.at("topic")), counted(bytes, "byte"), body,
                            bytes > Tracer::shownBodyBytes ? "..." : "")) +
      "\n";
  for (const json::value& decision : event.at("decisions").as_array()) {
    const std::string subject = textOf(decision.at("subject"));
    lines += printable(fmt::format("  {:<13} {}{}{}", textOf(decision.at("outcome")), subject,
                                   subject.empty() ? "" : ": ", textOf(decision.at("detail")))) +
             "\n";
  }
  return lines;
}

}  // namespace

int trace(const Arguments& arguments) {
  Remote remote(arguments);
  Parameters parameters = arguments.parameters;
  parameters.emplace("pattern", arguments.name);
  const std::string path =
      "/api/traces/" + textOf(remote.ask({"POST", "/api/traces" + queryOf(parameters)}).at("trace"));
  fmt::print(stderr, "Tracing {}; stop with Ctrl-C.\n", printable(arguments.name));
  for (std::uint64_t left = arguments.count.value_or(UINT64_MAX); left > 0;) {
    const json::value news = remote.ask({"GET", path});
    for (const json::value& event : news.at("events").as_array()) {
      emit(arguments.json ? json::serialize(event) + "\n" : linesOf(event));
      if (--left == 0) return succeeded;
    }
    if (const auto missed = numberOf(news.at("missed")); missed > 0)
      fmt::print(stderr, "{} came too fast to be shown; use a narrower pattern.\n",
                 counted(missed, "message"));
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return succeeded;
}

}  // namespace topicbridge::cli
