#include "adapters/mqtt/transport.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <fmt/format.h>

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

}  // namespace

struct Transport::Stream : std::enable_shared_from_this<Stream> {
  explicit Stream(asio::io_context& context) : resolver(context), socket(context) {}

  // Wraps a completion so that it keeps the stream alive, and does nothing once the transport is gone.
  template <typename Handler>
  auto guarded(Handler handler) {
    return [self = shared_from_this(), handler = std::move(handler)](const error_code& error,
                                                                     auto&&... results) -> void {
      if (!self->abandoned) handler(error, results...);
    };
  }

  void secure(const std::string& host, const TlsConfig& config, const Done& done) {
    if (const std::string failure = prepare(tlsContext.emplace(asio::ssl::context::tls_client), config);
        !failure.empty()) {
      done(failure);
      return;
    }
    SSL* const session = tls.emplace(socket, *tlsContext).native_handle();
    aim(session, host, config);
    tls->async_handshake(asio::ssl::stream_base::client, guarded([session, done](const error_code& error) {
                           done(error ? handshakeFailure(session, error) : "");
                         }));
  }

  tcp::resolver resolver;
  tcp::socket socket;
  std::optional<asio::ssl::context> tlsContext;
  std::optional<asio::ssl::stream<tcp::socket&>> tls;
  bool abandoned = false;
};

Transport::Transport(Loop& loop) : stream_(std::make_shared<Stream>(loop.context())) {}

Transport::~Transport() {
  stream_->abandoned = true;
  error_code ignored;
  ignored = stream_->socket.close(ignored);
}

void Transport::open(const Endpoint& endpoint, const std::optional<TlsConfig>& tls, Done done) {
  Stream& stream = *stream_;
  auto connected = [&stream, host = endpoint.host, tls, done](const error_code& error,
                                                              const tcp::endpoint& /*peer*/) {
    error_code ignored;
    ignored = stream.socket.set_option(tcp::no_delay(true), ignored);
    if (error) {
      done("cannot connect: " + error.message());
    } else if (tls) {
      stream.secure(host, *tls, done);
    } else {
      done("");
    }
  };
  stream.resolver.async_resolve(endpoint.host, std::to_string(endpoint.port.value_or(0)),
                                stream.guarded([&stream, connected, done = std::move(done)](
                                                   const error_code& error, const auto& addresses) {
                                  if (error) {
                                    done("cannot find the host: " + error.message());
                                  } else {
                                    asio::async_connect(stream.socket, addresses, stream.guarded(connected));
                                  }
                                }));
}

}  // namespace topicbridge::mqtt
