#pragma once

#include <map>
#include <string>
#include <vector>

#include "bridge/routing/routing_table.h"
#include "bridge/store/queues.h"
#include "mappings/model/footprint.h"

namespace topicbridge {

// Gives each route's queue its order group and its rate. A backlog was made by the mappings as they were
// then, so the store remembers each route's footprints and rate for as long as it has copies that they apply
// to.
class OrderGroups {
 public:
  explicit OrderGroups(Queues& queues);

  // Call first, and after each reload, and then call assign(). `routes` has the queue of every route,
  // configured or not.
  void setPlan(const Plan& plan, const std::vector<Queue*>& routes);
  // Forgets what applied only to backlogs that have gone. Returns whether there was any, and so a need for
  // assign().
  bool prune();
  // `byId` has the queue of each configured route.
  void assign(const RoutingTable& table, const std::vector<Queue*>& routes, const std::vector<Queue*>& byId);

 private:
  struct Earlier {
    Footprint footprint;
    Sequence through = 0;  // The last entry that it applies to.
  };
  struct Record {
    Rate rate;
    std::optional<Footprint> current;  // Not set once the route is no longer configured.
    std::vector<Earlier> earlier;
  };

  static std::string encode(const Record& record);
  static Record decode(std::string_view bytes);
  // Returns whether the route has a footprint that it did not have before.
  bool update(const Queue& queue, const std::optional<Footprint>& footprint, const Rate& rate);
  void keepAheadOf(const std::vector<Footprint>& added, const Queue& queue, size_t& comparisons);
  [[nodiscard]] std::vector<Footprint> footprintsOf(const Queue& queue) const;

  Queues& queues_;
  std::map<std::string, Record, std::less<>> records_;  // By the route's name.
  bool mayPrune_ = true;                                // If not, no record has an earlier footprint.
};

}  // namespace topicbridge
