#include "adapters/mqtt/paho/paho_client.h"

#include <fmt/format.h>

#include <atomic>
#include <future>
#include <list>

#include "adapters/mqtt/paho/paho_linger.h"
#include "adapters/mqtt/paho/paho_runtime.h"
#include "adapters/mqtt/paho/paho_types.h"
#include "adapters/mqtt/reasons.h"
#include "adapters/net/tls_files.h"
#include "adapters/net/transport.h"
#include "mappings/text/problem.h"

namespace topicbridge::mqtt {
namespace {

// Paho searches its lists of pending calls for each new one, so a wide window is slower.
constexpr size_t publishWindow = 128;
constexpr const char* lostText = "the connection was lost: the broker closed it or stopped answering";

struct Listener : paho::iaction_listener {
  void on_success(const paho::token& token) override { done(token, true); }
  void on_failure(const paho::token& token) override { done(token, false); }

  std::function<void(const paho::token&, bool succeeded)> done;
};

// Paho C++ 1.2 gives a failed token's text only through the exception that waiting for it throws.
std::string failureTextOf(const paho::token& token) {
  try {
    static_cast<void>(token.get_connect_response());
  } catch (const paho::exception& error) {
    return error.get_message();
  }
  return {};
}

std::uint8_t codeOf(const paho::token& token) { return static_cast<std::uint8_t>(token.get_reason_code()); }

// Measures how much of its time Paho's thread spends waiting for commits.
class Load {
 public:
  // Call at the end of each wait. Returns true only once, when waiting has taken most of the time for at
  // least two seconds, and for enough messages that a broker's queue may be filling.
  bool saturatedAfter(Clock::time_point waitStart) {
    const Clock::time_point now = Clock::now();
    waited_ += now - waitStart;
    ++messages_;
    if (reported_ || now - since_ < std::chrono::seconds(2)) return false;
    if (waited_ <= (now - since_) / 2) messages_ = 0;
    since_ = now;
    waited_ = {};
    reported_ = messages_ >= alarmingBurst;
    return reported_;
  }

 private:
  // Half of what Mosquitto queues by default. A shorter burst loses nothing, however slow the disk is.
  static constexpr size_t alarmingBurst = 500;

  Clock::time_point since_ = Clock::now();
  Clock::duration waited_{};
  size_t messages_ = 0;  // Since the thread was last mostly idle.
  bool reported_ = false;
};

// Calls and events that are under way on other threads keep this object alive after its owner has let go.
class PahoClient : public Client, public std::enable_shared_from_this<PahoClient> {
 public:
  PahoClient(Loop& loop, Login login, ClientEvents& events)
      : loop_(loop), login_(std::move(login)), version_(optionsOf(*login_.link).version), events_(&events) {}

  void open() {
    wakePaho(std::chrono::milliseconds(1));
    PahoRuntime::instance().post([self = shared_from_this()] {
      try {
        self->connect();
      } catch (const paho::exception& error) {
        self->end({fmt::format("Paho cannot connect: {}", error.what()), false});
      } catch (const Problem& problem) {
        self->end({fmt::format("{}; {}", problem.what(), problem.fix()), false});
      }
    });
  }

  void subscribe(const Subscription& subscription, Answer done) override {
    using Choice = paho::subscribe_options;
    const bool replay = subscription.retained == Subscription::Retained::replay;
    const Choice options(subscription.noLocal, replay ? 0 : 1,
                         replay ? Choice::SEND_RETAINED_ON_SUBSCRIBE : Choice::DONT_SEND_RETAINED);
    // Never use the overload for a list of filters: in Paho C++ 1.2 it loses their options, and crashes.
    call([this, subscription, options, done = std::move(done)] {
      client_->subscribe(subscription.filter, subscription.qos, nullptr, listenForAnswer(done), options);
    });
  }

  void publishOwn(const OwnMessage& own, Answer done) override {
    call([this, own, done = std::move(done)] {
      client_->publish(paho::message::create(own.topic, own.body, own.qos, own.retain), nullptr,
                       listenForAnswer(done));
    });
  }

  void unsubscribe(const std::string& filter, Answer done) override {
    call([this, filter, done = std::move(done)] {
      client_->unsubscribe(filter, nullptr, listenForAnswer(done));
    });
  }

  std::uint64_t publish(const Publication& publication) override {
    call([this, publishNumber = nextPublishNumber_, packet = pahoMessage(publication, version_)] {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): Paho's only place for a number is a pointer.
      client_->publish(packet, reinterpret_cast<void*>(publishNumber), published_);
    });
    return nextPublishNumber_++;
  }

