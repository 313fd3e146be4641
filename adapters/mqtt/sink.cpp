#include <fmt/format.h>

#include <deque>
#include <utility>

#include "adapters/mqtt/adapter.h"
#include "adapters/mqtt/answer_watch.h"
#include "adapters/mqtt/link_state.h"
#include "adapters/mqtt/qos2_sender.h"
#include "adapters/mqtt/reasons.h"
#include "adapters/mqtt/topic_probation.h"
#include "bridge/adapter/send_queue.h"
#include "bridge/base/log.h"
#include "mappings/text/text.h"

namespace topicbridge::mqtt {
namespace {

using Kind = Outcome::Kind;
using Echo = LinkState::Echo;

// An MQTT 3 broker that retains nothing hangs up on a retained message. After this many such hang-ups in a
// row, the connection tests whether the broker retains.
constexpr unsigned hangUpsToTestRetain = 2;
// Paho keeps a body in its C++ message, in its queue of calls, and in its list of messages under way.
constexpr size_t pahoBodyCopies = 3;

// MQTT 3 brokers do not say how many unanswered publications they take. Mosquitto takes 20 at QoS 2.
size_t windowOf(const ConnAck& connAck, Version version, int qos) {
  if (version == Version::v5) return connAck.receiveMaximum;
  return qos == 2 ? 20 : 1024;
}

// The client id of a sink that has a connection of its own.
std::string separateIdOf(const LinkContext& context) {
  return context.sinkClientId(clientIdRule(context.config()));
}

class MqttSink : public Sink, public EchoSuppressingSink, private Connection::Sender {
 public:
  MqttSink(const LinkContext& context, Observer& observer)
      : context_(context),
        observer_(observer),
        options_(optionsOf(context.config())),
        shared_(LinkState::of(context)),
        usual_(shared_->connection
                   ? shared_->connection
                   : std::make_shared<Connection>(context, context.shared && !context.hasSource)),
        connection_(usual_),
        watch_(context.loop, [this] { return oldestUnanswered(); }) {
    if (context.sendLog != nullptr)
      qos2_ = std::make_unique<Qos2Sender>(*context.sendLog, separateIdOf(context));
    shared_->echoWindow.onRoom(lifetime_([this] { answeredAll(); }));
  }

  // Exchanges at QoS 2 can be finished only in the session that they began in.
  void connect() override {
    if (!earlier_ && qos2_ && qos2_->any() && qos2_->clientId() != usualId()) {
      earlier_ = connection_ = std::make_shared<Connection>(context_, false);
      earlierId_ = qos2_->clientId();
    }
    if (!leavingEarlier_) connection_->join(*this, observer_);
  }

  void publish(std::shared_ptr<const Batch> batch, Done done) override {
    if (jobs_.empty()) unavailable_.forgetOld();
    jobs_.add(std::move(batch), std::move(done));
    ++unsentJobs_;
    send();
    if (jobs_.front().unanswered == 0) context_.loop.post(lifetime_([this] { finishJobs(); }));
  }

  [[nodiscard]] std::uint64_t progress() const override { return confirmed_; }

  [[nodiscard]] SinkLimits limits() const override {
    return {.bodyCopies = options_.pipelined ? 0 : pahoBodyCopies};
  }

  [[nodiscard]] bool suppressesEcho(std::string_view address) const override {
    return usual_ == shared_->connection && shared_->echoOn && shared_->echoOn(address) == Echo::suppressed;
  }

  void close(Task closed) override {
    closing_ = true;
    // The shared connection outlives this sink, which may have joined it before going back to an earlier id.
    if (onEarlierSession() && usual_->sends()) usual_->leaveAsSender(Connection::Leaving::idle, [] {});
    const bool unanswered = releasing_ || !inFlight_.empty() || (qos2_ && qos2_->any());
    const bool hadSession = std::exchange(sending_, false) && qos2_;
    suspend();
    const Task left = [this, closed = std::move(closed)] {
      failJobs();
      closed();
    };
    if (unanswered || !hadSession) {
      connection_->leaveAsSender(unanswered ? Connection::Leaving::unanswered : Connection::Leaving::idle,
                                 left);
      return;
    }
    context_.sendLog->whenStored(
        [this, left] { connection_->leaveAsSender(Connection::Leaving::endSession, left); });
  }

