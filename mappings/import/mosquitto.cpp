#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "mappings/import/importers.h"
#include "mappings/import/mosquitto_links.h"
#include "mappings/read/settings.h"
#include "mappings/text/text.h"

namespace topicbridge::importing {
namespace {

// Connections whose own names are legal and free keep them; the others are named afterwards.
std::vector<std::string> nameConnections(const std::vector<Block>& connections, Names& names,
                                         Diagnostics& diagnostics) {
  std::vector<std::string> chosen;
  for (const Block& connection : connections) {
    const std::string name = connection.opening.word();
    chosen.push_back(isName(name) && !names.isTaken(name) ? names.take(name, name) : "");
  }
  for (size_t at = 0; at < connections.size(); ++at) {
    if (!chosen[at].empty()) continue;
    const std::string name = connections[at].opening.word();
    chosen[at] = names.take(name, "remote");
    diagnostics.warning(connections[at].opening.at,
                        fmt::format("the name {} is {}, so the link is called {}", inQuotes(name),
                                    isName(name) ? "taken" : "not legal here", inQuotes(chosen[at])),
                        "rename it before the first run, if you prefer another");
  }
  return chosen;
}

void addClientIds(std::vector<BrokerLink>& links, Diagnostics& diagnostics) {
  for (auto link = links.begin(); link != links.end(); ++link) {
    const std::optional<Setting> id = link->clientId;
    if (!id) continue;
    const auto rival = std::find_if(links.begin(), link, [&](const BrokerLink& other) {
      return other.clientId && other.clientId->value == id->value &&
             shareBroker(other.endpoints, link->endpoints);
    });
    if (rival == link) {
      link->draft.lines.push_back("client_id: " + yamlText(id->value));
    } else {
      diagnostics.warning(id->at,
                          fmt::format("link {} has this client id on the same broker, so it is left out",
                                      inQuotes(rival->draft.name)),
                          "give the link a `client_id` of its own, or let the gateway choose");
    }
  }
}

// Connections to one address may be different tenants, so they get one domain only if one would read back the
// other's unmarked copies. The local link is the last of `links`.
void joinDomains(std::vector<BrokerLink>& links, const std::vector<Topics>& topics,
                 Diagnostics& diagnostics) {
  std::vector<size_t> domains;
  for (size_t at = 0; at < topics.size(); ++at) {
    const BrokerLink& link = links[at];
    domains.push_back(at);
    if (shareBroker(link.endpoints, links.back().endpoints)) {
      diagnostics.warning(
          link.at, "this connection leads back to the local broker, and no mapping takes its copies further",
          "if the local broker is at another address, correct the local link's `url`");
    }
    bool warned = false;
    for (size_t other = 0; other < at; ++other) {
      if (!shareBroker(link.endpoints, links[other].endpoints) ||
          !(topics[at].feeds(topics[other]) || topics[other].feeds(topics[at])))
        continue;
      if (!link.isVersion5 || !links[other].isVersion5)
        std::ranges::replace(domains, size_t{domains[at]}, size_t{domains[other]});
      if (std::exchange(warned, true)) continue;
      diagnostics.warning(link.at,
                          fmt::format("this connection and {} reach one broker, and messages sent through "
                                      "one no longer come back through the other",
                                      inQuotes(links[other].draft.name)),
                          "none is needed, unless local subscribers relied on the round trip");
    }
  }
  for (size_t at = 0; at < domains.size(); ++at) {
    if (std::ranges::count(domains, domains[at]) > 1)
      links[at].draft.lines.push_back("domain: " + yamlText(links[domains[at]].draft.name));
  }
}

}  // namespace

std::optional<std::string> fromMosquitto(std::string bytes, const std::filesystem::path& file,
                                         Diagnostics& diagnostics) {
  const MosquittoFile parsed = readMosquittoFile(std::move(bytes), file, diagnostics);
  if (parsed.connections.empty()) {
    if (diagnostics.errors() == 0)
      diagnostics.error({}, "there is no bridge here",
                        "name the file that has the `connection` lines; it is often in conf.d");
    return std::nullopt;
  }
  Names linkNames;
  linkNames.take("bus", "bus");
  const std::vector<std::string> names = nameConnections(parsed.connections, linkNames, diagnostics);
  const std::string localName =
      linkNames.take(linkNames.isTaken("local") ? "local-broker" : "local", "local");

  std::vector<Topics> topics;
  topics.reserve(parsed.connections.size());
  for (const Block& connection : parsed.connections) {
    topics.emplace_back(connection, diagnostics);
    if (connection.topics.empty())
      diagnostics.warning(connection.opening.at, "this connection has no `topic` line",
                          "add a mapping, or remove the link");
  }
  LinkMaker maker(parsed, diagnostics);
  const BrokerLink local = maker.local(localName, std::ranges::max_element(topics, {}, &Topics::qos)->qos());
  std::vector<BrokerLink> links;
  links.reserve(names.size() + 1);
  for (size_t at = 0; at < names.size(); ++at)
    links.push_back(maker.remote(names[at], parsed.connections[at], topics[at], local));
  links.push_back(local);
  joinDomains(links, topics, diagnostics);
  std::ranges::rotate(links, links.end() - 1);
  addClientIds(links, diagnostics);
  if (diagnostics.errors() > 0) return std::nullopt;

  Draft draft{
      "Made by `topicbridge import mosquitto`. Take the bridges out of Mosquitto before running this."};
  for (const BrokerLink& link : links) draft.links.push_back(link.draft);
  Names mappingNames;
  for (size_t at = 0; at < names.size(); ++at) {
    for (DraftMapping& mapping : topics[at].mappings(localName, names[at], mappingNames, diagnostics))
      draft.mappings.push_back(std::move(mapping));
  }
  return yamlOf(draft, diagnostics);
}

}  // namespace topicbridge::importing
