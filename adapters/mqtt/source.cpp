#include <fmt/format.h>

#include <utility>

#include "adapters/mqtt/adapter.h"
#include "adapters/mqtt/backlog_watch.h"
#include "adapters/mqtt/bridge_mode_check.h"
#include "adapters/mqtt/grants.h"
#include "adapters/mqtt/link_state.h"
#include "adapters/mqtt/member_heartbeat.h"
#include "adapters/mqtt/paho/paho_client.h"
#include "adapters/mqtt/qos2_receiver.h"
#include "adapters/mqtt/reasons.h"
#include "adapters/mqtt/session_state.h"
#include "adapters/mqtt/snapshot.h"
#include "bridge/routing/filters.h"
#include "mappings/text/text.h"

namespace topicbridge::mqtt {
namespace {

using Flags = SessionState::Flags;
using Verdict = RetainedReader::Verdict;

constexpr std::chrono::seconds storeTimeout{2};
// A broker that hangs up this often during the bridge mode check does not allow the check's topic.
constexpr unsigned maxCutChecks = 2;

std::string subjectOf(const std::string& filter) { return "filter/" + filter; }

class MqttSource : public Source, public RetainedSource, private Connection::Receiver {
 public:
  MqttSource(const LinkContext& context, const RouteSubscriptions& wanted, Observer& observer, Inlet& inlet)
      : context_(context),
        observer_(observer),
        inlet_(inlet),
        options_(optionsOf(context.config())),
        shared_(LinkState::of(context)),
        connection_(shared_->connection ? shared_->connection
                                        : std::make_shared<Connection>(context, context.shared != nullptr)),
        subscriptions_(inlet, "filter/"),
        needs_(needsOf(wanted)),
        session_(inlet, subscriptions_),
        unsure_(session_.wasUnsure()),
        mayUseBridgeMode_(options_.bridgeMode && shared_->connection),
        qos2_(inlet),
        modeCheck_(*connection_),
        retained_(*connection_, inlet),
        snapshot_(context, inlet),
        backlog_(*connection_, inlet),
        retry_(context.loop) {
    want(filtersOfLink(context, wanted));
    clientId_ = context.sourceClientId(session_.clientId(), !wanted.empty(), clientIdRule(context.config()),
                                       observer);
    shared_->echoWindow.setReader(EchoWindow::Reader::reading);
    if (context.group.shares()) {
      heartbeat_.emplace(
          context, observer, inlet,
          MemberHeartbeat::Member{[this] { return filtersOfSession(); }, [this] { return isSubscribed(); }});
    } else {
      shared_->echoOn = [this](std::string_view topic) { return echoOn(topic); };
    }
  }
  ~MqttSource() override {
    if (phase_ != Phase::closed) shared_->echoOn = nullptr;
  }
  MqttSource(const MqttSource&) = delete;
  MqttSource& operator=(const MqttSource&) = delete;

  void connect() override {
    if (phase_ < Phase::holding) connection_->join(*this, observer_);
  }

  // Paho acknowledges whatever it reads, so on Paho a held source disconnects until the hold is over.
  void heldChanged() override {
    if (heartbeat_) heartbeat_->heldChanged();
    if (phase_ != Phase::closed)
      shared_->echoWindow.setReader(inlet_.held() ? EchoWindow::Reader::held : EchoWindow::Reader::reading);
    if (options_.pipelined) {
      if (connection_->active()) connection_->client().resume();
    } else if (inlet_.held() && phase_ == Phase::receiving) {
      leave(Phase::holding, [this] { heldChanged(); });
    } else if (!inlet_.held() && phase_ == Phase::holding && !connection_->active()) {
      phase_ = Phase::idle;
      connect();
    }
  }

  [[nodiscard]] bool canReplay(const Pattern& pattern) const override {
    if (phase_ != Phase::receiving || retained_.running()) return false;
    return std::ranges::all_of(session_.overlapping(pattern), [this](const std::string& filter) {
      return session_.isSubscribed(filter) || !wanted_.contains(filter);
    });
  }

