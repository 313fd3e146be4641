#include "mappings/model/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "mappings/model/bus_link.h"

namespace topicbridge {
namespace {

Route routeOf(const MappingConfig& mapping, const std::vector<LinkConfig>& links, bool returning) {
  Route route;
  route.mapping = mapping.name;
  route.at = mapping.at;
  route.from = returning ? mapping.to : mapping.from;
  route.to = returning ? mapping.from : mapping.to;
  route.twoWay = mapping.bidirectional;
  route.returning = returning;
  route.renaming = returning ? mapping.renaming.reversed() : mapping.renaming;
  route.exclude = mapping.exclude;
  route.selector = mapping.selector;
  route.types = mapping.types;
  route.readAddress = returning ? mapping.toAddress : mapping.fromAddress;
  route.writeAddress = returning ? mapping.fromAddress : mapping.toAddress;
  route.reads = returning ? mapping.toForm : mapping.fromForm;
  route.writes = returning ? mapping.fromForm : mapping.toForm;
  // A plain message needs no decoding, so it is read as a native one.
  if (route.reads.format == Format::plain) route.reads.format = Format::native;
  route.start = mapping.start;
  route.exactlyOnce = mapping.exactlyOnce;
  route.fromGateway = mapping.fromGateway;
  route.unbuffered = mapping.unbuffered;
  route.limits = mapping.limits;
  if (returning) {
    route.limits.maxRate = {};
  } else {
    route.shaping = mapping.shaping;
  }

  // A single topic written the broker's way, such as Kafka's orders.v1, is read as that address.
  const Capabilities& source = links[route.from].capabilities;
  const std::string topic = route.renaming.from().text();
  if (source.addresses && !source.queues && route.readAddress.empty() && route.renaming.from().isLiteral() &&
      !source.naming.readsAs(source.naming.spell(topic), topic)) {
    route.readAddress = source.naming.spell(topic);
  }

  const std::string direction = fmt::format("{}>{}", links[route.from].name, links[route.to].name);
  route.name =
      fmt::format("{}:{}{}", mapping.name, direction, returning && route.from == route.to ? ":back" : "");
  route.fingerprint = fmt::format("{}\n{}\n{}\n{}\n{}", direction, route.readAddress, topic,
                                  route.writeAddress, route.written().text());
  return route;
}

}  // namespace

Plan::Plan(const Config& config)
    : links(withBus(config.links)), group(config.group), deadLetters(config.deadLetters) {
  for (const LinkConfig& link : links) {
    const auto first = std::ranges::find_if(links, [&](const LinkConfig& other) {
      return &other == &link || (!link.domain.empty() && other.domain == link.domain);
    });
    domainOf.push_back(static_cast<size_t>(first - links.begin()));
  }
  for (const MappingConfig& mapping : config.mappings) {
    routes.push_back(routeOf(mapping, links, false));
    if (mapping.bidirectional) routes.push_back(routeOf(mapping, links, true));
  }
}

std::optional<size_t> Plan::find(std::string_view link) const {
  const auto found = std::ranges::find(links, link, &LinkConfig::name);
  return found == links.end() ? std::nullopt : std::optional<size_t>(found - links.begin());
}

const Route* Plan::routeNamed(std::string_view name) const {
  const auto found = std::ranges::find(routes, name, &Route::name);
  return found == routes.end() ? nullptr : &*found;
}

void Plan::retire(size_t link) {
  if (!retiring.insert(link).second) return;
  if (deadLetters && deadLetters->link == link) deadLetters.reset();
  // Routes from a shared source stay. Without them, this member would go on reading its share and drop
  // messages that the other members deliver. Such a source is retired too.
  const auto isShared = [this](size_t source) { return group.shares() && source != bus(); };
  std::erase_if(routes, [&](const Route& route) { return route.to == link && !isShared(route.from); });
  std::set<size_t> feeders;
  for (Route& route : routes) {
    if (route.from == link && !isShared(route.to)) route.twoWay = false;
    if (isShared(route.from) && domainOf[route.to] == domainOf[link]) feeders.insert(route.from);
  }
  for (const size_t feeder : feeders) retire(feeder);
}

bool Plan::bringsBack(const Route& writer, const Route& reader) const {
  if (writer.shaping.address || (writer.shaping.topic && writer.writeAddress.empty())) return true;
  if (writer.writeAddress.empty() && reader.readAddress.empty()) {
    return writer.renaming.to().overlaps(reader.renaming.from());
  }
  const Naming& naming = links[writer.to].capabilities.naming;
  if (writer.writeAddress.empty()) return writer.renaming.to().matches(naming.read(reader.readAddress));
  if (reader.readAddress.empty()) return reader.renaming.from().matches(naming.read(writer.writeAddress));
  return writer.writeAddress == reader.readAddress;
}

bool Plan::isUnbuffered(size_t link) const {
  return std::ranges::any_of(routes,
                             [&](const Route& route) { return route.from == link && route.unbuffered; });
}

std::vector<size_t> Plan::routesFrom(size_t link) const {
  std::vector<size_t> found;
  for (size_t id = 0; id < routes.size(); ++id) {
    if (routes[id].from == link) found.push_back(id);
  }
  return found;
}

}  // namespace topicbridge
