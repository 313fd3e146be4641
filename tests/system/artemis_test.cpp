#include <csignal>
#include <set>

#include "mappings/text/units.h"
#include "tests/brokers/amqp_servers.h"
#include "tests/brokers/mosquitto.h"
#include "tests/support/paths.h"
#include "tests/system/bus_fixture.h"

namespace topicbridge::test {
namespace {

using namespace std::string_literals;
using testing::IsSupersetOf;
using testing::Pair;
using Fields = JmsApp::Fields;

class AmqpOnArtemis : public BusProcess {
 protected:
  void SetUp() override {
    REQUIRE_ARTEMIS();
    artemis = &Artemis::shared();
  }
  [[nodiscard]] std::string jms(const std::string& more = "") const {
    return artemis->link("jms", ", profile: artemis" + more);
  }
  JmsApp& app() { return artemis->app(); }

  const Fields typed{{"p.Boolean.yes", "true"},         {"p.Byte.tiny", "-1"},
                     {"p.Short.small", "300"},          {"p.Integer.count", "5"},
                     {"p.Long.large", "1099511627776"}, {"p.Float.part", "0.1"},
                     {"p.Double.price", "2.5"},         {"p.String.digits", "5"}};
  Artemis* artemis = nullptr;
  Mosquitto mqtt;
};

TEST_F(AmqpOnArtemis, JmsMqttAndKafkaShareOneTreeThroughEveryRestart) {
  REQUIRE_KAFKA();
  Kafka& kafka = Kafka::shared();
  const auto atMqtt = mqtt.listen({"stock/#"});
  const auto atKafka = kafka.listen({"stock/IBM"});
  app().await("topic:stock.#", 0);
  run({jms(), mqtt.link("mqtt"), kafka.link("kafka")},
      {"name: one, from: jms, to: mqtt, topic: stock//., bidirectional: true, types: {count: int}",
       "name: two, from: jms, to: kafka, topic: stock//., bidirectional: true, types: {count: int}"});
  std::vector<std::string> expected;
  const auto round = [&](const std::string& name) {
    ASSERT_TRUE(eventually([&] { return gateway.ready(); }));
    const std::int64_t echoes = gateway.counter("dropped/echo");
    app().send({{{"to", "topic:stock.IBM"}, {"body", name + " jms"}, {"p.Integer.count", "5"}}});
    mqtt.send({"stock/IBM", name + " mqtt", {{"count", "5"}}});
    kafka.send({"stock/IBM", name + " kafka", {{"count", "5"}}});
    for (const char* origin : {" jms", " mqtt", " kafka"}) expected.push_back(name + origin);
    // Of the six copies, Mosquitto does not send its two back.
    ASSERT_TRUE(gateway.reaches("dropped/echo", echoes + 4));
    ASSERT_TRUE(atMqtt->gets(expected.size()) && atKafka->gets(expected.size()) && gateway.drains());
    app().await("topic:stock.#", expected.size());
  };
  round("first");
  for (Broker* broker : std::vector<Broker*>{artemis, &mqtt, &kafka}) {
    broker->stop();
    ASSERT_TRUE(eventually([&] { return !gateway.ready(); }));
    broker->start();
    round("after " + broker->url());
  }
  ASSERT_EQ(gateway.stop(), 0);
  gateway.start();
  round("after the gateway");

  std::vector<std::string> atJms;
  for (const Fields& fields : app().await("topic:stock.#", expected.size())) {
    atJms.push_back(fields.at("body"));
    EXPECT_THAT(fields, IsSupersetOf({Pair("p.Integer.count", "5")}));
  }
  for (const auto& bodies : {atJms, atMqtt->bodies(), atKafka->bodies()})
    EXPECT_THAT(bodies, testing::UnorderedElementsAreArray(expected));
}

TEST_F(AmqpOnArtemis, EveryKindOfMessageComesBackWholeOverMqttAndKafka) {
  REQUIRE_KAFKA();
  const Kafka& kafka = Kafka::shared();
  const auto inBetween = mqtt.listen({"kinds/#"});
  kafka.createTopic("kinds");
  GatewayProcess second;
  GatewayProcess third;
  run({jms(), mqtt.link("mqtt")}, {"name: m, from: jms, to: mqtt, topic: kinds/out"});
  second.configure({mqtt.link("mqtt"), kafka.link("kafka")},
                   {"name: m, from: mqtt, to: kafka, topic: kinds/out, as: kinds"});
  third.configure({kafka.link("kafka"), jms()},
                  {"name: m, from: kafka, to: jms, topic: kinds, as: kinds/back"});
  second.start();
  third.start();
  for (const char* destination : {"topic:kinds.out", "topic:kinds.back"}) app().await(destination, 0);

  std::vector<Fields> sent;
  for (const char* kind : {"text", "bytes", "map", "stream", "object", "none"}) {
    Fields& fields = sent.emplace_back(typed);
    fields.insert({{"to", "topic:kinds.out"},
                   {"kind", kind},
                   {"body", "né"},
                   {"with_id", "1"},
                   {"type", "order"},
                   {"priority", "7"},
                   {"correlation", "ID:AMQP_ULONG:42"},
                   {"reply", "queue:replies"},
                   {"p.String.JMSXGroupID", "g"},
                   {"p.Integer.JMSXGroupSeq", "3"}});
  }
  sent.push_back({{"to", "topic:kinds.out"},
                  {"kind", "text"},
                  {"with_id", "1"},
                  {"reply", "topic:a.b"},
                  {"transient", "1"},
                  {"correlation", "ID:AMQP_BINARY:616263"},
                  {"life", "600000"}});
  app().send(sent);

  const auto originals = app().await("topic:kinds.out", sent.size());
  auto copies = app().await("topic:kinds.back", sent.size());
  for (size_t at = 0; at < sent.size(); ++at) {
    Fields& copy = copies[at];
    // MQTT has an expiry in whole seconds.
    EXPECT_NEAR(std::stod(copy.at("expires")), std::stod(originals[at].at("expires")), 3000);
    for (const char* name : {"to", "expires"}) copy[name] = originals[at].at(name);
    for (const char* marker : {"p.String.tb_id", "p.String.tb_path"}) EXPECT_EQ(copy.erase(marker), 1);
    EXPECT_EQ(copy, originals[at]);
  }
  EXPECT_THAT(originals.front(), IsSupersetOf(typed));
  EXPECT_THAT(inBetween->all().front().properties,
              IsSupersetOf({Pair("yes", "true"), Pair("price", "2.5"), Pair("large", "1099511627776")}));
}

TEST_F(AmqpOnArtemis, QueuesAreWrittenAndReadAndWhatNoMappingTakesIsKept) {
  run({jms(), mqtt.link("mqtt")},
      {"name: out, from: mqtt, to: jms, topic: orders/#, to_address: OLD.ORDERS",
       "name: in, from: jms, to: mqtt, topic: replies/#, from_address: REPLIES, selector: count > 1"});
  const auto replies = mqtt.listen({"replies/#"});
  mqtt.send({"orders/7", "order", {{"content-type", "x"}, {"a", "1"}, {"a", "2"}}});
  app().send({{{"to", "queue:REPLIES"}, {"body", "unwanted"}},
              {{"to", "queue:REPLIES"}, {"body", "reply"}, {"p.Integer.count", "5"}}});

  EXPECT_THAT(app().await("queue:OLD.ORDERS", 1).front(),
              IsSupersetOf({Pair("to", "queue:OLD.ORDERS"), Pair("body", "order"),
                            Pair("p.String.tb_topic", "orders/7"), Pair("p.String.tb_x0_content_2Dtype", "x"),
                            Pair("p.String.tb_x1_a", "1"), Pair("p.String.a", "2")}));
  ASSERT_TRUE(replies->gets(1));
  EXPECT_THAT(replies->lines(), ElementsAre("replies=reply"));
  EXPECT_EQ(gateway.deadLetters().at(0).at("body"), "unwanted");
  EXPECT_TRUE(gateway.countersAddUp());
}

TEST_F(AmqpOnArtemis, AFullOrForbiddenAddressWaitsAndStopsNoOther) {
  std::vector<std::string> mappings{"name: open, from: mqtt, to: jms, topic: open"};
  for (const std::string name : {"full", "blocking", "secret", "missing"})
    mappings.push_back(fmt::format("name: {0}, from: mqtt, to: jms, topic: {0}, to_address: {0}.Q", name));
  app().await("topic:open", 0);
  run({jms(), mqtt.link("mqtt")}, mappings);
  constexpr size_t count = 1500;
  for (const char* topic : {"full", "blocking"}) mqtt.publish(numbered(topic, count));
  mqtt.publish({{"secret", "x"}, {"missing", "x"}, {"open", "passes"}});

  app().await("topic:open", 1);
  for (const char* piece : {R"("secret" wait: the broker refused the queue "secret.Q")",
                            "does not have permission", "amqp:not-found", "\"full\" wait"})
    EXPECT_TRUE(gateway.logs(piece)) << piece;
  for (const char* queue : {"queue:full.Q", "queue:blocking.Q"}) {
    std::set<std::string> bodies;
    for (const Fields& fields : app().await(queue, count)) bodies.insert(fields.at("body"));
    EXPECT_EQ(bodies.size(), count) << queue;
  }
  EXPECT_EQ(gateway.counter("dead_lettered"), 0);
}

// Artemis calls this refusal `failed`, as it does those that pass.
TEST_F(AmqpOnArtemis, AMessageTooLargeForItsJournalIsDeadLettered) {
  app().await("topic:heavy", 0);
  run({jms(), mqtt.link("mqtt")}, {"name: m, from: mqtt, to: jms, topic: heavy"});
  Sample heavy{"heavy", "too much"};
  for (int count = 0; count < 20; ++count)
    heavy.properties.emplace_back("p" + std::to_string(count), std::string(60'000, 'x'));
  mqtt.publish({heavy, {"heavy", "passes"}});
  ASSERT_TRUE(gateway.reaches("dead_lettered", 1));
  EXPECT_EQ(app().await("topic:heavy", 1).front().at("body"), "passes");
}

TEST_F(AmqpOnArtemis, ManyTopicsShareFewSendersAndALargeBodyCrosses) {
  const auto back = mqtt.listen({"back/#"});
  GatewayProcess other;
  other.configure({jms(), mqtt.link("mqtt")}, {"name: in, from: jms, to: mqtt, topic: many/#, as: back/#"});
  other.start();
  run({jms(), mqtt.link("mqtt")}, {"name: out, from: mqtt, to: jms, topic: many/#"});
  std::vector<Sample> samples(900);
  for (size_t number = 0; number < samples.size(); ++number)
    samples[number] = {fmt::format("many/{}", number % 300), std::to_string(number)};
  samples.push_back({"many/large", ""});
  samples.back().body->resize(40'000'000, 'x');
  mqtt.publish(samples);
  ASSERT_TRUE(back->gets(samples.size(), std::chrono::seconds(120)));
  // A link that is attached before its namesake has closed makes Artemis hang up.
  EXPECT_THAT(gateway.log(), testing::Not(HasSubstr("is down")));
  EXPECT_THAT(back->bodies("back/7"), ElementsAre("7", "307", "607"));
  EXPECT_TRUE(back->bodies("back/large").at(0) == samples.back().body);
}

TEST_F(AmqpOnArtemis, LargeMessagesAmongSmallOnesLeaveNoBuffersBehind) {
  if (programIsSanitized()) GTEST_SKIP() << "a sanitizer keeps freed memory";
  GatewayProcess reader;
  reader.configure({jms()}, {"name: in, from: jms, to: bus, topic: mixed"});
  reader.start();
  reader.stop();
  run({jms(), mqtt.link("mqtt")}, {"name: out, from: mqtt, to: jms, topic: mixed"});
  constexpr size_t rounds = 800;
  constexpr size_t largeBytes = 270'000;
  std::vector<Sample> samples;
  for (size_t round = 0; round < rounds; ++round) {
    samples.insert(samples.end(), round % 40, {"mixed", "small"});
    samples.push_back({"mixed", std::string(largeBytes, 'x')});
  }
  mqtt.publish(samples);
  ASSERT_TRUE(gateway.reaches("delivered", std::ssize(samples), std::chrono::seconds(120)));
  EXPECT_TRUE(eventually([&] { return gateway.process().residentBytes() < rounds * largeBytes / 2; }));
  reader.start();
  const std::uint64_t atFirst = reader.process().residentBytes();
  ASSERT_TRUE(reader.reaches("received", std::ssize(samples), std::chrono::seconds(120)));
  EXPECT_TRUE(eventually([&] { return reader.process().residentBytes() < atFirst + 12 * mebibyte; }));
}

TEST_F(AmqpOnArtemis, ACopySentTwiceArrivesOnce) {
  app().await("topic:twice", 0);
  artemis->stop();
  gateway.configure({jms()}, {"name: m, from: bus, to: jms, topic: twice"});
  gateway.launch();
  must("echo first | tb pub twice");
  gateway.stop();
  must("cp -a data earlier");
  artemis->start();
  for (int round = 0; round < 2; ++round) {
    gateway.start();
    ASSERT_TRUE(gateway.drains());
    if (round == 1) must("echo last | tb pub twice");
    ASSERT_TRUE(gateway.drains());
    gateway.stop();
    must("rm -r data && cp -a earlier data");
  }
  EXPECT_EQ(app().await("topic:twice", 2).back().at("body"), "last");
}

class AmqpOnDawdlingArtemis : public AmqpOnArtemis {
 protected:
  static constexpr size_t count = 100;

  // Sends one flight, whose connection dies while the broker holds its first message. Then one more.
  std::vector<std::string> sendAcrossADeath(const std::string& death, int heldMs, const std::string& delay) {
    const std::string queue = fmt::format("dawdling.{}.{}.{}", heldMs, gateway.adminPort(), death);
    run({jms(", resend_delay: " + delay)}, {"name: m, from: bus, to: jms, topic: t, to_address: " + queue});
    must(fmt::format("tb pause m && seq 0 {} | tb pub t && tb resume m", count - 1));
    EXPECT_TRUE(eventually([&] { return countOf(artemis->log(), "holds a message to " + queue) > 0; }));
    if (death == "kill") {
      gateway.kill();
      gateway.start();
    }
    EXPECT_TRUE(gateway.drains());
    must(fmt::format("echo {} | tb pub t", count));
    std::vector<std::string> bodies;
    for (const Fields& fields : app().await("queue:" + queue, count + 1)) bodies.push_back(fields.at("body"));
    return bodies;
  }
};

TEST_F(AmqpOnDawdlingArtemis, LetsLaterMessagesOvertakeThoseOfADeadConnectionWithoutADelay) {
  // Closing the dead connection blocks one of the broker's network threads. On a new broker, no other shares
  // it.
  Artemis fresh;
  artemis = &fresh;
  EXPECT_EQ(sendAcrossADeath("kill", 60000, "0s").front(), "1");
}

TEST_F(AmqpOnDawdlingArtemis, KeepsTheOrderAcrossACrash) {
  EXPECT_EQ(sendAcrossADeath("kill", 1500, "1m"), numbers(count + 1));
  EXPECT_TRUE(gateway.logs("waits 6000 ms"));
}

TEST_F(AmqpOnDawdlingArtemis, KeepsTheOrderAcrossALostConnection) {
  EXPECT_EQ(sendAcrossADeath("hang-up", 1500, "1m"), numbers(count + 1));
  EXPECT_TRUE(gateway.logs("waits 6000 ms"));
}

TEST_F(AmqpOnArtemis, TheDeadLettersOfOneMessageAreNotTakenForRepeats) {
  const Mosquitto small;
  gateway.configure(
      {small.link("b", ", max_packet_size: 500"), small.link("c", ", max_packet_size: 500"), jms()},
      {"name: m, from: bus, to: b, topic: s", "name: n, from: bus, to: c, topic: s"},
      "dead_letters: {to: jms, address: letters}");
  gateway.start();
  must("printf '%01000d\\n' 1 | tb pub s");
  EXPECT_EQ(app().await("queue:letters", 2).size(), 2);
}

TEST_F(AmqpOnArtemis, LoginsCertificatesAndFallbackAddresses) {
  const Certificates& certificates = Certificates::shared();
  const std::string secure = fmt::format("amqps://localhost:{}", artemis->tlsPort());
  gateway.configure(
      {fmt::format("good: {{url: 'amqp://127.0.0.1:{},127.0.0.1:{}', profile: artemis{}}}", freePort(),
                   artemis->port(), Artemis::login),
       artemis->link("wrong", ", username: bridge, password: not-this"),
       artemis->link("guest", ", profile: artemis"),
       fmt::format("tls: {{url: '{}'{}{}}}", secure, certificates.linkKeys(), Artemis::login),
       fmt::format("bare: {{url: '{}', tls: {{ca: {}}}}}", secure, certificates.ca),
       fmt::format("other: {{url: 'amqp://127.0.0.1:{}'}}", gateway.adminPort())},
      {"name: a, from: good, to: tls, topic: secret/#", "name: b, from: wrong, to: bare, topic: x",
       "name: c, from: guest, to: other, topic: secret/#"});
  gateway.launch();
  for (const auto& [link, piece] : {std::pair{"good", "up"},
                                    {"tls", "up"},
                                    {"wrong", "refused the login"},
                                    {"bare", "down"},
                                    {"guest", "refused the subscription to \"secret.#\""},
                                    {"other", "does not answer in AMQP 1.0"}}) {
    EXPECT_TRUE(gateway.linkComesTo(link, piece)) << link << ": " << gateway.link(link);
  }
  EXPECT_THAT(gateway.log(), AllOf(Not(HasSubstr("artemis-secret")), Not(HasSubstr("not-this"))));
}

TEST_F(AmqpOnArtemis, AProfileThatDoesNotFitIsNamedAndMissesNothingInSilence) {
  gateway.configure(
      {artemis->link("plain"), artemis->link("wild"), artemis->link("classic", ", profile: activemq")},
      {"name: a, from: plain, to: bus, topic: misfit", "name: b, from: wild, to: bus, topic: misfit/+",
       "name: c, from: bus, to: classic, topic: c, to_address: MISFIT.Q"});
  gateway.launch();
  must("echo waits | tb pub c");
  EXPECT_TRUE(gateway.linkComesTo("plain", "up"));
  EXPECT_TRUE(gateway.logs("the link has the profile generic, but the broker is apache-activemq-artemis"));
  EXPECT_TRUE(gateway.linkComesTo("wild", "set `profile: artemis`"));
  EXPECT_TRUE(gateway.logs(R"(would send the address "queue://MISFIT.Q")"));
  EXPECT_EQ(gateway.counter("queued"), 1);
}

TEST_F(AmqpOnArtemis, ARemovedSubscriptionIsGoneFromTheBroker) {
  const auto inbox = mqtt.listen({"gone"});
  const std::string mapping = "name: m, from: jms, to: mqtt, topic: gone";
  for (const auto& mappings : std::vector<std::vector<std::string>>{{mapping}, {}}) {
    run({jms(), mqtt.link("mqtt")}, mappings);
    ASSERT_EQ(gateway.stop(), 0);
  }
  artemis->send({"gone", "nobody's"});
  run({jms(), mqtt.link("mqtt")}, {mapping});
  artemis->send({"gone", "wanted"});
  ASSERT_TRUE(inbox->gets("wanted"));
  EXPECT_THAT(inbox->bodies(), ElementsAre("wanted"));
}

TEST_F(AmqpOnArtemis, ProbeReportsOnEveryAdapterAndCleansUp) {
  REQUIRE_KAFKA();
  gateway.configure(
      {jms(), mqtt.link("mqtt"), Kafka::shared().link("kafka"), mqtt.link("old", ", profile: ibm-mq"),
       artemis->link("wrong", ", username: bridge, password: no")},
      {});
  const auto probe = [&](const std::string& arguments) {
    const Result result = gateway.shell("tb probe --json " + arguments);
    std::string results = std::to_string(result.status);
    const auto answer = boost::json::parse(result.out);
    for (const auto& check : answer.at("checks").as_array())
      results += " "s + check.at("result").as_string().c_str();
    return results + "\n" + result.out;
  };
  for (const char* arguments : {"jms", "jms --address PROBE.Q", "mqtt", "kafka"})
    EXPECT_THAT(probe(arguments), testing::StartsWith("0 yes yes yes yes yes yes yes\n"));
  EXPECT_THAT(probe("old"), testing::StartsWith("0 yes yes yes yes no yes yes\n"));
  EXPECT_THAT(probe("wrong"), testing::StartsWith("1 no skipped"));
  EXPECT_THAT(probe("jms --topic secret"), testing::StartsWith("1 yes no skipped"));

  app().send({{{"to", "queue:BUSY.Q"}, {"body", "someone's"}}});
  EXPECT_THAT(probe("jms --address BUSY.Q"), HasSubstr("holds other messages"));
  EXPECT_THAT(app().await("queue:BUSY.Q", 1), ElementsAre(testing::Contains(Pair("body", "someone's"))));
  EXPECT_FALSE(std::filesystem::exists(gateway.folder().path() / "data"));
}

}  // namespace
}  // namespace topicbridge::test