  // Subscribing again to the session's filters makes the broker replay their retained values.
  void replay(const std::vector<Pattern>& patterns, const RetainedReader::Done& done) override {
    if (!connAck_.retainAvailable) {
      context_.loop.post(lifetime_([done] { done({}); }));
      return;
    }
    if (!options_.pipelined) {
      snapshot_.take(clientIdOf(context_.config(), clientId_, "-ret"), patterns, done);
      return;
    }
    std::set<std::string> filters;
    for (const Pattern& pattern : patterns) filters.merge(session_.overlapping(pattern));
    std::erase_if(filters, [this](const std::string& filter) { return !wanted_.contains(filter); });
    for (const std::string& filter : filters) recordOptions(filter, session_.filters().at(filter).grantedQos);
    recordReplay();
    retained_.read(requestFor(filters), patterns, [this, done](const ReplayResult& result) {
      if (result.failure.empty()) endReplay();
      expectsLateValues_ = !result.whyIncomplete.empty();
      catchUp();
      if (phase_ != Phase::closed) done(result);
    });
  }

  // A session begins and ends only with a connection, so the core must replace the source for that.
  bool resubscribe(const RouteSubscriptions& wanted) override {
    if (wanted.empty() != wanted_.empty()) return false;
    needs_ = needsOf(wanted);
    want(filtersOfLink(context_, wanted));
    if (phase_ == Phase::receiving) reportGrants();
    catchUp();
    return true;
  }

  [[nodiscard]] bool isInStep() const override {
    return !reconciling_ && (asked_ == wanted_ || (phase_ != Phase::holding && phase_ != Phase::receiving));
  }

  void retire() override {
    if (wanted_.empty()) return;
    emptied_ = filtersOfSession();
    emptying_ = !session_.filters().empty() || !session_.broker().empty();
    want({});
    catchUp();
    if (!emptying_ && connection_->active()) connection_->restart();
  }

  void close(Task closed) override {
    if (heartbeat_) heartbeat_->stop();
    shared_->echoOn = nullptr;
    if (!session_.filters().empty()) shared_->echoWindow.setReader(EchoWindow::Reader::closed);
    // The source is destroyed right after `closed`, so each of its connections must have ended by then.
    leave(Phase::closed, [this, closed = std::move(closed)] {
      snapshot_.close([this, closed] { heartbeat_ ? heartbeat_->whenStopped(closed) : closed(); });
    });
  }

 private:
  enum class Phase : std::uint8_t { idle, connecting, receiving, holding, ended, closed };

  void want(std::set<std::string> filters) {
    std::vector<Pattern> patterns;
    std::ranges::transform(filters, std::back_inserter(patterns), patternOf);
    subscriptions_.want(std::move(filters), std::move(patterns));
  }

  [[nodiscard]] bool keepsSession() const { return !wanted_.empty() || emptying_; }
  [[nodiscard]] bool inBridgeMode() const { return connection_->login().bridgeMode; }
  [[nodiscard]] bool flagMeansReplayed() const {
    return options_.version != Version::v5 && session_.flags() == Flags::onlyReplayed;
  }

  // The filters for the heartbeat. Other members ignore a session with none, though it may hold messages.
  [[nodiscard]] std::set<std::string> filtersOfSession() const {
    std::set<std::string> filters = emptying_ ? emptied_ : wanted_;
    for (const auto& [filter, state] : session_.filters()) filters.insert(filter);
    return filters;
  }

  [[nodiscard]] bool isSubscribed() const {
    return phase_ == Phase::receiving && !wanted_.empty() && session_.unsubscribedOf(wanted_).empty();
  }

  LinkState::Echo echoOn(std::string_view topic) {
    const SessionState::Filter* const filter = session_.matching(topic);
    if (filter == nullptr) return LinkState::Echo::none;
    return filter->noLocal ? LinkState::Echo::suppressed : LinkState::Echo::returns;
  }

  void leave(Phase next, Task left) {
    const bool hasSubscriptions = phase_ != Phase::ended && !session_.clientId().empty();
    phase_ = next;
    if (connection_->isOpen()) retained_.removeEndMarker();
    forgetConnection("");
    connection_->leaveAsReceiver(hasSubscriptions, std::move(left));
  }

