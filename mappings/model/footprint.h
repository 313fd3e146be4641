#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "mappings/model/plan.h"

// Which routes to one link must keep their copies in one order, and which may pass each other.
namespace topicbridge {

// What a route reads and writes, as far as the order of its copies goes.
struct Footprint {
  // Topics, or fixed addresses in the form of topics.
  struct Area {
    Pattern pattern;
    bool isQueue = false;
    bool operator==(const Area&) const = default;
  };

  std::string from;  // The source link. Empty if nothing is known of the route.
  Area read;
  std::vector<Pattern> excluded;
  Area written;
  bool keyed = false;    // A mapping gives its copies their key.
  bool fixed = false;    // It writes to fixed addresses, or to logs, between which there is no order.
  bool partial = false;  // It may take only some of the messages of one source topic or partition.

  bool operator==(const Footprint&) const = default;
};

// Compares the routes that lead to one link.
class LinkOrder {
 public:
  // If more pairs than this would have to be compared, the link keeps one order for all its routes.
  static constexpr size_t maxComparisons = 500'000;

  LinkOrder(const Plan& plan, size_t link);

  [[nodiscard]] Footprint footprintOf(const Route& route);
  // Takes each route's footprints, of which it has several if an edit has changed it under a backlog. Gives
  // each route the index of one route of its group. Routes of different groups may pass each other.
  [[nodiscard]] std::vector<size_t> groupsOf(const std::vector<std::vector<Footprint>>& routes);

 private:
  const std::set<size_t>& upstreamOf(size_t domain);
  bool shareSource(const Footprint& one, const Footprint& other);
  bool shareOrder(const Footprint& one, const Footprint& other);

  const Plan& plan_;
  size_t target_;  // The link's domain.
  // For each domain, the domains that have a route to it, and whether such a route sets a key.
  std::map<size_t, std::map<size_t, bool>> feeders_;
  std::map<size_t, std::set<size_t>> upstream_;
  std::map<std::string, size_t, std::less<>> domainOfName_;
};

}  // namespace topicbridge
