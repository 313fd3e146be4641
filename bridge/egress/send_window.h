#pragma once

#include <algorithm>
#include <optional>

#include "bridge/base/loop.h"

namespace topicbridge {

// How many messages a link may have unanswered, if its routes take turns. A broker answers in order, so
// whatever has been sent stands before the next route's message. The window holds just enough to keep the
// broker busy: what it answers in two round trips and a short while more. Does no I/O.
class SendWindow {
 public:
  static constexpr size_t least = 4;
  static constexpr std::chrono::milliseconds allowedWait{30};

  // A transaction takes about as long for four messages as for hundreds, and far longer at one time than at
  // another. The window would take each slow one for a backlog at the broker, and shrink until hardly
  // anything is sent.
  static constexpr size_t leastForTransactions = 256;

  explicit SendWindow(size_t smallest = least) : smallest_(smallest), size_(smallest) {}

  [[nodiscard]] size_t size() const { return size_; }

  // The broker has confirmed a batch. With that batch, `unanswered` messages were under way when it was sent.
  void confirmed(Clock::duration took, size_t unanswered) {
    took = std::max<Clock::duration>(took, std::chrono::microseconds(1));
    Clock::duration roundTrip = std::min(roundTrip_.value_or(took), took);
    // Nothing waits behind so few messages, so the way itself has become slower.
    if (unanswered <= least) roundTrip += (took - roundTrip) / 4;
    roundTrip_ = roundTrip;
    const double ratio = std::chrono::duration<double>((2 * roundTrip) + allowedWait) / took;
    const auto fitting =
        static_cast<size_t>(static_cast<double>(unanswered) * std::min(ratio, fastestGrowth));
    size_ =
        ratio >= 1 ? std::max(size_, fitting) : std::clamp(fitting, std::max(smallest_, size_ / 2), size_);
  }

 private:
  static constexpr double fastestGrowth = 4;

  size_t smallest_;
  size_t size_;
  std::optional<Clock::duration> roundTrip_;
};

}  // namespace topicbridge
