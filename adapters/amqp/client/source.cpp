#include <fmt/format.h>
#include <proton/delivery.h>

#include <map>
#include <set>

#include "adapters/amqp/client/adapter.h"
#include "adapters/amqp/client/bound_queues.h"
#include "adapters/amqp/client/connection.h"
#include "adapters/amqp/client/receiver.h"
#include "bridge/adapter/subscription_reconciler.h"
#include "mappings/text/text.h"

namespace topicbridge::amqp {
namespace {

using namespace std::chrono_literals;

// A source that is faster than its target is held many times a second. It keeps its credit in such holds.
constexpr auto briefHold = 250ms;
// How much a held source still takes from a broker that would count each expired lock against a message.
constexpr size_t maxBytesWhileHeld = 32 * mebibyte;

// An answer may be queued behind deliveries on a slow network, but not for ever.
constexpr auto longestAnswerTimeout = 5min;

const std::string clientIdKey = "client_id";

class AmqpSource : public Source, private Connection {
 public:
  AmqpSource(const LinkContext& context, const RouteSubscriptions& wanted, Observer& observer, Inlet& inlet)
      : Connection(context),
        observer_(observer),
        inlet_(inlet),
        decoder_(profile(), context.config().capabilities.naming) {
    for (const auto& [name, filter] : subscriptions_.recorded()) {
      NodeState& state = nodes_[Node::named(name)];
      state.filter = filter;
      state.existed = true;
    }
    want(nodesOf(context, wanted));
    ownId_ =
        context.sourceClientId(inlet.loadState()[clientIdKey], !wanted.empty(), clientIdRule(), observer);
  }

  void connect() override {
    inlet_.putState(clientIdKey, ownId_);
    inlet_.whenStored([this] {
      if (!closing_) dial(ownId_);
    });
  }

  bool resubscribe(const RouteSubscriptions& wanted) override {
    const std::string given = context().requiredClientId(clientIdRule());
    if (nodes_.empty() || (!given.empty() && given != ownId_)) return false;
    want(nodesOf(context(), wanted));
    return true;
  }

  [[nodiscard]] bool isInStep() const override { return inStep_; }

  void retire() override {
    retiring_ = true;
    want({});
  }

  void heldChanged() override {
    if (inlet_.held()) {
      longHold_.start(briefHold, [this] { takeCreditBack(); });
    } else {
      longHold_.cancel();
      allowBytesWhileHeld();
    }
    needsAdvance_ = true;
    flush();
  }

  // What has been handed over is acknowledged first, so that a clean stop repeats nothing.
  void close(Task closed) override {
    closing_ = true;
    inlet_.whenStored([this, closed = std::move(closed)] {
      for (auto& [node, state] : nodes_) {
        if (session() != nullptr && state.receiver && !state.leaving) pn_link_detach(state.receiver->link());
      }
      hangUp(closed);
    });
  }

 private:
  using Binding = NodeState::Binding;
  using Role = NodeState::Role;
  using Entry = std::pair<const Node, NodeState>;

  void want(const std::map<Node, std::string>& nodes) {
    std::set<std::string> names;
    std::vector<Pattern> filters;
    for (const auto& [node, filter] : nodes) {
      nodes_[node].filter = filter;
      if (node.isQueue) continue;
      names.insert(node.name());
      filters.push_back(Pattern::parse(filter, Syntax::mq));
    }
    subscriptions_.want(std::move(names), std::move(filters));
    for (auto& [node, state] : nodes_) {
      state.nextRole = nodes.contains(node) ? Role::wanted : Role::ending;
      if (state.nextRole == Role::ending && !node.isQueue &&
          (retiring_ || subscriptions_.isReplaced(Pattern::parse(state.filter, Syntax::mq))))
        state.nextRole = Role::draining;
    }
    for (auto at = nodes_.begin(); at != nodes_.end();)
      at = applyNextRole(*at) ? std::next(at) : nodes_.erase(at);
    inStep_ = false;
    needsAdvance_ = true;
    flush();
  }