  [[nodiscard]] std::uint64_t activity() const override { return eventCount_; }
  [[nodiscard]] size_t window() const override { return publishWindow; }
  void close(const std::string& cause) override { end({cause}); }

  // Any thread may call this, and the first cause counts. Destroying Paho's client keeps the session.
  void end(Ending ending) {
    if (ending_.exchange(true)) return;
    PahoRuntime::instance().post([self = shared_from_this(), ending = std::move(ending)]() mutable {
      const Task destroy = [&] { self->client_.reset(); };
      std::shared_ptr<Linger> linger;
      if (ending.cause.empty() && self->login_.keepSession) {
        linger = std::make_shared<Linger>(self->peerPort(), destroy);
      } else {
        destroy();
      }
      self->listeners_.clear();
      self->loop_.post([self, linger, ending = std::move(ending)] { self->finish(linger, ending); });
    });
  }

  // Call on the loop when the owner lets go. No event follows.
  void detach() {
    events_ = nullptr;
    timer_.reset();
    diagnosis_.reset();
  }

 private:
  [[nodiscard]] std::uint16_t peerPort() const {
    const auto& proxy = login_.link->proxy;
    return (proxy ? proxy->endpoint : *login_.endpoint).port.value_or(0);
  }

  void connect() {
    paho::create_options creation(static_cast<int>(version_));
    // Past this many pending calls, 100 by default, publishing throws even while connected.
    creation.set_max_buffered_messages(4 * publishWindow);
    client_ =
        std::make_unique<paho::async_client>(pahoUri(*login_.endpoint), login_.clientId, creation, nullptr);
    client_->set_message_callback([this](const paho::const_message_ptr& message) { store(message); });
    client_->set_connection_lost_handler([this](const std::string& /*cause*/) { end({lostText}); });
    client_->set_disconnected_handler([this](const paho::properties& /*properties*/, paho::ReasonCode code) {
      end({disconnectText(static_cast<std::uint8_t>(code))});
    });
    connected_.done = [this](const paho::token& token, bool succeeded) { onConnected(token, succeeded); };
    published_.done = [this](const paho::token& token, bool succeeded) { onPublished(token, succeeded); };
    const auto& tls = login_.link->tls;
    if (tls && !tls->cert.empty()) identity_.emplace(tls::credentialsAsPem(*tls));
    fillConnectOptions(login_, identity_ ? identity_->path() : "", options_);
    options_.set_keep_alive_interval(PahoRuntime::instance().keepAliveFor(login_.keepAlive));
    client_->connect(options_, nullptr, connected_);
  }

  // There is no telling when Paho's other thread has made the socket, so Paho is woken several times.
  void wakePaho(std::chrono::milliseconds delay) {
    if (delay >= std::chrono::seconds(1)) return;
    timer_->start(delay, [this, delay] {
      PahoRuntime::instance().wake();
      wakePaho(2 * delay);
    });
  }

  void call(Task task) {
    PahoRuntime::instance().post([self = shared_from_this(), task = std::move(task)] {
      try {
        if (!self->ending_) task();
      } catch (const paho::exception& error) {
        self->end({fmt::format("the connection was lost: {}", error.what())});
      }
    });
  }

  void tell(std::function<void(ClientEvents&)> event) {
    loop_.post([self = shared_from_this(), event = std::move(event)] {
      ++self->eventCount_;
      if (self->events_ != nullptr) event(*self->events_);
    });
  }

  // Returning acknowledges the message. If the commit fails the process exits, and this never returns.
  void store(const paho::const_message_ptr& message) {
    const Clock::time_point start = Clock::now();
    const auto stored = std::make_shared<std::promise<void>>();
    const std::future<void> synced = stored->get_future();
    tell([message, stored](ClientEvents& events) {
      Message view = viewOf(*message);
      events.receiveEvents().received(view, message->get_qos());
      events.receiveEvents().receivedAll([stored] { stored->set_value(); });
    });
    synced.wait();
    if (load_.saturatedAfter(start)) tell([](ClientEvents& events) { events.receiveEvents().saturated(); });
  }

