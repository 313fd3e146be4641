#include "tests/brokers/kafka.h"

#include <boost/json.hpp>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <librdkafka/rdkafka.h>

#include <map>
#include <set>

#include "bridge/base/hash.h"
#include "bridge/base/loop.h"
#include "tests/brokers/mosquitto.h"
#include "tests/support/gateway_process.h"

namespace topicbridge::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::UnorderedElementsAre;

class KafkaLink : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_KAFKA();
    kafka = &Kafka::shared();
  }

  void run(const std::vector<std::string>& mappings, const std::string& keys = "") {
    gateway.configure({kafka->link("k", keys), mqtt.link("m")}, mappings);
    gateway.start();
  }

  Kafka* kafka = nullptr;
  Mosquitto mqtt;
  GatewayProcess gateway;
};

TEST_F(KafkaLink, ATwoWayRingOfThreeDomainsGivesEachOneCopy) {
  Mosquitto other;
  const std::vector<Broker*> ring{&mqtt, &other, kafka};
  std::vector<std::unique_ptr<Inbox>> inboxes;
  inboxes.reserve(ring.size());
  for (Broker* domain : ring) inboxes.push_back(domain->listen({"ring/x"}));
  gateway.configure({mqtt.link("a"), other.link("b", ", version: 3.1.1"), kafka->link("k")},
                    {"name: ab, from: a, to: b, topic: 'ring//.', bidirectional: true",
                     "name: bk, from: b, to: k, topic: 'ring/#', bidirectional: true",
                     "name: ka, from: k, to: a, topic: 'ring/#', bidirectional: true"});
  gateway.start();

  for (size_t at = 0; at < ring.size(); ++at) ring[at]->send({"ring/x", std::to_string(at)});

  // Only Kafka sends the gateway's copies back.
  ASSERT_TRUE(gateway.reaches("dropped/echo", 2));
  ASSERT_TRUE(gateway.drains());
  for (const auto& inbox : inboxes) {
    ASSERT_TRUE(inbox->gets(3));
    EXPECT_THAT(inbox->bodies(), UnorderedElementsAre("0", "1", "2"));
  }
  EXPECT_EQ(gateway.counter("received"), 5);
  EXPECT_EQ(gateway.counter("delivered"), 6);
  EXPECT_TRUE(gateway.countersAddUp());
}

TEST_F(KafkaLink, KeysHeadersTimestampsAndTombstonesSurviveAnMqttHop) {
  const Sample::Properties headers{
      {"text", "a"}, {"text", "b"}, {"bytes", "\0\xFF\n"s}, {"null", std::nullopt}, {"empty", ""}};
  const std::vector<Sample> sent{
      {.topic = "hop/in",
       .body = "full",
       .properties = headers,
       .key = "\x01key"s,
       .timestamp = 1'790'000'000'123,
       .partition = 0},
      {.topic = "hop/in",
       .body = std::nullopt,
       .key = "tombstone",
       .timestamp = 1'790'000'000'124,
       .partition = 0},
      {.topic = "hop/in", .body = "", .key = "", .timestamp = 1'790'000'000'125, .partition = 0},
      {.topic = "hop/in", .body = "keyless", .timestamp = 1'790'000'000'126}};
  kafka->createTopic("hop/in");
  const auto out = kafka->listen({"hop/out"});
  run({"name: up, from: k, to: m, topic: hop/in"});
  GatewayProcess second;
  second.configure({kafka->link("k"), mqtt.link("m")},
                   {"name: down, from: m, to: k, topic: hop/in, as: hop/out"});
  second.start();

  kafka->publish(sent);

  ASSERT_TRUE(out->gets(sent.size()));
  std::vector<Sample> got = out->all();
  std::ranges::sort(got, {}, &Sample::timestamp);
  for (size_t at = 0; at < sent.size(); ++at) {
    EXPECT_EQ(got[at].body, sent[at].body);
    EXPECT_EQ(got[at].key, sent[at].key);
    EXPECT_EQ(got[at].timestamp, sent[at].timestamp);
    EXPECT_EQ(got[at].usersProperties(), sent[at].properties);
  }
}

