#include "bridge/runtime/deleted_links.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "bridge/base/log.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

const std::string abandonedPrefix = "abandoned/";

}  // namespace

DeletedLinks::DeletedLinks(Queues& queues, const RouteQueues& routes, DeadLetters& deadLetters)
    : queues_(queues), routes_(routes), deadLetters_(deadLetters) {
  for (const auto& [key, value] : queues.store().scan(abandonedPrefix))
    abandoned_.insert(key.substr(abandonedPrefix.size()));
  unswept_ = abandoned_;
}

std::map<std::string, DeletedLinks::Remains> DeletedLinks::remainsOutside(const Plan& plan) const {
  std::map<std::string, Remains> remains;
  for (const std::string& link : SourceState::links(queues_.store())) {
    if (!plan.find(link))
      remains[link].subscriptions = SourceState(queues_.store(), link).subscriptions().size();
  }
  for (const Queue* queue : routes_.all()) {
    if (queue->totalDepth + queue->forwarders == 0 || plan.find(queue->definition.to)) continue;
    remains[queue->definition.to].backlog += queue->totalDepth;
    remains[queue->definition.to].forwarders += queue->forwarders;
  }
  return remains;
}

std::optional<Problem> DeletedLinks::objectionTo(const Plan& plan, std::string_view command) const {
  std::vector<std::string> causes;
  std::string first;
  for (const auto& [link, remains] : remainsOutside(plan)) {
    if (abandoned_.contains(link) || !remains.any()) continue;
    std::vector<std::string> parts;
    if (remains.subscriptions > 0)
      parts.push_back(counted(remains.subscriptions, "subscription") + " at its broker");
    if (remains.backlog > 0) parts.push_back(counted(remains.backlog, "queued message"));
    if (remains.forwarders > 0)
      parts.push_back(counted(remains.forwarders, "subscription") + " of the bus with it as DESTQMGR");
    causes.push_back(
        fmt::format("link \"{}\" is deleted, but still has {}", link, fmt::join(parts, " and ")));
    if (first.empty()) first = link;
  }
  if (causes.empty()) return std::nullopt;
  return Problem(fmt::to_string(fmt::join(causes, "; ")),
                 fmt::format("with the link still declared, run `topicbridge retire {}`, and delete the link "
                             "once it is retired. Or `topicbridge {} --force` moves the backlog to the dead "
                             "letters, and leaves the subscriptions at the broker. If this config is for a "
                             "different gateway, give it its own `data` folder",
                             first, command));
}

void DeletedLinks::abandon(const Plan& plan) {
  std::erase_if(abandoned_, [&](const std::string& link) {
    if (!plan.find(link)) return false;
    queues_.store().put(abandonedPrefix + link, std::nullopt);
    unswept_.erase(link);
    return true;
  });
  for (const auto& [link, remains] : remainsOutside(plan)) {
    if (!abandoned_.insert(link).second) continue;
    unswept_.insert(link);
    queues_.store().put(abandonedPrefix + link, "");
    if (!remains.any()) continue;
    log::warning("link \"{}\" is deleted by force: {} become dead letters, and its broker may keep {}", link,
                 counted(remains.backlog, "queued message"), counted(remains.subscriptions, "subscription"));
  }
}

void DeletedLinks::sweep(const Links& links) {
  std::erase_if(unswept_, [&](const std::string& link) {
    const bool swept = !links.isClosing(link) && deadLetterSome(link);
    if (swept) forget(link);
    return swept;
  });
}

bool DeletedLinks::deadLetterSome(const std::string& link) {
  const std::string reason = fmt::format("link \"{}\" was deleted by force before it was delivered", link);
  size_t work = 0;
  bool fed = false;
  for (Queue* route : routes_.all()) {
    if (route->definition.to != link) continue;
    fed = fed || route->forwarders > 0;
    // Parked messages go first, since they are older.
    std::vector<Queue*> parts = route->children;
    parts.push_back(route);
    for (const Queue* part : parts) {
      for (QueueReader reader(queues_, *part); part->depth > 0;) {
        const auto item = work < maxWorkPerTurn ? reader.next() : std::nullopt;
        if (!item) return false;
        work += workOf(*item);
        queues_.settle(*item);
        queues_.addMessage(item->message());
        deadLetters_.add(route->definition, decodeCopy(item->copy()), reason);
      }
    }
  }
  return !fed;
}

void DeletedLinks::forget(const std::string& link) {
  Replay::forget(queues_.store(), link);
  SourceState state(queues_.store(), link);
  // If the link comes back, it removes what it has left at its broker.
  if (!state.subscriptions().empty()) return;
  state.clear();
  queues_.store().put(abandonedPrefix + link, std::nullopt);
  abandoned_.erase(link);
}

}  // namespace topicbridge
