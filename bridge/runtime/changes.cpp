#include "bridge/runtime/changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "bridge/ingress/succession.h"
#include "mappings/model/bus_link.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

std::string summaryOf(const MappingConfig& mapping, const Config& config) {
  const auto nameOf = [&](size_t link) {
    return link < config.links.size() ? config.links[link].name : std::string(busName);
  };
  return fmt::format("{} from {} to {}{}", mapping.renaming.from().text(), nameOf(mapping.from),
                     nameOf(mapping.to), mapping.bidirectional ? " and back" : "");
}

std::string whereIs(const LinkConfig& link) {
  return fmt::format("{}://{}", link.endpoints.front().scheme, link.endpoints.front().hostAndPort());
}

class Comparison {
 public:
  Comparison(Queues& queues, const RouteQueues& routes, const Links& links, const Config& old,
             const Plan& oldPlan, const Config& next, const RoutingTable& table)
      : queues_(queues),
        routes_(routes),
        links_(links),
        old_(old),
        oldPlan_(oldPlan),
        next_(next),
        table_(table),
        plan_(table.plan()) {
    for (const Queue* queue : routes.all()) {
      if (queue->totalDepth == 0) continue;
      backlogOfLink_[queue->definition.to].push_back(queue);
      backlogOfMapping_[queue->definition.mapping].push_back(queue);
    }
  }

  ConfigChanges run() {
    compareSettings();
    compareLinks();
    compareMappings();
    for (const Queue* queue : routes_.all()) notePause(*queue);
    for (size_t link = 0; link < plan_.bus(); ++link) compareSubscriptions(link);
    for (const Queue* queue : affected_) changes_.queued += queue->totalDepth;
    return std::move(changes_);
  }

 private:
  std::uint64_t affect(const std::vector<const Queue*>& queues) {
    std::uint64_t depth = 0;
    for (const Queue* queue : queues) depth += queue->totalDepth;
    affected_.insert(queues.begin(), queues.end());
    return depth;
  }

  void compareSettings() {
    for (const auto& [name, differs] :
         {std::pair{"admin", old_.adminDigest != next_.adminDigest},
          {"bus", old_.listener.digest != next_.listener.digest},
          {"dead_letters", old_.deadLettersDigest != next_.deadLettersDigest},
          {"log", old_.log.level != next_.log.level || old_.log.json != next_.log.json},
          {"max_hops", old_.maxHops != next_.maxHops},
          {"max_store", old_.maxStore != next_.maxStore}}) {
      if (differs) changes_.list.push_back({"change", "setting", name});
    }
  }

  void compareLinks() {
    for (const LinkConfig& link : next_.links) {
      const auto before = std::ranges::find(old_.links, link.name, &LinkConfig::name);
      if (before == old_.links.end()) {
        changes_.list.push_back({"add", "link", link.name, whereIs(link), affect(backlogOfLink_[link.name])});
      } else if (before->digest != link.digest) {
        const std::string effect =
            plan_.isRetiring(&link - next_.links.data())
                ? fmt::format("it stays retired until `topicbridge retire {} --cancel`", link.name)
                : "it connects again, and keeps its backlog";
        changes_.list.push_back({"change", "link", link.name, effect, affect(backlogOfLink_[link.name])});
        noteIfLeftBehind(*before, link);
      }
    }
    for (const LinkConfig& link : old_.links) {
      if (plan_.find(link.name)) continue;
      const std::uint64_t queued = affect(backlogOfLink_[link.name]);
      changes_.list.push_back(
          {"remove", "link", link.name, queued > 0 ? "its backlog becomes dead letters" : "", queued});
      if (const size_t left = SourceState(queues_.store(), link.name).subscriptions().size(); left > 0)
        changes_.notes.push_back(
            fmt::format("the broker of link \"{}\" keeps {}", link.name, counted(left, "subscription")));
    }
  }

  void noteIfLeftBehind(const LinkConfig& before, const LinkConfig& link) {
    const bool stays = link.capabilities.family() == before.capabilities.family() &&
                       std::ranges::count(link.endpoints, before.endpoints.front().hostAndPort(),
                                          &Endpoint::hostAndPort) > 0;
    const bool keepsId = link.clientId.empty() || link.clientId == before.clientId;
    if ((stays && keepsId) || SourceState(queues_.store(), link.name).subscriptions().empty()) return;
    changes_.notes.push_back(fmt::format(
        "link \"{0}\" has a new {1}, so its old subscriptions may stay behind at {2}; to remove them, run "
        "`topicbridge retire {0}` before such a change, and `topicbridge retire {0} --cancel` after it",
        link.name, keepsId ? "address" : "client id", whereIs(before)));
  }