TEST_F(KafkaLink, AFixedAddressKeepsEachTopicsOrderAndName) {
  const auto atKafka = kafka->listen({"orders"});
  const auto atMqtt = mqtt.listen({"shop/#"});
  run({"name: audit, from: m, to: k, topic: 'shop/#', to_address: orders, bidirectional: true"});
  std::vector<Sample> sent;
  for (size_t number = 0; number < 100; ++number) {
    for (int shop = 0; shop < 8; ++shop)
      sent.push_back({fmt::format("shop/{}", shop), std::to_string(number)});
  }
  mqtt.publish(sent);

  ASSERT_TRUE(atKafka->gets(sent.size()));
  std::map<std::string, std::vector<std::string>> bodiesOfKey;
  std::set<int> partitions;
  for (const Sample& sample : atKafka->all()) {
    EXPECT_EQ(sample.key, sample.property("tb_topic"));
    bodiesOfKey[sample.key.value_or("")].push_back(sample.body.value_or(""));
    partitions.insert(sample.partition);
  }
  EXPECT_EQ(bodiesOfKey.size(), 8);
  EXPECT_GT(partitions.size(), 1);
  for (const auto& [key, bodies] : bodiesOfKey) EXPECT_EQ(bodies, numbers(100)) << key;

  kafka->publish(
      {{.topic = "orders", .body = "by header", .properties = {{"tb_topic", "shop/h"}}, .partition = 0},
       {.topic = "orders", .body = "by key", .key = "shop/k", .partition = 0},
       {.topic = "orders", .body = "unnamed", .key = "customer-7", .partition = 0}});
  ASSERT_TRUE(atMqtt->gets("unnamed"));
  const auto lines = atMqtt->lines();
  EXPECT_THAT(std::vector(lines.begin() + static_cast<long>(sent.size()), lines.end()),
              ElementsAre("shop/h=by header", "shop/k=by key", "shop=unnamed"));
}

TEST_F(KafkaLink, ACopyToAFixedAddressMayStayOnItsLink) {
  kafka->createTopic("stay/a");
  const auto archive = kafka->listen({"stay/archive"});
  run({"name: archive, from: k, to: k, topic: 'stay/#', to_address: stay.archive"});
  kafka->send({"stay/a", "1"});
  ASSERT_TRUE(gateway.reaches("dropped/echo", 1));
  ASSERT_TRUE(archive->gets(1) && gateway.drains());
  EXPECT_EQ(gateway.counter("delivered"), 1);
}

TEST_F(KafkaLink, EachRouteStartsWhereItSaysAndNewTopicsAreReadFromTheirStart) {
  const auto inbox = mqtt.listen({"#"});
  kafka->send({"start/old", "history"});
  const std::string latest = "name: latest, from: k, to: m, topic: 'start/#', as: 'latest/#'";
  run({latest});
  // Stopped at once, having read nothing: the start was fixed all the same.
  gateway.kill();
  kafka->send({"start/old", "while down"});
  gateway.start();
  kafka->send({"start/new", "first"});
  ASSERT_TRUE(inbox->gets(2));
  ASSERT_EQ(gateway.stop(), 0);

  kafka->send({"start/old", "before the edit"});
  run({latest, "name: all, from: k, to: m, topic: start/old, as: all, start: earliest",
       "name: late, from: k, to: m, topic: start/old, as: late"});
  kafka->send({"start/old", "live"});

  ASSERT_TRUE(inbox->gets(9));
  ASSERT_TRUE(gateway.drains());
  EXPECT_THAT(inbox->bodies("latest/new"), ElementsAre("first"));
  EXPECT_THAT(inbox->bodies("latest/old"), ElementsAre("while down", "before the edit", "live"));
  EXPECT_THAT(inbox->bodies("all"), ElementsAre("history", "while down", "before the edit", "live"));
  EXPECT_THAT(inbox->bodies("late"), ElementsAre("live"));
}

TEST_F(KafkaLink, OffsetsFollowTheStoreThroughAHoldAndRebalances) {
  constexpr size_t perPartition = 5000;
  kafka->createTopic("shared");
  const auto inbox = mqtt.listen({"shared"});
  run({"name: in, from: k, to: m, topic: shared, max_depth: 1000"}, ", options: {group.id: crew}");
  mqtt.stop();
  std::vector<Sample> sent = numbered("shared", Kafka::partitions * perPartition);
  for (size_t at = 0; at < sent.size(); ++at) sent[at].partition = static_cast<int>(at % Kafka::partitions);
  kafka->publish(sent);
  ASSERT_TRUE(gateway.linkComesTo("k", "held"));
  ASSERT_TRUE(eventually([&] { return kafka->committed("crew", "shared") >= 1000; }));
  EXPECT_EQ(kafka->committed("crew", "shared"), 1000) << "what was fetched but not stored is not committed";
  EXPECT_EQ(gateway.counter("queued"), 1000);

  // Another member takes partitions while the gateway is held, reads one to its end, and leaves.
  const auto member = kafka->join("crew", "shared");
  ASSERT_TRUE(member->gets(1));
  const auto last = numbers(Kafka::partitions, sent.size() - Kafka::partitions);
  ASSERT_TRUE(member->gets(last.at(static_cast<size_t>(member->all().front().partition))));
  member->leave();
  const std::vector<std::string> taken = member->bodies();
  mqtt.start();

  ASSERT_TRUE(
      eventually([&] { return kafka->committed("crew", "shared") == static_cast<long>(sent.size()); }));
  std::set<std::string> seen;
  ASSERT_TRUE(eventually([&] {
    const auto bodies = inbox->bodies();
    seen = {bodies.begin(), bodies.end()};
    seen.insert(taken.begin(), taken.end());
    return seen.size() == sent.size();
  }));
}

