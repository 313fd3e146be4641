#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bridge/routing/router.h"

namespace topicbridge {
class Gateway;
}  // namespace topicbridge

// What would become of a message and why, for the `explain` and `test` commands and the console alike. It
// uses the gateway's own code, from routing to the copy that a link is given.
namespace topicbridge::console {

// A message as the mappings read it, which is after `from_format` and `from_charset`.
struct Question {
  size_t link = 0;
  std::string topic;  // Empty for a message at `address` that does not carry its topic.
  // If empty, the topic's own address is tried first, and then each fixed address that a route reads.
  std::string address;
  std::vector<Assignment> properties;
  std::optional<std::string> key;
  std::string body;
  bool retain = false;
};

// A copy as its consumer gets it.
struct ExplainedCopy {
  Delivery delivery;
  std::string fault;  // If set, why it is a dead letter. It then has none of the following.
  std::optional<std::string> key;
  std::vector<Assignment> properties;  // With the JMS headers, and without the marker.
  bool retain = false;
  // Only a running gateway knows these two.
  std::string waits;    // Why it would wait, if it would.
  std::string dropped;  // Why it would be dropped, if it would.
};

// What a running bus would do with a publication, for one of its subscriptions.
struct ExplainedSubscriber {
  std::string subscription;
  std::string queue;
  std::string_view outcome;  // queued, waits, dead_lettered or dropped
  std::string reason;
};

struct Explanation {
  std::vector<ExplainedCopy> copies;
  std::vector<Skipped> skipped;
  std::vector<ExplainedSubscriber> subscribers;
  std::string note;  // How the source has changed the question's properties, if a mapping was skipped.
};

// With the gateway that runs `table`, its state counts too. Throws Problem for a header with a wrong value.
Explanation follow(const RoutingTable& table, const Question& question, Gateway* running = nullptr);
std::string asJson(const Plan& plan, const Explanation& explanation);
// The value as a selector would write it, which shows its type: 5, true or '5'.
std::string literalOf(const Assignment& property);

}  // namespace topicbridge::console
