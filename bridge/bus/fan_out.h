#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "bridge/bus/authority.h"
#include "bridge/bus/dead_letters.h"
#include "bridge/bus/parked_copies.h"
#include "bridge/bus/retained.h"
#include "bridge/bus/subscriptions.h"
#include "bridge/message/json_fields.h"

namespace topicbridge {

// Makes the copies of one message on the bus. They are planned first, so that a local publisher can be
// refused before any queue has a copy, and then placed. All views must stay valid until place() returns.
class FanOut {
 public:
  struct Parts {
    Queues& queues;
    const Topics& topics;
    LocalQueues& localQueues;
    Subscriptions& subscriptions;
    const Authority& authority;
    Retained& retained;
    ParkedCopies& parked;
    DeadLetters& deadLetters;
    Counters& counters;
  };
  // How a message reaches the bus.
  struct Way {
    Copy copy;
    Queue* route = nullptr;          // Null for a local application.
    std::optional<size_t> delivery;  // The router's number for this delivery.
  };
  struct Target {
    Way way;
    Subscription* subscription = nullptr;
    std::string_view address;          // The queue's name as given. Empty if the copy goes to a link.
    std::string_view topic;            // For a subscription, the topic that matched.
    LocalQueue* queue = nullptr;       // Null if the copy is refused, parked, or goes to a link.
    std::optional<unsigned> priority;  // If not set, the queue's default applies.
    std::optional<Refusal> refusal;
    bool waits = false;  // A bridged copy that is refused for now, or follows parked copies, is parked.
    bool transient = false;

    [[nodiscard]] bool isDurable() const { return subscription == nullptr || subscription->durable; }
  };

  // A subscription whose selector was unknown for want of a JSON field.
  struct Undecided {
    const Subscription* subscription;
    JsonLack lack;
  };

  explicit FanOut(const Parts& parts) : parts_(parts) {}

  // A transaction plans its sends twice. In the `trial`, each plan counts the earlier plans' copies as
  // placed. The `promised` step then skips the limit on bytes, since the trial could count only the bodies.
  enum class Step : std::uint8_t { single, trial, promised };
  void enter(Step step);
  void start(const Message& message, std::string_view id, const Application* publisher = nullptr);
  // The copy's address is a topic if it is `published`, and otherwise a queue that is no alias of a topic.
  // `json` has the fields of the message's body.
  void plan(const Way& way, JsonFields& json);
  // Plans a copy only for that subscription, which must match the topic.
  void plan(const Way& way, Subscription& subscription, JsonFields& json);

  [[nodiscard]] const std::vector<Target>& targets() const { return targets_; }
  [[nodiscard]] const std::vector<Undecided>& undecided() const { return undecided_; }
  // Whether place() will add a copy, and so needs the message to have been added to the queues.
  [[nodiscard]] bool addsCopies() const;
  [[nodiscard]] static bool isDropped(const Target& target);
  [[nodiscard]] bool retains() const { return !retaining_.empty(); }
  // Queues, parks, dead-letters or drops each target. If a way has parked copies, its route counts the
  // message as delivered only when the first of them is released.
  void place(const Stamp& stamp);

  // Runs for each subscription that gets a publication which also becomes the topic's retained value.
  std::function<void(const Subscription&, std::string_view topic)> onLiveValue;

 private:
  void present(const Copy& copy);
  [[nodiscard]] bool reaches(const Subscription& subscription) const;
  void consider(const Way& way, Subscription& subscription, JsonFields& json);
  void planForQueue(Target& target, std::string_view queue);
  void reserve(Target& target);
  void finishRoutes();
  void drop(const Target& target, const Refusal& refusal);
  void deadLetter(const Target& target, const Refusal& refusal);

  Parts parts_;
  const Message* message_ = nullptr;
  std::string_view id_;
  const Application* publisher_ = nullptr;
  Message presented_;  // The message as the copy that is being planned presents it.
  std::vector<Target> targets_;
  std::vector<Undecided> undecided_;
  std::vector<Copy> retaining_;
  // For each way that has a route: that route, and the range of its targets.
  struct Span {
    Queue* route;
    size_t first;
    size_t end;
    Copy copy;
  };
  std::vector<Span> spans_;
  Throttle throttle_;
  std::uint64_t plan_ = 0;
  Step step_ = Step::single;
};

}  // namespace topicbridge
