#include <fmt/format.h>

#include <array>

#include "adapters/jms/adapter.h"
#include "adapters/jms/connection.h"
#include "adapters/jms/delivery.h"
#include "bridge/adapter/subscription_reconciler.h"
#include "mappings/text/text.h"

namespace topicbridge::jms {
namespace {

using namespace std::chrono_literals;

// Each has a session and a thread in the agent.
constexpr size_t maxConsumers = 500;
constexpr auto endConsumersWithin = 3s;
// A provider counts a broken connection against the messages that it has sent, even if they never arrived,
// and WebSphere sets them aside at the fifth. So a new connection must last this long before it is read, by
// the number of breaks in a row.
constexpr std::array<std::chrono::seconds, 5> probations{0s, 0s, 10s, 1min, 5min};
const std::string probationSubject = "probation";
const std::string sourceIdKey = "client_id";

// One queue or durable subscription.
struct Consumer {
  enum class Role : std::uint8_t { wanted, draining, ending };
  enum class Stage : std::uint8_t { idle, opening, open, closing, unsubscribing };

  [[nodiscard]] bool isQueue() const { return !origin.queue.empty(); }

  Origin origin;
  Role role = Role::ending;
  Stage stage = Stage::idle;
  ChannelId channel = 0;
  Flow flow = Flow::paused;
  bool awaitsSettling = false;
  std::optional<StoredIds::Record> record;  // Of the transaction that is under way.
  bool refused = false;
  Clock::time_point retryAt;  // Set from a failure until it is open again.
  // The provider counts a rollback against every message of the transaction, and sets a message aside after a
  // few. So after a failure that one message may have caused, messages are read one at a time for a while.
  bool readsSingly = false;
  size_t breaks = 0;  // Of connections that it was reading, since it last brought messages or was idle.
  bool hasBeenOpen = false;
};

class JmsSource : public Source, private ProviderConnection {
 public:
  JmsSource(const LinkContext& context, const RouteSubscriptions& wanted, Observer& observer, Inlet& inlet)
      : ProviderConnection(context), observer_(observer), inlet_(inlet) {
    for (const auto& [destination, filter] : subscriptions_.recorded())
      consumers_[{false, destination}].origin.filter = Pattern::parse(filter, Syntax::mq);
    want(wanted);
    clientId_ = context.sourceClientId(inlet.loadState()[sourceIdKey], !wanted.empty(), joinId, observer);
    agent().setClientId(clientId_);
  }
  ~JmsSource() override { releaseConsumers(); }

  void connect() override {
    inlet_.putState(sourceIdKey, clientId_);
    inlet_.whenStored([this] {
      if (!closing_) dial(clientId_);
    });
  }

  bool resubscribe(const RouteSubscriptions& wanted) override {
    const std::string given = context().requiredClientId(joinId);
    if (consumers_.empty() || (!given.empty() && given != clientId_)) return false;
    want(wanted);
    return true;
  }

  [[nodiscard]] bool isInStep() const override { return inStep_; }
  void heldChanged() override { advanceSoon(); }

  void retire() override {
    retiring_ = true;
    want({});
  }

  // Each consumer finishes its transaction first, so that a clean stop repeats nothing.
  void close(Task closed) override {
    closing_ = true;
    closed_ = std::move(closed);
    for (auto& [key, consumer] : consumers_) {
      if (consumer.stage == Stage::opening || consumer.stage == Stage::open) endConsumer(consumer);
      if (consumer.awaitsSettling) rollBackUnlessSafe(key, consumer.channel);
    }
    timer_.start(hasChannels() ? endConsumersWithin : 0s, [this] { finishClosing(); });
  }

 private:
  using Role = Consumer::Role;
  using Stage = Consumer::Stage;
  using Key = std::pair<bool, std::string>;  // Whether it is a queue, and its destination.
  using Entry = std::pair<const Key, Consumer>;

  static std::string joinId(const std::string& id, const std::string& suffix) { return id + suffix; }

