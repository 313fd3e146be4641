#pragma once

#include <memory>

#include "bridge/inbound.h"
#include "bridge/outbound.h"
#include "bridge/status.h"

namespace topicbridge {

// The two halves of a link. Each exists only if it has work.
struct Link {
  std::unique_ptr<Inbound> in;
  std::unique_ptr<Outbound> out;

  // Connected and subscribed. A held source counts.
  [[nodiscard]] bool ready() const;
  [[nodiscard]] LinkStatus status(const std::string& name) const;
};

}  // namespace topicbridge
