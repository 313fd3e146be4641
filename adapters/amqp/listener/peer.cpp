#include "adapters/amqp/listener/peer.h"

#include <fmt/format.h>
#include <proton/connection.h>
#include <proton/transport.h>

#include <algorithm>

#include "adapters/amqp/listener/conditions.h"
#include "adapters/net/descriptors.h"
#include "bridge/base/hash.h"
#include "bridge/base/log.h"
#include "mappings/text/text.h"

namespace topicbridge::amqp {
namespace {

constexpr std::string_view soleConnection = "sole-connection-for-container";
constexpr pn_millis_t leastIdleMs = 100;

}  // namespace

void ServerState::warn(const std::string& subject, const std::string& who, const std::string& what) {
  log::write(throttle.allows(subject) ? log::Level::warning : log::Level::debug,
             fmt::format("the bus: {}: {}", who, what));
}

size_t ServerState::maxSockets() const { return DescriptorShares::now(gateway.config().links.size()).bus; }

// Some sockets are left for clients that are logging in, or are being told that the bus is full.
size_t ServerState::maxConnections() const {
  return std::min<size_t>(config.maxConnections, maxSockets() * 7 / 8);
}

Peer::Peer(ServerState& server, std::string address, std::unique_ptr<Transport> transport, Task gone)
    : server_(server),
      address_(std::move(address)),
      gone_(std::move(gone)),
      wire_(server.loop, *this, std::move(transport), server.config.idleTimeout),
      deadline_(server.loop) {}

void Peer::start(const Login::Admitted& admitted) {
  user_ = admitted.user;
  admitted_ = user_ && server_.connections < server_.maxConnections();
  server_.connections += admitted_ ? 1 : 0;
  // A JMS client opens only once its application has had the chance to set a client id.
  const std::chrono::seconds timeout = admitted_ ? server_.config.idleTimeout : std::chrono::seconds(1);
  deadline_.start(timeout, [this, timeout] {
    close(admissionRefusal().value_or(Refusal(
        Reason::resourceProblem, fmt::format("the connection was not opened within {} s", timeout.count()),
        "send the open frame sooner, or raise `bus.idle_timeout`")));
  });
  wire_.start(admitted.unread, admitted.unsent);
}

std::string Peer::who() const {
  return fmt::format("client {} of user {} at {}", inQuotes(clientId_), user_.value_or("(none)"), address_);
}

void Peer::report(const Refusal& refusal) {
  if (refusal.reason() == Reason::notAuthorized)
    server_.gateway.audit().add(
        {{user_.value_or("(unknown)"), address_}, "use the bus", "", refusal.what(), true});
  server_.warn(fmt::format("{} {}", nameOf(refusal.reason()), user_.value_or("")), who(),
               descriptionOf(refusal));
}

void Peer::handle(pn_event_t* event) {
  const pn_event_type_t type = pn_event_type(event);
  if (closing_) return;
  try {
    if (type == PN_CONNECTION_REMOTE_OPEN) {
      open();
    } else if (type == PN_CONNECTION_REMOTE_CLOSE) {
      const bool failed = pn_condition_is_set(pn_connection_remote_condition(wire_.connection()));
      leave(failed ? LinkEnd::lost : LinkEnd::detached);
      // What the client has acknowledged must be stored before it hears the answer.
      server_.gateway.requestCommit();
      afterStored([this] {
        pn_connection_close(wire_.connection());
        wire_.hangUp(false);
      });
    } else if (type == PN_TRANSPORT_ERROR) {
      pn_condition_t* const error = pn_transport_condition(wire_.transport());
      server_.warn("transport", who(), "the connection is closed: " + textOf(error));
      leave(LinkEnd::lost);
      wire_.hangUp(true);
    } else if (links_) {
      links_->handle(event);
    }
  } catch (const Refusal& refusal) {
    close(refusal);
  }
  // The socket's own buffer holds a fast sender while the disk catches up.
  if (type == PN_DELIVERY && server_.gateway.congested() && pn_link_is_receiver(pn_event_link(event))) {
    wire_.setPaused(true);
    afterStored([this] { wire_.setPaused(false); });
  }
}

std::optional<Refusal> Peer::admissionRefusal() const {
  if (admitted_) return std::nullopt;
  if (!user_) {
    return Refusal(Reason::notAuthorized, "this bus takes no anonymous clients",
                   "log in with SASL as a user of the bus, which `topicbridge user add` makes");
  }
  const size_t most = server_.maxConnections();
  return Refusal(
      Reason::tooManyConnections, fmt::format("the bus has {} connections, which is its limit", most),
      most < server_.config.maxConnections ? "close some, or raise the gateway's limit on open files"
                                           : "close some, or raise `bus.max_connections`");
}

void Peer::checkOpen(const std::string& clientId, bool sole) const {
  if (const auto refusal = admissionRefusal()) throw Refusal(*refusal);
  if (clientId.size() > BusClient::maxNameBytes) {
    throw Refusal(Reason::options, fmt::format("a client id has at most {} bytes", BusClient::maxNameBytes),
                  "shorten it");
  }
  if (const auto idleMs = pn_transport_get_remote_idle_timeout(wire_.transport());
      idleMs > 0 && idleMs < leastIdleMs) {
    throw Refusal(Reason::options, fmt::format("a client's idle timeout must be at least {} ms", leastIdleMs),
                  "raise it");
  }
  const auto same = server_.clientIds.find(clientId);
  if (same != server_.clientIds.end() && (sole || same->second)) {
    throw Refusal(
        Reason::alreadyConnected, fmt::format("the client id {} is in use", inQuotes(clientId)),
        fmt::format("give each connection its own client id; a dead connection releases its id after {} s",
                    server_.config.idleTimeout.count()));
  }
}

void Peer::open() {
  if (links_) throw Refusal(Reason::options, "the connection is open already", "send one open frame");
  pn_connection_t* const connection = wire_.connection();
  const char* const container = pn_connection_remote_container(connection);
  clientId_ = container == nullptr ? "" : container;
  const bool sole = hasSymbol(pn_connection_remote_desired_capabilities(connection), soleConnection);
  checkOpen(clientId_, sole);
  deadline_.cancel();
  registration_ = server_.clientIds.emplace(clientId_, sole);
  const PeerTools tools{server_.gateway,
                        wire_,
                        server_.conversion,
                        std::min(server_.config.maxMessageBytes, maxBodyBytes + maxMetadataBytes),
                        [this](Task task) { afterStored(std::move(task)); },
                        [this](const Refusal& refusal) { report(refusal); }};
  const std::string_view product = remoteProperty(connection, "product");
  links_ = std::make_unique<Links>(
      tools, server_.allowance,
      Application{user_.value_or(""), clientId_, address_, hex(randomNumber()), product == ownProduct},
      product);
  answerOpen(false);
  log::write(log::Level::debug, fmt::format("the bus: {} has connected", who()));
}

void Peer::answerOpen(bool failed) {
  pn_connection_t* const connection = wire_.connection();
  pn_connection_set_container(connection, server_.gateway.name().c_str());
  putSymbols(pn_connection_offered_capabilities(connection),
             {soleConnection, "ANONYMOUS-RELAY", "SHARED-SUBS"});
  pn_data_t* const properties = announceProduct(connection);
  if (failed) {
    pn_data_put_symbol(properties, bytesOf("amqp:connection-establishment-failed"));
    pn_data_put_bool(properties, true);
  }
  pn_connection_open(connection);
}

void Peer::close(const Refusal& refusal) {
  if (closing_) return;
  if (refusal.reason() != Reason::quiescing) report(refusal);
  if (!links_) answerOpen(true);
  leave(LinkEnd::dismissed);
  pn_condition_t* const condition = pn_connection_condition(wire_.connection());
  setCondition(condition, refusal);
  if (refusal.reason() == Reason::alreadyConnected) {
    pn_data_t* const info = enterMap(pn_condition_info(condition));
    for (const char* word : {"invalid-field", "container-id"}) pn_data_put_symbol(info, bytesOf(word));
  }
  afterStored([this] {
    wire_.collect();
    pn_connection_close(wire_.connection());
    wire_.hangUp(true);
  });
}

void Peer::leave(LinkEnd how) {
  closing_ = true;
  deadline_.cancel();
  wire_.ignoreInput();
  server_.connections -= std::exchange(admitted_, false) ? 1 : 0;
  if (!links_) return;
  links_->endEach(nullptr, how);
  links_.reset();
  server_.clientIds.erase(registration_);
  log::write(log::Level::debug, fmt::format("the bus: {} has disconnected", who()));
}

void Peer::afterStored(Task task) {
  unscheduled_.push_back(std::move(task));
  if (unscheduled_.size() > 1) return;
  // The wait starts in a later task, when the store knows of every change that the tasks wait for.
  server_.loop.post(lifetime_([this] {
    server_.gateway.whenStored(lifetime_([this, tasks = std::exchange(unscheduled_, {})] {
      for (const Task& stored : tasks) stored();
      wire_.pump();
    }));
  }));
}

void Peer::review() {
  if (user_ == anonymousUser && !server_.config.anonymous) {
    close({Reason::notAuthorized, "this bus no longer takes anonymous clients", "log in as a user"});
  } else if (user_ && user_ != anonymousUser && server_.gateway.bus().authority.findUser(*user_) == nullptr) {
    close({Reason::notAuthorized, "this connection's user has been removed", "connect as another user"});
  }
}

void Peer::handled() {
  if (links_) links_->handled();
}

void Peer::ended() {
  leave(LinkEnd::lost);
  gone_();
}

}  // namespace topicbridge::amqp