  // Gives a node its next role, if it can take that yet. Returns false if the entry is to be erased.
  bool applyNextRole(Entry& entry) {
    auto& [node, state] = entry;
    if (state.binding == Binding::asked) return true;
    if (!state.receiver) {
      state.role = state.nextRole;
      // If subscriptions are bound queues, any other kind was made under a profile that did not fit.
      if (!node.isQueue && node.exchange.empty() && !profile().exchange.empty()) forgetSubscription(entry);
      const bool lasts = state.role == Role::wanted || isRecorded(node);
      if (!lasts) observer_.notice(node.name(), std::nullopt);
      return lasts;
    }
    if (state.role == state.nextRole || state.leaving || state.role == Role::ending) return true;
    pn_link_t* const link = state.receiver->link();
    pn_link_set_drain(link, false);
    state.drainAsked = false;
    state.dryDrains = 0;
    state.retryAt = {};
    // A node of the wrong kind has no messages to drain.
    if (state.attachChecked && state.refused) state.nextRole = Role::ending;
    state.role = state.nextRole == Role::ending ? Role::draining : state.nextRole;
    if (state.nextRole != Role::ending) return true;
    // The link leaves only after what it has handed over is acknowledged.
    state.leaving = true;
    // An address may be a topic after all, and only a close ends the subscription that the broker made on it.
    const bool closes = node.isQueue && !retiring_;
    inlet_.whenStored([this, weak = std::weak_ptr(state.receiver), closes] {
      const auto receiver = weak.lock();
      if (!receiver || session() == nullptr) return;
      closes ? pn_link_close(receiver->link()) : pn_link_detach(receiver->link());
      flush();
    });
    return true;
  }

  [[nodiscard]] bool isRecorded(const Node& node) const {
    return !node.isQueue && subscriptions_.recorded().contains(node.name());
  }

  void forgetSubscription(Entry& entry) {
    entry.second.existed = false;
    if (!entry.first.isQueue) subscriptions_.forget(entry.first.name());
    observer_.notice("missing " + entry.first.name(), std::nullopt);
  }

  void connected() override {
    observer_.notice("profile", broker().profileNotice());
    boundQueues_ = std::make_unique<BoundQueues>(sessions(), ownId_);
    allowBytesWhileHeld();
    needsAdvance_ = true;
  }

  void allowBytesWhileHeld() {
    bytesWhileHeld_ = session() != nullptr && broker().locksExpire() ? maxBytesWhileHeld : 0;
  }

  void takeCreditBack() {
    if (session() == nullptr || closing_ || !broker().survivesDrain()) return;
    for (auto& [node, state] : nodes_) {
      if (state.role == Role::wanted && state.isReadable() && !state.leaving)
        state.receiver->takeCreditBack();
    }
    flush();
  }

  void disconnected(const std::string& cause) override {
    timer_.cancel();
    boundQueues_.reset();
    reportedUp_ = false;
    // RabbitMQ refuses an attach by ending the session. It answers in order, so it refused the first attach
    // that is unanswered.
    const auto unanswered = std::ranges::find_if(nodes_, [](const Entry& entry) {
      return entry.second.receiver && !entry.second.attachChecked && !entry.second.dedicated;
    });
    if (unanswered != nodes_.end() && cause.find(sessionEnded) != std::string::npos)
      unanswered->second.dedicated = true;
    for (auto at = nodes_.begin(); at != nodes_.end();) {
      at->second.reset();
      at = applyNextRole(*at) ? std::next(at) : nodes_.erase(at);
    }
    if (!closing_) observer_.down(cause);
  }

  void handle(pn_event_t* event) override {
    const pn_event_type_t type = pn_event_type(event);
    pn_link_t* const link = pn_event_link(event);
    auto* const entry = static_cast<Entry*>(pn_link_get_context(link));
    if (entry == nullptr) return;
    if (type == PN_DELIVERY) {
      arrived_.insert(entry->first);
      heard_ = true;
      if (pn_delivery_pending(pn_event_delivery(event)) > pieceBytes) deliver(entry->second);
    } else if (type == PN_LINK_REMOTE_OPEN) {
      if (isAttached(link)) checkAttach(*entry);
    } else if (type == PN_LINK_REMOTE_CLOSE || type == PN_LINK_REMOTE_DETACH) {
      const std::string error = textOf(pn_link_remote_condition(link));
      pn_link_set_context(link, nullptr);
      // Answering with a close would remove a subscription that the broker has only detached.
      if (!entry->second.leaving)
        (pn_link_state(link) & PN_REMOTE_CLOSED) != 0 ? pn_link_close(link) : pn_link_detach(link);
      freeLink(link);
      detached(*entry, error);
    }
    needsAdvance_ = needsAdvance_ || type != PN_DELIVERY;
  }

