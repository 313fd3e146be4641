#include "adapters/admin/http/admin.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "adapters/admin/http/admin_json.h"
#include "adapters/admin/http/routes.h"
#include "adapters/net/base64.h"
#include "adapters/net/descriptors.h"
#include "bridge/base/hash.h"
#include "mappings/text/text.h"
#include "mappings/text/text_file.h"

namespace topicbridge::http {
namespace {

constexpr size_t shortestToken = 32;

std::string tokenOf(const DataFolder& folder) {
  const std::filesystem::path file = folder.path() / tokenFile;
  std::string token = std::filesystem::exists(file) ? std::string(trimmed(readFile(file, kibibyte))) : "";
  if (token.size() < shortestToken) token = hex(randomNumber()) + hex(randomNumber()) + hex(randomNumber());
  folder.writePrivateFile(tokenFile, token + "\n");
  return token;
}

Response refusal(unsigned status, const Problem& problem) { return {status, responseTo(problem).body}; }

Response unknownCaller(const std::string& cause) {
  return refusal(
      401,
      Refusal(Reason::notAuthorized, cause,
              fmt::format("send a user's name and password as Authorization: Basic, or the token from {} "
                          "in the data folder as Authorization: Bearer",
                          tokenFile)));
}

// Returns the text that stands for {name}, if `path` matches `form`.
std::optional<std::string> nameIn(std::string_view path, std::string_view form) {
  constexpr std::string_view slot = "{name}";
  const size_t at = form.find(slot);
  if (at == std::string_view::npos) return path == form ? std::optional("") : std::nullopt;
  const std::string_view suffix = form.substr(at + slot.size());
  if (path.size() < at + suffix.size() || !path.starts_with(form.substr(0, at)) || !path.ends_with(suffix))
    return std::nullopt;
  return percentDecoded(path.substr(at, path.size() - at - suffix.size()));
}

std::string_view pathOf(const Exchange& exchange) {
  std::string_view target = exchange.request().target;
  return takeUntil(target, '?');
}

json::object sessionOf(const Call& call) {
  call.finishQuery();
  return {{"user", actorOf(call.user, *call.exchange).user}, {"role", nameOf(call.role())}};
}

// It ends every token of the user. Ending only one would need a list that grows with each logout.
void endSessions(Call& call) {
  call.finishQuery();
  if (call.user == administrator)
    throw Problem("the admin token has no session to end",
                  fmt::format("to replace the token, delete {} and restart the gateway", tokenFile));
  call.gateway.bus().authority.logOut(call.user);
  call.answerWhenStored("{}");
}

}  // namespace

Admin::Admin(Loop& loop, const Config& config, const DataFolder& folder, Gateway& gateway,
             const std::vector<ApiRoute>& moreRoutes, std::vector<Page> pages)
    : folder_(folder),
      gateway_(gateway),
      token_(tokenOf(folder)),
      sessions_(token_, gateway.bus().authority),
      routes_{{"GET", "/api/status", Role::viewer,
               [](Call& call) { call.answer(statusJson(call.gateway.status())); }},
              {"GET", "/api/session", Role::none,
               [](Call& call) { call.answer(json::serialize(sessionOf(call))); }},
              {"POST", "/api/session", Role::viewer, [this](Call& call) { startSession(call); }, "log in"},
              {"DELETE", "/api/session", Role::none, endSessions}},
      pages_(std::move(pages)),
      server_(
          loop, config.adminListen, config.adminTls,
          [&gateway] { return DescriptorShares::now(gateway.config().links.size()).admin; },
          [this](const auto& exchange) { handle(exchange); }) {
  for (const auto& routes : {producerRoutes(), consumerRoutes(), accountRoutes(), moreRoutes})
    routes_.insert(routes_.end(), routes.begin(), routes.end());
  renew(config);
  folder.writePrivateFile(addressFile, address().hostAndPort() + "\n");
}

void Admin::renew(const Config& config) {
  server_.listener().renew(config.adminTls);
  guard_ = BrowserGuard(config, server_.listener().certificate());
  if (config.adminTls) {
    folder_.writePrivateFile(certificateFile, server_.listener().certificate());
  } else {
    std::filesystem::remove(folder_.path() / certificateFile);
  }
}

const Page* Admin::pageOf(const Exchange& exchange) const {
  const auto page = std::ranges::find(pages_, pathOf(exchange), &Page::path);
  return page == pages_.end() || exchange.request().method != "GET" ? nullptr : &*page;
}

void Admin::handle(const std::shared_ptr<Exchange>& exchange) {
  const Request& request = exchange->request();
  const std::string_view path = request.method == "GET" ? pathOf(*exchange) : "";
  const Page* const page = pageOf(*exchange);
  std::string_view credentials = request.authorization;
  const std::string scheme = lowerCase(takeUntil(credentials, ' '));
  const auto foreignHost = guard_.foreignHost(request.provenance);
  if (const auto crossSite = guard_.crossSite(request.provenance, page != nullptr)) {
    gateway_.audit().add({actorOf("(unknown)", *exchange), "request", "", crossSite->what(), true});
    exchange->respond(refusal(403, *crossSite));
  } else if (path == "/healthz") {
    exchange->respond({200, "ok\n", "text/plain"});
  } else if (path == "/readyz") {
    exchange->respond(gateway_.ready() ? Response{200, "ready\n", "text/plain"}
                                       : Response{503, "not ready\n", "text/plain"});
  } else if (foreignHost && (scheme.empty() || isFromBrowser(request.provenance))) {
    // Clients other than browsers may use any host name, but must then log in, even for a page.
    exchange->respond(refusal(403, *foreignHost));
  } else if (page != nullptr && !foreignHost) {
    exchange->respond(page->make());
  } else if (scheme == "basic") {
    logIn(exchange, credentials);
  } else if (!scheme.empty()) {
    admitToken(exchange, scheme == "bearer" ? credentials : "");
  } else {
    if (pathOf(*exchange).starts_with("/api/"))
      gateway_.audit().add(
          {actorOf("(unknown)", *exchange), "log in", "", "the request names no user", true});
    exchange->respond(unknownCaller("the request names no user"));
  }
}

void Admin::admitToken(const std::shared_ptr<Exchange>& exchange, std::string_view token) {
  if (isSameSecret(token, token_)) {
    serve(exchange, administrator);
  } else if (const auto user = sessions_.userOf(token, wallClockMs())) {
    serve(exchange, *user);
  } else {
    const std::string cause = "the token is wrong, or has expired";
    gateway_.audit().add({actorOf("(unknown)", *exchange), "log in", "", cause, true});
    exchange->respond(unknownCaller(cause));
  }
}

// A token cannot be traded for a new one, or it would never expire.
void Admin::startSession(Call& call) const {
  json::object session = sessionOf(call);
  if (!lowerCase(call.exchange->request().authorization).starts_with("basic "))
    throw Problem("a session starts with a password",
                  "send a user's name and password as Authorization: Basic");
  session["token"] = sessions_.tokenFor(call.user, wallClockMs());
  call.answer(json::serialize(session));
}

void Admin::logIn(const std::shared_ptr<Exchange>& exchange, std::string_view credentials) {
  const std::string login = fromBase64(credentials).value_or("");
  std::string_view password = login;
  const std::string user(takeUntil(password, ':'));
  gateway_.logins().check(
      user, std::string(password), exchange->peer(), [this, exchange, user](Logins::Verdict verdict) {
        if (verdict == Logins::Verdict::accepted) {
          serve(exchange, user);
        } else if (verdict == Logins::Verdict::wrong) {
          exchange->respond(unknownCaller("the user's name or password is wrong"));
        } else if (verdict == Logins::Verdict::lockedOut) {
          exchange->respond(
              refusal(429, Refusal(Reason::notAuthorized, "too many logins from this address have failed",
                                   fmt::format("wait {} seconds", Logins::period.count()))));
        } else {
          exchange->respond(
              responseTo(Refusal(Reason::tooManyConnections, "too many logins are waiting", "try again")));
        }
      });
}

void Admin::serve(const std::shared_ptr<Exchange>& exchange, const std::string& user) {
  if (const Page* const page = pageOf(*exchange)) {
    exchange->respond(page->make());
    return;
  }
  std::vector<std::string> methods;
  for (const ApiRoute& route : routes_) {
    const auto name = nameIn(pathOf(*exchange), route.path);
    if (!name) continue;
    methods.push_back(route.method);
    if (route.method != exchange->request().method) continue;
    const auto call = std::make_shared<Call>(gateway_, route, exchange, user, *name);
    call->attempt([&] {
      call->require(route.role);
      route.serve(*call);
    });
    return;
  }
  exchange->respond(methods.empty() ? refusal(404, {"the HTTP API has no such route",
                                                    "see the routes in docs/reference/http.md"})
                                    : refusal(405, {"this route does not accept that HTTP method",
                                                    fmt::format("use {}", fmt::join(methods, " or "))}));
}

}  // namespace topicbridge::http
