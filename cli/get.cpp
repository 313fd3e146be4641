#include <boost/json.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include "adapters/http/base64.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "mappings/text.h"

namespace topicbridge::cli {
namespace {

namespace json = boost::json;

std::string bodyOf(const json::object& message) {
  if (const auto* encoded = message.if_contains("body_base64")) return http::fromBase64(encoded->as_string());
  return message.at("body").is_null() ? "" : std::string(message.at("body").as_string());
}

}  // namespace

int get(const Arguments& arguments) {
  const Remote remote(arguments);
  const std::string path = fmt::format("/api/queues/{}/messages",
                                       boost::urls::encode(arguments.queue, boost::urls::unreserved_chars));
  const bool terminal = isatty(STDOUT_FILENO) != 0;
  for (std::uint64_t last = 0;;) {
    const json::value page = json::parse(remote.call("GET", fmt::format("{}?after={}", path, last)));
    const json::array& messages = page.at("messages").as_array();
    if (messages.empty()) return succeeded;
    for (const json::value& message : messages) {
      const std::string line = arguments.json ? json::serialize(message) : bodyOf(message.as_object());
      emit((terminal && !arguments.json ? printable(line) : line) + "\n");
      last = message.at("sequence").to_number<std::uint64_t>();
    }
    // Only what has been written out is removed.
    if (!arguments.browse) static_cast<void>(remote.call("DELETE", fmt::format("{}?through={}", path, last)));
  }
}

}  // namespace topicbridge::cli
