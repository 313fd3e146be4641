#include "adapters/amqp/listener/server.h"

#include <fmt/format.h>

#include <list>

#include "adapters/amqp/listener/peer.h"

namespace topicbridge::amqp {
namespace {

// Connections that have not logged in. The oldest makes way, so that idle ones cannot lock clients out.
constexpr size_t maxArriving = 2000;

}  // namespace

class Server::Parts {
 public:
  Parts(Loop& loop, const ListenerConfig& config, Gateway& gateway) : lobby_(loop, gateway, config) {
    for (const Endpoint& endpoint : config.endpoints) {
      const bool secure = endpoint.scheme == "amqps";
      const Login::Terms terms{config.anonymous,
                               secure || endpoint.isLoopback() || config.passwordsWithoutTls};
      const Listener& listener = listeners_.emplace_back(
          loop, endpoint, secure ? config.tls : std::nullopt,
          [this, terms](std::unique_ptr<Transport> transport, const std::string& address) {
            accept(terms, std::move(transport), address);
          });
      const Endpoint bound{"", endpoint.host, listener.address().port};
      urls.push_back(fmt::format("{}://{}", endpoint.scheme, bound.hostAndPort()));
    }
    reviewEverySecond();
  }

  void stop(Task stopped) {
    listeners_.clear();
    arriving_.clear();
    for (const auto& peer : peers_)
      peer->close({Reason::quiescing, "the gateway is stopping", "connect again"});
    lobby_.loop.post([this, stopped = std::move(stopped)] { lobby_.gateway.whenStored(stopped); });
  }

  std::vector<std::string> urls;

 private:
  struct Arrival {
    explicit Arrival(Loop& loop) : deadline(loop) {}
    std::shared_ptr<Login> login;
    Timer deadline;
  };

  void accept(Login::Terms terms, std::unique_ptr<Transport> transport, const std::string& address) {
    if (arriving_.size() == maxArriving) {
      lobby_.complain("arriving", "a client",
                      fmt::format("it has made way, as {} are logging in", maxArriving));
      arriving_.pop_front();
    }
    const auto arrival = arriving_.emplace(arriving_.end(), lobby_.loop);
    const std::chrono::seconds patience = lobby_.config.loginTimeout;
    arrival->deadline.start(patience, [this, arrival, address, patience] {
      lobby_.complain(
          "late", "a client at " + address,
          fmt::format("it has not logged in within {} s, which is `bus.login_timeout`", patience.count()));
      arriving_.erase(arrival);
    });
    arrival->login = std::make_shared<Login>(lobby_.gateway, terms, std::move(transport), address);
    arrival->login->start(
        [this, arrival, address](std::optional<Login::Admitted> admitted, const std::string& failure) {
          if (!failure.empty()) lobby_.complain("login", "a client at " + address, failure);
          if (admitted) admit(*admitted, address);
          arriving_.erase(arrival);
        });
  }

  void reviewEverySecond() {
    ticker_.start(std::chrono::seconds(1), [this] { reviewEverySecond(); });
    for (const auto& peer : peers_) peer->review();
  }

  void admit(Login::Admitted& admitted, const std::string& address) {
    const auto place = peers_.emplace(peers_.end());
    *place = std::make_shared<Peer>(lobby_, address, std::move(admitted.transport), [this, place] {
      lobby_.loop.post([this, place] { peers_.erase(place); });
    });
    (*place)->start(admitted);
  }

  Lobby lobby_;
  Timer ticker_{lobby_.loop};
  std::list<Listener> listeners_;
  std::list<Arrival> arriving_;
  std::list<std::shared_ptr<Peer>> peers_;
};

Server::Server(Loop& loop, const ListenerConfig& config, Gateway& gateway)
    : parts_(std::make_unique<Parts>(loop, config, gateway)) {}

Server::~Server() = default;

std::vector<std::string> Server::urls() const { return parts_->urls; }

void Server::stop(Task stopped) { parts_->stop(std::move(stopped)); }

}  // namespace topicbridge::amqp
