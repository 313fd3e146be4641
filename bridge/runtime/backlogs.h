#pragma once

#include <string>
#include <vector>

#include "bridge/ingress/intake.h"
#include "bridge/runtime/search.h"

namespace topicbridge {

// What operators do with the messages of routes: find them, send them again, and purge them. Whatever cannot
// be done throws Problem.
//
// Threading: use only on the loop.
class Backlogs {
 public:
  Backlogs(const RoutingTablePtr& table, Queues& queues, RouteQueues& routes, Trimmer& trimmer,
           Intake& intake)
      : table_(table), queues_(queues), routes_(routes), trimmer_(trimmer), intake_(intake) {}

  // The route of that name, or the routes of the mapping. Routes that are over and have no backlog are left
  // out.
  [[nodiscard]] std::vector<Queue*> named(const std::string& name) const;
  // As named(), but a mapping must have only one route.
  [[nodiscard]] Queue& oneNamed(const std::string& name) const;

  [[nodiscard]] Search search(Search::Query query, Search::Cursor cursor = {}) const;

  // The route's history, which it must have in order to be replayed.
  [[nodiscard]] const KeptRoute& historyOf(const Queue& route) const;
  // Refuses copies that would overfill the route or the store, or push their own history out.
  void requireRoom(const Queue& route, std::uint64_t copies, std::uint64_t bytes) const;
  void replay(const Search::Found& found, Queue& route) { intake_.replay(found.item, route); }

  // What purge() may take so that no later message goes.
  [[nodiscard]] Sequence lastSequence() const { return queues_.lastSequence(); }
  // Trimmer describes this.
  std::uint64_t purge(const Queue& route, Sequence through) { return trimmer_.purge(route, through); }

 private:
  const RoutingTablePtr& table_;
  Queues& queues_;
  RouteQueues& routes_;
  Trimmer& trimmer_;
  Intake& intake_;
};

// What to tell someone who has given a name that is not among the `known`.
std::string adviceOn(const std::string& name, const std::vector<std::string>& known);

}  // namespace topicbridge
