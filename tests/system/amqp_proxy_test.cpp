#include <fmt/format.h>

#include <list>

#include "tests/brokers/broker.h"
#include "tests/brokers/http_proxy.h"
#include "tests/system/bus_fixture.h"

namespace topicbridge::test {
namespace {

// The broker is another gateway's bus.
class AmqpThroughProxy : public BusProcess {
 protected:
  void SetUp() override {
    broker.configure(
        {}, {},
        fmt::format("bus: {{listen: 'amqps://127.0.0.1:{}', anonymous: true, tls: {{cert: {}, key: {}}}}}",
                    port, certificates.serverCert, certificates.serverKey));
    broker.start();
  }
  [[nodiscard]] std::string link(const std::string& name, const std::string& host,
                                 const std::string& more) const {
    return fmt::format("{}: {{url: 'amqps://{}:{}', profile: topicbridge, tls: {{ca: {}}}{}}}", name, host,
                       port, certificates.ca, more);
  }
  // Each link gets a mapping, so that it connects.
  void launch(const std::vector<std::string>& links) {
    std::vector<std::string> mappings;
    mappings.reserve(links.size());
    for (const std::string& link : links)
      mappings.push_back(
          fmt::format("name: {0}, from: bus, to: {0}, topic: t", link.substr(0, link.find(':'))));
    gateway.configure(links, mappings);
    gateway.launch();
  }

  const Certificates& certificates = Certificates::shared();
  std::uint16_t port = freePort();
  GatewayProcess broker;
};

TEST_F(AmqpThroughProxy, MessagesCrossTheTunnelAndTlsChecksTheBrokersName) {
  const HttpProxy proxy("ann:p@ss word");
  const std::string key = proxy.linkKey("ann:p%40ss%20word");
  launch({link("good", "localhost", key), link("misnamed", "127.0.0.1", key)});
  ASSERT_TRUE(gateway.linkComesTo("good", "up"));
  must("echo x | tb pub t");
  EXPECT_TRUE(broker.reaches("received", 1));
  EXPECT_THAT(proxy.targets(), testing::Contains(fmt::format("localhost:{}", port)));
  EXPECT_TRUE(gateway.linkComesTo("misnamed", "use a host name that is in the certificate"));
}

TEST_F(AmqpThroughProxy, EachFailureOfTheProxyHasItsCauseAndNoSecret) {
  const HttpProxy guarded("ann:right");
  std::vector<std::string> links{
      link("wrong", "localhost", guarded.linkKey("ann:hush-hush")),
      link("bare", "localhost", guarded.linkKey()),
      link("absent", "localhost", fmt::format(", proxy: 'http://ann:hush-hush@127.0.0.1:{}'", freePort())),
      fmt::format("stopped: {{url: 'amqp://localhost:{}'{}}}", freePort(), guarded.linkKey("ann:right"))};
  std::vector<std::pair<std::string, std::string>> causes{{"wrong", "refused the login (HTTP 407)"},
                                                          {"bare", "wants a login"},
                                                          {"absent", "cannot connect to the proxy"},
                                                          {"stopped", "cannot reach localhost"}};
  std::list<HttpProxy> faulty;
  for (const auto& [answer, cause] : std::vector<std::pair<std::string, std::string>>{
           {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 403 hush-hush\n\n", "forbids a tunnel"},
           {"HTTP/1.1 405 No\r\n\r\n", "(HTTP 405)"},
           {"SSH-2.0", "does not answer in HTTP"},
           {"HTTP/1.1\r\n\r\n", "does not answer in HTTP"},
           {"HTTP/1.1 200 OK\r\nX: " + std::string(16384, 'x') + "\r\n\r\n", "an answer of over 16 KiB"},
           {"", "did not answer within 8 s"}}) {
    faulty.emplace_back().answerWith(answer);
    causes.emplace_back(fmt::format("faulty{}", faulty.size()), cause);
    links.push_back(link(causes.back().first, "localhost", faulty.back().linkKey("ann:hush-hush")));
  }
  launch(links);
  for (const auto& [name, cause] : causes)
    EXPECT_TRUE(gateway.linkComesTo(name, cause)) << gateway.link(name);
  EXPECT_THAT(gateway.log() + must("tb status --json || true"), Not(HasSubstr("hush-hush")));
}

}  // namespace
}  // namespace topicbridge::test
