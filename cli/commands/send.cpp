#include <fmt/format.h>

#include "adapters/admin/http/routes.h"
#include "cli/commands/commands.h"
#include "cli/support/input.h"
#include "cli/support/remote.h"

namespace topicbridge::cli {
namespace {

// Takes from the front as many lines as one request may have.
std::string_view takeRequest(std::string_view& lines) {
  size_t end = 0;
  for (size_t count = 0; count < http::maxLinesPerRequest && end < lines.size(); ++count) {
    const size_t next = std::min(lines.find('\n', end), lines.size() - 1) + 1;
    if (count > 0 && next > mebibyte) break;
    end = next;
  }
  const std::string_view taken = lines.substr(0, end);
  lines.remove_prefix(end);
  return taken;
}

int send(const Arguments& arguments, const std::string& path) {
  Remote remote(arguments);
  Input input(arguments.file, Input::Kind::bytes);
  Parameters parameters = arguments.parameters;
  for (const std::string& property : arguments.properties) parameters.emplace("property", property);
  if (!arguments.whole) parameters.emplace("lines", "true");
  const std::string target = path + queryOf(parameters);
  if (arguments.whole) {
    remote.call({"POST", target, "", input.rest(maxBodyBytes)});
    return succeeded;
  }

  // An empty request comes first, so that a refusal arrives before any input is consumed.
  remote.call({"POST", target});
  std::uint64_t accepted = 0;
  try {
    for (std::string block; !(block = input.lines(maxBodyBytes + 1)).empty();) {
      for (std::string_view lines = block; !lines.empty();)
        accepted +=
            numberOf(remote.ask({"POST", target, "", std::string(takeRequest(lines))}).at("accepted"));
    }
  } catch (const Refused& refused) {
    accepted += refused.accepted();
    throw Problem(fmt::format("line {} and those after it are not sent: {}", accepted + 1, refused.what()),
                  refused.fix());
  } catch (const Problem& problem) {
    throw Problem(fmt::format("{}; the first {} lines were accepted, and later ones may or may not have been",
                              problem.what(), accepted),
                  problem.fix());
  }
  return succeeded;
}

}  // namespace

int publish(const Arguments& arguments) { return send(arguments, "/api/topics/" + inUrl(arguments.name)); }
int put(const Arguments& arguments) {
  return send(arguments, fmt::format("/api/queues/{}/messages", inUrl(arguments.name)));
}

}  // namespace topicbridge::cli
