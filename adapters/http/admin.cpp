#include "adapters/http/admin.h"

#include <boost/url/parse.hpp>
#include <fmt/format.h>
#include <openssl/crypto.h>

#include "adapters/http/admin_json.h"
#include "bridge/hash.h"
#include "mappings/text.h"
#include "mappings/text_file.h"

namespace topicbridge::http {
namespace {

constexpr size_t shortestToken = 32;
constexpr size_t messagesPerPage = 1000;

std::string tokenOf(const DataFolder& folder) {
  const std::filesystem::path file = folder.path() / tokenFile;
  std::string token = std::filesystem::exists(file) ? std::string(trimmed(readFile(file, kibibyte))) : "";
  if (token.size() < shortestToken) token = hex(randomNumber()) + hex(randomNumber()) + hex(randomNumber());
  folder.writePrivateFile(tokenFile, token + "\n");
  return token;
}

std::optional<std::uint64_t> numberIn(const boost::urls::url_view& url, std::string_view name) {
  const auto found = url.params().find(name);
  return found == url.params().end() ? std::nullopt : parseDigits((*found).value);
}

void serveQueue(Gateway& gateway, const std::string& method, const boost::urls::url_view& url,
                const Server::Respond& respond) {
  if (url.path() != fmt::format("/api/queues/{}/messages", deadLetterQueue)) {
    respond({404, errorJson(fmt::format("there is no such queue; dead letters are in {}", deadLetterQueue))});
  } else if (method == "GET") {
    const Sequence after = std::min<Sequence>(numberIn(url, "after").value_or(0), INT64_MAX);
    respond({200, deadLettersJson(gateway.deadLetters().browse(after, messagesPerPage))});
  } else if (method != "DELETE") {
    respond({405, errorJson("use GET or DELETE")});
  } else if (const auto through = numberIn(url, "through")) {
    const std::uint64_t removed = gateway.deadLetters().removeThrough(*through);
    gateway.whenStored([respond, removed] { respond({200, fmt::format(R"({{"removed":{}}})", removed)}); });
  } else {
    respond({400, errorJson("add ?through= with the sequence of the last message to remove")});
  }
}

}  // namespace

Admin::Admin(Loop& loop, const Endpoint& listen, const DataFolder& folder, Gateway& gateway)
    : gateway_(gateway),
      token_(tokenOf(folder)),
      server_(loop, listen,
              [this](const Request& request, const Server::Respond& respond) { handle(request, respond); }) {
  folder.writePrivateFile(addressFile, address().hostAndPort() + "\n");
}

bool Admin::authorised(const Request& request) const {
  constexpr std::string_view scheme = "bearer ";
  const std::string_view given = request.authorization;
  return given.size() == scheme.size() + token_.size() &&
         lowerCase(given.substr(0, scheme.size())) == scheme &&
         CRYPTO_memcmp(&given[scheme.size()], token_.data(), token_.size()) == 0;
}

void Admin::handle(const Request& request, const Server::Respond& respond) {
  const auto url = boost::urls::parse_origin_form(request.target);
  const std::string path = url ? url->path() : "";
  const bool get = request.method == "GET";
  if (get && path == "/healthz") {
    respond({200, "ok\n", "text/plain"});
  } else if (get && path == "/readyz") {
    respond(gateway_.ready() ? Response{200, "ready\n", "text/plain"}
                             : Response{503, "not ready\n", "text/plain"});
  } else if (!authorised(request)) {
    respond({401, errorJson(fmt::format("send the token from {} in the data folder, as Authorization: Bearer",
                                        tokenFile))});
  } else if (path == "/api/status") {
    respond(get ? Response{200, statusJson(gateway_.status())} : Response{405, errorJson("use GET")});
  } else if (path.starts_with("/api/queues/")) {
    serveQueue(gateway_, request.method, *url, respond);
  } else {
    respond({404, errorJson("there is no such route")});
  }
}

}  // namespace topicbridge::http
