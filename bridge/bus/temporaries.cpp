#include "bridge/bus/temporaries.h"

namespace topicbridge {

Temporaries::Temporaries(LocalQueues& queues, Subscriptions& subscriptions)
    : queues_(queues), subscriptions_(subscriptions) {
  for (const auto& [name, queue] : queues.all()) {
    if (isTemporaryQueue(name)) leftQueues_.insert(name);
  }
  for (const auto& [name, subscription] : subscriptions.all()) {
    if (!subscription.durable) leftSubscriptions_.insert(name);
  }
}

void Temporaries::leaveQueue(const std::string& name) {
  if (!collectQueue(name)) leftQueues_.insert(name);
}

void Temporaries::leaveSubscription(const std::string& name) {
  if (!collectSubscription(name)) leftSubscriptions_.insert(name);
}

void Temporaries::collect() {
  std::erase_if(leftSubscriptions_, [this](const std::string& name) { return collectSubscription(name); });
  std::erase_if(leftQueues_, [this](const std::string& name) { return collectQueue(name); });
}

bool Temporaries::collectQueue(const std::string& name) {
  try {
    if (LocalQueue* const queue = queues_.find(name)) queues_.remove(*queue, true);
    return true;
  } catch (const Refusal&) {
    return false;
  }
}

bool Temporaries::collectSubscription(const std::string& name) {
  Subscription* const subscription = subscriptions_.find(name);
  if (subscription == nullptr || subscription->durable) return true;
  if (queues_.find(subscription->destination)->inUse()) return false;
  subscriptions_.remove(*subscription);
  return true;
}

}  // namespace topicbridge
