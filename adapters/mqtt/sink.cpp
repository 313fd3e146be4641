#include "adapters/mqtt/sink.h"

#include <fmt/format.h>

#include <deque>
#include <utility>

#include "adapters/mqtt/dialer.h"
#include "adapters/mqtt/handshakes.h"
#include "adapters/mqtt/packet.h"
#include "adapters/mqtt/reasons.h"
#include "bridge/log.h"
#include "mappings/text.h"

namespace topicbridge::mqtt {
namespace {

using Kind = Outcome::Kind;

// MQTT 3 brokers do not say how many unanswered publications they take. Mosquitto takes 20 at QoS 2.
size_t windowOf(const Greeting& greeting, Version version, int qos) {
  if (version == Version::v5) return greeting.receiveMaximum;
  return qos == 2 ? 20 : 1024;
}

// A broker hangs up on a packet that breaks these rules, without saying which message it was.
std::string faultOf(const Message& message, std::span<const Property> properties) {
  if (std::string fault = topicFault(message.address); !fault.empty()) return fault;
  if (message.replyTo) {
    if (const std::string fault = topicFault(*message.replyTo); !fault.empty())
      return "its reply-to is wrong: " + fault;
  }
  if (!isPlainText(message.contentType.value_or(""))) return "its content type is not plain UTF-8 text";
  if (std::max(message.contentType.value_or("").size(), message.correlationId.value_or("").size()) >
      maxStringBytes) {
    return fmt::format("its content type or correlation id is over MQTT's {} bytes", maxStringBytes);
  }
  for (const Property& property : properties) {
    if (std::max(property.name.size(), property.value.value_or("").size()) > maxStringBytes) {
      return fmt::format("its property {} is over MQTT's {} bytes", inQuotes(property.name), maxStringBytes);
    }
  }
  return {};
}

class MqttSink : public Sink, private Dialer {
 public:
  MqttSink(const LinkContext& context, Observer& observer)
      : Dialer(context), observer_(observer), options_(optionsOf(context.config())) {
    const LinkConfig& link = context.config();
    clientId_ =
        context.sendsUnderChosenId() ? link.clientId : clientIdOf(link, context.ownClientId(), "-out");
    if (context.journal != nullptr) handshakes_ = std::make_unique<Handshakes>(*context.journal);
  }

  // A lasting session starts from an empty one, unless it holds exchanges that the journal knows of.
  void connect() override {
    if (handshakes_ && !handshakes_->any()) {
      wipeSession();
    } else {
      dial(clientId_, handshakes_ != nullptr);
    }
  }

  void publish(std::shared_ptr<const Batch> batch, Done done) override {
    const size_t count = batch->messages.size();
    jobs_.push_back({std::move(batch), std::move(done), std::vector<Outcome>(count), 0, count});
    if (handshakes_) {
      jobs_.back().waitsForStore = true;
      handshakes_->reserve(jobs_.back().batch->serials, [this] {
        std::ranges::find_if(jobs_, &Job::waitsForStore)->waitsForStore = false;
        answeredAll();
      });
      return;
    }
    send();
    if (jobs_.front().unanswered == 0) context().loop.post([this] { finishJobs(); });
  }

  [[nodiscard]] std::uint64_t progress() const override { return confirmed_; }

  void close(Task closed) override {
    closing_ = true;
    if (active()) {
      closed_ = std::move(closed);
      hangUp();
    } else {
      context().loop.post(std::move(closed));
    }
  }

 private:
  struct Job {
    std::shared_ptr<const Batch> batch;
    Done done;
    std::vector<Outcome> outcomes;
    size_t next = 0;  // The first message that is not sent.
    size_t unanswered = 0;
    bool waitsForStore = false;
  };
  struct Ticket {
    Job* job = nullptr;  // Null once answered.
    size_t index = 0;
  };

  void wipeSession() {
    context().journal->whenStored([this] {
      wiping_ = !closing_ || closed_;
      if (wiping_) dial(clientId_, false);
    });
  }

  // Returns false if it has hung up.
  bool resumeSession(const Greeting& greeting) {
    if (greeting.maximumQos < 2 && !closing_) {
      objection_ = fmt::format("{}: the broker takes only QoS {}, and `delivery: exactly-once` needs 2",
                               where(), greeting.maximumQos);
    } else if (wiping_) {
      handshakes_->startAt(where());
    } else if (handshakes_->resume(client(), where(), greeting.sessionPresent)) {
      return hasSession_ = true;
    } else if (const size_t repeated = handshakes_->giveUp(); repeated > 0) {
      log::warning("link \"{}\" (sending): {} does not have the session, so up to {} may be delivered twice",
                   context().config().name, where(), counted(repeated, "message"));
    }
    hangUp();
    return false;
  }

  void greeted(const Greeting& greeting) override {
    if (handshakes_ && !resumeSession(greeting)) return;
    greeting_ = greeting;
    greeting_.maxPacketBytes = std::min(greeting.maxPacketBytes, options_.maxPacketBytes);
    qos_ = std::min<int>(options_.qos, greeting.maximumQos);
    window_ = std::min(windowOf(greeting, options_.version, qos_), client().window());
    firstTicket_ = 0;
    std::optional<Notice> notice;
    if (greeting.maximumQos == 0) {
      notice = {Notice::Weight::remark, "the broker takes only QoS 0, so nothing sent to it is confirmed"};
    }
    observer_.notice("qos", notice);
    observer_.up(fmt::format("{} as {}", where(), inQuotes(clientId_)));
  }