 private:
  struct Job : PendingBatch {
    size_t next = 0;  // The first message that is not sent.
    // To send exactly once: how many messages have a packet id, and how many of those ids are synced.
    size_t numbered = 0;
    size_t synced = 0;
  };
  struct InFlight {
    Job* job = nullptr;  // Null once answered.
    size_t index = 0;
  };

  [[nodiscard]] bool onEarlierSession() const { return connection_ != usual_; }

  [[nodiscard]] std::string usualId() const {
    if (usual_ != shared_->connection) return separateIdOf(context_);
    if (!usual_->receiverId().empty()) return usual_->receiverId();
    const LinkConfig& link = context_.config();
    return link.clientId.empty() ? clientIdOf(link, context_.defaultClientId(), "") : link.clientId;
  }

  [[nodiscard]] Login wantedLogin() const override {
    return {.clientId = onEarlierSession() ? earlierId_ : usualId(), .keepSession = qos2_ != nullptr};
  }

  void established(const ConnAck& connAck) override {
    if (established_ || closing_) return;
    if (qos2_ && connAck.maximumQos < 2) {
      observer_.down(
          fmt::format("{}: the broker takes only QoS {}, and `delivery: exactly-once` needs 2; allow QoS 2 "
                      "on the broker, or remove `delivery`",
                      connection_->where(), connAck.maximumQos));
      return;
    }
    established_ = true;
    connAck_ = connAck;
    connAck_.maxPacketBytes = std::min(connAck.maxPacketBytes, options_.maxPacketBytes);
    qos_ = std::min<int>(options_.qos, connAck.maximumQos);
    window_ = std::min(windowOf(connAck, options_.version, qos_), connection_->client().window());
    if (connection_->login().will) hangUpsOnRetained_ = 0;
    connection_->testRetain(!connAck.retainAvailable && options_.version != Version::v5);
    const bool resumes = qos2_ && resumeExchanges(connAck);
    const bool mayHoldIds =
        connection_->login().keepSession && (connAck.sessionPresent || options_.version == Version::v31);
    if (qos_ == 2 && !resumes && mayHoldIds && !sessionIsClean_) {
      releasing_ = true;
      connection_->releaseAll(guard_([this] { startSending(); }));
    } else {
      startSending();
    }
  }

  // Returns whether the send log has exchanges that continue in this session.
  bool resumeExchanges(const ConnAck& connAck) {
    const std::string where = connection_->where();
    const size_t repeated =
        qos2_->resume(connection_->client(), where, connection_->login().clientId, connAck.sessionPresent);
    if (repeated > 0) {
      log::warning("link \"{}\" (sending): {} does not have the session, so up to {} may be delivered twice",
                   context_.config().name, where, counted(repeated, "message"));
    }
    return qos2_->any();
  }

  void startSending() {
    sending_ = true;
    releasing_ = false;
    sessionIsClean_ = true;
    std::optional<Notice> notice;
    if (qos_ == 0 && options_.qos > 0) {
      notice = {
          Notice::Weight::degraded,
          "the broker takes only QoS 0, so nothing sent to it is confirmed; allow QoS 1 on the broker, or "
          "accept that with `qos: 0`"};
    } else if (qos_ < options_.qos) {
      notice = {Notice::Weight::remark, fmt::format("the broker takes only QoS {}", qos_)};
    }
    observer_.notice("qos", notice);
    observer_.up(fmt::format("{} as {}", connection_->where(), inQuotes(connection_->login().clientId)));
    answeredAll();
  }

  [[nodiscard]] bool awaitsAnswers() const override { return !inFlight_.empty(); }

  void drain(Task drained) override {
    drained_ = std::move(drained);
    context_.loop.post(lifetime_([this] { answeredAll(); }));
  }

  // Gives the next messages their packet ids, which must be synced before they are sent.
  void numberMessages() {
    if (numbering_) return;
    for (Job& job : jobs_) {
      for (; job.numbered < job.outcomes.size(); ++job.numbered) {
        if (!qos2_->reserve(job.batch->serials[job.numbered], !onEarlierSession())) break;
        numbering_ = true;
      }
      if (job.numbered < job.outcomes.size()) break;
    }
    if (!numbering_) return;
    qos2_->whenStored([this] {
      numbering_ = false;
      for (Job& job : jobs_) job.synced = job.numbered;
      answeredAll();
    });
  }