TEST_F(KafkaLink, AStartTimeRewindsOnceAndAResetOfTheOffsetsIsExplained) {
  const auto inbox = mqtt.listen({"timed"});
  const std::int64_t now = wallClockMs();
  for (const int hours : {5, 3, 1}) {
    kafka->publish({{.topic = "timed",
                     .body = fmt::format("{}h ago", hours),
                     .timestamp = now - (hours * 3'600'000),
                     .partition = 0}});
  }
  const std::string keys = ", options: {group.id: timed}";
  const auto runFrom = [&](const std::string& start) {
    run({"name: in, from: k, to: m, topic: timed, start: " + start}, keys);
  };
  const auto stopAfter = [&](const std::string& last, std::int64_t offset) {
    kafka->publish({{.topic = "timed", .body = last, .partition = 0}});
    ASSERT_TRUE(inbox->gets(last) && gateway.drains());
    ASSERT_TRUE(eventually([&] { return kafka->committed("timed", "timed") == offset; }));
    ASSERT_EQ(gateway.stop(), 0);
  };
  runFrom("2h");
  stopAfter("first", 4);
  runFrom("2h");
  stopAfter("second", 5);
  EXPECT_THAT(inbox->bodies(), ElementsAre("1h ago", "first", "second"));

  kafka->resetOffset("timed", "timed", 0);
  runFrom("2h");
  EXPECT_TRUE(gateway.logs("has been reset to 0, but the position in the gateway's store applies"));
  EXPECT_TRUE(gateway.logs("to rewind, set the mapping's `start` to a time"));
  gateway.configure({kafka->link("k", keys), mqtt.link("m")},
                    {"name: in, from: k, to: m, topic: timed, start: 4h"});
  ASSERT_EQ(gateway.command({"reload"}).status, 0);
  ASSERT_TRUE(inbox->gets(7));
  EXPECT_THAT(inbox->bodies(),
              ElementsAre("1h ago", "first", "second", "3h ago", "1h ago", "first", "second"));
}

TEST_F(KafkaLink, TheLagCountsWhatAHeldSourceHasNotRead) {
  kafka->createTopic("lagging");
  run({"name: in, from: k, to: m, topic: lagging, max_depth: 1"});
  const auto lagComesTo = [&](int lag) {
    return eventually([&] { return gateway.linkStatus("k").at("lag") == lag; });
  };
  ASSERT_TRUE(lagComesTo(0));
  ASSERT_EQ(gateway.command({"pause", "in"}).status, 0);
  kafka->send({"lagging", "fills the route"});
  ASSERT_TRUE(gateway.linkComesTo("k", "held"));
  // A held source still fetches a few batches, which wait in memory.
  kafka->send({"lagging", "fetched, but not stored"});
  ASSERT_TRUE(lagComesTo(1)) << gateway.linkStatus("k");
  kafka->publish(numbered("lagging", 49));
  EXPECT_TRUE(lagComesTo(50)) << gateway.linkStatus("k");
  EXPECT_THAT(gateway.ask("GET", "/metrics").body, HasSubstr("topicbridge_link_lag{link=\"k\"} 50\n"));
  ASSERT_EQ(gateway.command({"resume", "in"}).status, 0);
  EXPECT_TRUE(lagComesTo(0));
}

