#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bridge/counters.h"

namespace topicbridge {

struct LinkStatus {
  std::string name;
  std::string state;  // up, held, degraded, connecting, down, or unused.
  std::string error;  // Why it is not up.
  std::vector<std::string> notices;
};

struct RouteStatus {
  std::string mapping;
  std::string from;
  std::string to;
  std::uint64_t depth = 0;
  std::uint64_t bytes = 0;
  std::string note;
};

struct QueueStatus {
  std::string name;
  std::uint64_t depth = 0;
};

struct Status {
  std::string gateway;
  bool ready = false;
  std::vector<LinkStatus> links;
  std::vector<RouteStatus> routes;
  std::vector<QueueStatus> queues;
  Counters counters;
  std::uint64_t queued = 0;
  std::uint64_t storeBytes = 0;
};

}  // namespace topicbridge
