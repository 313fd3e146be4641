#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "bridge/bus/local_queues.h"
#include "bridge/bus/subscription.h"
#include "bridge/routing/routing_table.h"

namespace topicbridge {

// Stands for the mapping of the route by which subscriptions send to a link.
inline const std::string forwardingName = "(DESTQMGR)";

// The subscriptions of the bus. Changes throw Refusal.
class Subscriptions {
 public:
  using ByName = std::map<std::string, Subscription, std::less<>>;

  Subscriptions(const RoutingTablePtr& table, Queues& queues, const Topics& topics, LocalQueues& localQueues);

  // Creates the subscription, or replaces it and keeps its managed queue. Returns it if it is new or its
  // topics have changed, and otherwise null.
  Subscription* define(Definition definition);
  // Also removes the subscription's managed queue.
  void remove(Subscription& subscription);
  // Throws Refusal if a topic object forbids the subscription, with SUB or DURSUB.
  void requireAllowed(const Subscription& subscription) const;
  [[nodiscard]] Subscription* find(std::string_view name) { return findIn(byName_, name); }
  // SYSTEM.DEFAULT.SUB is not included; defaults() returns it.
  [[nodiscard]] const ByName& all() const { return byName_; }
  [[nodiscard]] const Definition& defaults() const { return defaults_; }
  [[nodiscard]] size_t countOf(const std::string& user) const;

  // The subscriptions that match the topic, oldest first. The result is valid until the next call.
  const std::vector<Subscription*>& match(std::string_view topic);
  // Removes expired subscriptions, and returns whether any was due. Call about once a second.
  bool expire();

  // Runs when a link's forwarding queue, for DESTQMGR, gets its first subscription.
  std::function<void(const Queue&)> onForwarding;

 private:
  void keepOrSetTopics(Definition& definition, const Subscription* old) const;
  void resolveLink(Definition& definition) const;
  void resolveQueue(Definition& definition, const Subscription* old) const;
  void requireUnused(const Subscription& subscription) const;
  Subscription& place(Subscription subscription);
  void unplace(Subscription& subscription);

  const RoutingTablePtr& table_;  // Always the current table.
  std::string gateway_;
  Queues& queues_;
  const Topics& topics_;
  LocalQueues& localQueues_;
  Definition defaults_;
  ByName byName_;
  TopicTree tree_;
  std::unordered_map<TopicTree::Id, Subscription*> byId_;
  TopicTree::Id lastId_ = 0;
  std::set<std::pair<std::int64_t, std::string>> expiring_;
  std::map<std::string, size_t> countOfUser_;
  std::vector<TopicTree::Id> matchedIds_;
  std::vector<Subscription*> matched_;
};

}  // namespace topicbridge