TEST_F(KafkaLink, AReplayReachesOneTargetAndDoesNotComeBack) {
  Mosquitto other;
  const auto atKafka = kafka->listen({"replayed"});
  const auto atSource = mqtt.listen({"replayed"});
  const auto beyond = other.listen({"replayed"});
  gateway.configure({kafka->link("k"), mqtt.link("m"), other.link("o")},
                    {"name: in, from: m, to: k, topic: replayed, bidirectional: true, keep: 1h",
                     "name: on, from: k, to: o, topic: replayed"});
  gateway.start();
  mqtt.publish(numbered("replayed", 20));
  ASSERT_TRUE(gateway.reaches("dropped/echo", 20) && gateway.drains());
  EXPECT_THAT(gateway.command({"replay", "in:m>k", "--since", "10m"}).out, HasSubstr("Queued 20 messages"));
  ASSERT_TRUE(atKafka->gets(40));
  ASSERT_TRUE(gateway.reaches("dropped/echo", 40) && gateway.drains());
  mqtt.send({"replayed", "last"});
  for (const auto* inbox : {&atSource, &beyond}) {
    ASSERT_TRUE((*inbox)->gets("last"));
    EXPECT_EQ((*inbox)->bodies().size(), 21);
  }
}

TEST_F(KafkaLink, ARecreatedTopicIsReadFromItsStart) {
  const auto inbox = mqtt.listen({"again"});
  kafka->createTopic("again");
  run({"name: in, from: k, to: m, topic: again"});
  kafka->publish(numbered("again", 10));
  ASSERT_TRUE(inbox->gets(10));
  kafka->deleteTopic("again");
  kafka->send({"again", "reborn"});
  EXPECT_TRUE(inbox->gets("reborn"));
  EXPECT_TRUE(gateway.logs("read again from its start"));
}

TEST_F(KafkaLink, AClientThatHasReadADeletedTopicLeavesNoThreadBehind) {
  const auto inbox = mqtt.listen({"brief/#"});
  const std::string mapping = "name: in, from: k, to: m, topic: 'brief/#'";
  kafka->createTopic("brief/first");
  run({mapping});
  const auto clients = [&] { return gateway.process().threadsNamed(Kafka::clientThread); };
  // The client that checked the user's rights may take another second to end.
  ASSERT_TRUE(eventually([&] { return clients() == 1; }));
  kafka->deleteTopic("brief/first");
  kafka->send({"brief/second", "it has seen the change"});
  ASSERT_TRUE(inbox->gets(1));
  for (const char* body : {"one", "two", "three"}) {
    const size_t before = inbox->size();
    kafka->publish(numbered("brief/second", 9));
    ASSERT_TRUE(inbox->gets(before + 9));
    kafka->deleteTopic("brief/second");
    kafka->send({"brief/second", body});
    ASSERT_TRUE(inbox->gets(body));
  }

  gateway.configure({kafka->link("k", ", options: {client.id: renewed}"), mqtt.link("m")}, {mapping});
  ASSERT_EQ(gateway.command({"reload"}).status, 0);
  ASSERT_TRUE(eventually([&] { return countOf(gateway.log(), "(receiving) is up") == 2; }));
  EXPECT_TRUE(eventually([&] { return clients() == 1; }));
}

