#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <fmt/format.h>

#include "adapters/mqtt/transport.h"

namespace topicbridge::mqtt {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

namespace {

// Returns the cause of a failure.
std::string prepare(asio::ssl::context& context, const TlsConfig& tls) {
  error_code error;
  context.set_verify_mode(asio::ssl::verify_peer);
  context.set_password_callback([password = tls.keyPassword](size_t, auto) { return password; });
  const auto failed = [&](const char* what, const std::string& file) {
    return fmt::format("cannot use the TLS {} {}: {}; it must be a PEM file", what, file, error.message());
  };
  if (tls.ca.empty()) {
    context.set_default_verify_paths();
  } else if (context.load_verify_file(tls.ca, error)) {
    return failed("`ca`", tls.ca);
  }
  if (tls.cert.empty()) return {};
  if (context.use_certificate_chain_file(tls.cert, error)) return failed("`cert`", tls.cert);
  if (context.use_private_key_file(tls.key, asio::ssl::context::pem, error)) {
    return failed("`key`", tls.key) + " that fits the certificate and `key_password`";
  }
  return {};
}

void aim(SSL* session, const std::string& host, const TlsConfig& tls) {
  error_code notAnAddress;
  asio::ip::make_address(host, notAnAddress);
  if (notAnAddress) SSL_set_tlsext_host_name(session, host.c_str());
  if (tls.verifyHostname) SSL_set1_host(session, host.c_str());
  std::vector<unsigned char> protocols;
  for (const std::string& name : tls.alpn) {
    protocols.push_back(static_cast<unsigned char>(name.size()));
    protocols.insert(protocols.end(), name.begin(), name.end());
  }
  if (!protocols.empty())
    SSL_set_alpn_protos(session, protocols.data(), static_cast<unsigned>(protocols.size()));
}

std::string handshakeFailure(SSL* session, const error_code& error) {
  const long verdict = SSL_get_verify_result(session);
  if (verdict == X509_V_OK)
    return fmt::format("the TLS handshake failed: {}; check that this port speaks TLS", error.message());
  const bool wrongName = verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
  return fmt::format("the broker's TLS certificate is not trusted: {}; {}",
                     X509_verify_cert_error_string(verdict),
                     wrongName ? "use a host name that is in it" : "check `tls.ca`");
}

std::string failureOf(const error_code& error) {
  if (!error) return {};
  return error == asio::error::eof || error == asio::ssl::error::stream_truncated ? closedByBroker
                                                                                  : error.message();
}

// Pending operations keep it alive.
struct Stream : std::enable_shared_from_this<Stream> {
  explicit Stream(asio::io_context& context) : resolver(context), socket(context) {}

  // Wraps a completion so that it does nothing once the transport is gone.
  template <typename Handler>
  auto guarded(Handler handler) {
    return [self = shared_from_this(), handler = std::move(handler)](const error_code& error,
                                                                     auto&&... results) -> void {
      if (!self->abandoned) handler(error, results...);
    };
  }

  tcp::resolver resolver;
  tcp::socket socket;
  std::optional<asio::ssl::context> tlsContext;
  std::optional<asio::ssl::stream<tcp::socket&>> tls;
  bool abandoned = false;
};

class SocketTransport : public Transport {
 public:
  SocketTransport(Loop& loop, Endpoint endpoint, std::optional<TlsConfig> tls)
      : endpoint_(std::move(endpoint)),
        tls_(std::move(tls)),
        stream_(std::make_shared<Stream>(loop.context())) {}
  ~SocketTransport() override {
    stream_->abandoned = true;
    error_code ignored;
    static_cast<void>(stream_->socket.close(ignored));
  }
  SocketTransport(const SocketTransport&) = delete;
  SocketTransport& operator=(const SocketTransport&) = delete;

  void open(Opened done) override {
    stream_->resolver.async_resolve(
        endpoint_.host, std::to_string(endpoint_.port.value_or(0)),
        stream_->guarded([this, done = std::move(done)](const error_code& error,
                                                        const tcp::resolver::results_type& addresses) {
          if (error) {
            done("cannot find the host: " + error.message());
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

  void readSome(std::span<char> buffer, Moved done) override {
    withStream([&](auto& stream) {
      stream.async_read_some(asio::buffer(buffer.data(), buffer.size()), moved(std::move(done)));
    });
  }

  void writeSome(std::string_view bytes, Moved done) override {
    withStream([&](auto& stream) { stream.async_write_some(asio::buffer(bytes), moved(std::move(done))); });
  }

 private:
  using Completion = std::function<void(const error_code&, size_t)>;

  template <typename Action>
  void withStream(const Action& action) {
    if (auto& tls = stream_->tls) {
      action(*tls);
    } else {
      action(stream_->socket);
    }
  }

  Completion moved(Moved done) {
    return stream_->guarded(
        [done = std::move(done)](const error_code& error, size_t bytes) { done(failureOf(error), bytes); });
  }

  void connect(const tcp::resolver::results_type& addresses, const Opened& done) {
    asio::async_connect(
        stream_->socket, addresses,
        stream_->guarded([this, done](const error_code& error, const tcp::endpoint& /*peer*/) {
          error_code ignored;
          static_cast<void>(stream_->socket.set_option(tcp::no_delay(true), ignored));
          if (error) {
            done("cannot connect: " + error.message());
          } else if (tls_) {
            secure(*tls_, done);
          } else {
            done("");
          }
        }));
  }

  void secure(const TlsConfig& config, const Opened& done) {
    auto& context = stream_->tlsContext.emplace(asio::ssl::context::tls_client);
    if (const std::string failure = prepare(context, config); !failure.empty()) {
      done(failure);
      return;
    }
    auto& tls = stream_->tls.emplace(stream_->socket, context);
    SSL* const session = tls.native_handle();
    aim(session, endpoint_.host, config);
    tls.async_handshake(asio::ssl::stream_base::client,
                        stream_->guarded([session, done](const error_code& error) {
                          done(error ? handshakeFailure(session, error) : "");
                        }));
  }

  Endpoint endpoint_;
  std::optional<TlsConfig> tls_;
  std::shared_ptr<Stream> stream_;
};

}  // namespace

std::unique_ptr<Transport> makeSocketTransport(Loop& loop, const Endpoint& endpoint,
                                               const std::optional<TlsConfig>& tls) {
  return std::make_unique<SocketTransport>(loop, endpoint, tls);
}

}  // namespace topicbridge::mqtt
