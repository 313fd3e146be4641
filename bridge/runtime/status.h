#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bridge/base/counters.h"
#include "bridge/base/latency.h"

namespace topicbridge {

struct LinkStatus {
  std::string name;
  std::string state;  // As docs/operations/troubleshooting.md lists them.
  std::string error;  // Why it is not up.
  std::vector<std::string> notices;
  std::string protocol;
  std::string domain;
  std::string lastError;  // Why a connection last failed or ended, even if it is up again.
  std::int64_t lastErrorAt = 0;
  std::uint64_t failures = 0;
  std::vector<std::string> pendingRemovals;  // Subscriptions that its broker may still have.
  std::uint64_t backlog = 0;
  bool retiring = false;
  std::optional<std::uint64_t> lag;  // Messages that its broker has for it, if the broker says.
};

struct RouteStatus {
  std::string mapping;
  std::string from;
  std::string to;
  std::uint64_t depth = 0;
  std::uint64_t bytes = 0;
  std::string note;
  std::string name;
  std::string topic;
  bool paused = false;
  bool configured = true;
  Flow flow;
  std::optional<double> oldestAgeSeconds;
  std::optional<double> deliveredSecondsAgo;
  std::optional<double> deadLetteredSecondsAgo;
  std::int64_t keepSeconds = 0;
  std::optional<std::int64_t> historySince;
};

struct QueueStatus {
  std::string name;
  std::uint64_t depth = 0;
  std::optional<double> oldestAgeSeconds;
};

struct Status {
  std::string gateway;
  bool ready = false;
  std::vector<LinkStatus> links;
  std::vector<RouteStatus> routes;
  std::vector<QueueStatus> queues;
  Counters counters;
  Latency latency;
  std::uint64_t queued = 0;
  std::uint64_t storeBytes = 0;
  std::uint64_t storeCapacity = 0;
  std::uint64_t historyBytes = 0;            // Part of `storeBytes`.
  std::optional<double> storeFullInSeconds;  // Set while its backlogs grow.
  bool storeFull = false;                    // Sources are held, or publishers refused, for want of room.
  std::string storeWarning;                  // How it is running out of room, from well before that.
  std::string storeError;                    // Why it cannot be written.
  bool reloadRefused = false;
  size_t clients = 0;
  std::int64_t uptimeSeconds = 0;
};

}  // namespace topicbridge