  void forgetConnection(const std::string& cause) {
    guard_.cancel();
    madeHere_.clear();
    reconciling_ = false;
    expectsLateValues_ = false;
    retry_.cancel();
    backlog_.cancel();
    modeCheck_.cancel();
    retained_.cancel(cause);
  }

  // A session keeps the mode that it began in, since Mosquitto keeps the options of existing subscriptions.
  [[nodiscard]] Login wantedLogin() const override {
    const bool fitsSession = session_.filters().empty() || session_.flags() == Flags::bridgeMode;
    return {.clientId = clientId_,
            .keepSession = keepsSession(),
            .sharesSubscriptions = context_.group.shares(),
            .bridgeMode = mayUseBridgeMode_ && fitsSession && keepsSession()};
  }

  // The session's state is synced before the source connects. But the sink may share the connection, and its
  // sending may be what frees a full disk. So a session that the store knows already waits only briefly.
  void prepare(Task ready) override {
    phase_ = Phase::connecting;
    const bool isKnown =
        shared_->connection && session_.clientId() == clientId_ && !session_.broker().empty();
    session_.beginConnect(clientId_);
    guard_.cancel();
    const Task dial = guard_([this, ready = std::move(ready)] {
      guard_.cancel();
      retry_.cancel();
      if (heartbeat_ && keepsSession()) heartbeat_->join(clientId_);
      ready();
    });
    storeLags_ = true;
    inlet_.whenStored([this, dial] {
      storeLags_ = false;
      dial();
    });
    if (isKnown) retry_.start(storeTimeout, dial);
  }

  void established(const ConnAck& connAck) override {
    if (phase_ != Phase::connecting) return;
    connAck_ = connAck;
    if (!connection_->login().keepSession) {
      endSession();
      return;
    }
    // MQTT 3.1 does not say whether the session is there.
    const bool lost = !connAck.sessionPresent && options_.version != Version::v31;
    if (lost && !session_.broker().empty() && !heartbeat_) inlet_.sessionLost();
    // In a group, another member may have had the session meanwhile.
    const bool untouched = connAck.sessionPresent && context_.group.name.empty();
    untouched ? qos2_.resume() : qos2_.clear();
    hasOldReplay_ = !lost && session_.mayHoldReplay();
    const bool trusted = untouched && !unsure_ && !hasOldReplay_ && session_.broker() == connection_->where();
    unsure_ = true;
    if (lost) session_.setFlags(Flags::onlyReplayed);
    for (const auto& [filter, state] : std::map(session_.filters())) {
      if (lost) {
        session_.forget(filter);
      } else if (state.grantedQos && (!trusted || state.grantedQos != options_.qos)) {
        session_.set(filter, {std::nullopt, state.noLocal});
      }
    }
    inBridgeMode() && session_.flags() != Flags::bridgeMode ? checkBridgeMode() : reconcile();
  }

  void checkBridgeMode() {
    modeCheck_.start([this](bool suppressed) {
      if (suppressed) {
        session_.setFlags(Flags::bridgeMode);
        reconcile();
      } else {
        mayUseBridgeMode_ = false;
        connection_->restart();
      }
    });
  }

  void catchUp() {
    if (phase_ == Phase::receiving && asked_ != wanted_) reconcile();
  }

  // Records the options that the filter will have after a subscription on this connection.
  void recordOptions(const std::string& filter, std::optional<int> grantedQos) {
    const bool five = options_.version == Version::v5;
    const auto known = session_.filters().find(filter);
    const bool canAsk = five ? !context_.group.shares() : inBridgeMode();
    session_.set(filter,
                 {grantedQos, canAsk && (known == session_.filters().end() || known->second.noLocal)});
    if (five && session_.flags() == Flags::onlyReplayed) session_.setFlags(Flags::kept);
  }

