#include "adapters/amqp/client/connection.h"

#include <fmt/format.h>
#include <proton/connection.h>
#include <proton/delivery.h>
#include <proton/session.h>
#include <proton/transport.h>

#include "adapters/amqp/client/sasl.h"
#include "adapters/net/transport.h"
#include "mappings/text/text.h"

namespace topicbridge::amqp {
namespace {

using namespace std::chrono_literals;

constexpr auto connectTimeout = 10s;
constexpr auto closeTimeout = 3s;
constexpr size_t bufferBytes = 256 * kibibyte;
// A buffer that has grown past this for large messages is freed.
constexpr size_t keptBytes = 4 * bufferBytes;
// Proton's window counts frames, so small ones keep many messages under way in the same bound.
constexpr std::uint32_t maxFrameBytes = 16 * kibibyte;

}  // namespace

void setTerminus(pn_terminus_t* terminus, const std::string& address, DestinationKind kind) {
  pn_terminus_set_address(terminus, address.c_str());
  putSymbols(pn_terminus_capabilities(terminus), {destinationCapabilities.at(static_cast<size_t>(kind))});
  // RabbitMQ declares a queue with the durability of its terminus.
  if (kind == DestinationKind::queue) pn_terminus_set_durability(terminus, PN_DELIVERIES);
}

bool isAttached(pn_link_t* link) {
  return (pn_link_state(link) & PN_REMOTE_ACTIVE) != 0 &&
         pn_terminus_get_type(farEndOf(link)) != PN_UNSPECIFIED;
}

struct Connection::Attempt {
  Driver driver;
  std::unique_ptr<Sessions> sessions;
  std::unique_ptr<BrokerAnswers> broker;
  std::string firstBytes;  // What the broker has sent after the login, until its first session is open.
  std::unique_ptr<Transport> transport;
  std::optional<SaslClient> sasl;  // Until the login is accepted.
  std::shared_ptr<std::vector<char>> in = std::make_shared<std::vector<char>>(bufferBytes);
  std::shared_ptr<std::string> out = std::make_shared<std::string>();
  size_t written = 0;
  std::string toWrite;  // Written after `out`.
  bool writing = false;
  bool up = false;
  std::optional<std::string> ending;  // Why the connection must end. Set by an event, and acted on after it.
};

Connection::Connection(LinkContext context) : context_(std::move(context)) {}

Connection::~Connection() = default;

pn_session_t* Connection::session() const {
  return attempt_ && attempt_->up && !closed_ ? sessions().first() : nullptr;
}

Sessions& Connection::sessions() const { return *attempt_->sessions; }

const BrokerAnswers& Connection::broker() const { return *attempt_->broker; }

void Connection::freeLink(pn_link_t* link) {
  sessions().release(pn_link_session(link));
  deliveries().release(link);
  pn_link_free(link);
  // Proton writes attaches before detaches, so the next link would otherwise need a further handle.
  attempt_->driver.collect(attempt_->toWrite);
}

std::string Connection::where() const {
  const Endpoint& endpoint = context_.config().endpoints[endpoint_];
  return fmt::format("{}://{}", endpoint.scheme, endpoint.hostAndPort());
}

void Connection::dial(std::string clientId) {
  clientId_ = std::move(clientId);
  failures_.clear();
  tryEndpoint(0);
}

void Connection::tryEndpoint(size_t index) {
  endpoint_ = index;
  attempt_ = std::make_unique<Attempt>();
  attempt_->transport =
      makeLinkTransport(context_.loop, context_.config(), context_.config().endpoints[index]);
  deadline_.start(connectTimeout, [this] {
    end(fmt::format("the broker did not open a session within {} s", connectTimeout.count()));
  });
  attempt_->transport->open([this](const std::string& failure) { failure.empty() ? begin() : end(failure); });
}

void Connection::begin() {
  const LinkConfig& link = context_.config();
  const Options& options = optionsOf(link);
  const std::string hostname =
      options.virtualHost.empty() ? link.endpoints[endpoint_].host : options.virtualHost;
  if (options.mechanism != "NONE") attempt_->sasl.emplace(link, hostname, attempt_->toWrite);

  const Driver& driver = attempt_->driver;
  pn_transport_set_max_frame(driver.transport, maxFrameBytes);
  // Proton announces half of this timeout to the broker.
  pn_transport_set_idle_timeout(driver.transport, static_cast<pn_millis_t>(2000 * options.keepAlive.count()));
  pn_connection_set_container(driver.connection, clientId_.c_str());
  pn_connection_set_hostname(driver.connection, hostname.c_str());
  announceProduct(driver.connection);
  pn_connection_open(driver.connection);
  attempt_->sessions = std::make_unique<Sessions>(driver.connection);
  read();
  pump();
}

void Connection::hangUp(Task closed) {
  closed_ = std::move(closed);
  const bool up = attempt_ && attempt_->up;
  if (up) pn_connection_close(attempt_->driver.connection);
  if (up) flush();
  deadline_.start(up ? closeTimeout : 0s, [this] { end(""); });
}

void Connection::flush() {
  if (attempt_ && !flush_.running()) flush_.start(0s, [this] { pump(); });
}

void Connection::abandon(std::string cause) {
  if (!attempt_ || attempt_->ending) return;
  attempt_->ending = std::move(cause);
  flush();
}

void Connection::abandonUnanswered(bool isAttach, std::string_view name) {
  abandon(fmt::format("the broker did not answer the {} {} within {} s",
                      isAttach ? "attach to" : "detach from", inQuotes(name), answerTimeout.count()));
}

LargeDeliveries& Connection::deliveries() { return attempt_->driver.deliveries; }

std::string_view Connection::transfer(pn_link_t* link, std::string_view bytes) {
  pn_delivery_t* const delivery = pn_link_current(link);
  std::string& toWrite = attempt_->toWrite;
  const bool isLong = bytes.size() > bufferBytes;
  while (!bytes.empty()) {
    if (pn_delivery_pending(delivery) >= pieceBytes) attempt_->driver.collect(toWrite);
    // Proton keeps what the broker's session window has no room for.
    const size_t inProton = pn_delivery_pending(delivery);
    if (isLong && (inProton >= pieceBytes || toWrite.size() >= bufferBytes)) break;
    const std::string_view piece = bytes.substr(0, pieceBytes - (inProton % pieceBytes));
    pn_link_send(link, piece.data(), piece.size());
    bytes.remove_prefix(piece.size());
  }
  return bytes;
}

void Connection::read() {
  attempt_->transport->readSome(*attempt_->in, [this, buffer = attempt_->in](const std::string& failure,
                                                                             size_t bytes) {
    if (!failure.empty()) {
      end(fmt::format("{}: {}", attempt_->up ? "the connection was lost" : "no session was opened", failure));
      return;
    }
    take({buffer->data(), bytes});
    if (!attempt_->ending) read();
    pump();
  });
}

void Connection::take(std::string_view bytes) {
  Attempt& attempt = *attempt_;
  try {
    if (attempt.sasl && attempt.sasl->advance(bytes, attempt.toWrite)) attempt.sasl.reset();
  } catch (const Problem& problem) {
    attempt.ending = fmt::format("{}; {}", problem.what(), problem.fix());
  } catch (const Undecodable&) {
    attempt.ending = "the broker sent a malformed SASL frame";
  }
  if (!attempt.up && attempt.firstBytes.size() < bufferBytes) attempt.firstBytes += bytes;
  while (!bytes.empty() && !attempt.ending) {
    dispatch();
    const size_t count = attempt.driver.feed(bytes);
    if (count == 0) break;
    bytes.remove_prefix(count);
  }
}

void Connection::dispatch() {
  while (pn_event_t* const event = attempt_->driver.nextEvent()) {
    if (pn_event_link(event) == nullptr) {
      handleOwn(event);
    } else if (session() != nullptr && !attempt_->ending) {
      handle(event);
    }
  }
}

void Connection::handleOwn(pn_event_t* event) {
  Attempt& attempt = *attempt_;
  const auto endWith = [&](const char* what, pn_condition_t* condition) {
    const std::string reason = textOf(condition);
    if (!attempt.ending) attempt.ending = what + (reason.empty() ? "" : ": " + reason);
  };
  switch (pn_event_type(event)) {
    case PN_SESSION_REMOTE_OPEN:
      if (!closed_ && pn_event_session(event) == sessions().first()) opened();
      break;
    case PN_SESSION_REMOTE_CLOSE:
      if (pn_session_t* const ended = pn_event_session(event); sessions().isDedicated(ended)) {
        if (!closed_) dedicatedSessionEnded(ended, textOf(pn_session_remote_condition(ended)));
        deliveries().release(ended);
        sessions().forget(ended);
        attempt.driver.collect(attempt.toWrite);
      } else {
        endWith(sessionEnded, pn_session_remote_condition(ended));
      }
      break;
    case PN_CONNECTION_REMOTE_CLOSE:
      endWith(connectionClosed, pn_connection_remote_condition(attempt.driver.connection));
      break;
    case PN_TRANSPORT_ERROR:
    case PN_TRANSPORT_CLOSED:
      endWith("the connection was lost", pn_transport_condition(attempt.driver.transport));
      break;
    default: break;
  }
}

void Connection::opened() {
  Attempt& attempt = *attempt_;
  attempt.up = true;
  deadline_.cancel();
  attempt.sessions->readLimits(std::exchange(attempt.firstBytes, {}), profile().oneSession);
  attempt.broker = std::make_unique<BrokerAnswers>(attempt.driver.connection, optionsOf(context_.config()));
  connected();
}

void Connection::pump() {
  Attempt& attempt = *attempt_;
  if (!attempt.sasl && !attempt.ending) {
    const std::int64_t now = Driver::nowMs();
    const std::int64_t due = pn_transport_tick(attempt.driver.transport, now);
    if (due != 0 && !heartbeat_.running())
      heartbeat_.start(std::chrono::milliseconds(std::clamp<std::int64_t>(due - now, 1, 1000)),
                       [this] { pump(); });
    dispatch();
    if (session() != nullptr && !attempt.ending) handled();
  }
  flush_.cancel();
  if (attempt.ending) {
    end(std::string(*attempt.ending));
  } else {
    write();
  }
}

void Connection::write() {
  Attempt& attempt = *attempt_;
  if (attempt.writing) return;
  std::string& out = *attempt.out;
  if (attempt.written == out.size()) {
    out.clear();
    if (out.capacity() > keptBytes) out.shrink_to_fit();
    if (!attempt.toWrite.empty()) out.swap(attempt.toWrite);
    attempt.written = 0;
    if (!attempt.sasl) attempt.driver.collect(out, bufferBytes);
  }
  if (out.empty()) return;
  attempt.writing = true;
  const auto wrote = [this, buffer = attempt.out](const std::string& failure, size_t bytes) {
    // The pending read fails too, and gives the better reason: what the broker said last.
    if (!failure.empty()) return;
    attempt_->writing = false;
    attempt_->written += bytes;
    if (bytes >= kibibyte) ++writeProgress_;  // A heartbeat is no progress.
    pump();
  };
  attempt.transport->writeSome(std::string_view(out).substr(attempt.written), wrote);
}

void Connection::end(const std::string& cause) {
  const bool wasUp = attempt_ && attempt_->up;
  attempt_.reset();
  for (Timer* timer : {&deadline_, &flush_, &heartbeat_}) timer->cancel();
  if (wasUp) failures_.clear();
  failures_ += fmt::format("{}{}: {}", failures_.empty() ? "" : "; ", where(), cause);
  if (closed_) {
    disconnected("");
    std::exchange(closed_, nullptr)();  // Last, since it may destroy this object.
  } else if (!wasUp && endpoint_ + 1 < context_.config().endpoints.size()) {
    tryEndpoint(endpoint_ + 1);
  } else {
    disconnected(std::string(failures_));
  }
}

}  // namespace topicbridge::amqp
