#include <fmt/format.h>

#include <atomic>
#include <csignal>

#include "tests/brokers/mqtt_relay.h"
#include "tests/system/mqtt_fixture.h"

namespace topicbridge::test {
namespace {

// What a new subscriber gets.
std::vector<std::string> retainedAt(Mosquitto& broker) {
  const auto inbox = broker.listen({"s/#", "end"});
  broker.send({"end", "end"});
  EXPECT_TRUE(inbox->gets("end"));
  std::vector<std::string> lines = inbox->lines();
  std::erase(lines, "end=end");
  return lines;
}

TEST_P(Mqtt, RetainAndItsClearingCross) {
  run({oneWay});
  a.publish(
      {retained("s/kept", "1"), retained("s/cleared", "2"), {"s/live", "3"}, retained("s/cleared", "")});
  ASSERT_TRUE(gateway.reaches("delivered", 4));
  EXPECT_THAT(retainedAt(b), ElementsAre("s/kept=1"));
}

TEST_P(Mqtt, RetainedValuesAreCopiedOnceAndNotOnEachReconnect) {
  for (const char* version : {"5", "3.1.1", "3.1"}) {
    SCOPED_TRACE(version);
    Mosquitto source;
    GatewayProcess own;
    const auto atB = b.listen({"r/#"});
    source.send(retained("r/old", version));
    own.configure({source.link("a", driver() + ", version: " + version), b.link("b", driver())},
                  {"name: m, from: a, to: b, topic: 'r/#'"});
    own.start();
    ASSERT_TRUE(atB->gets(std::string(version)));
    EXPECT_TRUE(atB->all().back().retain);
    const size_t seen = atB->size();

    ASSERT_EQ(own.stop(), 0);
    own.start();
    source.stop();
    ASSERT_TRUE(own.linkComesTo("a", "down"));
    source.start();
    source.send({"r/new", "last"});

    ASSERT_TRUE(atB->gets("last"));
    EXPECT_EQ(atB->size(), seen + 1);
  }
}

TEST_P(Mqtt, AStopDuringTheCopyOfRetainedValuesLeavesOnlyTheMappingsSubscription) {
  a.send(retained("s/kept", "1"));
  configure({oneWay});
  gateway.launch();
  // The copy goes on for 200 ms after the last value.
  ASSERT_TRUE(gateway.reaches("received", 1));
  ASSERT_EQ(gateway.stop(), 0);
  EXPECT_TRUE(eventually([&] { return a.subscriptionsOf("topicbridge") == 1; }, std::chrono::seconds(10)));
}

TEST_P(Mqtt, TheFromSideWinsWhenATwoWayMappingFirstStarts) {
  for (const char* version : {"5", "3.1.1"}) {
    SCOPED_TRACE(version);
    Mosquitto from;
    Mosquitto to;
    GatewayProcess own;
    from.publish({retained("s/both", "from"), retained("s/only-from", "1")});
    to.publish({retained("s/both", "to"), retained("s/only-to", "2")});
    const std::string keys = driver() + ", version: " + version;
    own.configure({to.link("b", keys), from.link("a", keys)}, {bothWays});
    own.start();
    ASSERT_TRUE(own.drains());

    for (Mosquitto* side : {&from, &to}) {
      EXPECT_THAT(retainedAt(*side), UnorderedElementsAre("s/both=from", "s/only-from=1", "s/only-to=2"));
    }
    EXPECT_EQ(own.counter("delivered"), 3) << "no copy went back";
  }
}

TEST_P(Mqtt, AReplayGoesOnlyToNewRoutes) {
  Mosquitto c;
  Mosquitto d;
  const std::vector links{a.link("a", driver()), b.link("b", driver()), c.link("c", driver()),
                          d.link("d", driver())};
  a.send(retained("s/x", "value"));
  gateway.configure(links, {bothWays});
  gateway.start();
  ASSERT_TRUE(gateway.reaches("delivered", 1));
  ASSERT_EQ(gateway.stop(), 0);

  // On b, the retained value is the gateway's own copy.
  gateway.configure(
      links, {bothWays, "name: ac, from: a, to: c, topic: 's/+'", "name: bd, from: b, to: d, topic: 's/#'"});
  gateway.start();
  ASSERT_TRUE(gateway.drains());

  EXPECT_THAT(retainedAt(c), ElementsAre("s/x=value"));
  EXPECT_THAT(retainedAt(d), ElementsAre("s/x=value"));
  EXPECT_EQ(gateway.counter("delivered"), 2);
}

TEST_P(Mqtt, ABrokerWithoutRetainGetsTheMessageWithoutTheFlag) {
  for (const char* keys : {", version: 5", ", version: 3.1.1", ", version: 3.1.1, state_topic: state"}) {
    SCOPED_TRACE(keys);
    Mosquitto source;
    Mosquitto forgetful("retain_available false");
    GatewayProcess own;
    const auto inbox = forgetful.listen({"s/#"});
    own.configure({source.link("a", driver()), forgetful.link("b", driver() + keys)}, {oneWay});
    own.start();
    source.publish({retained("s/x", "1"), {"s/x", "2"}, retained("s/x", "3")});
    ASSERT_TRUE(inbox->gets(3));
    EXPECT_THAT(inbox->bodies(), ElementsAre("1", "2", "3"));
    EXPECT_TRUE(own.logs("does not retain"));
    EXPECT_EQ(own.counter("dead_lettered"), 0);
  }
}

TEST_P(Mqtt, HangUpsOnARetainedMessageDoNotCostItItsFlagWhereTheBrokerRetains) {
  std::atomic<int> cuts = 0;
  const MqttRelay relay(b.port(), [&](MqttRelay::Packet& packet, MqttRelay::Ends& ends) {
    if (!packet.isRetained() || ++cuts > 3) return true;
    ends.client->hangUp();
    return false;
  });
  gateway.configure({a.link("a", driver()), relay.link("b", driver() + ", version: 3.1.1")}, {oneWay});
  gateway.start();
  a.send(retained("s/x", "1"));
  ASSERT_TRUE(gateway.reaches("delivered", 1));
  EXPECT_THAT(retainedAt(b), ElementsAre("s/x=1"));
}

TEST_P(Mqtt, MoreRetainedValuesThanTheBrokerQueuesAreAllCopiedAndNoneIsOverwritten) {
  constexpr size_t count = 3000;
  std::vector<std::string> versions{", version: 5", ", version: 3.1.1"};
  if (GetParam() != "paho") versions.emplace_back(", version: 3.1.1, bridge_mode: false");
  for (const std::string& keys : versions) {
    SCOPED_TRACE(keys);
    Mosquitto from;
    Mosquitto to;
    GatewayProcess own;
    to.publish(retainedValues(count, "stale"));
    from.publish(retainedValues(count, "good"));
    to.send(retained("s/only-to", "good"));
    own.configure({from.link("a", driver() + keys), to.link("b", driver() + keys)}, {bothWays});
    own.start();
    ASSERT_TRUE(own.reaches("delivered", count + 1));

    for (Mosquitto* side : {&from, &to})
      EXPECT_THAT(retainedAt(*side),
                  testing::AllOf(testing::SizeIs(count + 1), testing::Each(testing::EndsWith("=good"))));
    EXPECT_EQ(own.counter("delivered"), count + 1);
  }
}

// As Mosquitto drops the last values, and the marker behind them, when its socket cannot keep up.
TEST(MqttRetained, AReplayThatIsCutShortIsAskedForAgainAndOtherwiseReported) {
  for (const int cutPasses : {1, 100}) {
    SCOPED_TRACE(cutPasses);
    Mosquitto from;
    Mosquitto to;
    from.publish({retained("s/1", "good"), retained("s/2", "good"), retained("s/3", "good")});
    to.publish({retained("s/1", "stale"), retained("s/2", "stale"), retained("s/3", "stale")});
    int values = 0;
    const MqttRelay relay(from.port(), nullptr, [&](MqttRelay::Packet& packet, MqttRelay::Ends&) {
      if (!packet.isRetained() || (values == 0 && packet.topic().starts_with('$'))) return true;
      const int at = values++;
      return at / 4 >= cutPasses || at % 4 == 0;
    });
    GatewayProcess gateway;
    gateway.configure({relay.link("a"), to.link("b")},
                      {"name: m, from: a, to: b, topic: 's/#', bidirectional: true"});
    gateway.start();
    const bool complete = cutPasses == 1;
    ASSERT_TRUE(complete ? gateway.reaches("delivered", 3) : gateway.logs("does not copy this side's"));
    EXPECT_EQ(countOf(gateway.log(), "more retained values than it can send at once"), complete ? 0 : 1);
    EXPECT_THAT(retainedAt(complete ? to : from), UnorderedElementsAre("s/1=good", "s/2=good", "s/3=good"));
    EXPECT_EQ(gateway.counter("delivered"), complete ? 3 : 1);
  }
}

TEST_P(Mqtt, TheOtherSidesValuesComeBackToAnEmptyMosquitto) {
  b.send(retained("s/x", "1"));
  run({bothWays});
  ASSERT_TRUE(gateway.reaches("delivered", 1));
  EXPECT_THAT(retainedAt(a), ElementsAre("s/x=1"));
  EXPECT_THAT(gateway.log(), Not(HasSubstr("incomplete")));
}

// As AWS IoT and RabbitMQ send none for a wildcard, and a cluster may send them late.
TEST_P(Mqtt, ACopyThatMayBeIncompleteNeverLetsTheOtherSideOverwrite) {
  for (const char* version : {"5", "3.1.1"}) {
    SCOPED_TRACE(version);
    Mosquitto from;
    Mosquitto to;
    from.send(retained("s/x", "good"));
    to.send(retained("s/x", "stale"));
    const MqttRelay relay(from.port(), nullptr,
                          [](MqttRelay::Packet& packet, MqttRelay::Ends&) { return !packet.isRetained(); });
    GatewayProcess own;
    const std::string keys = driver() + ", version: " + version;
    own.configure({relay.link("a", keys), to.link("b", keys)}, {bothWays});
    own.start();
    EXPECT_TRUE(own.logs("the copy of its retained values may be incomplete"));
    EXPECT_TRUE(own.logs("does not copy this side's retained values back"));
    ASSERT_EQ(own.stop(), 0);
    own.start();

    to.send({"s/live", "1"});
    ASSERT_TRUE(own.reaches("delivered", 1) && own.drains());
    EXPECT_THAT(retainedAt(from), ElementsAre("s/x=good"));
  }
}

TEST(MqttRetained, ValuesThatComeLateAreStillCopied) {
  for (const char* keys : {", version: 5", ", version: 3.1.1, bridge_mode: false"}) {
    SCOPED_TRACE(keys);
    Mosquitto from;
    Mosquitto to;
    from.send(retained("s/x", "good"));
    std::atomic<MqttRelay::Ends*> connection = nullptr;
    MqttRelay::Packet late;
    const MqttRelay relay(from.port(), nullptr, [&](MqttRelay::Packet& packet, MqttRelay::Ends& ends) {
      if (!packet.isRetained()) return true;
      late = packet;
      connection = &ends;
      return false;
    });
    GatewayProcess gateway;
    gateway.configure({relay.link("a", keys), to.link("b")}, {"name: m, from: a, to: b, topic: 's/#'"});
    gateway.start();
    ASSERT_TRUE(gateway.logs("may be incomplete"));
    connection.load()->client->writePacket(late.header, late.rest);
    ASSERT_TRUE(gateway.reaches("delivered", 1));
    EXPECT_THAT(retainedAt(to), ElementsAre("s/x=good"));
  }
}

TEST(MqttRetained, ALiveMessageKeepsItsFlagOnMqtt311InBridgeModeAndOnPahoAfterwards) {
  Mosquitto a;
  Mosquitto b;
  GatewayProcess gateway;
  for (const std::string driver : {"pipelined", "paho"}) {
    gateway.configure({a.link("a", ", version: 3.1.1, driver: " + driver), b.link("b")},
                      {"name: m, from: a, to: b, topic: 's/#'"});
    gateway.start();
    a.send(retained("s/x", driver));
    ASSERT_TRUE(gateway.reaches("delivered", 1));
    EXPECT_THAT(retainedAt(b), ElementsAre("s/x=" + driver));
    ASSERT_EQ(gateway.stop(), 0);
  }
}

TEST(MqttRetained, AnOldRouteMissesNoLiveMessageWhileANewOneGetsItsValues) {
  constexpr size_t count = 600;
  for (const char* version : {", version: 5", ", version: 3.1.1"}) {
    SCOPED_TRACE(version);
    Mosquitto a;
    Mosquitto b;
    Mosquitto c;
    GatewayProcess gateway;
    const std::vector links{a.link("a", version), b.link("b"), c.link("c")};
    const std::string old = "name: old, from: a, to: b, topic: 's/#'";
    const auto atB = b.listen({"s/#"});
    gateway.configure(links, {old});
    gateway.start();
    gateway.configure(links, {old, "name: new, from: a, to: c, topic: 's/#'"});
    for (size_t at = 0; at < count; ++at) {
      if (at == count / 3) gateway.process().signal(SIGHUP);
      a.send(retained(fmt::format("s/{}", at), std::to_string(at)));
    }
    ASSERT_TRUE(atB->gets(std::to_string(count - 1)));
    EXPECT_EQ(atB->bodies(), numbers(count));
    EXPECT_TRUE(eventually([&] { return retainedAt(c).size() == count; }));
  }
}

}  // namespace
}  // namespace topicbridge::test
