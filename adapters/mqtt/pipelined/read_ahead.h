#pragma once

#include <chrono>
#include <utility>

#include "bridge/base/loop.h"
#include "mappings/text/units.h"

namespace topicbridge::mqtt {

// Counts what has been read and is not yet stored, and decides when to read no more for a moment. If a client
// read all that its broker has, those messages would pass each stage in one lump while the other stages stood
// idle. A slow disk needs large commits, so a pause that the disk does not end soon is given up.
class ReadAhead {
 public:
  // `resume` runs when a pause is given up.
  ReadAhead(Loop& loop, Task resume) : resume_(std::move(resume)), timer_(loop) {}

  [[nodiscard]] size_t bytes() const { return bytes_; }

  void read(size_t messages, size_t bytes) {
    messages_ += messages;
    bytes_ += bytes;
  }
  void stored(size_t messages, size_t bytes) {
    messages_ -= messages;
    bytes_ -= bytes;
  }

  // Whether to wait for stored() or `resume` before the next read.
  bool isFarEnough() {
    if (messages_ < (bytes_ < enoughBytes ? enoughSmall : enoughLarge)) {
      timer_.cancel();
      diskIsSlow_ = false;
      return false;
    }
    if (diskIsSlow_ || timer_.running()) return !diskIsSlow_;
    timer_.start(longestPause, [this] {
      diskIsSlow_ = true;
      resume_();
    });
    return true;
  }

 private:
  static constexpr size_t enoughBytes = 4 * mebibyte;
  static constexpr size_t enoughSmall = 2000;
  static constexpr size_t enoughLarge = 128;
  static constexpr std::chrono::milliseconds longestPause{8};

  Task resume_;
  Timer timer_;
  size_t messages_ = 0;
  size_t bytes_ = 0;
  bool diskIsSlow_ = false;
};

}  // namespace topicbridge::mqtt