  static std::string descriptionOf(const Consumer& consumer) {
    return consumer.isQueue() ? "the queue " + inQuotes(consumer.origin.queue)
                              : "the subscription to " + inQuotes(consumer.origin.filter.text());
  }

  void want(const RouteSubscriptions& wanted) {
    std::map<Key, Origin> origins;
    std::set<std::string> names;
    std::vector<Pattern> filters;
    for (const auto& [destination, filter] : subscriptionsFor(context().config(), wanted)) {
      names.insert(destination);
      origins[{false, destination}].filter = filters.emplace_back(Pattern::parse(filter, Syntax::mq));
    }
    for (const RouteSubscription& route : wanted) {
      if (!route.address.empty()) origins[{true, route.address}].queue = route.address;
    }
    subscriptions_.want(std::move(names), std::move(filters));
    if (!retiring_) exactlyOnce_ = std::ranges::any_of(wanted, &RouteSubscription::exactlyOnce);
    for (const auto& [key, origin] : origins) consumers_[key].origin = origin;
    for (auto& [key, consumer] : consumers_) {
      const bool drains =
          !consumer.isQueue() && (retiring_ || subscriptions_.isReplaced(consumer.origin.filter));
      const Role unwanted = drains ? Role::draining : Role::ending;
      const Role role = origins.contains(key) ? Role::wanted : unwanted;
      if (std::exchange(consumer.role, role) != role) consumer.retryAt = {};
    }
    inStep_ = false;
    advanceSoon();
  }

  void opened() override {
    size_t breaks = 0;
    for (const auto& [key, consumer] : consumers_) breaks = std::max(breaks, consumer.breaks);
    if (const auto probation = probations.at(std::min(breaks, probations.size() - 1)); probation > 0s) {
      observer_.notice(
          probationSubject,
          Notice{Notice::Weight::degraded,
                 fmt::format("the connection has broken {} times in a row while the link was receiving, and "
                             "the provider treats a message as poison after a few redeliveries; the link "
                             "receives again once the connection has lasted {} s",
                             breaks, probation.count())});
      probation_.start(probation, [this] {
        observer_.notice(probationSubject, std::nullopt);
        advanceSoon();
      });
    }
    advance();
  }

  void lost(const Failure& failure) override {
    probation_.cancel();
    observer_.notice(probationSubject, std::nullopt);
    for (auto& [key, consumer] : consumers_) {
      consumer.breaks += consumer.stage == Stage::opening || consumer.stage == Stage::open ? 1 : 0;
      consumer.readsSingly = consumer.readsSingly || failure.agentEnded;
      consumer.refused = false;
      consumer.retryAt = {};
      reset(consumer);
    }
    reportedUp_ = false;
    closing_ ? finishClosing() : observer_.down(failure.text());
  }

  void releaseConsumers() {
    for (auto& [key, consumer] : consumers_) {
      if (consumer.channel != 0) agent().release(std::exchange(consumer.channel, 0));
    }
  }

  void reset(Consumer& consumer) {
    if (consumer.channel != 0) agent().release(std::exchange(consumer.channel, 0));
    if (const auto record = std::exchange(consumer.record, std::nullopt)) storedIds_.keep(*record);
    consumer.stage = Stage::idle;
    consumer.flow = Flow::paused;
    consumer.awaitsSettling = false;
  }

  [[nodiscard]] bool hasChannels() const {
    return std::ranges::any_of(consumers_, [](const Entry& entry) { return entry.second.channel != 0; });
  }

  void finishClosing() {
    if (!closed_) return;
    timer_.cancel();
    releaseConsumers();
    hangUp(std::exchange(closed_, nullptr));
  }

  ChannelId addChannel(const Key& key) {
    return agent().addChannel(
        {[this, key](Event event, ByteReader& fields) { heard(*consumers_.find(key), event, fields); },
         [this, key](const Failure& failure) { failed(*consumers_.find(key), failure); }});
  }

