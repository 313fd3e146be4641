#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "mappings/model/bus_link.h"
#include "mappings/read/section_readers.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

using namespace std::chrono_literals;

struct Match {
  const LinkKind* kind;
  const Scheme* scheme;
};

Match findScheme(const std::string& name, const std::vector<LinkKind>& kinds) {
  std::vector<std::string> names;
  for (const LinkKind& kind : kinds) {
    for (const Scheme& scheme : kind.schemes) {
      if (scheme.name == name) return {&kind, &scheme};
      names.push_back(scheme.name);
    }
  }
  throw Problem(fmt::format("this version does not support the scheme {}", inQuotes(name)),
                fmt::format("use one of: {}", fmt::join(names, ", ")));
}

Url parseLinkUrl(const std::string& text, const std::vector<LinkKind>& kinds) {
  for (const LinkKind& kind : kinds) {
    for (const Scheme& scheme : kind.schemes) {
      if (scheme.hostIsOptional && lowerCase(trimmed(text)) == scheme.name + "://") return {{{scheme.name}}};
    }
  }
  return parseUrl(text);
}

std::optional<Match> readUrls(const Field& urls, const std::vector<LinkKind>& kinds, LinkConfig& link) {
  std::optional<Match> first;
  for (const Field& field : urls.items()) {
    const auto text = field.text();
    if (!text) continue;
    try {
      Url url = parseLinkUrl(*text, kinds);
      const Match match = findScheme(url.endpoints.front().scheme, kinds);
      if (first && first->scheme != match.scheme) {
        throw Problem("the link's URLs differ in scheme", "give every fallback address the same scheme");
      }
      first = match;
      for (Endpoint& endpoint : url.endpoints) {
        endpoint.port = endpoint.port.value_or(match.scheme->defaultPort);
        link.endpoints.push_back(std::move(endpoint));
      }
      if (link.endpoints.size() > maxEndpoints) break;
      if (url.username) link.username = url.username;
      if (url.password) link.password = url.password;
    } catch (const Problem& problem) {
      field.error(problem.what(), problem.fix());
    }
  }
  if (link.endpoints.size() > maxEndpoints)
    urls.error(fmt::format("the link has more than {} hosts", maxEndpoints), "list fewer");
  if (urls && urls.items().empty()) urls.error("`url` is an empty list", "give the broker's URL");
  return first;
}

ProxyConfig parseProxy(const std::string& text) {
  const char* const form =
      "write http://host:port or http://user:password@host:port, with each % of the login as %25";
  Url url;
  try {
    url = parseUrl(text);
  } catch (const Problem& problem) {
    throw Problem(fmt::format("`proxy` cannot be read: {}", problem.what()), form);
  }
  Endpoint& endpoint = url.endpoints.front();
  if (endpoint.scheme != "http") {
    throw Problem(fmt::format("`proxy` takes an HTTP proxy, and not {}://", endpoint.scheme),
                  "write http://host:port; a link with TLS is still encrypted all the way to its broker");
  }
  if (url.endpoints.size() > 1 || endpoint.path.size() > 1)
    throw Problem("`proxy` has one host, and no path", form);
  endpoint.port = endpoint.port.value_or(80);
  return {endpoint, url.username, url.password};
}

void readLogin(Section& section, LinkConfig& link) {
  const Field username = section["username"];
  const Field password = section["password"];
  const Field passwordFile = section["password_file"];
  const bool hasPassword = password || passwordFile;
  if (hasPassword && !username && !link.username) {
    (password ? password : passwordFile).error("there is a password but no `username`", "add `username`");
  }
  if (password && passwordFile) passwordFile.error("the password is given twice", "keep one of the two keys");
  if (username) link.username = username.secret().value_or("");
  if (password) link.password = password.secret().value_or("");
  if (passwordFile) link.password = passwordFile.secretFromFile().value_or("");
}

void warnOfPlainLogin(const Field& urls, const LinkConfig& link) {
  const bool staysOnMachine = std::ranges::all_of(link.endpoints, &Endpoint::isLoopback) &&
                              (!link.proxy || link.proxy->endpoint.isLoopback());
  if (!link.username || link.tls || staysOnMachine || link.endpoints.front().host.empty()) return;
  urls.warning("its login leaves this machine without TLS, so others can read it",
               fmt::format("write {}s:// with the broker's TLS port", link.endpoints.front().scheme));
}

}  // namespace

LinkConfig readLink(const Field& field, const ReadOptions& options) {
  LinkConfig link;
  link.name = field.key();
  Section section(field);
  section.setSubject("link " + inQuotes(link.name));
  link.at = section.at();
  if (!isName(link.name))
    field.error(fmt::format("a link cannot be called {}", inQuotes(link.name)), nameRule);
  if (link.name == busName)
    field.error("the name \"bus\" belongs to the gateway's own bus", "rename the link");

  const Field urls = section.required("url", "\"mqtt://127.0.0.1:1883\"");
  const auto match = readUrls(urls, options.kinds, link);
  readLogin(section, link);
  link.domain = section["domain"].name().value_or("");
  link.echoTimeout = section["echo_timeout"].seconds(1s, 24h).value_or(link.echoTimeout);
  const Field clientId = section["client_id"];
  link.clientId = clientId.text().value_or("");
  if (!isPlainText(link.clientId) || link.clientId.size() > 1000) {
    clientId.error("`client_id` is over 1000 bytes or has a control character",
                   "choose a shorter id of printable characters");
  }
  link.tls = readLinkTls(section["tls"], options.reviewTls);
  // An empty value means no proxy, so that "${HTTPS_PROXY:-}" works with and without one.
  if (const Field proxy = section["proxy"]; const auto text = proxy.secret()) {
    if (!text->empty()) link.proxy = proxy.attempt([&] { return parseProxy(*text); });
  }

  if (match) {
    if (match->scheme->tls && !link.tls) link.tls.emplace();
    match->kind->configure(section, link);
    warnOfPlainLogin(urls, link);
  }
  // If the link's kind is unknown, so are its legal keys.
  if (match || !urls) section.finish();
  return link;
}

void tryClients(const Config& config, const std::vector<LinkKind>& kinds, Diagnostics& diagnostics) {
  std::vector<bool> isRead(config.links.size() + 1);
  std::vector<bool> isWritten = isRead;
  for (const MappingConfig& mapping : config.mappings) {
    isRead[mapping.from] = isWritten[mapping.to] = true;
    if (mapping.bidirectional) isRead[mapping.to] = isWritten[mapping.from] = true;
  }
  if (config.deadLetters) isWritten[config.deadLetters->link] = true;
  for (size_t index = 0; index < config.links.size(); ++index) {
    const LinkConfig& link = config.links[index];
    const auto tryClient = findScheme(link.endpoints.front().scheme, kinds).kind->tryClient;
    if (tryClient == nullptr) continue;
    Obstacle obstacle = isRead[index] ? tryClient(link, true) : Obstacle{};
    if (!obstacle && (isWritten[index] || !isRead[index])) obstacle = tryClient(link, false);
    if (obstacle)
      diagnostics.error(link.at, fmt::format("link {}: {}", inQuotes(link.name), obstacle.cause),
                        obstacle.fix);
  }
}

}  // namespace topicbridge
