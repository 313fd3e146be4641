#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <fmt/format.h>

#include "adapters/net/proxy_tunnel.h"
#include "adapters/net/tls.h"
#include "adapters/net/transport.h"
#include "mappings/text/problem.h"

namespace topicbridge {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

namespace {

std::string failureOf(const error_code& error) {
  if (!error) return {};
  return error == asio::error::eof || error == asio::ssl::error::stream_truncated ? closedByServer
                                                                                  : error.message();
}

std::unique_ptr<asio::ssl::context> serverContextOf(const std::optional<TlsConfig>& config) {
  if (!config) return nullptr;
  auto context = std::make_unique<asio::ssl::context>(asio::ssl::context::tls_server);
  if (const std::string failure = tls::prepareServer(context->native_handle(), *config); !failure.empty())
    throw Problem(failure, "correct `tls`");
  return context;
}

// What pending operations use. They keep it alive after the transport is destroyed.
struct Stream {
  explicit Stream(asio::io_context& context) : resolver(context), socket(context) {}

  tcp::resolver resolver;
  tcp::socket socket;
  std::optional<asio::ssl::context> tlsContext;
  std::optional<asio::ssl::stream<tcp::socket&>> tls;
};

class SocketTransport : public Transport {
  // Wraps a completion so that it keeps the stream alive, and does nothing once the transport is destroyed.
  template <typename Handler>
  auto guarded(Handler handler) {
    return [stream = stream_, handler = guard_(std::move(handler))](
               const error_code& error, auto&&... results) -> void { handler(error, results...); };
  }

 public:
  SocketTransport(Loop& loop, Endpoint endpoint, std::optional<TlsConfig> tls,
                  const std::optional<ProxyConfig>& proxy = std::nullopt)
      : endpoint_(std::move(endpoint)),
        firstHop_(proxy ? proxy->endpoint : endpoint_),
        tls_(std::move(tls)),
        stream_(std::make_shared<Stream>(loop.context())) {
    if (proxy) tunnel_.emplace(loop, *this, *proxy, endpoint_);
  }
  // Wraps a connection that a Listener has accepted.
  SocketTransport(Loop& loop, tcp::socket socket, asio::ssl::context* tlsContext)
      : SocketTransport(loop, Endpoint{}, std::nullopt) {
    stream_->socket = std::move(socket);
    if (tlsContext != nullptr) stream_->tls.emplace(stream_->socket, *tlsContext);
  }
  ~SocketTransport() override {
    error_code ignored;
    static_cast<void>(stream_->socket.close(ignored));
  }
  SocketTransport(const SocketTransport&) = delete;
  SocketTransport& operator=(const SocketTransport&) = delete;

  void open(Opened done) override {
    if (stream_->socket.is_open()) {
      sendAtOnce();
      handshake(asio::ssl::stream_base::server, done);
      return;
    }
    stream_->resolver.async_resolve(
        firstHop_.host, std::to_string(firstHop_.port.value_or(0)),
        guarded([this, done = std::move(done)](const error_code& error,
                                               const tcp::resolver::results_type& addresses) {
          if (error) {
            done(fmt::format("cannot find the {}: {}", tunnel_ ? "proxy " + firstHop_.host : "host",
                             error.message()));
          } else {
            connect(addresses, done);
          }
        }));
  }

  void setQuiet(bool quiet) override {
    constexpr int quietBytes = 32768;
    error_code ignored;
    static_cast<void>(
        stream_->socket.set_option(tcp::socket::receive_low_watermark(quiet ? quietBytes : 1), ignored));
  }

  [[nodiscard]] std::string certifiedName() const override {
    auto& secured = stream_->tls;
    return secured ? tls::certifiedName(secured->native_handle()) : "";
  }

  void readSome(std::span<char> buffer, Moved done) override {
    const auto into = asio::buffer(buffer.data(), buffer.size());
    auto& tls = stream_->tls;
    tls ? tls->async_read_some(into, moved(std::move(done)))
        : stream_->socket.async_read_some(into, moved(std::move(done)));
  }

  void writeGathered(std::span<const std::string_view> pieces, Moved done) override {
    std::vector<asio::const_buffer> from;
    from.reserve(pieces.size());
    for (const std::string_view piece : pieces) from.push_back(asio::buffer(piece));
    auto& tls = stream_->tls;
    tls ? tls->async_write_some(from, moved(std::move(done)))
        : stream_->socket.async_write_some(from, moved(std::move(done)));
  }

 private:
  std::function<void(const error_code&, size_t)> moved(Moved done) {
    return guarded(
        [done = std::move(done)](const error_code& error, size_t bytes) { done(failureOf(error), bytes); });
  }

  void sendAtOnce() {
    error_code ignored;
    static_cast<void>(stream_->socket.set_option(tcp::no_delay(true), ignored));
  }