  void onConnected(const paho::token& token, bool succeeded) {
    if (succeeded) {
      tell([connAck = connAckOf(token.get_connect_response())](ClientEvents& events) {
        events.connected(connAck);
      });
      return;
    }
    const std::string text = failureTextOf(token);
    if (text == "CONNACK return code") {
      const auto code = static_cast<std::uint8_t>(token.get_return_code());
      end({refusalText(version_, code), false, mayBlameOptions(code)});
    } else if (text == "TCP connect timeout") {
      end({noAnswerText()});
    } else if (text.empty() || text == "TCP/TLS connect failure") {
      needsDiagnosis_ = true;
      end({"cannot connect", false});
    } else {
      end({hungUpText(), true, true});
    }
  }

  void onPublished(const paho::token& token, bool succeeded) {
    // A failure without a reason code comes with the end of the connection.
    if (!succeeded && (token.get_return_code() != 0 || codeOf(token) < firstFailureCode)) {
      end({lostText});
      return;
    }
    tell([publishNumber = reinterpret_cast<std::uint64_t>(token.get_user_context()),
          code = succeeded ? std::uint8_t{0} : codeOf(token)](ClientEvents& events) {
      events.sendEvents().answered(publishNumber, code);
      events.sendEvents().answeredAll();
    });
  }

  Listener& listenForAnswer(const Answer& done) {
    const auto listener = listeners_.emplace(listeners_.end());
    listener->done = [this, listener, done](const paho::token& token, bool succeeded) {
      if (token.get_return_code() < 0) return;
      std::uint8_t code = succeeded ? 0 : firstFailureCode;
      if (version_ == Version::v5) {
        code = codeOf(token);
      } else if (succeeded && token.get_type() == paho::token::SUBSCRIBE) {
        code = static_cast<std::uint8_t>(token.get_subscribe_response().get_reason_codes().front());
      }
      tell([this, code, done](ClientEvents& /*events*/) {
        if (!ending_) done(code);
      });
      // Any call into Paho blocks until this callback has returned, after which the listener can be erased.
      call([this, listener] {
        static_cast<void>(client_->is_connected());
        listeners_.erase(listener);
      });
    };
    return *listener;
  }

  void finish(const std::shared_ptr<Linger>& linger, const Ending& ending) {
    if (events_ == nullptr) return;
    if (linger && !linger->drain()) {
      timer_->start(std::chrono::milliseconds(1), [this, linger, ending] { finish(linger, ending); });
    } else if (needsDiagnosis_ && !ending.cause.empty()) {
      diagnose(ending);
    } else {
      tell([ending](ClientEvents& events) { events.ended(ending); });
    }
  }

  // Paho does not say why it could not connect, so a connection of our own finds out.
  void diagnose(const Ending& ending) {
    const auto report = [this, ending](const std::string& failure) {
      tell([ending = failure.empty() ? ending : Ending{failure, false}](ClientEvents& events) {
        events.ended(ending);
      });
    };
    diagnosis_ = makeLinkTransport(loop_, *login_.link, *login_.endpoint);
    diagnosis_->open(report);
    timer_->start(connectTimeout, [report] { report(""); });
  }

  Loop& loop_;
  const Login login_;
  const Version version_;
  std::atomic<bool> ending_ = false;
  std::atomic<bool> needsDiagnosis_ = false;

  Load load_;  // Used only on Paho's thread.

  // These are used only on the loop.
  ClientEvents* events_;
  std::uint64_t eventCount_ = 0;
  std::uint64_t nextPublishNumber_ = 0;
  std::unique_ptr<Timer> timer_ = std::make_unique<Timer>(loop_);
  std::unique_ptr<Transport> diagnosis_;

  // These are used only on PahoRuntime's thread.
  std::optional<tls::MemoryFile> identity_;
  paho::connect_options options_;
  Listener connected_;
  Listener published_;
  std::list<Listener> listeners_;
  std::unique_ptr<paho::async_client> client_;
};

}  // namespace

std::shared_ptr<Client> makePahoClient(Loop& loop, const Login& login, ClientEvents& events) {
  const auto client = std::make_shared<PahoClient>(loop, login, events);
  client->open();
  return {client.get(), [client](Client* /*released*/) { client->detach(); }};
}

void endBeforePahoAcknowledges(const Problem& failedCommit) {
  throw StoreFailure(
      fmt::format(
          "{}. The gateway must exit, since the paho driver would acknowledge a message that is not stored",
          failedCommit.what()),
      failedCommit.fix() +
          ", and start again; without `driver: paho` the gateway waits for the disk instead");
}

}  // namespace topicbridge::mqtt
