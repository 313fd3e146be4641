#include <netinet/in.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <thread>

#include "tests/system/ibm_profile_fixture.h"

// IBM MQ's whole client, as far as it gets without a queue manager.
namespace topicbridge::test {
namespace {

// Keeps the first bytes of each connection, and then hangs up. With TLS, it wants a client certificate.
class ChannelListener {
 public:
  explicit ChannelListener(bool withTls)
      : context_(withTls ? SSL_CTX_new(TLS_server_method()) : nullptr, SSL_CTX_free) {
    if (context_) {
      const Certificates& files = Certificates::shared();
      SSL_CTX_use_certificate_chain_file(context_.get(), files.serverCert.c_str());
      SSL_CTX_use_PrivateKey_file(context_.get(), files.serverKey.c_str(), SSL_FILETYPE_PEM);
      SSL_CTX_load_verify_file(context_.get(), files.ca.c_str());
      SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    }
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (bind(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(socket_, SOMAXCONN) != 0)
      throw std::runtime_error("cannot listen");
    thread_ = std::thread([this] { serve(); });
  }
  ~ChannelListener() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
  }
  ChannelListener(const ChannelListener&) = delete;
  ChannelListener& operator=(const ChannelListener&) = delete;

  // With TLS, the name of the cipher suite comes before a connection's bytes.
  [[nodiscard]] std::string heard() const {
    const std::lock_guard lock(mutex_);
    return heard_;
  }
  [[nodiscard]] bool hears(const std::string& piece) const {
    return eventually([&] { return countOf(heard(), piece) > 0; });
  }

  const std::uint16_t port = freePort();

 private:
  void serve() {
    sigset_t brokenPipe;
    sigemptyset(&brokenPipe);
    sigaddset(&brokenPipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &brokenPipe, nullptr);
    for (int peer = 0; (peer = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0; close(peer)) {
      const std::string bytes = firstBytesOf(peer);
      const std::lock_guard lock(mutex_);
      heard_ += bytes;
    }
  }

  [[nodiscard]] std::string firstBytesOf(int peer) const {
    std::array<char, 1024> bytes{};
    if (!context_)
      return {bytes.data(),
              static_cast<size_t>(std::max<ssize_t>(0, read(peer, bytes.data(), bytes.size())))};
    const std::unique_ptr<SSL, void (*)(SSL*)> tls(SSL_new(context_.get()), SSL_free);
    SSL_set_fd(tls.get(), peer);
    size_t size = 0;
    if (SSL_accept(tls.get()) != 1 || SSL_read_ex(tls.get(), bytes.data(), bytes.size(), &size) != 1)
      return "";
    return SSL_CIPHER_standard_name(SSL_get_current_cipher(tls.get())) + std::string(bytes.data(), size);
  }

  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_;
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  mutable std::mutex mutex_;
  std::string heard_;
  std::thread thread_;
};

class IbmProfileSockets : public IbmProfile {
 protected:
  void launch(const std::vector<std::string>& links) {
    std::vector<std::string> mappings;
    mappings.reserve(links.size());
    for (const std::string& link : links)
      mappings.push_back(
          fmt::format("name: {0}, from: bus, to: {0}, topic: {0}", link.substr(0, link.find(':'))));
    gateway.configure(links, mappings);
    gateway.launch();
  }
};

TEST_F(IbmProfileSockets, TheClientTriesEachHostAndNamesItsChannel) {
  const std::uint16_t closed = freePort();
  std::optional<ChannelListener> second(std::in_place, false);
  launch({mqLink("mq", fmt::format("jms://127.0.0.1:{},127.0.0.1:{}", closed, second->port), javaxJars,
                 ", channel: BRIDGE.SVRCONN")});
  ASSERT_TRUE(second->hears("BRIDGE.SVRCONN"));
  EXPECT_THAT(second->heard(), AllOf(testing::StartsWith("TSH"), HasSubstr("QM1")));
  second.reset();
  EXPECT_TRUE(gateway.linkComesTo("mq", "no MQ listener answers (reason 2538: Connection refused"));
}

TEST_F(IbmProfileSockets, TheHandshakeCompletesWithAClientCertificateAlsoByAChannelTable) {
  const ChannelListener direct(true);
  const ChannelListener listed(true);
  const std::string table = gateway.folder().write(
      "channel table.json",
      fmt::format(
          R"({{"channel": [{{"name": "TABLE.SVRCONN", "type": "clientConnection", "clientConnection": )"
          R"({{"connection": [{{"host": "localhost", "port": {}}}], "queueManager": "QM1"}}, )"
          R"("transmissionSecurity": {{"cipherSpecification": "ECDHE_ECDSA_AES_128_GCM_SHA256"}}}}]}})",
          listed.port));
  const std::string tls = Certificates::shared().linkKeys();
  launch({mqLink("direct", fmt::format("jmss://localhost:{}", direct.port), javaxJars,
                 ", channel: TLS.SVRCONN" + tls),
          mqLink("listed", "jmss://", jakartaJars, fmt::format(", channel_table: '{}'{}", table, tls))});
  EXPECT_TRUE(direct.hears("TLS.SVRCONN"));
  EXPECT_TRUE(listed.hears("TABLE.SVRCONN"));
  EXPECT_THAT(listed.heard(), testing::StartsWith("TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"));
}

TEST_F(IbmProfileSockets, TheHandshakeFailsForAnotherAuthorityOrHost) {
  const ChannelListener listener(true);
  const Certificates& files = Certificates::shared();
  launch({mqLink("authority", fmt::format("jmss://localhost:{}", listener.port), javaxJars,
                 fmt::format(", channel: C, tls: {{ca: {}, cert: {}, key: {}}}", files.otherCa,
                             files.clientCert, files.clientKey)),
          mqLink("host", fmt::format("jmss://127.0.0.1:{}", listener.port), jakartaJars,
                 ", channel: C" + files.linkKeys())});
  for (const char* link : {"authority", "host"})
    ASSERT_TRUE(gateway.linkComesTo(link, "the TLS handshake with the queue manager failed"));
  EXPECT_THAT(gateway.link("authority"), HasSubstr("certification path"));
  EXPECT_THAT(gateway.link("host"), HasSubstr("the certificate is not for the host 127.0.0.1"));
  EXPECT_EQ(listener.heard(), "");
}

}  // namespace
}  // namespace topicbridge::test