  [[nodiscard]] RetainedReader::Request requestFor(const std::set<std::string>& filters) const {
    RetainedReader::Request request{
        .flagMeansReplayed = flagMeansReplayed(),
        .inBridgeMode = inBridgeMode(),
        .mayAskVersion = !session_.filters().contains(std::string(RetainedReader::versionFilter))};
    for (const std::string& filter : filters) {
      request.subscriptions.push_back(
          {filter, options_.qos, Subscription::Retained::keepFlag, session_.filters().at(filter).noLocal});
    }
    return request;
  }

  // Brings the broker's subscriptions in line with the wanted ones, one round at a time.
  void reconcile() {
    if (retained_.running() || std::exchange(reconciling_, true)) return;
    mustReadBacklogFirst() ? backlog_.whenCaughtUp(emptying_, [this] { beginRound(); }) : beginRound();
  }

  // A broker may discard the backlog of a subscription that is removed, as Artemis does. A group's backlog
  // stays for the other members, so a retiring member stops taking a share at once.
  [[nodiscard]] bool mustReadBacklogFirst() const {
    if (!emptying_ && phase_ != Phase::connecting) return false;
    if (emptying_ && heartbeat_ && heartbeat_->hasOthers()) return false;
    return std::ranges::any_of(subscriptions_.obsolete(), [this](const std::string& filter) {
      return emptying_ || subscriptions_.isReplaced(patternOf(filter));
    });
  }

  // MQTT 3 puts a subscription's retained values in the session's queue, where they outlast the connection.
  void recordReplay() {
    if (options_.version != Version::v5 && !flagMeansReplayed()) session_.setMayHoldReplay(true);
  }

  void endReplay() {
    hasOldReplay_ = false;
    session_.setMayHoldReplay(false);
  }

  void beginRound() {
    asked_ = wanted_;
    for (const std::string& filter : session_.unsubscribedOf(asked_)) {
      recordOptions(filter, std::nullopt);
      recordReplay();
    }
    for (const std::string& filter : session_.outside(asked_)) {
      const auto& state = session_.filters().at(filter);
      if (state.grantedQos) session_.set(filter, {std::nullopt, state.noLocal});
    }
    const Task stored = guard_([this] {
      if (!connection_->hangingUp()) subscribe();
    });
    // If the store lags, subscribe at once: after a crash, an empty session would pass for the stored one.
    storeLags_ ? subscribe() : inlet_.whenStored(stored);
  }

  void retryLater() {
    retry_.start(SubscriptionReconciler::retryAfterRefusal, [this] {
      if (phase_ == Phase::receiving) retained_.running() ? retryLater() : reconcile();
    });
  }

  // New filters are added before old ones are removed, so that a changed pattern misses nothing.
  void subscribe() {
    const std::set<std::string> missing = session_.unsubscribedOf(asked_);
    RetainedReader::Request request = requestFor(missing);
    const auto answered = guard_([this](const CodeOfFilter& codes) {
      for (const auto& [filter, code] : codes) recordSubAck(filter, code);
      unsubscribe();
    });
    if (!missing.empty()) expectsLateValues_ = false;
    if (missing.empty() || options_.version == Version::v5 || flagMeansReplayed()) {
      endReplay();
      connection_->subscribeAll(std::move(request.subscriptions), answered);
      return;
    }
    retained_.subscribe(std::move(request), answered, [this] {
      endReplay();
      catchUp();
      observer_.changed();
    });
  }

  void recordSubAck(const std::string& filter, std::uint8_t code) {
    std::optional<Notice> notice;
    if (code >= firstFailureCode) {
      notice = {Notice::Weight::unready, subscriptionRefusalText(filter, code)};
      retryLater();
    } else {
      madeHere_.insert(filter);
      session_.set(filter, {code, session_.filters().at(filter).noLocal});
    }
    observer_.notice(subjectOf(filter), notice);
  }

  // RabbitMQ 3 removes only subscriptions that were made on the same connection, so each is made once more
  // first. That step is skipped if it would replay values that look like live messages.
  void unsubscribe() {
    const std::set<std::string> unwanted = session_.outside(asked_);
    std::set<std::string> again = flagMeansReplayed() ? unwanted : std::set<std::string>();
    std::erase_if(again, [this](const std::string& filter) { return madeHere_.contains(filter); });
    connection_->subscribeAll(requestFor(again).subscriptions,
                              guard_([this, unwanted](const CodeOfFilter& /*codes*/) {
                                if (!connection_->hangingUp()) remove({unwanted.begin(), unwanted.end()});
                              }));
  }

