#include <fmt/format.h>

#include "tests/brokers/http_proxy.h"
#include "tests/brokers/scripted_mqtt.h"
#include "tests/system/mqtt_fixture.h"

namespace topicbridge::test {
namespace {

std::string tlsListener(std::uint16_t port, const std::string& more = "") {
  const Certificates& files = Certificates::shared();
  return fmt::format("listener {} 127.0.0.1\n{}\ncafile {}\ncertfile {}\nkeyfile {}\n", port, more, files.ca,
                     files.serverCert, files.serverKey);
}

std::string linkTo(const std::string& name, const std::string& url, const std::string& keys) {
  return fmt::format("{}: {{url: \"{}\"{}}}", name, url, keys);
}

void expectCrossingBothWays(GatewayProcess& gateway, Mosquitto& near, Mosquitto& far) {
  const auto atNear = near.listen({"s/out"});
  const auto atFar = far.listen({"s/in"});
  gateway.start();
  const std::string large(900'000, 'x');
  near.publish({{"s/in", large}, {"s/in", "in"}});
  far.publish({{"s/out", large}, {"s/out", "out"}});
  ASSERT_TRUE(atNear->gets(2));
  ASSERT_TRUE(atFar->gets(2));
  EXPECT_THAT(atNear->bodies(), ElementsAre(large, "out"));
  EXPECT_THAT(atFar->bodies(), ElementsAre(large, "in"));
}

TEST_P(Mqtt, SpeaksTlsWithAClientCertificate) {
  const std::uint16_t port = freePort();
  Mosquitto secure(tlsListener(port, "require_certificate true"));
  gateway.configure(
      {linkTo("a", fmt::format("mqtts://localhost:{}", port), driver() + Certificates::shared().linkKeys()),
       b.link("b", driver())},
      {bothWays});
  expectCrossingBothWays(gateway, secure, b);
}

TEST_P(Mqtt, SpeaksTlsWithAPkcs12Certificate) {
  const std::uint16_t port = freePort();
  Mosquitto secure(tlsListener(port, "require_certificate true"));
  const Certificates& files = Certificates::shared();
  mustRun({"openssl", "pkcs12", "-export", "-in", files.clientCert, "-inkey", files.clientKey, "-passout",
           "pass:sesame", "-out", (gateway.folder().path() / "client.p12").string()});
  const std::string tls = ", tls: {ca: " + files.ca + ", cert: client.p12, key_password: sesame}";
  gateway.configure(
      {linkTo("a", fmt::format("mqtts://localhost:{}", port), driver() + tls), b.link("b", driver())},
      {bothWays});
  expectCrossingBothWays(gateway, secure, b);
}

TEST_P(Mqtt, TunnelsThroughItsProxyWithAndWithoutTls) {
  const std::uint16_t port = freePort();
  Mosquitto secure(tlsListener(port, "require_certificate true"));
  const HttpProxy proxy("plant:s@cret");
  const std::string keys = driver() + proxy.linkKey("plant:s%40cret");
  gateway.configure(
      {linkTo("a", fmt::format("mqtts://localhost:{}", port), keys + Certificates::shared().linkKeys()),
       b.link("b", keys)},
      {bothWays});
  expectCrossingBothWays(gateway, secure, b);
  EXPECT_THAT(proxy.targets(), testing::IsSupersetOf({fmt::format("localhost:{}", port),
                                                      fmt::format("127.0.0.1:{}", b.port())}));
}

TEST_P(Mqtt, SaysThatItsProxyRefusesTheLogin) {
  const HttpProxy proxy("plant:right");
  configure({oneWay}, "", proxy.linkKey("plant:wrong-secret"));
  gateway.launch();
  EXPECT_TRUE(gateway.linkComesTo("b", "407"));
  EXPECT_THAT(gateway.log(), Not(HasSubstr("secret")));
}

TEST_P(Mqtt, ObeysAProxyVariableOnlyWhereTheConfigNamesIt) {
  const HttpProxy proxy;
  const std::string url = fmt::format("http://127.0.0.1:{}", proxy.port());
  configure({oneWay});
  gateway.launch({"env", "http_proxy=" + url, "https_proxy=" + url, "no_proxy=127.0.0.1"});
  ASSERT_TRUE(eventually([&] { return gateway.ready(); }));
  EXPECT_THAT(proxy.targets(), testing::IsEmpty());

  configure({oneWay}, "", ", proxy: '${http_proxy:-http://127.0.0.1:1}'");
  EXPECT_EQ(gateway.command({"reload"}).status, 0);
  EXPECT_THAT(proxy.targets(), ElementsAre(fmt::format("127.0.0.1:{}", b.port())));
}

TEST(MqttOverWebSocket, SendsItsHeadersAndNamesARefusal) {
  const ScriptedBroker front;
  GatewayProcess gateway;
  std::string link = front.link("b", ", headers: {X-Api-Key: 'top secret'}");
  link.replace(link.find("mqtt:"), 4, "ws");
  gateway.configure({link}, {"name: m, from: bus, to: b, topic: s"}, "log: {level: debug}");
  gateway.launch();
  const auto connection = front.accept();
  EXPECT_THAT(connection->readUntil("\r\n\r\n"), HasSubstr("\r\nX-Api-Key: top secret\r\n"));
  connection->write("HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n");
  EXPECT_TRUE(gateway.linkComesTo("b", "HTTP status 403; check the URL's path and the link's `headers`"));
  EXPECT_THAT(gateway.log(), Not(HasSubstr("secret")));
}

TEST_P(Mqtt, ShowsItsStateOnATopicWithAWill) {
  const auto atA = a.listen({"state/a"});
  const auto atB = b.listen({"state/b"});
  run({oneWay}, ", state_topic: state/a", ", state_topic: state/b, version: 3.1.1");
  gateway.kill();
  ASSERT_TRUE(atA->gets(2) && atB->gets(2));
  gateway.start();
  ASSERT_EQ(gateway.stop(), 0);

  for (const Inbox* inbox : {atA.get(), atB.get()}) {
    ASSERT_TRUE(inbox->gets(4));
    EXPECT_THAT(inbox->bodies(), ElementsAre("1", "0", "1", "0"));
    EXPECT_THAT(inbox->all(), testing::Each(testing::Field(&Sample::retain, true)));
  }
}

TEST_P(Mqtt, SaysWhyTlsFails) {
  const std::uint16_t port = freePort();
  const Mosquitto secure(tlsListener(port, "require_certificate true"));
  const Certificates& files = Certificates::shared();
  const std::string byName = fmt::format("mqtts://localhost:{}", port);
  const std::string byNumber = fmt::format("mqtts://127.0.0.1:{}", port);
  std::vector<std::string> mappings;
  for (const char* link : {"name", "unchecked", "authority", "anonymous", "plain"}) {
    mappings.push_back(fmt::format("name: {0}, from: b, to: {0}, topic: x", link));
  }
  gateway.configure({b.link("b", driver()), linkTo("name", byNumber, driver() + files.linkKeys()),
                     linkTo("unchecked", byNumber, driver() + files.linkKeys(", verify_hostname: No")),
                     linkTo("authority", byName, driver() + ", tls: {ca: " + files.otherCa + "}"),
                     linkTo("anonymous", byName, driver() + ", tls: {ca: " + files.ca + "}"),
                     linkTo("plain", fmt::format("mqtts://localhost:{}", a.port()), driver())},
                    mappings);
  gateway.launch();

  EXPECT_TRUE(gateway.linkComesTo("name", "IP address mismatch"));
  EXPECT_TRUE(gateway.linkComesTo("unchecked", "up"));
  EXPECT_TRUE(gateway.linkComesTo("authority", "check `tls.ca`"));
  EXPECT_TRUE(gateway.linkComesTo("anonymous", "client certificate"));
  EXPECT_TRUE(gateway.linkComesTo("plain", "check that this port speaks TLS"));
}

TEST_P(Mqtt, OffersItsAlpnNames) {
  const std::uint16_t port = freePort();
  const Certificates& files = Certificates::shared();
  const auto output = gateway.folder().path() / "server.log";
  const Process server(
      {"stdbuf", "-oL", "openssl", "s_server", "-www", "-accept", fmt::format("127.0.0.1:{}", port), "-cert",
       files.serverCert, "-key", files.serverKey, "-alpn", "mqtt"},
      output, output);
  ASSERT_TRUE(eventually([&] { return accepts(port); }));
  gateway.configure(
      {a.link("a", driver()), linkTo("b", fmt::format("mqtts://localhost:{}", port),
                                     driver() + files.linkKeys(", alpn: [x-amzn-mqtt-ca, mqtt]"))},
      {oneWay});
  gateway.launch();
  EXPECT_TRUE(eventually([&] { return countOf(contentsOf(output), "client: x-amzn-mqtt-ca, mqtt") > 0; }));
  EXPECT_THAT(gateway.link("b"), HasSubstr("connecting")) << "it is the first connection that offered them";
}

TEST(MqttOverWebSocket, SpeaksWebSocketWithAndWithoutTls) {
  const std::uint16_t plain = freePort();
  const std::uint16_t secure = freePort();
  // Mosquitto 2.0 cannot bind a WebSocket listener to an address without also being told its family.
  Mosquitto near(fmt::format("listener {} 127.0.0.1\nsocket_domain ipv4\nprotocol websockets", plain));
  Mosquitto far(tlsListener(secure, "socket_domain ipv4\nprotocol websockets"));
  GatewayProcess gateway;
  gateway.configure(
      {linkTo("a", fmt::format("ws://127.0.0.1:{}/mqtt", plain), ""),
       linkTo("b", fmt::format("wss://localhost:{}", secure), Certificates::shared().linkKeys())},
      {"name: m, from: a, to: b, topic: 's/#', bidirectional: true"});
  expectCrossingBothWays(gateway, near, far);
}

TEST_P(Mqtt, LogsInAndKeepsThePasswordOutOfSight) {
  const auto passwords = gateway.folder().write("passwords", "");
  mustRun({"mosquitto_passwd", "-b", passwords.string(), "bridge", "right secret"});
  gateway.folder().write("secret.txt", "right secret\r\n");
  const Mosquitto guarded("allow_anonymous false\npassword_file " + passwords.string());
  const std::uint16_t port = guarded.port();
  gateway.configure({linkTo("a", fmt::format("mqtt://127.0.0.1:{}", port),
                            driver() + ", username: bridge, password_file: secret.txt"),
                     linkTo("b", fmt::format("mqtt://bridge:wrong-secret@127.0.0.1:{}", port), driver()),
                     linkTo("c", fmt::format("mqtt://127.0.0.1:{}", port), driver() + ", version: 3.1.1")},
                    {oneWay, "name: n, from: a, to: c, topic: n, as: m"}, "log: {level: debug}");
  gateway.launch();

  EXPECT_TRUE(gateway.linkComesTo("a", "up"));
  EXPECT_TRUE(gateway.linkComesTo("b", "check `username` and `password`"));
  EXPECT_TRUE(gateway.linkComesTo("c", "not authorised"));
  EXPECT_THAT(gateway.log() + gateway.command({"status", "--json"}).out, Not(HasSubstr("secret")));
}

TEST_P(Mqtt, FallsBackToTheNextAddress) {
  gateway.configure(
      {linkTo("a", fmt::format("mqtt://127.0.0.1:{},127.0.0.1:{}", freePort(), a.port()), driver()),
       fmt::format("b: {{url: ['mqtt://127.0.0.1:{}', '{}']{}}}", freePort(), b.url(), driver())},
      {bothWays});
  expectCrossingBothWays(gateway, a, b);
}

TEST_P(Mqtt, ALostSessionIsLoggedAndSubscribedAgain) {
  const auto atB = b.listen({"s/#"});
  run({oneWay});
  a.stop();
  a.wipe();
  ASSERT_TRUE(gateway.linkComesTo("a", "down"));
  a.start();
  ASSERT_TRUE(gateway.linkComesTo("a", "up"));
  a.send({"s/x", "1"});
  EXPECT_TRUE(atB->gets(1));
  EXPECT_EQ(countOf(gateway.log(), "has lost the session"), 1);
}

TEST_P(Mqtt, RemovingMappingsLeavesNoSubscriptionBehind) {
  run({oneWay, "name: other, from: a, to: b, topic: 'o/+'"}, ", client_id: mine");
  ASSERT_EQ(gateway.stop(), 0);
  const size_t subscriptions = countOf(a.log(), ": mine 1 s/#\n");
  ASSERT_GT(subscriptions, 0);
  run({oneWay}, ", client_id: mine");
  EXPECT_EQ(countOf(a.log(), ": mine o/+\n"), 1) << "the unsubscription";
  EXPECT_EQ(countOf(a.log(), ": mine 1 s/#\n"), subscriptions) << "it does not subscribe again";
  ASSERT_EQ(gateway.stop(), 0);

  run({"name: back, from: b, to: a, topic: z"}, ", client_id: mine");
  EXPECT_THAT(a.log(), HasSubstr("as mine (p5, c1")) << "a clean start ends the session";
}

TEST_P(Mqtt, OpensOnlyTheConnectionsThatItNeeds) {
  run({oneWay}, ", client_id: reader", ", client_id: writer");
  EXPECT_THAT(a.log(), HasSubstr("as reader (p5, c0"));
  EXPECT_THAT(a.log(), Not(HasSubstr("reader-out")));
  EXPECT_THAT(b.log(), HasSubstr("as writer (p5, c1"));
  EXPECT_EQ(countOf(b.log(), "New client connected"), 1);
}

TEST_P(Mqtt, ARenamedGatewayKeepsItsSession) {
  const auto atB = b.listen({"s/#"});
  run({oneWay});
  ASSERT_EQ(gateway.stop(), 0);
  a.send({"s/x", "1"});
  gateway.configure({a.link("a", driver()), b.link("b", driver())}, {oneWay}, "gateway: renamed");
  gateway.start();
  EXPECT_TRUE(atB->gets(1));
}

TEST_P(Mqtt, HonoursAMaximumQosOfZero) {
  Mosquitto limited("max_qos 0");
  const auto inbox = limited.listen({"s/#"});
  gateway.configure({a.link("a", driver()), limited.link("b", driver())}, {oneWay});
  gateway.start();
  a.publish(numbered("s/x", 300));
  ASSERT_TRUE(inbox->gets(300));
  EXPECT_EQ(inbox->bodies(), numbers(300));
  EXPECT_TRUE(gateway.logs("only QoS 0"));
}

TEST_P(Mqtt, CarriesEveryQos) {
  const auto atB = b.listen({"s/#"});
  run({oneWay});
  for (int qos = 0; qos <= 2; ++qos) a.send({.topic = "s/x", .body = std::to_string(qos), .qos = qos});
  ASSERT_TRUE(atB->gets(3));
  EXPECT_EQ(atB->bodies(), numbers(3));
}

TEST_P(Mqtt, ALeadingWildcardDoesNotTakeDollarTopics) {
  const auto atB = b.listen({"#"});
  run({"name: all, from: a, to: b, topic: '#', as: 'all/#'",
       "name: own, from: a, to: b, topic: '$own/#', as: 'own/#'"});
  a.publish({{"$own/x", "1"}, {"plain", "2"}});
  ASSERT_TRUE(atB->gets("2"));
  EXPECT_THAT(atB->lines(), ElementsAre("own/x=1", "all/plain=2"));
}

INSTANTIATE_TEST_SUITE_P(Drivers, Mqtt, testing::Values("paho", "pipelined"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace topicbridge::test
