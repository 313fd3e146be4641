#include "bridge/runtime/backlogs.h"

#include <fmt/ranges.h>

#include "mappings/text/text.h"

namespace topicbridge {

std::string adviceOn(const std::string& name, const std::vector<std::string>& known) {
  const auto meant = nearest(name, known);
  return meant ? "write " + *meant : "`topicbridge status` shows the names";
}

std::vector<Queue*> Backlogs::named(const std::string& name) const {
  std::vector<Queue*> found;
  std::vector<std::string> known;
  for (Queue* queue : routes_.all()) {
    if (!queue->planned && queue->totalDepth == 0 && queue->forwarders == 0) continue;
    const QueueDefinition& route = queue->definition;
    known.push_back(route.mapping);
    if (route.name == name || route.mapping == name) found.push_back(queue);
  }
  if (found.empty())
    throw Problem(fmt::format("there is no mapping or route {}", inQuotes(name)), adviceOn(name, known));
  return found;
}

Queue& Backlogs::oneNamed(const std::string& name) const {
  const std::vector<Queue*> found = named(name);
  if (found.size() == 1) return *found.front();
  std::vector<std::string> names;
  names.reserve(found.size());
  for (const Queue* queue : found) names.push_back("'" + queue->definition.name + "'");
  throw Problem(fmt::format("mapping {} has {} routes", inQuotes(name), found.size()),
                fmt::format("name one of them: {}", fmt::join(names, " or ")));
}

Search Backlogs::search(Search::Query query, Search::Cursor cursor) const {
  const auto hasName = [&](const auto& kept) {
    return kept.second.name == query.route || kept.second.mapping == query.route;
  };
  // A mistyped name must not look like a message that is not there.
  if (!query.route.empty() && cursor.part == Search::Part::routes && cursor.through == 0 &&
      std::ranges::none_of(queues_.history().routes(), hasName))
    std::ignore = named(query.route);
  return {table_, queues_, routes_, std::move(query), cursor};
}

const KeptRoute& Backlogs::historyOf(const Queue& route) const {
  const KeptRoute* const kept = route.planned ? queues_.history().find(route.keptAs) : nullptr;
  if (kept != nullptr) return *kept;
  throw Problem(fmt::format("route {} {}", route.definition.name,
                            route.planned ? "keeps no history" : "is not configured"),
                "give its mapping `keep`, as in `keep: 24h`, and reload; the history starts then");
}

void Backlogs::requireRoom(const Queue& route, std::uint64_t copies, std::uint64_t bytes) const {
  const char* const fix = "replay a shorter time, with --since and --until";
  if (route.totalDepth + copies > route.limits.maxDepth || route.totalBytes + bytes > route.limits.maxBytes) {
    throw Problem(fmt::format("{} of {} do not fit within the route's `max_depth` and `max_bytes`",
                              counted(copies, "message"), formatSize(bytes)),
                  fix);
  }
  const Store& store = queues_.store();
  if (store.excessOfHistory(2 * bytes) > store.usedBytes() - store.liveBytes())
    throw Problem(fmt::format("the store has no room to queue {} again", formatSize(bytes)), fix);
}

}  // namespace topicbridge
