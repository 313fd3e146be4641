#pragma once

#include <boost/json.hpp>

#include <optional>
#include <string>

#include "adapters/admin/http/client.h"
#include "cli/support/arguments.h"
#include "mappings/text/problem.h"

namespace topicbridge::cli {

namespace json = boost::json;

// The gateway has refused a request.
class Refused : public Problem {
 public:
  Refused(const Problem& problem, std::uint64_t accepted) : Problem(problem), accepted_(accepted) {}
  // How many of the request's messages the gateway took before it refused one.
  [[nodiscard]] std::uint64_t accepted() const { return accepted_; }

 private:
  std::uint64_t accepted_;
};

// The folder that --data names, or else the config's. Throws Problem.
std::filesystem::path dataFolderOf(const Arguments& arguments);
// Whether a gateway runs in that data folder, and has opened its admin port.
bool runsIn(const std::filesystem::path& folder);

// How long a command waits for a job that goes through a whole backlog.
inline constexpr std::chrono::hours longJob{1};

// A running gateway, found through its data folder alone, or by --url. Throws Problem.
class Remote {
 public:
  explicit Remote(const Arguments& arguments);

  // Returns the body of an answer with status 200 or `alsoAccepted`. The gateway gets `wait` more than the
  // usual time to answer.
  std::string call(http::Request request, Clock::duration wait = {}, unsigned alsoAccepted = 200);
  // Like call(), but parses the body as JSON.
  json::value ask(http::Request request, Clock::duration wait = {}, unsigned alsoAccepted = 200);
  void stay() { client_->stay(); }
  void giveUpAt(Clock::time_point time) { client_->giveUpAt(time); }
  // The address at which a browser opens the console, with a token for this login in it.
  std::string consoleAddress();

 private:
  void findInFolder(const Arguments& arguments);
  void findAtUrl(const Arguments& arguments);

  std::unique_ptr<http::Client> client_;
  std::string origin_;  // scheme://host[:port]
  std::optional<std::string> token_;
  std::string authorization_;
};

// Percent-encodes `text` for use as a path segment or a query value.
std::string inUrl(std::string_view text);
// Builds a query, with its leading question mark.
std::string queryOf(const Parameters& parameters);

// Returns an empty string if the value is not a JSON string.
std::string textOf(const json::value& text);
inline std::uint64_t numberOf(const json::value& number) { return number.to_number<std::uint64_t>(); }
// Returns a field of a message, which comes as NAME_base64 if it is not UTF-8. Nothing if absent or null.
std::optional<std::string> bytesOf(const json::value& message, const std::string& name);

}  // namespace topicbridge::cli