  void heard(Entry& entry, Event event, ByteReader& fields) {
    auto& [key, consumer] = entry;
    if (event == Event::delivered || event == Event::committed) consumer.breaks = 0;
    if (event == Event::delivered) {
      deliver(entry, fields);
      return;
    }
    if (event == Event::committed) {
      if (const auto record = std::exchange(consumer.record, std::nullopt))
        consumer.role == Role::draining ? storedIds_.keepDrained(*record) : storedIds_.erase(*record);
      observer_.notice("unreadable " + key.second, std::nullopt);
      return;
    }
    if (event == Event::opened && consumer.stage == Stage::opening) {
      consumer.stage = Stage::open;
      consumer.hasBeenOpen = true;
      consumer.refused = consumer.readsSingly = false;
      consumer.retryAt = {};
      observer_.notice(key.second, std::nullopt);
    } else if (event == Event::empty) {
      consumer.flow = Flow::paused;
      if (consumer.role == Role::draining) consumer.role = Role::ending;
    } else if (event == Event::closed) {
      if (consumer.stage == Stage::unsubscribing) {
        subscriptions_.forget(key.second);
        consumer.hasBeenOpen = false;
      }
      reset(consumer);
    }
    advanceSoon();
  }

  void failed(Entry& entry, const Failure& failure) {
    auto& [key, consumer] = entry;
    const bool wasReading = consumer.stage == Stage::open;
    consumer.readsSingly = consumer.readsSingly || (wasReading && !failure.endsConnection);
    if (failure.endsConnection || (wasReading && !failure.isKnown)) {
      abandon(failure);
      return;
    }
    reset(consumer);
    if (failure.isUnreadable) {
      observer_.notice(
          "unreadable " + key.second,
          Notice{Notice::Weight::degraded, fmt::format("a message from {} cannot be read, and is rolled back "
                                                       "until the provider treats it as a poison message: {}",
                                                       descriptionOf(consumer), failure.text())});
      consumer.retryAt = context().loop.now() + 1s;
    } else if (consumer.role == Role::draining && failure.refusal == RefusalCause::missingAddress) {
      consumer.role = Role::ending;
    } else {
      refuse(entry, failure.text());
    }
    advanceSoon();
  }

  void refuse(Entry& entry, const std::string& cause) {
    auto& [key, consumer] = entry;
    consumer.refused = true;
    consumer.retryAt = context().loop.now() + SubscriptionReconciler::retryAfterRefusal;
    const bool isWanted = consumer.role == Role::wanted;
    observer_.notice(key.second, Notice{isWanted ? Notice::Weight::unready : Notice::Weight::degraded,
                                        fmt::format("{} cannot be {}: {}", descriptionOf(consumer),
                                                    isWanted ? "read" : "removed", cause)});
  }

  // A held source takes the whole transaction too, since a rollback would count against its messages.
  void deliver(Entry& entry, ByteReader& fields) {
    auto& [key, consumer] = entry;
    consumer.record = deliveries_.handOver(fields, consumer.origin, exactlyOnce_ ? &storedIds_ : nullptr);
    consumer.awaitsSettling = true;
    inlet_.whenSafe([this, key = entry.first, channel = consumer.channel] { settle(key, channel, true); });
    if (closing_) rollBackUnlessSafe(key, consumer.channel);
  }

  // With `buffer: none`, a transaction may wait for a target that is down. Otherwise it has committed by
  // then.
  void rollBackUnlessSafe(const Key& key, ChannelId channel) {
    inlet_.whenStored([this, key, channel] { settle(key, channel, false); });
  }

  void settle(const Key& key, ChannelId channel, bool commits) {
    const auto found = consumers_.find(key);
    if (found == consumers_.end() || found->second.channel != channel ||
        !std::exchange(found->second.awaitsSettling, false))
      return;
    // The consumer must know of a hold before it starts on its next transaction.
    if (inlet_.held()) setFlow(found->second, Flow::paused);
    std::string frame = frameOf(Command::settle, channel);
    putNumber(frame, commits ? 1 : 0);
    agent().send(std::move(frame));
  }

