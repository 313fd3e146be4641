#pragma once

#include <string_view>

#include "bridge/counters.h"
#include "bridge/store/queues.h"
#include "bridge/throttle.h"

namespace topicbridge {

// Copies that cannot be delivered, kept whole with their route, the reason and the time. Their queue belongs
// to the bus, but its limits and inhibits never turn one away.
class DeadLetters {
 public:
  DeadLetters(Queues& queues, Counters& counters) : queues_(queues), counters_(counters) {}

  // Each adds a copy of the message that was added to the queues last.
  void add(const QueueDefinition& route, Copy copy, std::string_view reason);
  void addFromBus(const Copy& copy, std::string_view reason);

 private:
  Queues& queues_;
  Counters& counters_;
  Throttle throttle_;
};

}  // namespace topicbridge