  void send() {
    if (!sending_ || drained_ || !connection_->isOpen()) return;
    if (qos2_) numberMessages();
    for (; unsentJobs_ > 0; --unsentJobs_) {
      Job& job = jobs_[jobs_.size() - unsentJobs_];
      const size_t end = qos2_ ? job.synced : job.outcomes.size();
      while (job.next < end && sendNext(job)) ++job.next;
      if (job.next < job.outcomes.size()) break;
    }
    connection_->client().flush();
    watch_.start(*connection_);
  }

  // Returns false if the message must wait.
  bool sendNext(Job& job) {
    const Message& message = job.batch->messages[job.next];
    mustSendAgain_ = mustSendAgain_ || shared_->echoWindow.isUnread();
    if (mustSendAgain_) {
      --job.unanswered;
      return true;
    }
    if (inFlight_.size() >= window_ || probation_.mustWait(message.address) || shared_->echoWindow.isFull())
      return false;
    const std::uint64_t serial = qos2_ ? job.batch->serials[job.next] : 0;
    const Outcome* const refusal = unavailable_.refusalOf(message.address, *job.batch, job.next);
    // An exchange that the broker may have begun must be finished.
    if (refusal != nullptr && !(qos2_ && qos2_->mayHaveBegun(serial))) {
      withhold(job, *refusal);
      return true;
    }
    arena_.clear();
    packFields(message, nativeFields, arena_, properties_);
    const Publication publication{message, properties_, qos_, message.retain && connAck_.retainAvailable,
                                  false,   &job.batch};
    if (auto fault = faultOf(publication, options_.version, connAck_.maxPacketBytes)) {
      withhold(job, std::move(*fault));
      return true;
    }
    transmit(job, serial, publication);
    return true;
  }

  void withhold(Job& job, Outcome outcome) {
    if (qos2_) qos2_->withdraw(job.batch->serials[job.next]);
    job.answer(job.next, std::move(outcome));
  }

  void transmit(Job& job, std::uint64_t serial, const Publication& publication) {
    const Message& message = publication.message;
    if (message.retain && !publication.retain) {
      observer_.notice(
          "retain",
          Notice{Notice::Weight::remark,
                 "the broker does not retain messages, so retained ones are sent without the flag"});
    }
    if (qos2_) {
      qos2_->send(serial, firstPublishNumber_ + inFlight_.size(), publication);
    } else {
      firstPublishNumber_ = connection_->client().publish(publication) - inFlight_.size();
    }
    inFlight_.push_back({&job, job.next});
    probation_.sent(message.address);
    const Echo echo = shared_->echoOn ? shared_->echoOn(message.address) : Echo::none;
    if (echo == Echo::returns || (echo == Echo::suppressed && connection_ != shared_->connection))
      shared_->echoWindow.sent(message);
  }

  [[nodiscard]] std::optional<std::uint64_t> oldestUnanswered() const {
    if (inFlight_.empty() || (qos2_ && qos2_->awaitsStore())) return std::nullopt;
    return firstPublishNumber_;
  }

  void answered(std::uint64_t number, std::uint8_t code) override {
    if (number - firstPublishNumber_ >= inFlight_.size()) return;
    InFlight& sent = inFlight_[number - firstPublishNumber_];
    Job* const job = std::exchange(sent.job, nullptr);
    if (job == nullptr) return;
    const Message& message = job->batch->messages[sent.index];
    Outcome& outcome = job->outcomes[sent.index];
    probation_.answered(message.address, code < firstFailureCode);
    if (code < firstFailureCode) {
      outcome.kind = Kind::confirmed;
      ++confirmed_;
      hangUpsOnRetained_ = 0;
    } else {
      outcome = outcomeOfRefusal(message.address, code);
    }
    --job->unanswered;
    for (; !inFlight_.empty() && inFlight_.front().job == nullptr; ++firstPublishNumber_)
      inFlight_.pop_front();
  }

  Outcome outcomeOfRefusal(std::string_view topic, std::uint8_t code) {
    shared_->echoWindow.clear();
    Outcome outcome = publicationRefusal(topic, code);
    if (outcome.kind != Kind::unavailable) return outcome;
    probation_.begin(topic);
    return unavailable_.add(topic, std::move(outcome));
  }

  void gotPubrec(std::uint16_t id, std::uint8_t code) override {
    if (const auto number = qos2_ ? qos2_->gotPubrec(id, code) : std::nullopt) answered(*number, code);
  }

  void gotPubcomp(std::uint16_t id) override {
    if (const auto number = qos2_ ? qos2_->gotPubcomp(id) : std::nullopt) answered(*number, 0);
  }

