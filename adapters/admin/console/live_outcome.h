#pragma once

#include "adapters/admin/console/explanation.h"
#include "bridge/runtime/gateway.h"

namespace topicbridge::console {

// Adds to an explanation what the state of a running gateway would do to one message. It changes nothing.
class LiveOutcome {
 public:
  LiveOutcome(Gateway& gateway, const Message& message, JsonFields& fields, Explanation& explanation)
      : gateway_(gateway),
        message_(message),
        fields_(fields),
        explanation_(explanation),
        links_(gateway.statusOfLinks().links) {}

  // For a message that is published on the bus.
  void addLocalSubscribers();
  // For a copy that has no fault, of a message that arrives on `source`.
  void judge(size_t source, const Copy& copy, ExplainedCopy& shown);

 private:
  const std::vector<FanOut::Target>& fanOut(const FanOut::Way& way);
  void judgeOnBus(const Copy& copy, Queue& route, ExplainedCopy& shown);
  // Describes the link if it is in one of those states.
  [[nodiscard]] std::string troubleOf(size_t link, std::string_view states) const;

  Gateway& gateway_;
  const Message& message_;
  JsonFields& fields_;
  Explanation& explanation_;
  std::vector<LinkStatus> links_;
};

}  // namespace topicbridge::console