TEST_F(KafkaLink, ARecordThatItsTopicRefusesIsSingledOutOfItsBatch) {
  kafka->createTopic("small", {{"max.message.bytes", "3000"}});
  const auto inbox = kafka->listen({"small"});
  std::vector<Sample> sent = numbered("big", 300);
  std::string noise;  // So that no codec makes it fit.
  while (noise.size() < 10'000) noise += hex(randomNumber());
  sent.insert(sent.begin() + 150, {"big", noise});
  kafka->publish(sent);
  run({"name: copy, from: k, to: k, topic: big, to_address: small, start: earliest"});

  ASSERT_TRUE(inbox->gets("299"));
  EXPECT_EQ(inbox->bodies(), numbers(300));
  EXPECT_TRUE(gateway.drains());
  EXPECT_EQ(gateway.counter("dead_lettered"), 1);
}

TEST_F(KafkaLink, ATimestampThatItsTopicRefusesTravelsInAHeader) {
  gateway.configure({kafka->link("k"), kafka->link("once"), mqtt.link("m", ", qos: 2")},
                    {"name: out, from: m, to: k, topic: late/a",
                     "name: careful, from: m, to: once, topic: late/b, delivery: exactly-once"});
  gateway.start();
  const std::string tomorrow =
      std::to_string(std::chrono::duration_cast<std::chrono::milliseconds>(
                         (std::chrono::system_clock::now() + std::chrono::days(1)).time_since_epoch())
                         .count());
  for (const char* topic : {"late/a", "late/b"}) {
    const auto inbox = kafka->listen({topic});
    std::vector<Sample> sent = numbered(topic, 20);
    sent[7].properties = {{"tb_timestamp", tomorrow}};
    mqtt.publish(sent);
    ASSERT_TRUE(inbox->gets(20));
    EXPECT_EQ(inbox->bodies(), numbers(20));
    EXPECT_EQ(inbox->all()[7].property("tb_timestamp"), tomorrow);
  }
  EXPECT_EQ(gateway.counter("dead_lettered"), 0);
}

TEST_F(KafkaLink, ScramOnKafka4WorksOrSaysWhyNot) {
  const auto login = [&](const char* name, int bits, const char* password) {
    return fmt::format("{}: {{url: 'kafka://127.0.0.1:{}', sasl: SCRAM-SHA-{}, username: {}, password: {}}}",
                       name, kafka->saslPort(), bits, Kafka::user, password);
  };
  const auto inbox = kafka->listen({"scram"});
  gateway.configure({mqtt.link("m"), login("sha256", 256, Kafka::password),
                     login("sha512", 512, Kafka::password), login("wrong", 512, "wrong-secret")},
                    {"name: a, from: m, to: sha256, topic: out/256, as: scram",
                     "name: b, from: m, to: sha512, topic: out/512, as: scram",
                     "name: c, from: m, to: wrong, topic: out/wrong, as: scram"});
  gateway.launch();
  if (rd_kafka_version() < 0x02060100) {
    for (const char* link : {"sha256", "sha512"})
      EXPECT_TRUE(gateway.linkComesTo(link, "needs librdkafka 2.6.1")) << link;
    return;
  }
  ASSERT_TRUE(gateway.linkComesTo("m", "up"));
  mqtt.publish({{"out/wrong", "refused"}, {"out/256", "256"}, {"out/512", "512"}});
  EXPECT_TRUE(gateway.linkComesTo("wrong", "SASL authentication error"));
  ASSERT_TRUE(inbox->gets(2));
  EXPECT_THAT(inbox->bodies(), UnorderedElementsAre("256", "512"));
  EXPECT_THAT(gateway.log(), Not(HasSubstr("needs librdkafka")));
}

// On Kafka 3, which accepts the SCRAM of Debian 12's librdkafka.
TEST(KafkaSecurity, LogsInWithTlsPlainAndScram) {
  REQUIRE_KAFKA(Kafka::version3);
  const auto kafka = std::make_unique<Kafka>("", Kafka::version3);
  Mosquitto mqtt;
  GatewayProcess gateway;
  const auto inbox = kafka->listen({"secure"});
  const std::string sasl = fmt::format("kafka://127.0.0.1:{}", kafka->saslPort());
  const auto login = [&](const char* name, const char* mechanism, const char* password) {
    return fmt::format("{}: {{url: '{}', sasl: {}, username: {}, password: {}}}", name, sasl, mechanism,
                       Kafka::user, password);
  };
  const Certificates& files = Certificates::shared();
  const std::vector<std::string> links{
      mqtt.link("m"),
      login("plain", "plain", Kafka::password),
      login("scram256", "SCRAM-SHA-256", Kafka::password),
      login("scram512", "scram-sha-512", Kafka::password),
      fmt::format("tls: {{url: 'kafkas://localhost:{}'{}, options: {{compression.type: lz4}}}}",
                  kafka->tlsPort(), files.linkKeys()),
      login("wrong", "SCRAM-SHA-256", "wrong-secret"),
      fmt::format("untrusted: {{url: 'kafka://localhost:{}', tls: {{ca: {}}}}}", kafka->tlsPort(),
                  files.otherCa)};
  std::vector<std::string> mappings;
  for (const char* link : {"plain", "scram256", "scram512", "tls", "wrong", "untrusted"}) {
    mappings.push_back(fmt::format("name: {0}, from: m, to: {0}, topic: secure", link));
  }
  gateway.configure(links, mappings, "log: {level: debug}");
  gateway.launch();
  ASSERT_TRUE(gateway.linkComesTo("m", "up"));
  mqtt.send({"secure", "1"});

  EXPECT_TRUE(inbox->gets(4));
  EXPECT_TRUE(gateway.linkComesTo("wrong", "SASL authentication error"));
  EXPECT_TRUE(gateway.linkComesTo("untrusted", "certificate verify failed"));
  EXPECT_TRUE(eventually([&] { return gateway.counter("queued") == 2; }));
  EXPECT_THAT(gateway.log(), Not(HasSubstr("-secret")));
}

}  // namespace
}  // namespace topicbridge::test