  void dedicatedSessionEnded(pn_session_t* ended, const std::string& condition) override {
    boundQueues_->sessionEnded(ended, condition);
    needsAdvance_ = true;
    const auto entry = std::ranges::find_if(nodes_, [&](const Entry& one) {
      return one.second.receiver && pn_link_session(one.second.receiver->link()) == ended;
    });
    if (entry == nodes_.end()) return;
    pn_link_set_context(entry->second.receiver->link(), nullptr);
    detached(*entry, condition.empty() ? "the broker ended the session" : condition);
  }

  void detached(Entry& entry, const std::string& error) {
    NodeState& state = entry.second;
    const bool moved = state.leaving && error.empty();
    const bool isGone = state.role != Role::wanted && error.starts_with("amqp:not-found");
    if (isGone || (moved && state.role == Role::ending)) forgetSubscription(entry);
    if (moved && state.nextRole == Role::draining) state.nextRole = Role::ending;
    startOver(entry, moved || isGone ? "" : refusalText(entry.first.description(), error));
  }

  // For a node whose link has gone, or whose management request has ended. This may erase the entry.
  void startOver(Entry& entry, const std::string& failure) {
    entry.second.reset();
    needsAdvance_ = true;
    if (!applyNextRole(entry)) {
      nodes_.erase(Node(entry.first));
    } else if (!failure.empty()) {
      refuse(entry, failure);
    }
  }

  void refuse(Entry& entry, const std::string& text) {
    auto& [node, state] = entry;
    state.refused = true;
    state.retryAt = Clock::now() + SubscriptionReconciler::retryAfterRefusal;
    observer_.notice(
        node.name(),
        Notice{state.role == Role::wanted ? Notice::Weight::unready : Notice::Weight::degraded, text});
  }

  [[nodiscard]] bool takesMessages() const { return !inlet_.held() || bytesWhileHeld_ > 0; }

  void handled() override {
    if (closing_) return;
    for (auto at = arrived_.begin(); at != arrived_.end() && takesMessages();) {
      const auto state = nodes_.find(*at);
      if (state != nodes_.end()) deliver(state->second);
      at = takesMessages() ? arrived_.erase(at) : at;
    }
    boundQueues_->proceed();
    if (!needsAdvance_) return;
    advance();
    boundQueues_->proceed();
  }

  void deliver(NodeState& state) {
    if (closing_ || !state.receiver || state.leaving) return;
    const size_t count = state.receiver->deliver(decoder_, inlet_, bytesWhileHeld_);
    if (count == 0) return;
    state.drained += count;
    if (state.drainAsked) state.retryAt = Clock::now() + drainSilence;
    inlet_.whenSafe([this, weak = std::weak_ptr(state.receiver), count, wanted = state.role == Role::wanted] {
      const auto receiver = weak.lock();
      if (!receiver || session() == nullptr) return;
      receiver->acknowledge(count);
      if (wanted && flowing_ && !closing_ && !inlet_.held()) receiver->topUp();
      flush();
    });
  }

  // Takes a node a step towards a link that can be read.
  void attach(Entry& entry, Clock::time_point now) {
    auto& [node, state] = entry;
    if (state.receiver || state.retryAt > now || recording_ || state.binding == Binding::asked) return;
    if (const std::string fault = state.role == Role::wanted ? broker().nodeFault(node) : "";
        !fault.empty()) {
      refuse(entry, fault);
      return;
    }
    // Until a held source has emptied the old subscription, a new one beside it would get the same messages.
    if (reportedUp_ && inlet_.held() && state.role == Role::wanted &&
        std::ranges::any_of(nodes_, [](const Entry& one) { return one.second.nextRole == Role::draining; }))
      return;
    if (!node.exchange.empty() && (state.binding == Binding::unknown || state.role == Role::ending)) {
      manageQueue(entry);
      return;
    }
    pn_session_t* linkSession = state.dedicated ? sessions().openDedicated() : nullptr;
    if (linkSession == nullptr) linkSession = sessions().reserveHandle();
    if (linkSession == nullptr) {
      const std::string cause = fmt::format(
          "the broker allows {} AMQP links in a session, and no further session; spread the mappings over "
          "several links",
          sessions().linksPerSession());
      refuse(entry, refusalText(node.description(), cause));
      return;
    }
    state.receiver =
        std::make_shared<Receiver>(linkSession, profile(), node, ownId_, state.role == Role::ending);
    pn_link_set_context(state.receiver->link(), &entry);
  }

