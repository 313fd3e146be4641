#pragma once

#include <set>
#include <unordered_map>

#include "bridge/base/counters.h"
#include "bridge/base/throttle.h"
#include "bridge/store/queues.h"

namespace topicbridge {

// Removes from the front of route queues what is not to be delivered: the excess of a `drop_oldest` queue,
// expired messages that would otherwise keep a source held while their link is down, and what is purged.
class Trimmer {
 public:
  Trimmer(Queues& queues, Counters& counters) : queues_(queues), counters_(counters) {}

  // Call when the queue has reached its limit, so that dropExcess() trims it.
  void watch(const Queue& queue) { full_.insert(queue.id); }
  // Call after each commit.
  void dropExcess();
  // Call about once a second, for a queue that nothing is draining.
  void dropExpired(Queue& queue);
  // Removes some of a route's entries up to that sequence, and returns how many. Zero means that none is
  // left.
  std::uint64_t purge(const Queue& route, Sequence through);

 private:
  // Caches the expiry of a queue's oldest message, so that the message is read only once.
  struct Front {
    Sequence head = 0;
    std::int64_t expiresAt = 0;
  };

  void dropExcess(Queue& queue);

  Queues& queues_;
  Counters& counters_;
  std::set<QueueId> full_;
  std::unordered_map<QueueId, Front> fronts_;
  Throttle throttle_;
};

}  // namespace topicbridge