  void connect(const tcp::resolver::results_type& addresses, const Opened& done) {
    asio::async_connect(
        stream_->socket, addresses,
        guarded([this, done](const error_code& error, const tcp::endpoint& /*peer*/) {
          sendAtOnce();
          if (error) {
            done(fmt::format("cannot connect{}: {}",
                             tunnel_ ? " to the proxy " + firstHop_.hostAndPort() : "", error.message()));
          } else if (tunnel_) {
            tunnel_->open(
                [this, done](const std::string& failure) { failure.empty() ? secure(done) : done(failure); });
          } else {
            secure(done);
          }
        }));
  }

  void secure(const Opened& done) {
    if (!tls_) {
      done("");
      return;
    }
    const TlsConfig& config = *tls_;
    auto& context = stream_->tlsContext.emplace(asio::ssl::context::tls_client);
    if (const std::string failure = tls::prepareClient(context.native_handle(), config); !failure.empty()) {
      done(failure);
      return;
    }
    tls::setUpClientSession(stream_->tls.emplace(stream_->socket, context).native_handle(), endpoint_.host,
                            config);
    handshake(asio::ssl::stream_base::client, done);
  }

  void handshake(asio::ssl::stream_base::handshake_type side, const Opened& done) {
    auto& secured = stream_->tls;
    if (!secured) {
      done("");
      return;
    }
    secured->async_handshake(side,
                             guarded([session = secured->native_handle(), done](const error_code& error) {
                               done(error ? tls::handshakeFailure(session, error.message()) : "");
                             }));
  }

  Endpoint endpoint_;
  Endpoint firstHop_;  // The proxy, or else `endpoint_`.
  std::optional<TlsConfig> tls_;
  std::shared_ptr<Stream> stream_;
  std::optional<ProxyTunnel> tunnel_;
  CallbackGuard guard_;
};

}  // namespace

std::unique_ptr<Transport> makeSocketTransport(Loop& loop, const Endpoint& endpoint,
                                               const std::optional<TlsConfig>& tls) {
  return std::make_unique<SocketTransport>(loop, endpoint, tls);
}

std::unique_ptr<Transport> makeLinkTransport(Loop& loop, const LinkConfig& link, const Endpoint& endpoint) {
  return std::make_unique<SocketTransport>(loop, endpoint, link.tls, link.proxy);
}

struct Listener::Parts {
  Loop& loop;
  Accepted accepted;
  tcp::acceptor acceptor{loop.context()};
  std::unique_ptr<asio::ssl::context> tlsContext;
  Timer pause{loop};
  CallbackGuard guard;
};

Listener::Listener(Loop& loop, const Endpoint& endpoint, const std::optional<TlsConfig>& tls,
                   Accepted accepted)
    : parts_(new Parts{loop, std::move(accepted)}) {
  renew(tls);
  try {
    const auto addresses =
        tcp::resolver(loop.context()).resolve(endpoint.host, std::to_string(endpoint.port.value_or(0)));
    parts_->acceptor = tcp::acceptor(loop.context(), addresses.begin()->endpoint());
  } catch (const boost::system::system_error& error) {
    throw Problem(fmt::format("cannot listen on {}: {}", endpoint.hostAndPort(), error.code().message()),
                  "stop what uses that port, or choose another with `admin: {listen: ...}` or `bus: {listen: "
                  "...}`; port 0 picks a free one");
  }
  accept();
}

Listener::~Listener() = default;

// A connection keeps its own reference to the context that it began with.
void Listener::renew(const std::optional<TlsConfig>& tls) { parts_->tlsContext = serverContextOf(tls); }

void Listener::verify(const std::optional<TlsConfig>& tls) { serverContextOf(tls); }

void Listener::accept() {
  const auto accepted = [this](const error_code& error, tcp::socket socket) {
    if (error) {
      parts_->pause.start(std::chrono::milliseconds(100), [this] { accept(); });
      return;
    }
    error_code gone;
    const std::string peer = socket.remote_endpoint(gone).address().to_string();
    parts_->accepted(
        std::make_unique<SocketTransport>(parts_->loop, std::move(socket), parts_->tlsContext.get()), peer);
    accept();
  };
  parts_->acceptor.async_accept(parts_->guard(accepted));
}

Endpoint Listener::address() const {
  const tcp::endpoint local = parts_->acceptor.local_endpoint();
  const char* const loopback = local.address().is_v6() ? "::1" : "127.0.0.1";
  return {"", local.address().is_unspecified() ? loopback : local.address().to_string(), local.port(), ""};
}

std::string Listener::certificate() const {
  return parts_->tlsContext ? tls::certificateOf(parts_->tlsContext->native_handle()) : "";
}

}  // namespace topicbridge
