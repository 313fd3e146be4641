#pragma once

#include <chrono>
#include <deque>
#include <optional>

#include "bridge/base/loop.h"

namespace topicbridge {

// Estimates from the last minute's growth when the store will be full. Does no I/O.
class StoreForecast {
 public:
  // Call once a second. `queuedBytes` are those of the messages alone.
  void sample(Clock::time_point now, std::uint64_t storeBytes, std::uint64_t queuedBytes) {
    samples_.push_back({now, storeBytes, queuedBytes});
    while (now - samples_.front().at > window) samples_.pop_front();
  }

  // Gives nothing unless both have grown. The store's size alone rises and falls by whole files.
  [[nodiscard]] std::optional<double> secondsUntil(std::uint64_t fullBytes) const {
    if (samples_.empty()) return std::nullopt;
    const Sample& first = samples_.front();
    const Sample& last = samples_.back();
    if (last.storeBytes <= first.storeBytes || last.queuedBytes <= first.queuedBytes) return std::nullopt;
    const auto left = static_cast<double>(fullBytes - std::min(fullBytes, last.storeBytes));
    return std::chrono::duration<double>(last.at - first.at).count() * left /
           static_cast<double>(last.storeBytes - first.storeBytes);
  }

 private:
  static constexpr std::chrono::seconds window{60};

  struct Sample {
    Clock::time_point at;
    std::uint64_t storeBytes;
    std::uint64_t queuedBytes;
  };

  std::deque<Sample> samples_;
};

}  // namespace topicbridge
