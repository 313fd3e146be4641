#pragma once

#include <deque>

#include "bridge/store/queues.h"

namespace topicbridge {

// Slows a source that runs ahead of all its targets, so that its messages are sent from memory and not read
// back from the disk. It delays each acknowledgement, but only briefly: behind a slow or stalled target, the
// source still moves its messages into the store. Use it only where a slowed broker drops nothing.
//
// Threading: use only on the loop.
class SourcePacer {
 public:
  // What lies beyond the messages under way must fit into the store's cache of recent rows.
  static constexpr std::uint64_t maxLeadBytes = 6 * mebibyte;
  static constexpr std::chrono::milliseconds longestDelay{50};

  SourcePacer(Loop& loop, const Queues& queues, const FedQueues& fed)
      : clock_(loop), queues_(queues), fed_(fed), timer_(loop) {}

  // Runs `acknowledge` now or later, in order.
  void pace(Task acknowledge);
  [[nodiscard]] bool waiting() const { return !waiting_.empty(); }
  // Call after copies have left their queues.
  void review();

 private:
  struct Waiter {
    Clock::time_point due;
    Task acknowledge;
  };

  [[nodiscard]] bool isAhead() const;

  const TimeSource& clock_;
  const Queues& queues_;
  const FedQueues& fed_;
  std::deque<Waiter> waiting_;
  Timer timer_;
};

}  // namespace topicbridge
