#include "bridge/core.h"

#include "bridge/hash.h"

namespace topicbridge {
namespace {

// Made at the first start, of that many random 64-bit words.
std::string randomSetting(Store& store, const char* key, int words) {
  if (auto known = store.get(key)) return *known;
  std::string value;
  for (; words > 0; --words) appendHex(value, randomNumber());
  store.put(key, value);
  return value;
}

}  // namespace

Core::Core(Loop& eventLoop, const DataFolder& folder, const Config& config)
    : loop(eventLoop),
      gateway(config.gateway),
      maxHops(config.maxHops),
      plan(config),
      router(plan),
      store(loop, folder, config.maxStore),
      mark(randomSetting(store, "mark", 1)),
      queues(store),
      deadLetters(queues, counters),
      bus(loop, plan, gateway, queues, deadLetters, counters),
      trimmer(queues, counters) {
  router.obey(bus);
  router.signRepliesWith(randomSetting(store, "reply_secret", 4));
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
  bus.temporaries.collect();
}

}  // namespace topicbridge