  void remove(const std::vector<std::string>& unwanted) {
    const auto answered = [this](const CodeOfFilter& codes) {
      for (const auto& [filter, code] : codes) {
        std::optional<Notice> notice;
        if (code < firstFailureCode) {
          session_.forget(filter);
          madeHere_.erase(filter);
        } else {
          notice = {Notice::Weight::remark,
                    fmt::format("the broker refused to remove the subscription to {}: {}", inQuotes(filter),
                                reasonText(code))};
          retryLater();
        }
        observer_.notice(subjectOf(filter), notice);
      }
      subscribed();
    };
    connection_->unsubscribeAll(unwanted, guard_(answered));
  }

  void reportGrants() {
    Grants grants{connAck_.maximumQos, connAck_.sessionExpiry, !flagMeansReplayed()};
    for (const auto& [filter, state] : session_.filters())
      grants.qos = std::min(grants.qos, state.grantedQos.value_or(grants.qos));
    report(grants, options_, needs_, observer_);
  }

  void subscribed() {
    reconciling_ = false;
    if (connection_->hangingUp()) return;
    if (asked_ != wanted_ && !retained_.running()) {
      reconcile();
      return;
    }
    // The session exists only because the sink has kept it for its QoS 2 exchanges.
    if (!keepsSession() && session_.filters().empty()) {
      endSession();
      return;
    }
    if (emptying_ && asked_.empty()) endSessionWhenQuiet();
    reportGrants();
    if (std::exchange(phase_, Phase::receiving) == Phase::connecting) {
      unsure_ = false;
      session_.confirm(connection_->where());
      observer_.up(fmt::format("{} as {}", session_.broker(), inQuotes(clientId_)));
      heldChanged();
    }
    observer_.changed();
  }

  // Reads what the broker had queued before it removed the subscriptions, and then ends the session.
  void endSessionWhenQuiet() {
    backlog_.whenEmpty([this] {
      emptying_ = false;
      connection_->restart();
    });
  }

  // Call once the broker has no subscription left.
  void endSession() {
    qos2_.clear();
    if (heartbeat_) heartbeat_->leave();
    session_.clear();
    const std::string where = connection_->where();
    phase_ = Phase::ended;
    leave(Phase::ended, [] {});
    observer_.up(where);
    observer_.changed();
  }

  [[nodiscard]] Verdict verdictOn(const Message& message, int qos) {
    const Verdict live = message.retain && hasOldReplay_ ? Verdict::mayBeLive : Verdict::live;
    if (retained_.running()) {
      const Verdict verdict = retained_.classify(message, qos);
      return verdict == Verdict::live ? live : verdict;
    }
    if (!message.retain || !flagMeansReplayed()) return live;
    return expectsLateValues_ ? Verdict::replayed : Verdict::unwanted;
  }

  void received(Message& message, int qos) override {
    backlog_.heard();
    const Verdict verdict = verdictOn(message, qos);
    if (isOwnTopic(options_, message.address)) {
      modeCheck_.received(message.address);
      return;
    }
    if (verdict == Verdict::unwanted) return;
    shared_->echoWindow.arrived(message);
    arena_.clear();
    unpackFields(message, nativeFields, arena_);
    using Kind = Provenance::Kind;
    const Kind replayed = verdict == Verdict::mayBeLive ? Kind::liveOrReplayed : Kind::replayed;
    inlet_.accept(message, {verdict == Verdict::live ? Kind::live : replayed});
  }

  bool isFirstCopy(std::uint16_t id, bool dupFlag, const Message& message) override {
    return qos2_.add(id, dupFlag, message);
  }
  void released(std::uint16_t id) override { qos2_.remove(id); }
  void receivedTooLarge(std::string_view topic, size_t bytes) override { inlet_.dropTooLarge(topic, bytes); }
  // During the bridge mode check, the session has no subscription but the check's own.
  [[nodiscard]] bool hasRoom() const override {
    return !inlet_.held() || retained_.mustTakeAll() || modeCheck_.running();
  }

