#include "bridge/ingress/route_queues.h"

#include "bridge/base/log.h"
#include "bridge/ingress/succession.h"

namespace topicbridge {
namespace {

const std::string pausedPrefix = "paused/";

}  // namespace

RouteQueues::RouteQueues(Queues& queues, Trimmer& trimmer, DeadLetters& deadLetters, RoutingTablePtr table)
    : queues_(queues), trimmer_(trimmer), deadLetters_(deadLetters), table_(std::move(table)) {
  const Plan& plan = table_->plan();
  std::set<std::string> planned;
  for (const Route& route : plan.routes) planned.insert(route.name);
  if (plan.deadLetters) planned.insert(DeadLetters::outletTo(plan.links[plan.deadLetters->link].name).name);
  for (Queue* queue : queues.all()) {
    if (queue->parent != nullptr && queue->depth == 0) queues.remove(*queue);
  }
  const StateEntries paused = queues.store().scan(pausedPrefix);
  for (Queue* queue : queues.all()) {
    const QueueDefinition& definition = queue->definition;
    if (queue->parent != nullptr || definition.to.empty()) continue;
    queue->paused = paused.contains(pausedPrefix + definition.name);
    const bool inUse = planned.contains(definition.name) || queue->forwarders > 0 || leadsToRetiring(*queue);
    // A paused queue stays, since setTable() may pass its pause on to a successor.
    if (!inUse && queue->totalDepth == 0 && !queue->paused) {
      forgetRoute(queues.store(), definition.name);
      queues.remove(*queue);
      continue;
    }
    list(definition);
    if (inUse || queue->totalDepth == 0) continue;
    log::warning("mapping \"{}\" ({} to {}) is no longer configured, and has {} messages queued",
                 definition.mapping, definition.from, definition.to, queue->totalDepth);
  }
  setTable(table_);
}

// The plan lacks a route to a retiring link, but the route's mapping may still be configured.
bool RouteQueues::leadsToRetiring(const Queue& queue) const {
  const auto link = table_->plan().find(queue.definition.to);
  return link && table_->plan().isRetiring(*link);
}

void RouteQueues::setTable(RoutingTablePtr table) {
  const RoutingTablePtr before = std::exchange(table_, std::move(table));
  const Plan& plan = table_->plan();
  std::vector<std::pair<Queue*, Rate>> rates;
  for (Queue* queue : all_) {
    if (queue->limits.maxRate) rates.emplace_back(queue, queue->limits.maxRate);
    queue->planned = false;
    queue->limits = {};
  }
  for (const Route& route : plan.routes) {
    Queue* const known = route.id < byId_.size() ? byId_[route.id] : nullptr;
    Queue& queue =
        known != nullptr
            ? *known
            : list({route.name, route.mapping, plan.links[route.from].name, plan.links[route.to].name});
    queue.planned = true;
    queue.limits = route.limits;
    if (queue.limits.dropOldest) trimmer_.watch(queue);
    byId_.resize(std::max<size_t>(byId_.size(), route.id + 1));
    byId_[route.id] = &queue;
  }
  queues_.history().configure(all_);
  recordRoutes(queues_.store(), plan, before == table_ ? nullptr : &before->plan());
  for (Queue* queue : all_) {
    if (!queue->paused || queue->planned) continue;
    for (const Route* successor : successorsOf(queues_.store(), plan, queue->definition))
      setPaused(of(*successor), true);
    if (queue->totalDepth + queue->forwarders == 0 && !leadsToRetiring(*queue)) markPaused(*queue, false);
  }
  deadLetters_.keep();
  if (const auto& outlet = plan.deadLetters) {
    const LinkConfig& link = plan.links[outlet->link];
    deadLetters_.sendThrough(list(DeadLetters::outletTo(link.name)), outlet->address,
                             link.capabilities.addresses);
  }
  order_.setPlan(plan, all_);
  order_.assign(*table_, all_, byId_);
  for (const auto& [queue, before] : rates) {
    if (queue->limits.maxRate != before) queue->nextSendAt = {};
  }
}

Queue& RouteQueues::open(const QueueDefinition& definition) {
  const size_t known = all_.size();
  Queue& queue = list(definition);
  if (all_.size() > known) order_.assign(*table_, all_, byId_);
  return queue;
}

bool RouteQueues::reviewOrder() {
  if (!order_.prune()) return false;
  order_.assign(*table_, all_, byId_);
  return true;
}

Queue& RouteQueues::list(const QueueDefinition& definition) {
  Queue& queue = queues_.open(definition);
  if (listed_.insert(&queue).second) all_.push_back(&queue);
  return queue;
}

void RouteQueues::markPaused(Queue& queue, bool paused) {
  queue.paused = paused;
  queues_.store().put(pausedPrefix + queue.definition.name,
                      paused ? std::optional<std::string>("") : std::nullopt);
}

void RouteQueues::setPaused(Queue& queue, bool paused) {
  if (queue.paused == paused) return;
  markPaused(queue, paused);
  Store& store = queues_.store();
  // A planned route has no successors, and an empty queue has nothing to keep in order.
  const auto isBacklog = [](const Queue* one) { return !one->planned && one->totalDepth > 0; };
  std::multimap<const Queue*, Queue*> successions;
  std::vector<Queue*> backlogs;
  std::ranges::copy_if(all_, std::back_inserter(backlogs), isBacklog);
  for (Queue* old : backlogs) {
    for (const Route* successor : successorsOf(store, table_->plan(), old->definition))
      successions.insert({{old, &of(*successor)}, {&of(*successor), old}});
  }
  for (std::vector<Queue*> changed{&queue}; !changed.empty();) {
    const Queue* const one = changed.back();
    changed.pop_back();
    const auto follow = [&](Queue* other) {
      if (other->paused != paused) markPaused(*changed.emplace_back(other), paused);
    };
    for (auto [at, end] = successions.equal_range(one); at != end; ++at) follow(at->second);
    for (Queue* other : backlogs) {
      if (isBacklog(one) && shareTopics(store, one->definition, other->definition)) follow(other);
    }
  }
}

void RouteQueues::sampleRates(Clock::duration sinceLast) {
  // A trickle is averaged, or its rate would be 0 at most times.
  constexpr double trickle = 2;
  constexpr double weight = 0.5;
  for (Queue* queue : all_) {
    Flow& flow = queue->flow;
    const double latest =
        static_cast<double>(flow.delivered - flow.sampled) / std::chrono::duration<double>(sinceLast).count();
    flow.sampled = flow.delivered;
    flow.rate += (std::max(latest, flow.rate) < trickle ? weight : 1) * (latest - flow.rate);
    if (latest > 0) flow.deliveredAt = queues_.clock().now();
    if (latest == 0 && flow.rate < 0.05) flow.rate = 0;
  }
}

}  // namespace topicbridge
