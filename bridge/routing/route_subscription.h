#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "mappings/model/config.h"

namespace topicbridge {

// Some routes, by their ids. The set stays valid across reloads.
class RouteSet {
 public:
  [[nodiscard]] bool contains(RouteId id) const { return id < flags_.size() && flags_[id]; }
  void set(RouteId id, bool member = true) {
    if (id >= flags_.size()) flags_.resize(id + 1);
    flags_[id] = member;
  }
  void intersect(const RouteSet& other) {
    for (RouteId id = 0; id < flags_.size(); ++id) flags_[id] = flags_[id] && other.contains(id);
  }

 private:
  std::vector<bool> flags_;
};

// What one route reads from its source.
struct RouteSubscription {
  RouteId route = 0;
  std::string mapping;
  // After an edit, a route keeps its name if only its topics changed, and its fingerprint if only its name
  // did.
  std::string name;
  std::string fingerprint;
  Pattern pattern;
  std::string address;  // If set, the route reads this fixed address, and not the pattern's topics.
  Start start;
  bool exactlyOnce = false;      // The source must not hand a message over twice.
  bool unbuffered = false;       // Acknowledgements wait for the target (`buffer: none`).
  bool keepsRetainFlag = false;  // The route's target can retain messages.

  bool operator==(const RouteSubscription&) const = default;
};

// What the routes from one link read.
struct RouteSubscriptions : std::vector<RouteSubscription> {
  using vector::vector;

  // What Adapter::subscriptionNames gives for them, if that has been worked out already.
  std::optional<std::set<std::string>> names;
};

}  // namespace topicbridge
