#pragma once

#include <boost/json/object.hpp>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bridge/bus/bus.h"

namespace topicbridge::console {

// One page of one node of the topic tree: the node's child levels, and the entries at the node itself. The
// caller adds every route, topic object and subscription, in any order. The listing keeps only the page, and
// no pointers into the plan or the bus.
class TopicListing {
 public:
  struct Query {
    std::optional<std::string> path;  // Nothing for the root.
    std::string contains;  // A piece of the name or the pattern, in any case, or a topic that matches.
    std::optional<std::string> afterLevel;
    std::optional<std::string> afterEntry;
    size_t limit = 0;  // Applies to levels and to entries separately.
  };

  explicit TopicListing(Query query);

  void addRoute(const Plan& plan, const Route& route);
  void addTopicObject(const Definition& object);
  void addSubscription(const Subscription& subscription);

  [[nodiscard]] std::string json() const;

 private:
  struct Branch {
    size_t subscriptions = 0;  // At this level or below it.
    bool hasLevels = false;
  };

  // Counts an item under its branch. Returns true if the item is at the listed node itself.
  bool place(const Pattern& pattern, std::string_view name, std::string_view topic, bool subscribes);
  // Returns the item's JSON entry, or null if the item is not on this page.
  boost::json::object* entryFor(std::string_view kind, std::string_view name, std::string_view topic);

  Query query_;
  std::string piece_;  // `contains` in lower case.
  std::vector<std::string> path_;
  size_t subscriptions_ = 0;
  // Each map keeps up to one item more than the limit, which shows that another page follows.
  std::map<std::string, Branch, std::less<>> branches_;
  std::map<std::string, boost::json::object, std::less<>> entries_;
};

}  // namespace topicbridge::console
