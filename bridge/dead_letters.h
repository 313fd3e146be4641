#pragma once

#include <string_view>
#include <vector>

#include "bridge/counters.h"
#include "bridge/store/queues.h"
#include "bridge/throttle.h"

namespace topicbridge {

inline constexpr std::string_view deadLetterQueue = "SYSTEM.DEAD.LETTER.QUEUE";

// Copies that cannot be delivered, kept whole with their route, the reason and the time.
class DeadLetters {
 public:
  DeadLetters(Queues& queues, Counters& counters);

  // Adds a copy of the message that was added to the queues last.
  void add(const Queue& route, Copy copy, std::string_view reason);

  // The oldest entries after a sequence, up to a count and a few MiB.
  std::vector<Item> browse(Sequence after, size_t limit);
  // Returns how many were removed.
  std::uint64_t removeThrough(Sequence last);

  [[nodiscard]] const Queue& queue() const { return queue_; }

 private:
  Queues& queues_;
  Counters& counters_;
  Queue& queue_;
  Throttle throttle_;
};

}  // namespace topicbridge