  void send() {
    for (; firstUnsent_ < jobs_.size(); ++firstUnsent_) {
      Job& job = jobs_[firstUnsent_];
      if (job.waitsForStore) break;
      while (job.next < job.outcomes.size() && (refusing_ || tickets_.size() < window_)) sendNext(job);
      if (job.next < job.outcomes.size()) break;
    }
    client().flush();
  }

  void sendNext(Job& job) {
    const size_t index = job.next++;
    if (refusing_) {
      --job.unanswered;
      return;
    }
    const Message& message = job.batch->messages[index];
    arena_.clear();
    packFields(message, nativeFields, arena_, properties_);
    std::string fault = faultOf(message, properties_);
    const Publication publication{message, properties_, qos_, message.retain && greeting_.retainAvailable};
    if (const size_t size = publishBytes(options_.version, publication); size > greeting_.maxPacketBytes) {
      fault = fmt::format("it is too large: its packet has {} bytes, and the broker takes at most {}", size,
                          greeting_.maxPacketBytes);
    }
    if (!fault.empty()) {
      if (handshakes_) handshakes_->withdraw(job.batch->serials[index]);
      job.outcomes[index] = {Kind::rejected, std::move(fault)};
      --job.unanswered;
      return;
    }
    if (message.retain && !greeting_.retainAvailable) {
      observer_.notice(
          "retain",
          Notice{Notice::Weight::remark,
                 "the broker does not retain messages, so retained ones are sent without the flag"});
    }
    if (handshakes_) {
      handshakes_->send(job.batch->serials[index], firstTicket_ + tickets_.size(), publication);
    } else {
      client().publish(firstTicket_ + tickets_.size(), publication);
    }
    tickets_.push_back({&job, index});
  }

  void answered(std::uint64_t number, std::uint8_t code) override {
    if (number - firstTicket_ >= tickets_.size()) return;
    Ticket& ticket = tickets_[number - firstTicket_];
    Job* const job = std::exchange(ticket.job, nullptr);
    if (job == nullptr) return;
    Outcome& outcome = job->outcomes[ticket.index];
    if (code < firstFailureCode) {
      outcome.kind = Kind::confirmed;
      ++confirmed_;
    } else if (isTemporary(code)) {
      outcome = {Kind::tryAgain, "the broker refuses messages for now: " + reasonText(code)};
      refusing_ = true;
    } else {
      outcome = {Kind::rejected, "the broker refused it: " + reasonText(code)};
    }
    --job->unanswered;
    for (; !tickets_.empty() && tickets_.front().job == nullptr; ++firstTicket_) tickets_.pop_front();
  }

  void taken(std::uint16_t id, std::uint8_t code) override {
    if (const auto ticket = handshakes_->taken(id, code)) answered(*ticket, code);
  }

  void completed(std::uint16_t id) override {
    if (const auto ticket = handshakes_->completed(id)) answered(*ticket, 0);
  }

  void answeredAll() override {
    if (handshakes_) handshakes_->releaseTaken();
    send();
    finishJobs();
  }

  void finishJobs() {
    while (!jobs_.empty() && jobs_.front().unanswered == 0) {
      Job job = std::move(jobs_.front());
      jobs_.pop_front();
      --firstUnsent_;
      job.done(std::move(job.outcomes));
    }
    if (jobs_.empty()) refusing_ = false;
  }

  void disconnected(const Ending& ending) override {
    const std::string cause = ending.cause + std::exchange(objection_, "");
    if (handshakes_) handshakes_->suspend();
    if (!closing_ && !cause.empty()) observer_.down(cause);
    tickets_.clear();
    for (Job& job : jobs_) job.unanswered = 0;
    firstUnsent_ = jobs_.size();
    finishJobs();
    const bool hasWiped = std::exchange(wiping_, false);
    const bool hadSession = std::exchange(hasSession_, false);
    if (closed_ && hadSession && !handshakes_->any()) {
      wipeSession();
    } else if (closed_) {
      std::exchange(closed_, nullptr)();
    } else if (!closing_ && cause.empty()) {
      hasWiped ? dial(clientId_, true) : connect();
    }
  }

  Observer& observer_;
  Options options_;
  std::string clientId_;
  Greeting greeting_;
  int qos_ = 1;
  size_t window_ = 0;
  std::deque<Job> jobs_;
  size_t firstUnsent_ = 0;
  std::deque<Ticket> tickets_;
  std::uint64_t firstTicket_ = 0;
  std::uint64_t confirmed_ = 0;
  bool refusing_ = false;  // One message must be sent again, so no later one may pass it.
  bool closing_ = false;
  Task closed_;
  std::unique_ptr<Handshakes> handshakes_;  // Only to send exactly once, as are the next three.
  bool wiping_ = false;                     // This connection is only to end the session.
  bool hasSession_ = false;
  std::string objection_;
  Arena arena_;
  std::vector<Property> properties_;
};

}  // namespace

std::unique_ptr<Sink> makeSink(const LinkContext& context, Observer& observer) {
  return std::make_unique<MqttSink>(context, observer);
}

}  // namespace topicbridge::mqtt
