#include "cli/support/remote.h"

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <fmt/format.h>

#include "adapters/net/base64.h"
#include "bridge/store/data_folder.h"
#include "cli/support/input.h"
#include "mappings/read/config_reader.h"
#include "mappings/text/text.h"
#include "mappings/text/text_file.h"
#include "mappings/text/units.h"

namespace topicbridge::cli {
namespace {

std::string passwordOf(const Arguments& arguments) {
  if (!arguments.passwordFile.empty()) return readPassword(arguments.passwordFile, false);
  if (auto password = processEnvironment("TOPICBRIDGE_PASSWORD")) return *password;
  // Standard input that is not a terminal holds the messages, so it cannot give the password.
  if (Input("", Input::Kind::text).isTerminal()) return readPassword("", false);
  throw Problem("--user needs a password", "set TOPICBRIDGE_PASSWORD, or add --password-file");
}

}  // namespace

std::filesystem::path dataFolderOf(const Arguments& arguments) {
  return arguments.data.empty() ? findDataFolder(arguments.config) : std::filesystem::path(arguments.data);
}

// A stopped gateway's address may be another program's by now, and that program must not get the token.
bool runsIn(const std::filesystem::path& folder) {
  return DataFolder::inUse(folder) && std::filesystem::exists(folder / http::addressFile);
}

Remote::Remote(const Arguments& arguments) {
  arguments.url.empty() ? findInFolder(arguments) : findAtUrl(arguments);
  if (!arguments.user.empty()) {
    // A command may connect many times, and asks only once.
    static const std::string password = passwordOf(arguments);
    authorization_ = "Basic " + toBase64(arguments.user + ":" + password);
  } else if (token_) {
    authorization_ = "Bearer " + printable(trimmed(*token_));
  } else {
    throw Problem("--url needs a login", "add --user, or set TOPICBRIDGE_TOKEN to the admin token");
  }
}

void Remote::findInFolder(const Arguments& arguments) {
  const std::filesystem::path folder = dataFolderOf(arguments);
  if (!runsIn(folder)) {
    throw Problem(fmt::format("the gateway of the data folder {} is not running", folder.string()),
                  "start it with `topicbridge run`, or name another folder with --data; if you have started "
                  "it, its log says why it stopped");
  }
  std::optional<TlsConfig> tls;
  if (const auto certificate = folder / http::certificateFile; std::filesystem::exists(certificate))
    tls = {.ca = certificate.string(), .verifyHostname = false, .pinned = true};
  const std::string address(trimmed(readFile(folder / http::addressFile, kibibyte)));
  origin_ = (tls ? "https://" : "http://") + address;
  client_ = std::make_unique<http::Client>(parseHostAndPort(address), tls);
  if (arguments.user.empty()) token_ = readFile(folder / http::tokenFile, kibibyte);
}

void Remote::findAtUrl(const Arguments& arguments) {
  const Url url = parseUrl(arguments.url);
  Endpoint endpoint = url.endpoints.front();
  const bool secure = endpoint.scheme == "https";
  if ((!secure && endpoint.scheme != "http") || url.username)
    throw Problem("--url must be an http or https address, with no login in it",
                  "write it as in https://host:8480, and add --user");
  if (!secure && !endpoint.isLoopback())
    fmt::print(stderr,
               "topicbridge: warning: the login leaves this machine without TLS. Fix: write https://.\n");
  origin_ = endpoint.scheme + "://" + endpoint.hostAndPort();
  endpoint.port = endpoint.port.value_or(secure ? 443 : 80);
  client_ = std::make_unique<http::Client>(
      endpoint, secure ? std::optional(TlsConfig{.ca = arguments.ca}) : std::nullopt);
  token_ = processEnvironment("TOPICBRIDGE_TOKEN");
}

// A browser sends no fragment to any server, so the token stays out of proxies' logs.
std::string Remote::consoleAddress() {
  const bool asUser = authorization_.starts_with("Basic ");
  const json::value session = ask({asUser ? "POST" : "GET", "/api/session"});
  const std::string token = asUser ? textOf(session.at("token")) : token_.value_or("");
  return fmt::format("{}/#token={}", origin_, inUrl(trimmed(token)));
}

std::string Remote::call(http::Request request, Clock::duration wait, unsigned alsoAccepted) {
  request.authorization = authorization_;
  http::Response response = client_->call(request, wait);
  if (response.status == 200 || response.status == alsoAccepted) return std::move(response.body);
  boost::system::error_code notJson;
  json::value answer = json::parse(response.body, notJson);
  if (!answer.is_object() || !answer.as_object()["error"].is_string()) {
    throw Problem(fmt::format("the gateway answered with HTTP status {}: {}", response.status,
                              inQuotes(trimmed(response.body))),
                  "see the limits of the admin port in docs/reference/http.md");
  }
  json::object& fields = answer.as_object();
  throw Refused({textOf(fields["error"]), textOf(fields["fix"])},
                fields["accepted"].is_number() ? numberOf(fields["accepted"]) : 0);
}

json::value Remote::ask(http::Request request, Clock::duration wait, unsigned alsoAccepted) {
  return json::parse(call(std::move(request), wait, alsoAccepted));
}

std::string inUrl(std::string_view text) { return boost::urls::encode(text, boost::urls::unreserved_chars); }

std::string queryOf(const Parameters& parameters) {
  std::string query;
  for (const auto& [key, value] : parameters)
    query += fmt::format("{}{}={}", query.empty() ? '?' : '&', key, inUrl(value));
  return query;
}

std::string textOf(const json::value& text) { return text.is_string() ? std::string(text.get_string()) : ""; }

std::optional<std::string> bytesOf(const json::value& message, const std::string& name) {
  const json::object& fields = message.as_object();
  if (const auto* const encoded = fields.if_contains(name + "_base64")) return fromBase64(textOf(*encoded));
  const auto* const plain = fields.if_contains(name);
  if (plain == nullptr || plain->is_null()) return std::nullopt;
  return plain->is_string() ? textOf(*plain) : json::serialize(*plain);
}

}  // namespace topicbridge::cli
