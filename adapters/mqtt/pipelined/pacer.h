#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "bridge/base/loop.h"

namespace topicbridge::mqtt {

// Decides when to leave a socket unread for a moment. A broker that writes each packet by itself would
// otherwise cost a wake-up, and often a disk sync, for every few messages. Only a dense stream of small reads
// is paced, so a lone message never waits.
class Pacer {
 public:
  static constexpr std::chrono::milliseconds shortestPause{4};

  // A member of a group gets only a share of the stream, so it may pause for longer to gather as much.
  explicit Pacer(bool isInGroup = false) : longestPause_(isInGroup ? 8 * shortestPause : shortestPause) {}

  [[nodiscard]] Clock::duration pause() const { return pause_; }

  // Call after each read. Returns whether to pause before the next.
  bool after(size_t packets, size_t bytes, Clock::time_point now) {
    if (pacing_) return goesOn(packets, bytes, now);
    const bool small = packets < 4 * densePackets && bytes < smallBytes;
    if (!small || now - since_ > longestPause_) {
      since_ = now;
      packets_ = 0;
      reads_ = 0;
    }
    packets_ += packets;
    pacing_ = small && ++reads_ >= 4 && packets_ >= densePackets && now >= restUntil_;
    pause_ = std::clamp<Clock::duration>(2 * (now - since_), shortestPause, longestPause_);
    repeats_ = misses_ = 0;
    return pacing_;
  }

 private:
  static constexpr size_t densePackets = 32;  // Within the longest pause: 8,000 or 1,000 a second.
  static constexpr size_t smallBytes = 65536;

  // A busy machine makes single reads too small or too large, and chance makes a few of them equal.
  static constexpr size_t missesToStop = 3;
  static constexpr size_t repeatsToRest = 4;

  bool goesOn(size_t packets, size_t bytes, Clock::time_point now) {
    const bool isLarge = packets >= 8 * densePackets || bytes >= smallBytes;
    misses_ = isLarge || packets < densePackets / 2 ? misses_ + 1 : 0;
    // The same count each time means that the peer is waiting for answers, which pacing only delays.
    repeats_ = packets == packets_ ? repeats_ + 1 : 0;
    if (repeats_ == repeatsToRest) restUntil_ = now + std::chrono::seconds(1);
    pacing_ = repeats_ < repeatsToRest && misses_ < missesToStop;
    packets_ = pacing_ ? packets : 0;
    // So few packets may be all that the broker's window allows, and then a longer pause gathers no more.
    if (packets > densePackets)
      pause_ = std::clamp<Clock::duration>(pause_ * 4 * densePackets / packets, shortestPause, longestPause_);
    return pacing_ && !isLarge;
  }

  Clock::duration longestPause_;
  Clock::duration pause_ = shortestPause;
  bool pacing_ = false;
  Clock::time_point since_;
  Clock::time_point restUntil_;
  size_t packets_ = 0;
  size_t reads_ = 0;
  size_t repeats_ = 0;
  size_t misses_ = 0;
};

}  // namespace topicbridge::mqtt