  // A link to the wrong kind of node stays without credit, so that it takes nobody's messages.
  void checkAttach(Entry& entry) {
    auto& [node, state] = entry;
    state.attachChecked = true;
    state.refused = false;
    pn_link_t* const link = state.receiver->link();
    if (state.role != Role::wanted) {
      observer_.notice(node.name(), std::nullopt);
    } else if (const std::string fault = broker().kindFault(link, node.destination()); !fault.empty()) {
      refuse(entry, fmt::format("{} cannot be read: {}", node.description(), fault));
    } else {
      observer_.notice(node.name(), broker().shortfall(link, node));
    }
  }

  // applyNextRole() keeps the entry until the answer has come.
  void manageQueue(Entry& entry) {
    entry.second.binding = Binding::asked;
    if (entry.second.role != Role::ending) {
      boundQueues_->make(entry.first, [this, &entry](const auto& result) { queueMade(entry, result); });
      return;
    }
    boundQueues_->remove(entry.first, [this, &entry](const BoundQueues::Result& result) {
      if (result.failure.empty()) forgetSubscription(entry);
      if (result.inUse && entry.second.nextRole == Role::ending) entry.second.nextRole = Role::draining;
      startOver(entry, result.failure.empty() ? ""
                                              : fmt::format("the broker did not remove {}: {}",
                                                            entry.first.description(), result.failure));
    });
  }

  void queueMade(Entry& entry, const BoundQueues::Result& result) {
    auto& [node, state] = entry;
    if (result.created && state.existed && state.role == Role::wanted) {
      observer_.notice(
          "missing " + node.name(),
          Notice{Notice::Weight::remark, fmt::format("the broker no longer had the queue of {}, so what was "
                                                     "published before the queue was recreated is lost",
                                                     node.description())});
    }
    state.existed = state.existed || result.failure.empty();
    // What an old queue holds can be read without its binding.
    const bool fails = !result.failure.empty() && state.nextRole == Role::wanted;
    startOver(entry, fails ? refusalText(node.description(), result.failure) : "");
    if (!fails) state.binding = Binding::made;
  }

  // No link is attached until every subscription's record is stored.
  void recordSubscriptions() {
    bool added = false;
    for (auto& [node, state] : nodes_) {
      if (node.isQueue || isRecorded(node) || !broker().nodeFault(node).empty()) continue;
      subscriptions_.record(node.name(), state.filter);
      added = true;
    }
    if (!added) return;
    recording_ = true;
    latestRecording_.cancel();
    inlet_.whenStored(latestRecording_([this] {
      recording_ = false;
      needsAdvance_ = true;
      flush();
    }));
  }

  // An old bound queue needs no removing if the link has moved to another kind of broker, or if a wanted
  // subscription has the same queue, as when a group gains or loses `standby`.
  void forgetObsoleteQueues() {
    for (auto at = nodes_.begin(); at != nodes_.end();) {
      const auto& [node, state] = *at;
      const auto hasItsQueue = [&, &old = node](const Entry& other) {
        return other.second.nextRole == Role::wanted && other.first.address == old.address &&
               other.first.boundQueue(ownId_) == old.boundQueue(ownId_);
      };
      const bool isObsolete = state.nextRole != Role::wanted && !node.exchange.empty() && !state.receiver &&
                              state.binding != Binding::asked &&
                              (!broker().bindsQueues() || std::ranges::any_of(nodes_, hasItsQueue));
      if (isObsolete) {
        forgetSubscription(*at);
        observer_.notice(node.name(), std::nullopt);
      }
      at = isObsolete ? nodes_.erase(at) : std::next(at);
    }
  }

