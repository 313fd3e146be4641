#pragma once

#include <set>
#include <string>

#include "bridge/bus/subscriptions.h"

namespace topicbridge {

// Removes the temporary queues and non-durable subscriptions that their applications have left, once no
// consumer or transaction holds them. Those of an earlier run count as left.
class Temporaries {
 public:
  Temporaries(LocalQueues& queues, Subscriptions& subscriptions);

  void leaveQueue(const std::string& name);
  void leaveSubscription(const std::string& name);
  // Call after each commit.
  void collect();

 private:
  // Each returns whether there is no more to do.
  bool collectQueue(const std::string& name);
  bool collectSubscription(const std::string& name);

  LocalQueues& queues_;
  Subscriptions& subscriptions_;
  std::set<std::string> leftQueues_;
  std::set<std::string> leftSubscriptions_;
};

}  // namespace topicbridge
