#pragma once

#include <set>
#include <vector>

#include "bridge/bus/dead_letters.h"
#include "bridge/ingress/order_groups.h"
#include "bridge/routing/routing_table.h"
#include "bridge/store/trimmer.h"

namespace topicbridge {

// The queue of every route that there has been in this run, and of earlier routes that still have a backlog.
// No queue is removed while the gateway runs, so work that is under way cannot lose its queue in a reload.
class RouteQueues {
 public:
  // Takes over the queues that the store has.
  RouteQueues(Queues& queues, Trimmer& trimmer, DeadLetters& deadLetters, RoutingTablePtr table);

  // Opens the queues of the table's routes, and gives them their limits and order groups.
  void setTable(RoutingTablePtr table);

  [[nodiscard]] Queue& of(const Route& route) const { return *byId_[route.id]; }
  [[nodiscard]] const std::vector<Queue*>& all() const { return all_; }
  // For a route that is made between two reloads.
  Queue& open(const QueueDefinition& definition);
  // A removed route's backlog, the routes that take over from it, and their own backlogs once they are
  // removed, are paused and resumed together, which keeps their order.
  void setPaused(Queue& queue, bool paused);
  // Lets routes pass each other once the backlog that tied them has gone. Returns whether anything may have
  // changed. Call about once a second.
  bool reviewOrder();
  // Updates each queue's rate of delivery. Call about once a second.
  void sampleRates(Clock::duration sinceLast);

 private:
  [[nodiscard]] bool leadsToRetiring(const Queue& queue) const;
  Queue& list(const QueueDefinition& definition);
  void markPaused(Queue& queue, bool paused);

  Queues& queues_;
  Trimmer& trimmer_;
  DeadLetters& deadLetters_;
  RoutingTablePtr table_;
  OrderGroups order_{queues_};
  std::vector<Queue*> byId_;
  std::vector<Queue*> all_;
  std::set<const Queue*> listed_;
};

}  // namespace topicbridge