  void saturated() override {
    observer_.notice("driver",
                     Notice{Notice::Weight::degraded,
                            "the Paho driver has been the bottleneck, since it needs a disk sync for "
                            "each message, and the broker may have dropped what it could not queue; "
                            "remove `driver: paho` from this link"});
  }

  void receivedAll(const Task& acknowledge) override {
    qos2_.save();
    const Task safe = [this, acknowledge, echoes = shared_->echoWindow.arrivals()] {
      backlog_.heard();
      shared_->echoWindow.acknowledged(echoes);
      acknowledge();
    };
    if (options_.pipelined) {
      inlet_.whenSafe(safe);
      return;
    }
    // Every Paho connection, also a sink's, is blocked until the acknowledgement. So it must not wait for a
    // target, as whenSafe() would just after a reload to `buffer: none`.
    inlet_.ifCommitFails(endBeforePahoAcknowledges);
    inlet_.whenStored(safe);
  }

  void disconnected(const Ending& ending) override {
    if (modeCheck_.running() && ++cutChecks_ == maxCutChecks) mayUseBridgeMode_ = false;
    if (std::exchange(phase_, Phase::idle) == Phase::connecting && ending.reachedBroker) unsure_ = true;
    forgetConnection(ending.cause);
    if (!ending.cause.empty()) observer_.down(ending.cause);
  }

  LinkContext context_;
  Observer& observer_;
  Inlet& inlet_;
  const Options& options_;
  std::shared_ptr<LinkState> shared_;
  std::shared_ptr<Connection> connection_;
  SubscriptionReconciler subscriptions_;
  const std::set<std::string>& wanted_ = subscriptions_.wanted();
  std::set<std::string> asked_;     // The filters that were wanted when the last round began.
  std::set<std::string> madeHere_;  // The subscriptions made on this connection.
  Needs needs_;
  mutable SessionState session_;
  bool unsure_;  // The session may lack subscriptions that are recorded as granted.
  bool mayUseBridgeMode_;
  unsigned cutChecks_ = 0;
  bool reconciling_ = false;
  bool emptying_ = false;           // The source is retiring, and the session may still hold messages.
  std::set<std::string> emptied_;   // The session's filters when the source began to retire.
  bool storeLags_ = false;          // The state that prepare() has written is not synced yet.
  bool hasOldReplay_ = false;       // A cut connection has left replayed values in the session.
  bool expectsLateValues_ = false;  // The last replay on this connection may not be over.
  std::string clientId_;
  ConnAck connAck_;
  Phase phase_ = Phase::idle;
  CallbackGuard guard_;  // Cancelled when the connection ends.
  CallbackGuard lifetime_;
  Qos2Receiver qos2_;
  BridgeModeCheck modeCheck_;
  RetainedReader retained_;
  Snapshot snapshot_;
  BacklogWatch backlog_;
  std::optional<MemberHeartbeat> heartbeat_;
  Timer retry_;
  Arena arena_;
};

}  // namespace

std::set<std::string> filtersOfLink(const LinkContext& context, const RouteSubscriptions& wanted) {
  if (wanted.names) return *wanted.names;
  std::vector<Pattern> patterns;
  std::ranges::transform(wanted, std::back_inserter(patterns), &RouteSubscription::pattern);
  const std::string prefix =
      context.group.shares() ? fmt::format("{}{}/", shareRoot, context.shareName()) : "";
  std::set<std::string> filters;
  for (const std::string& filter : filtersFor(patterns, hiddenPrefix)) filters.insert(prefix + filter);
  return filters;
}

std::unique_ptr<Source> makeSource(const LinkContext& context, const RouteSubscriptions& wanted,
                                   Observer& observer, Inlet& inlet) {
  return std::make_unique<MqttSource>(context, wanted, observer, inlet);
}

}  // namespace topicbridge::mqtt
