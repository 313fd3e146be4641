#include "adapters/amqp/listener/server.h"

#include <fmt/format.h>

#include <list>

#include "adapters/amqp/listener/peer.h"
#include "bridge/base/log.h"

namespace topicbridge::amqp {
namespace {

// The limit on connections that have not logged in. The oldest makes way, so idle ones lock no client out.
constexpr size_t maxArriving = 2000;

}  // namespace

class Server::Parts {
 public:
  Parts(Loop& loop, const ListenerConfig& config, Gateway& gateway) : state_(loop, gateway, config) {
    prepare(config)();
    reviewEverySecond();
  }

  Task prepare(const ListenerConfig& config) {
    Listener::verify(config.tls);
    Listeners next;
    for (const Endpoint& endpoint : config.endpoints) {
      const std::string key = endpoint.hostAndPort();
      const auto known = listeners_.find(key);
      next[key] = known != listeners_.end()
                      ? known->second
                      : std::make_shared<Listener>(
                            state_.loop, endpoint, std::nullopt,
                            [this, key](std::unique_ptr<Transport> transport, const std::string& address) {
                              accept(termsAt(key), std::move(transport), address);
                            });
    }
    return [this, config, next] {
      state_.config = config;
      for (const Endpoint& endpoint : config.endpoints) {
        const std::string key = endpoint.hostAndPort();
        Listener& listener = *next.at(key);
        listener.renew(endpoint.scheme == "amqps" ? config.tls : std::nullopt);
        const Endpoint bound{"", endpoint.host, listener.address().port};
        if (!listeners_.contains(key))
          log::info("the bus listens on {}://{}", endpoint.scheme, bound.hostAndPort());
      }
      if (listeners_.empty() && !next.empty() && state_.maxConnections() < config.maxConnections) {
        log::info(
            "the limit on open files leaves room for {} clients of the bus, and not for the {} of "
            "`bus.max_connections`",
            state_.maxConnections(), config.maxConnections);
      }
      listeners_ = next;
    };
  }

  void stop(Task stopped) {
    listeners_.clear();
    arriving_.clear();
    for (const auto& peer : peers_)
      peer->close({Reason::quiescing, "the gateway is stopping", "connect again"});
    state_.loop.post([this, stopped = std::move(stopped)] { state_.gateway.whenTried(stopped); });
  }

 private:
  using Listeners = std::map<std::string, std::shared_ptr<Listener>>;  // By host and port.
  struct Arrival {
    explicit Arrival(Loop& loop) : deadline(loop) {}
    std::optional<Login> login;
    Timer deadline;
  };

  [[nodiscard]] Login::Terms termsAt(const std::string& key) const {
    const ListenerConfig& config = state_.config;
    const Endpoint& endpoint = *std::ranges::find(config.endpoints, key, &Endpoint::hostAndPort);
    return {config.anonymous,
            endpoint.scheme == "amqps" || endpoint.isLoopback() || config.passwordsWithoutTls};
  }

  void accept(Login::Terms terms, std::unique_ptr<Transport> transport, const std::string& address) {
    if (arriving_.size() == maxArriving || arriving_.size() + peers_.size() >= state_.maxSockets()) {
      if (arriving_.empty()) {
        state_.warn("full", "a client at " + address,
                    "the bus has no socket left for it; raise the limit on open files");
        return;
      }
      state_.warn("arriving", "a client",
                  fmt::format("it was disconnected to make room, since {} connections are logging in",
                              arriving_.size()));
      arriving_.pop_front();
    }
    const auto arrival = arriving_.emplace(arriving_.end(), state_.loop);
    const std::chrono::seconds timeout = state_.config.loginTimeout;
    arrival->deadline.start(timeout, [this, arrival, address, timeout] {
      state_.warn(
          "late", "a client at " + address,
          fmt::format("it has not logged in within {} s, which is `bus.login_timeout`", timeout.count()));
      arriving_.erase(arrival);
    });
    arrival->login.emplace(state_.gateway, terms, std::move(transport), address)
        .start([this, arrival, address](std::optional<Login::Admitted> admitted, const std::string& failure) {
          if (!failure.empty()) state_.warn("login", "a client at " + address, failure);
          if (admitted) admit(*admitted, address);
          arriving_.erase(arrival);
        });
  }

  void reviewEverySecond() {
    ticker_.start(std::chrono::seconds(1), [this] { reviewEverySecond(); });
    for (const auto& peer : peers_) peer->review();
  }

  void admit(Login::Admitted& admitted, const std::string& address) {
    const auto at = peers_.emplace(peers_.end());
    *at = std::make_unique<Peer>(state_, address, std::move(admitted.transport),
                                 [this, at] { state_.loop.post([this, at] { peers_.erase(at); }); });
    (*at)->start(admitted);
  }

  ServerState state_;
  Timer ticker_{state_.loop};
  Listeners listeners_;
  std::list<Arrival> arriving_;
  std::list<std::unique_ptr<Peer>> peers_;
};

Server::Server(Loop& loop, const ListenerConfig& config, Gateway& gateway)
    : parts_(std::make_unique<Parts>(loop, config, gateway)) {}

Server::~Server() = default;

Task Server::prepare(const ListenerConfig& config) { return parts_->prepare(config); }

void Server::stop(Task stopped) { parts_->stop(std::move(stopped)); }

}  // namespace topicbridge::amqp
