#pragma once

#include <optional>
#include <vector>

#include "bridge/bus/application.h"
#include "bridge/bus/authority.h"
#include "bridge/bus/retained.h"
#include "bridge/bus/subscriptions.h"
#include "bridge/dead_letters.h"

namespace topicbridge {

// The copies that one message leaves on the bus. They are planned first, so that a local publisher can be
// refused before anyone has one, and then placed. All views must last from the planning to the placing.
class FanOut {
 public:
  struct Parts {
    Queues& queues;
    const Topics& topics;
    LocalQueues& localQueues;
    Subscriptions& subscriptions;
    const Authority& authority;
    Retained& retained;
    DeadLetters& deadLetters;
    Counters& counters;
  };
  // How a message reaches the bus.
  struct Way {
    Copy copy;
    const QueueDefinition* route = nullptr;  // Null for a local application.
    std::optional<size_t> delivery;          // The router's number for it.
  };
  struct Target {
    Way way;
    Subscription* subscription = nullptr;
    LocalQueue* queue = nullptr;  // Null if refused, or if it goes to a link.
    unsigned priority = 0;
    std::optional<Refusal> refusal;

    [[nodiscard]] bool isDurable() const { return subscription == nullptr || subscription->durable; }
  };

  explicit FanOut(const Parts& parts) : parts_(parts) {}

  // In a trial, each plan counts the copies of those before it as if they had been placed. What has then been
  // promised is not refused for its bytes, of which the trial knew only the bodies.
  enum class Step : std::uint8_t { single, trial, promised };
  void enter(Step step);
  void start(const Message& message, std::string_view id, const Application* publisher = nullptr);
  // The copy's address is a topic if it is `published`, and otherwise a queue that is no alias of a topic.
  void plan(const Way& way);
  // Only for that subscription, whose topics match.
  void plan(const Way& way, Subscription& subscription);

  [[nodiscard]] const std::vector<Target>& targets() const { return targets_; }
  // Whether place() will add a copy, and so needs the message to have been added to the queues.
  [[nodiscard]] bool addsCopies() const;
  [[nodiscard]] bool isDropped(const Target& target) const;
  [[nodiscard]] bool retains() const { return !retaining_.empty(); }
  // Each target ends as queued, dead-lettered or dropped.
  void place(const Stamp& stamp);

 private:
  void see(const Copy& copy);
  [[nodiscard]] bool reaches(const Subscription& subscription) const;
  void consider(const Way& way, Subscription& subscription);
  void aim(Target& target, std::string_view queue);
  void deadLetter(const Target& target, const Refusal& refusal);

  Parts parts_;
  const Message* message_ = nullptr;
  std::string_view id_;
  const Application* publisher_ = nullptr;
  Message seen_;  // As the copy in hand has it.
  std::vector<Target> targets_;
  std::vector<Copy> retaining_;
  std::uint64_t plan_ = 0;
  Step step_ = Step::single;
};

}  // namespace topicbridge
