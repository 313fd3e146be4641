#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "mappings/model/config.h"

namespace topicbridge {

// One direction of a mapping.
struct Route {
  RouteId id = 0;  // Set by the routing table.
  std::string mapping;
  Position at;
  size_t from = 0;  // `from` and `to` index Plan::links.
  size_t to = 0;
  bool twoWay = false;
  bool returning = false;  // Runs from the mapping's `to` side to its `from` side.
  Renaming renaming;
  std::vector<Pattern> exclude;  // Written as topics of the mapping's `from` side.
  Selector selector;
  std::string types;         // A type list; see value.h.
  std::string readAddress;   // Empty if the route reads topics, and not a fixed address.
  std::string writeAddress;  // As it was written, if it is a template.
  Shaping shaping;           // Empty for a returning route.
  Form reads;
  Form writes;
  Start start;
  bool exactlyOnce = false;
  bool fromGateway = false;
  bool unbuffered = false;
  QueueLimits limits;
  // After an edit, the route is recognised by `name` if its topics changed, or by `fingerprint` if renamed.
  std::string name;
  std::string fingerprint;

  // The topics that its copies can have.
  [[nodiscard]] const Pattern& written() const {
    return shaping.topic ? shaping.topicOutline : renaming.to();
  }
};

// Where messages go: the links, grouped in domains, and the routes between them.
struct Plan {
  explicit Plan(const Config& config);

  // Whether the route's copies carry a marker, which records where they have been.
  [[nodiscard]] bool carriesMarker(const Route& route) const {
    return route.to == bus() || route.writes.format == Format::rfh2 ||
           (route.writes.format == Format::native && links[route.to].capabilities.properties);
  }

  // Whether `reader` would read what `writer` writes, if both were in one domain. A template counts as any
  // place.
  [[nodiscard]] bool bringsBack(const Route& writer, const Route& reader) const;

  // Whether the link's subscriptions belong to the whole group, so that this member must not remove them.
  [[nodiscard]] bool leavesToGroup(size_t link) const {
    return !group.name.empty() && !(group.shares() && links[link].capabilities.sessionPerMember);
  }
  // Whether some route from the link has `buffer: none`.
  [[nodiscard]] bool isUnbuffered(size_t link) const;

  [[nodiscard]] size_t bus() const { return links.size() - 1; }
  [[nodiscard]] std::vector<size_t> routesFrom(size_t link) const;
  [[nodiscard]] std::optional<size_t> find(std::string_view link) const;
  [[nodiscard]] const Route* routeNamed(std::string_view name) const;

  // Removes the routes into a link. The routes from it stay, to drain what its broker still holds.
  void retire(size_t link);
  [[nodiscard]] bool isRetiring(size_t link) const { return retiring.contains(link); }

  std::vector<LinkConfig> links;  // The last is the bus.
  std::vector<size_t> domainOf;   // Per link, the first link of its domain.
  std::vector<Route> routes;      // The returning route of a two-way pair follows its partner.
  std::set<size_t> retiring;
  GroupConfig group;
  std::optional<DeadLetterConfig> deadLetters;
};

}  // namespace topicbridge