  void setFlow(Consumer& consumer, Flow flow) {
    if (consumer.stage != Stage::open || std::exchange(consumer.flow, flow) == flow) return;
    std::string frame = frameOf(Command::flow, consumer.channel);
    putNumber(frame, static_cast<unsigned>(flow));
    agent().send(std::move(frame));
  }

  void endConsumer(Consumer& consumer) {
    if (consumer.stage == Stage::opening) {
      reset(consumer);  // It has read nothing, and ends with the connection.
      return;
    }
    consumer.stage = Stage::closing;
    agent().send(frameOf(Command::end, consumer.channel));
  }

  // Makes the consumer, or removes the subscription that it has left.
  void ask(Entry& entry) {
    auto& [key, consumer] = entry;
    const bool removes = consumer.role == Role::ending;
    consumer.stage = removes ? Stage::unsubscribing : Stage::opening;
    consumer.channel = addChannel(key);
    std::string frame = command(removes ? Command::unsubscribe : Command::consume);
    putNumber(frame, consumer.channel);
    const std::string name =
        consumer.isQueue() ? "" : subscriptionName(key.second, consumer.origin.filter.text());
    if (removes) {
      putText(frame, name);
    } else {
      putText(frame,
              forReading(options(), consumer.isQueue() ? queueAt(options(), key.second).text : key.second));
      putOptional(frame, consumer.isQueue() ? std::nullopt : std::optional<std::string_view>(name));
      putNumber(frame, consumer.readsSingly ? 1 : 0);
    }
    agent().send(std::move(frame));
  }

  // Returns whether every subscription's record is stored. None is made before that.
  bool recordSubscriptions() {
    for (const auto& [key, consumer] : consumers_) {
      if (consumer.isQueue() || consumer.role != Role::wanted ||
          subscriptions_.recorded().contains(key.second))
        continue;
      subscriptions_.record(key.second, consumer.origin.filter.text());
      ++unstoredRecords_;
      inlet_.whenStored([this] {
        if (--unstoredRecords_ == 0) advanceSoon();
      });
    }
    return unstoredRecords_ == 0;
  }

  void eraseEnded() {
    std::erase_if(consumers_, [this](const Entry& entry) {
      const auto& [key, consumer] = entry;
      if (consumer.role == Role::wanted || consumer.stage != Stage::idle ||
          (!consumer.isQueue() && subscriptions_.recorded().contains(key.second)))
        return false;
      for (const char* subject : {"", "unreadable "}) observer_.notice(subject + key.second, std::nullopt);
      return true;
    });
    if (!consumers_.empty()) return;
    storedIds_.clear();
    inlet_.putState(sourceIdKey, std::nullopt);
  }

  // Whether a subscription that is being drained has older messages on some of the consumer's topics.
  [[nodiscard]] static bool waitsFor(const std::vector<const Consumer*>& draining, const Consumer& consumer) {
    return !consumer.isQueue() && std::ranges::any_of(draining, [&](const Consumer* old) {
      return old->origin.filter.overlaps(consumer.origin.filter);
    });
  }

  [[nodiscard]] bool readsNothing() const { return inlet_.held() || probation_.running(); }

  // WebSphere sends messages ahead to any consumer, so one whose subscription exists is made only to be read.
  [[nodiscard]] bool isPutOff(const Consumer& consumer) const {
    return consumer.hasBeenOpen && consumer.role == Role::wanted && readsNothing();
  }

  void openConsumers(const std::vector<const Consumer*>& draining) {
    size_t wanted = 0;
    for (Entry& entry : consumers_) {
      const Consumer& consumer = entry.second;
      const bool isWanted = consumer.role == Role::wanted;
      wanted += isWanted ? 1 : 0;
      if (consumer.stage != Stage::idle || consumer.retryAt > context().loop.now() || isPutOff(consumer))
        continue;
      if (isWanted && wanted > maxConsumers) {
        refuse(entry, fmt::format("a JMS link reads up to {} subscriptions and queues; cover the topics with "
                                  "wildcards, or spread the mappings over several links",
                                  maxConsumers));
      } else if (!isWanted || !reportedUp_ || !inlet_.held() || !waitsFor(draining, consumer)) {
        // Until a held source has emptied the old subscription, a new one would only get the same messages.
        ask(entry);
      }
    }
  }