  void compareMappings() {
    std::unordered_map<std::string_view, const MappingConfig*> before;
    for (const MappingConfig& mapping : old_.mappings) before[mapping.name] = &mapping;
    for (const MappingConfig& mapping : next_.mappings) {
      const auto known = before.extract(mapping.name);
      if (!known.empty() && known.mapped()->digest == mapping.digest) continue;
      ConfigChanges::Change& change = changes_.list.emplace_back(ConfigChanges::Change{
          known.empty() ? "add" : "change", "mapping", mapping.name, summaryOf(mapping, next_)});
      if (!known.empty()) change.queued = affect(backlogOfMapping_[mapping.name]);
      if (change.queued > 0) change.detail += "; messages that are already queued keep their old routing";
      noteLimit(mapping);
      for (const size_t link : {mapping.from, mapping.to}) {
        if (!plan_.isRetiring(link)) continue;
        changes_.notes.push_back(
            fmt::format("mapping \"{0}\" carries nothing until `topicbridge retire {1} --cancel`",
                        mapping.name, plan_.links[link].name));
      }
    }
    for (const auto& [name, mapping] : std::map(before.begin(), before.end())) {
      const auto& backlog = backlogOfMapping_[mapping->name];
      const bool deliverable = std::ranges::any_of(
          backlog, [&](const Queue* queue) { return plan_.find(queue->definition.to).has_value(); });
      changes_.list.push_back({"remove", "mapping", mapping->name,
                               deliverable ? "its backlog is still delivered" : "", affect(backlog)});
    }
  }

  void notePause(const Queue& queue) {
    const QueueDefinition& old = queue.definition;
    if (!queue.paused || plan_.routeNamed(old.name) != nullptr) return;
    const std::vector<const Route*> successors = successorsOf(queues_.store(), plan_, old);
    for (const Route* successor : successors) {
      const Route& route = *successor;
      if (const Queue* known = queues_.find(route.name); known != nullptr && known->paused) continue;
      changes_.notes.push_back(fmt::format(
          "route {0} is paused, so {1}, which takes over its topics, is paused too; `topicbridge resume {2}` "
          "delivers what they hold, in order",
          old.name, route.name, route.mapping));
    }
    if (!successors.empty() || !queue.planned) return;
    const bool waits = queue.totalDepth > 0 && plan_.find(old.to);
    changes_.notes.push_back(
        fmt::format("route {} is paused, and no route takes over its topics, so {}", old.name,
                    waits ? fmt::format("its backlog waits for `topicbridge resume {}`", old.mapping)
                          : "the pause ends with it"));
  }

  void noteLimit(const MappingConfig& mapping) {
    const QueueLimits& limits = mapping.limits;
    for (const Queue* queue : backlogOfMapping_[mapping.name]) {
      if (limits.dropOldest && (queue->totalDepth > limits.maxDepth || queue->totalBytes > limits.maxBytes))
        changes_.notes.push_back(fmt::format("{} is over its new limit, so its oldest messages are dropped",
                                             queue->definition.name));
    }
  }

  void compareSubscriptions(size_t link) {
    const std::string& name = plan_.links[link].name;
    const auto before = oldPlan_.find(name);
    const std::set<std::string> none;
    const std::set<std::string>& had = before ? links_[*before].wanted : none;
    const std::set<std::string>& wanted = Links::subscriptionsOf(table_, link);
    const auto list = [&](const char* action, const std::set<std::string>& these,
                          const std::set<std::string>& others) {
      std::vector<std::string> names;
      std::ranges::set_difference(these, others, std::back_inserter(names));
      for (const std::string& one : names)
        changes_.list.push_back({action, "subscription", one, "on " + name});
      return !names.empty();
    };
    const bool comes = list("subscribe", wanted, had);
    const bool goes = list("unsubscribe", had, wanted);
    if (before && links_[*before].out && !links_[*before].out->knowsOfSource() && comes &&
        !plan_.links[link].clientId.empty()) {
      changes_.notes.push_back(fmt::format(
          "link \"{}\" connects again to send, since its receiving side takes over the `client_id`", name));
    }
    if (before && comes && goes && !plan_.links[link].capabilities.history)
      noteIfMoved(*before, link, had, wanted);
  }

  // The new subscription is made before the old one goes.
  void noteIfMoved(size_t before, size_t link, const std::set<std::string>& had,
                   const std::set<std::string>& wanted) {
    std::set<std::string_view> untouched;
    for (const size_t id : plan_.routesFrom(link)) untouched.insert(plan_.routes[id].fingerprint);
    Plan staying = oldPlan_;
    std::erase_if(staying.routes, [&](const Route& route) { return !untouched.contains(route.fingerprint); });
    RoutingTable table(std::move(staying));
    links_.nameSubscriptions(table);
    const bool moves = std::ranges::any_of(
        Links::subscriptionsOf(table, before),
        [&](const std::string& own) { return had.contains(own) != wanted.contains(own); });
    if (!moves) return;
    changes_.notes.push_back(
        fmt::format("on link \"{}\", overlapping mappings share one subscription, which is replaced; what is "
                    "published in that moment may come twice",
                    plan_.links[link].name));
  }

  Queues& queues_;
  const RouteQueues& routes_;
  const Links& links_;
  const Config& old_;
  const Plan& oldPlan_;
  const Config& next_;
  const RoutingTable& table_;
  const Plan& plan_;
  std::map<std::string, std::vector<const Queue*>> backlogOfLink_;
  std::map<std::string, std::vector<const Queue*>> backlogOfMapping_;
  std::set<const Queue*> affected_;
  ConfigChanges changes_;
};

}  // namespace

ConfigChanges compare(Queues& queues, const RouteQueues& routes, const Links& links, const Config& old,
                      const Plan& oldPlan, const Config& next, const RoutingTable& nextTable) {
  return Comparison(queues, routes, links, old, oldPlan, next, nextTable).run();
}

}  // namespace topicbridge