  void answeredAll() override {
    if (closing_) return;
    if (qos2_) qos2_->sendReleases();
    send();
    finishJobs();
    if (drained_ && inFlight_.empty()) {
      sending_ = false;
      std::exchange(drained_, nullptr)();
    }
    if (sending_ && onEarlierSession() && !qos2_->any()) leaveEarlierSession();
  }

  // Goes back to the usual client id. The earlier session is ended if only the sink has ever used its id.
  void leaveEarlierSession() {
    sending_ = false;
    leavingEarlier_ = true;
    context_.sendLog->whenStored([this] {
      if (closing_) return;
      suspend();
      const auto how =
          earlierId_ == separateIdOf(context_) ? Connection::Leaving::endSession : Connection::Leaving::idle;
      connection_->leaveAsSender(how, [this] {
        if (closing_) return;
        connection_ = usual_;
        leavingEarlier_ = sessionIsClean_ = false;
        connect();
      });
    });
  }

  void finishJobs() {
    jobs_.completeAnswered();
    if (jobs_.empty()) mustSendAgain_ = false;
  }

  void failJobs() {
    for (Job& job : jobs_) job.unanswered = 0;
    unsentJobs_ = 0;
    finishJobs();
  }

  // Forgets the state of one connection. Messages that are not sent yet can go on the next connection.
  void suspend() {
    guard_.cancel();
    if (!inFlight_.empty()) sessionIsClean_ = false;
    established_ = releasing_ = sending_ = numbering_ = false;
    drained_ = nullptr;
    inFlight_.clear();
    watch_.stop();
    probation_.connectionEnded();
    if (qos2_) qos2_->suspend();
    for (Job& job : jobs_) job.numbered = job.synced = job.next;
  }

  void disconnected(const Ending& ending) override {
    const bool cutOff = !inFlight_.empty();
    if (cutOff) {
      shared_->echoWindow.clear();
      const bool retained = inFlight_.front().job->batch->messages[inFlight_.front().index].retain;
      hangUpsOnRetained_ = retained ? hangUpsOnRetained_ + 1 : 0;
      if (hangUpsOnRetained_ >= hangUpsToTestRetain && options_.version != Version::v5)
        connection_->testRetain(true);
    }
    suspend();
    if (closing_ || (ending.cause.empty() && !cutOff)) return;
    std::string cause = ending.cause.empty() ? "the link is reconnecting" : ending.cause;
    if (onEarlierSession()) {
      cause += fmt::format("; the client id {} is needed until its exactly-once exchanges are finished",
                           inQuotes(earlierId_));
    }
    observer_.down(cause);
    failJobs();
  }

  LinkContext context_;
  Observer& observer_;
  const Options& options_;
  std::shared_ptr<LinkState> shared_;
  std::shared_ptr<Connection> usual_;
  std::shared_ptr<Connection> connection_;  // `usual_` or `earlier_`.
  CallbackGuard guard_;                     // Cancelled when the connection ends.
  CallbackGuard lifetime_;
  ConnAck connAck_;
  int qos_ = 1;
  size_t window_ = 0;
  bool established_ = false;
  bool releasing_ = false;
  bool sending_ = false;
  bool closing_ = false;
  Task drained_;

  SendQueue<Job> jobs_;
  size_t unsentJobs_ = 0;          // How many of the newest jobs have a message that is not sent yet.
  std::deque<InFlight> inFlight_;  // By publish number, from the oldest that is unanswered.
  std::uint64_t firstPublishNumber_ = 0;
  std::uint64_t confirmed_ = 0;
  bool mustSendAgain_ = false;  // The core will send one message again, so no later one may pass it.
  UnavailableAddresses unavailable_{context_.loop};
  TopicProbation probation_{unavailable_};
  unsigned hangUpsOnRetained_ = 0;
  bool sessionIsClean_ = false;  // The session has no QoS 2 exchange that this sink does not know of.
  AnswerWatch watch_;

  // These are used only to send exactly once.
  std::unique_ptr<Qos2Sender> qos2_;
  bool numbering_ = false;
  std::shared_ptr<Connection> earlier_;  // Has the client id that the send log's exchanges began with.
  std::string earlierId_;
  bool leavingEarlier_ = false;

  Arena arena_;
  std::vector<Property> properties_;
};

}  // namespace

std::unique_ptr<Sink> makeSink(const LinkContext& context, Observer& observer) {
  return std::make_unique<MqttSink>(context, observer);
}

}  // namespace topicbridge::mqtt
