#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bridge/adapter/link_context.h"
#include "bridge/message/message.h"
#include "bridge/routing/route_subscription.h"
#include "mappings/text/problem.h"

// The contract between the core and a protocol. A Source is told which subscriptions to hold, and a Sink
// which batches to send. Backoff, retries, dead letters, markers and counters belong to the core. The
// optional interfaces are in optional.h.
//
// Threading: every call, in both directions, is made on the loop. A client library's threads only post to it.
// No callback is run from inside the call that it was given to.
namespace topicbridge {

// Says more about a message that a source hands over.
struct Provenance {
  enum class Kind : std::uint8_t {
    live,
    replayed,        // A retained value. It goes only to the routes of the latest RetainedSource::replay().
    liveOrReplayed,  // It also goes to the routes that have had their retained values.
  };
  Kind kind = Kind::live;
  const RouteSet* onlyRoutes = nullptr;  // If set, a live message takes only these routes from its link.
};

// What a source hands its messages to. Callbacks run in order. Pending ones are dropped once the source has
// closed.
class Inlet {
 public:
  // A state key with one of these prefixes records a subscription that the broker may have. The rest of the
  // key is the subscription's name.
  static constexpr std::array<std::string_view, 2> subscriptionPrefixes{"filter/", "subscription/"};

  virtual ~Inlet() = default;

  // Routes the message, and copies it into the next commit.
  virtual void accept(const Message& message, Provenance provenance) = 0;
  // Dead-letters a message whose topic or contents cannot be decoded.
  virtual void acceptUnreadable(const Message& message, const std::string& reason) = 0;
  // Counts and logs a message that is too large even to be read.
  virtual void dropTooLarge(std::string_view address, size_t bytes) = 0;
  // While this is true, a source should accept only what it cannot leave with its broker.
  [[nodiscard]] virtual bool held() const = 0;

  // Runs `stored` once every message and every state change so far is synced.
  virtual void whenStored(Task stored) = 0;
  // Runs `acknowledge` once the messages so far may be acknowledged: when they are synced, and with
  // `buffer: none` also confirmed by their targets.
  virtual void whenSafe(Task acknowledge) { whenStored(std::move(acknowledge)); }
  // Runs `failed` if the commit of the messages so far fails. It may throw, which ends the process.
  virtual void ifCommitFails(const std::function<void(const Problem&)>& /*failed*/) {}

  // The source's own durable state, committed with the messages of the same task. An empty optional erases.
  virtual void putState(const std::string& key, std::optional<std::string> value) = 0;
  virtual std::map<std::string, std::string> loadState() = 0;

  // Call if the broker has forgotten the subscriptions, and whatever it kept for them.
  virtual void sessionLost() {}
};

class Source {
 public:
  virtual ~Source() = default;

  // Connects, makes the subscriptions that are wanted, and removes the others. Reports up or down.
  virtual void connect() = 0;
  // Changes the subscriptions on the present connection. If it returns false, the core replaces the source.
  virtual bool resubscribe(const RouteSubscriptions& /*wanted*/) { return false; }
  // False while resubscribe() is at work. Call Observer::changed() when it has finished.
  [[nodiscard]] virtual bool isInStep() const { return true; }
  // How many messages the broker has that are yet to be read, if that is known.
  [[nodiscard]] virtual std::optional<std::uint64_t> lag() const { return std::nullopt; }
  // Inlet::held() has changed.
  virtual void heldChanged() = 0;
  // Hands over what the broker still holds, removes every subscription, and erases all of its state. It may
  // be called before connect().
  virtual void retire() = 0;
  // Disconnects, and keeps the subscriptions. The source is destroyed after `closed` has run.
  virtual void close(Task closed) = 0;
};

// What became of a message. A sink makes the last two kinds only through refused(), in refusal_rule.h.
struct Outcome {
  enum class Kind : std::uint8_t {
    tryAgain,   // Unknown, or refused for now. The core sends it again, perhaps as a duplicate.
    confirmed,  // The broker has it.
    rejected,   // Sending again cannot help.
    // Its address cannot take messages until someone acts. To keep order, the sink must say the same of every
    // later message to that address, until a batch has `retriesAddress`. UnavailableAddresses tracks that.
    unavailable,
  };
  Kind kind = Kind::tryAgain;
  std::string reason;
  bool addressMayAppear = false;  // The broker may be creating the address at this moment.
  PartitionIndex partition;       // If set, only this partition of the address is unavailable.
  bool watched = false;  // PartitionedSink::takeRecovered() will name the address, so retries can be rare.
};

struct SinkLimits {
  size_t maxInFlight = 16'384;  // Messages that are sent and not yet answered.
  // How many copies of a body the sink and its library hold while sending. They count against the memory
  // budget.
  size_t bodyCopies = 0;
  // With this many messages unanswered when a connection is lost, the link's whole `resend_delay` applies.
  size_t unansweredForFullDelay = 1;
};

class Sink {
 public:
  using Done = std::function<void(std::vector<Outcome>)>;
  virtual ~Sink() = default;

  // Reports up or down.
  virtual void connect() = 0;
  // Sends in order, after earlier batches. Runs `done` exactly once, with an outcome per message.
  virtual void publish(std::shared_ptr<const Batch> batch, Done done) = 0;
  // Completes the batches that are under way, and disconnects. The sink is destroyed once they are done and
  // `closed` has run.
  virtual void close(Task closed) = 0;

  [[nodiscard]] virtual SinkLimits limits() const { return {}; }
  // Rises as the broker confirms messages of a batch that is not done yet, which shows that it is not
  // stalled.
  [[nodiscard]] virtual std::uint64_t progress() const { return 0; }
};

class Candidate;
class Elector;

// One protocol. Only the first two functions are required.
struct Adapter {
  std::function<std::unique_ptr<Source>(const LinkContext&, const RouteSubscriptions&, Observer&, Inlet&)>
      makeSource;
  std::function<std::unique_ptr<Sink>(const LinkContext&, Observer&)> makeSink;
  // The names that a source would give its subscriptions at the broker, for `reload` and the status. It may
  // be called on any thread, and must not use the context's loop.
  std::function<std::set<std::string>(const LinkContext&, const RouteSubscriptions&)> subscriptionNames;
  // For `probe`: changes a link's settings so that it shares nothing with a running gateway.
  std::function<void(LinkConfig&)> isolate;
  // For `probe`: removes what it has left at the broker. It blocks, and returns the cause of a failure.
  std::function<std::string(const LinkContext&, const std::string& address)> removeScratch;
  // Required if the link's Capabilities say that it `elects`.
  std::function<std::unique_ptr<Elector>(const LinkContext&, Observer&, Candidate&)> makeElector;
};

}  // namespace topicbridge
