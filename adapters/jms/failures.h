#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "adapters/jms/options.h"
#include "bridge/adapter/refusal_rule.h"

// Turns a provider's exceptions into plain words. The agent describes a failure with a line for the exception
// and for each of its causes: the class, any codes in brackets, a colon and the message.
namespace topicbridge::jms {

struct Failure {
  std::string cause;  // It ends with the provider's own code and words.
  std::string fix;
  bool isKnown = false;
  bool endsConnection = false;
  // What it means for a message or its destination.
  RefusalCause refusal = RefusalCause::unstated;
  bool isUnreadable = false;  // A consumer has received a message that the agent cannot read.
  bool agentEnded = false;    // The agent's process has ended, and not only a channel of it.

  [[nodiscard]] std::string text() const { return fix.empty() ? cause : cause + "; " + fix; }
};

// `sent` is the one message that was being sent, if that is known.
Failure explainFailure(const LinkOptions& options, std::string_view description,
                       const Message* sent = nullptr);

// Returns the text with each of the link's secrets masked.
std::string withoutSecrets(const LinkOptions& options, std::string_view text);

}  // namespace topicbridge::jms
