#include "bridge/core.h"

#include "bridge/hash.h"

namespace topicbridge {
namespace {

std::string markOf(Store& store) {
  if (auto known = store.get("mark")) return *known;
  std::string mark = hex(randomNumber());
  store.put("mark", mark);
  return mark;
}

}  // namespace

Core::Core(Loop& eventLoop, const DataFolder& folder, const Config& config)
    : loop(eventLoop),
      gateway(config.gateway),
      maxHops(config.maxHops),
      plan(config),
      router(plan),
      store(loop, folder, config.maxStore),
      mark(markOf(store)),
      queues(store),
      deadLetters(queues, counters),
      bus(loop, plan, gateway, queues, deadLetters, counters),
      trimmer(queues, counters) {
  router.obey(bus);
  for (const Route& route : plan.routes) {
    Queue& queue =
        queues.open({route.name, route.mapping, plan.links[route.from].name, plan.links[route.to].name});
    queue.limits = route.limits;
    if (queue.limits.dropOldest) trimmer.watch(queue);
    queueOfRoute.push_back(&queue);
  }
  for (const LinkConfig& link : plan.links) ledgerOfLink.emplace_back(store, link.name, link.echoTimeout);
  for (const Queue* queue : queues.all()) {
    if (queue->definition.name != deadLetterQueue && !Queues::isDiscarded(*queue))
      counters.recovered += queue->depth;
  }
}

}  // namespace topicbridge
