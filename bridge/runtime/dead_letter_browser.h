#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "bridge/ingress/intake.h"

namespace topicbridge {

// Finds dead letters, and retries or removes them.
class DeadLetterBrowser {
 public:
  // An empty filter takes every letter.
  struct Filter {
    std::string route;   // The name of a route or of a mapping.
    std::string reason;  // A piece of the reason, in any letter case.
    std::set<Sequence> ids;
    Sequence through = UINT64_MAX;  // No later letter is taken.
  };
  // A walk over the letters that were there when it began, oldest first.
  struct Walk {
    Filter filter;
    Sequence after = 0;
    Sequence through = 0;
    bool done = false;
  };
  using Letter = Consumers::Found;

  // `requeued` runs when a route's queue has been given a letter.
  DeadLetterBrowser(const RoutingTablePtr& table, Queues& queues, RouteQueues& routes, Bus& bus,
                    Intake& intake, Counters& counters, Task requeued)
      : table_(table),
        queues_(queues),
        routes_(routes),
        bus_(bus),
        intake_(intake),
        counters_(counters),
        requeued_(std::move(requeued)) {}

  // MAPPING:FROM>TO, or only the source's name for a letter that no mapping has made.
  static std::string routeOf(const Copy& copy);

  [[nodiscard]] Walk begin(Filter filter, Sequence after = 0) const;
  // Visits some more, until `visit` returns false. Take the next step only after a commit.
  void step(Walk& walk, const std::function<bool(const Letter&)>& visit);

  // Call these two only for a letter that is being visited. retry() returns the reason if the letter stays.
  std::string retry(const Letter& letter);
  void purge(const Letter& letter);

 private:
  [[nodiscard]] LocalQueue& queue() const { return *bus_.queues.find(deadLetterQueue); }
  std::string requeue(const Item& item, const Failure& failure, Copy copy);
  std::string putBack(const Item& item, std::string_view queue, const Copy& copy);
  std::string routeAgain(const Item& item, const Failure& failure, const Resumption& resumption);

  const RoutingTablePtr& table_;
  Queues& queues_;
  RouteQueues& routes_;
  Bus& bus_;
  Intake& intake_;
  Counters& counters_;
  Task requeued_;
  bool hasRequeued_ = false;
};

}  // namespace topicbridge