  // Takes each node a step towards its role.
  void advance() {
    recordSubscriptions();
    forgetObsoleteQueues();
    const Clock::time_point now = Clock::now();
    bool subscribed = true;
    bool hasOld = false;
    bool emptying = false;
    bool hasWork = false;
    for (auto& entry : nodes_) {
      const NodeState& state = entry.second;
      attach(entry, now);
      const bool attached = state.isReadable();
      if (state.role == Role::wanted) subscribed = subscribed && (attached || state.refused);
      hasOld = hasOld || (state.role != Role::wanted && !state.refused);
      emptying = emptying || (state.nextRole == Role::draining && !state.refused);
      hasWork = hasWork || state.role != Role::wanted || !attached;
    }
    // An old subscription stays until every new one exists, so that nothing falls between them.
    const bool complete = std::ranges::all_of(nodes_, [](const auto& entry) {
      return entry.second.role != Role::wanted || entry.second.isReadable();
    });
    // Once messages flow, only a subscription that is being emptied holds the others up, to keep their order.
    flowing_ = reportedUp_ ? !emptying || !complete : subscribed && (!hasOld || !complete);
    const NodeState::Permits permits{
        .reading = flowing_ && !inlet_.held(), .draining = subscribed && !inlet_.held(), .ending = complete};
    for (auto& [node, state] : nodes_) hasWork = !state.step(now, permits) || hasWork;
    watchForSilence(now);
    needsAdvance_ = hasWork;
    if (hasWork) timer_.start(drainPause, [this] { flush(); });
    if (nodes_.empty()) inlet_.putState(clientIdKey, std::nullopt);
    const bool inStep = subscribed && !hasOld;
    if (std::exchange(inStep_, inStep) != inStep && reportedUp_) observer_.changed();
    if (reportedUp_ || !subscribed || !(flowing_ || inlet_.held())) return;
    reportedUp_ = true;
    observer_.up(fmt::format("{} as {}", where(), inQuotes(ownId_)));
  }

  void watchForSilence(Clock::time_point now) {
    if (std::exchange(heard_, false)) heardAt_ = now;
    const auto isOverdue = [&](Clock::time_point askedAt) {
      return now - std::max(askedAt, heardAt_) >= answerTimeout || now - askedAt >= longestAnswerTimeout;
    };
    if (isOverdue(boundQueues_->waitingSince().value_or(now)))
      abandon(fmt::format("the broker's management node did not answer within {} s", answerTimeout.count()));
    for (auto& [node, state] : nodes_) {
      if (!state.receiver || (!state.leaving && isAttached(state.receiver->link()))) {
        state.askedAt.reset();
        continue;
      }
      const Clock::time_point askedAt = state.askedAt.value_or(now);
      state.askedAt = askedAt;
      if (isOverdue(askedAt)) abandonUnanswered(!state.leaving, node.address);
    }
  }

  Observer& observer_;
  Inlet& inlet_;
  SubscriptionReconciler subscriptions_{inlet_, "subscription/"};
  Decoder decoder_;
  std::map<Node, NodeState> nodes_;
  std::set<Node> arrived_;
  std::unique_ptr<BoundQueues> boundQueues_;  // Null unless connected.
  std::string ownId_;
  bool needsAdvance_ = true;  // Some node is not yet as its role says, or has had an event.
  bool flowing_ = false;      // The wanted nodes get credit.
  bool inStep_ = false;
  bool retiring_ = false;
  bool recording_ = false;
  CallbackGuard latestRecording_;
  size_t bytesWhileHeld_ = 0;  // What is left of this hold's allowance.
  bool heard_ = false;         // Some delivery has come since `heardAt_`.
  Clock::time_point heardAt_;
  bool reportedUp_ = false;
  bool closing_ = false;
  Timer timer_{context().loop};
  Timer longHold_{context().loop};
};

}  // namespace

std::set<std::string> subscriptionsOf(const LinkContext& context, const RouteSubscriptions& wanted) {
  std::set<std::string> addresses;
  for (const auto& [node, filter] : nodesOf(context, wanted)) {
    if (!node.isQueue) addresses.insert(node.name());
  }
  return addresses;
}

std::unique_ptr<Source> makeSource(const LinkContext& context, const RouteSubscriptions& wanted,
                                   Observer& observer, Inlet& inlet) {
  return std::make_unique<AmqpSource>(context, wanted, observer, inlet);
}

}  // namespace topicbridge::amqp
