#pragma once

#include <string>
#include <vector>

#include "bridge/core.h"
#include "bridge/marker.h"

namespace topicbridge {

// Takes a message that has arrived: drops an echo, routes the rest, and queues the copies with their marker.
class Intake {
 public:
  struct Origin {
    size_t link = 0;
    const RouteSet* onlyRoutes = nullptr;
    bool replayed = false;
  };

  explicit Intake(Core& core);

  // Adds to `filled` each queue that has reached its limit, and for which the source must be held.
  void take(const Message& message, const Origin& origin, std::vector<const Queue*>& filled);
  // Counts and logs a message that is too large.
  void refuse(size_t link, std::string_view address, size_t bytes);

 private:
  bool isEcho(const Message& message, const Marker& marker, size_t link);
  Stamp stampOf(const Marker& marker, size_t link, std::span<const Delivery> deliveries);
  [[nodiscard]] Copy copyOf(const Delivery& delivery, const Message& message) const;

  Core& core_;
  std::vector<std::string> tokenOfLink_;  // How tb_path names each link's domain.
  std::string id_;                        // A random half for this run, then a count.
  std::uint64_t idCount_ = 0;
  Throttle throttle_;

  std::vector<size_t> covered_;
  std::string gateways_;
  std::string domains_;
  std::string trail_;
};

}  // namespace topicbridge