  void advanceSoon() {
    if (!closing_) {
      timer_.start(0s, [this] { advance(); });
    } else if (closed_ && !hasChannels()) {
      timer_.start(0s, [this] { finishClosing(); });
    }
  }

  // Takes each consumer a step towards its role.
  void advance() {
    if (!isOpen() || closing_ || !recordSubscriptions()) return;
    eraseEnded();
    std::vector<const Consumer*> draining;
    for (const auto& [key, consumer] : consumers_) {
      if (consumer.role == Role::draining && !consumer.refused) draining.push_back(&consumer);
    }
    openConsumers(draining);
    const auto every = [this](auto holds) {
      return std::ranges::all_of(consumers_, [&](const Entry& entry) { return holds(entry.second); });
    };
    const bool subscribed = every([this](const Consumer& one) {
      return one.role != Role::wanted || one.stage == Stage::open || one.retryAt != Clock::time_point() ||
             isPutOff(one);
    });
    // An old subscription is read as before until every new one exists, so that nothing falls between them.
    const bool complete = every([](const Consumer& one) {
      return one.isQueue() || one.role != Role::wanted || one.stage == Stage::open;
    });
    const bool anyRefused =
        !every([](const Consumer& one) { return one.role != Role::wanted || !one.refused; });
    for (auto& [key, consumer] : consumers_) {
      if (consumer.role == Role::ending && consumer.stage == Stage::open) endConsumer(consumer);
      const bool waits =
          consumer.role == Role::wanted && (complete || !anyRefused) && waitsFor(draining, consumer);
      const Flow flow = consumer.role == Role::draining && complete ? Flow::draining : Flow::reading;
      setFlow(consumer, readsNothing() || waits ? Flow::paused : flow);
    }
    const bool hasOld = !every([](const Consumer& one) { return one.role == Role::wanted || one.refused; });
    report(subscribed, hasOld, complete);
    if (!every([](const Consumer& one) { return one.stage != Stage::idle; }))
      timer_.start(500ms, [this] { advance(); });
  }

  void report(bool subscribed, bool hasOld, bool complete) {
    const bool inStep = subscribed && !hasOld;
    if (std::exchange(inStep_, inStep) != inStep && reportedUp_) observer_.changed();
    if (reportedUp_ || !subscribed || (hasOld && complete && !inlet_.held())) return;
    reportedUp_ = true;
    observer_.up(fmt::format("{} as {}", where(), inQuotes(clientId_)));
  }

  Observer& observer_;
  Inlet& inlet_;
  SubscriptionReconciler subscriptions_{inlet_, "subscription/"};
  StoredIds storedIds_{inlet_};
  Deliveries deliveries_{context().config(), inlet_, observer_};
  std::map<Key, Consumer> consumers_;
  std::string clientId_;
  size_t unstoredRecords_ = 0;
  bool exactlyOnce_ = false;
  bool retiring_ = false;
  bool inStep_ = false;
  bool reportedUp_ = false;
  bool closing_ = false;
  Task closed_;
  Timer timer_{context().loop};
  Timer probation_{context().loop};
};

}  // namespace

std::set<std::string> subscriptionsOf(const LinkContext& context, const RouteSubscriptions& wanted) {
  std::set<std::string> destinations;
  for (const auto& [destination, filter] : subscriptionsFor(context.config(), wanted))
    destinations.insert(destination);
  return destinations;
}

std::unique_ptr<Source> makeSource(const LinkContext& context, const RouteSubscriptions& wanted,
                                   Observer& observer, Inlet& inlet) {
  return std::make_unique<JmsSource>(context, wanted, observer, inlet);
}

}  // namespace topicbridge::jms
