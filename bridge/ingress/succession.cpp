#include "bridge/ingress/succession.h"

#include <algorithm>
#include <unordered_map>

#include "mappings/text/text.h"

namespace topicbridge {
namespace {

std::string routeKeyOf(const std::string& name) { return "route/" + name; }

// The reverse of Pattern::text(), for a pattern of either dialect.
Pattern patternSpelt(std::string_view text) {
  std::vector<Level> levels = Pattern::literal(text).levels();
  for (Level& level : levels) {
    if (level.text == "+") level = Level::one();
    if (level.text == "#") level = Level::many();
  }
  return Pattern(std::move(levels));
}

// What a route reads and writes.
struct RouteShape {
  std::string readAddress;
  Pattern read;
  std::string writeAddress;
  Pattern written;

  [[nodiscard]] bool overlaps(const RouteShape& other) const {
    return readAddress == other.readAddress && writeAddress == other.writeAddress &&
           read.overlaps(other.read) && written.overlaps(other.written);
  }
};

std::optional<RouteShape> recordedShapeOf(Store& store, const QueueDefinition& route) {
  const auto fingerprint = store.get(routeKeyOf(route.name));
  if (!fingerprint) return std::nullopt;
  std::string_view lines = *fingerprint;
  takeUntil(lines, '\n');  // The names of its links.
  return RouteShape{std::string(takeUntil(lines, '\n')), patternSpelt(takeUntil(lines, '\n')),
                    std::string(takeUntil(lines, '\n')), patternSpelt(lines)};
}

}  // namespace

void recordRoutes(Store& store, const Plan& plan, const Plan* recorded) {
  std::unordered_map<RouteId, std::string_view> known;
  if (recorded != nullptr) {
    for (const Route& route : recorded->routes) known.emplace(route.id, route.fingerprint);
  }
  for (const Route& route : plan.routes) {
    if (known[route.id] == route.fingerprint) continue;
    if (store.get(routeKeyOf(route.name)) != route.fingerprint)
      store.put(routeKeyOf(route.name), route.fingerprint);
  }
}

void forgetRoute(Store& store, const std::string& name) { store.put(routeKeyOf(name), std::nullopt, false); }

std::vector<const Route*> successorsOf(Store& store, const Plan& plan, const QueueDefinition& old) {
  std::vector<const Route*> successors;
  if (plan.routeNamed(old.name) != nullptr) return successors;
  const auto shape = recordedShapeOf(store, old);
  if (!shape) return successors;
  // A source link that is gone may have been renamed too.
  const auto from = plan.find(old.from);
  for (const Route& route : plan.routes) {
    if (route.from == from.value_or(route.from) && plan.links[route.to].name == old.to &&
        shape->overlaps({route.readAddress, route.renaming.from(), route.writeAddress, route.written()}))
      successors.push_back(&route);
  }
  return successors;
}

bool shareTopics(Store& store, const QueueDefinition& one, const QueueDefinition& other) {
  if (one.from != other.from || one.to != other.to) return false;
  const auto first = recordedShapeOf(store, one);
  const auto second = recordedShapeOf(store, other);
  return first && second && first->overlaps(*second);
}

}  // namespace topicbridge
