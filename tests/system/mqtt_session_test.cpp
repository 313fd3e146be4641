// What a link's session holds while the link stops, reconnects or changes its subscriptions. A relay in front
// of a Mosquitto with its default limits counts packets, or drops some.

#include <fmt/format.h>

#include <atomic>

#include "tests/brokers/mqtt_relay.h"
#include "tests/system/mqtt_fixture.h"

namespace topicbridge::test {
namespace {

class MqttSession : public testing::Test {
 protected:
  using Packet = MqttRelay::Packet;
  using Ends = MqttRelay::Ends;
  using Type = ScriptedConnection::Type;
  static constexpr const char* aToB = "name: m, from: a, to: b, topic: 's/#'";
  static constexpr const char* bothWays = "name: m, from: a, to: b, topic: 's/#', bidirectional: true";

  Mosquitto a;
  Mosquitto b;
  GatewayProcess gateway;
};

// Artemis discards the backlog of a subscription that is removed.
TEST_F(MqttSession, ItsBacklogIsReadBeforeAChangedPatternIsUnsubscribed) {
  constexpr size_t count = 900;
  std::atomic<size_t> sent = 0;
  std::atomic<size_t> sentBeforeUnsubscribing = 0;
  const MqttRelay relay(
      a.port(),
      [&](const Packet& packet, Ends&) {
        if (packet.type() == Type::unsubscribe && packet.rest.ends_with("s/x"))
          sentBeforeUnsubscribing = sent.load();
        return true;
      },
      [&](const Packet& packet, Ends&) {
        sent += packet.type() == Type::publish && packet.topic() == "s/x" ? 1 : 0;
        return true;
      });
  const std::vector links{relay.link("a", ", version: 3.1.1"), b.link("b")};
  const auto atB = b.listen({"s/#"});
  gateway.configure(links, {"name: m, from: a, to: b, topic: s/x"});
  gateway.start();
  ASSERT_EQ(gateway.stop(), 0);
  a.publish(numbered("s/x", count));

  gateway.configure(links, {aToB});
  gateway.start();
  ASSERT_TRUE(atB->gets(count));
  EXPECT_EQ(atB->bodies(), numbers(count));
  EXPECT_EQ(sentBeforeUnsubscribing, count);
}

TEST_F(MqttSession, AStopLeavesFewEchoesInIt) {
  constexpr std::int64_t count = 30'000;
  std::atomic<std::int64_t> unreadEchoes = 0;
  const MqttRelay relay(b.port(), [&](const Packet& packet, Ends&) {
    if (packet.type() == Type::publish) ++unreadEchoes;
    if (packet.type() == Type::puback) --unreadEchoes;
    return true;
  });
  gateway.configure({a.link("a"), relay.link("b", ", version: 3.1.1, bridge_mode: false")}, {bothWays});
  gateway.start();
  ASSERT_EQ(gateway.command({"pause", "m"}).status, 0);
  a.publish(numbered("s/x", count));
  ASSERT_TRUE(gateway.reaches("queued", count));
  ASSERT_EQ(gateway.command({"resume", "m"}).status, 0);
  ASSERT_TRUE(gateway.reaches("delivered", 1));

  ASSERT_EQ(gateway.stop(), 0);
  EXPECT_LE(unreadEchoes, 400);
  EXPECT_FALSE(b.hasDropped());
}

TEST_F(MqttSession, ALinkThatAlsoReadsConnectsAndSendsWhileTheStoreCannotBeWritten) {
  std::atomic<bool> cut = false;
  const MqttRelay relay(b.port(), [&](const Packet&, Ends& ends) {
    if (cut) ends.client->hangUp();
    return !cut;
  });
  const auto atB = b.listen({"s/#"});
  gateway.configure({a.link("a"), relay.link("b")}, {bothWays});
  gateway.start();
  cut = true;
  a.publish(numbered("s/x", 10));
  ASSERT_TRUE(gateway.reaches("queued", 10) && gateway.linkComesTo("b", "down"));
  // The counter includes messages that are not committed yet. MQSC answers only after a later commit.
  ASSERT_EQ(gateway.shell("echo 'DEFINE QLOCAL(Q)' | tb mqsc").status, 0);

  mustRun({"prlimit", "--pid", std::to_string(gateway.process().pid()), "--fsize=1:"});
  a.send({"s/x", "cannot be stored"});
  ASSERT_TRUE(gateway.linkComesTo("a", "the store cannot be written"));
  cut = false;
  ASSERT_TRUE(atB->gets(10)) << gateway.status();
  EXPECT_EQ(atB->bodies(), numbers(10));
}

TEST_F(MqttSession, MessagesThatWerePassedOverComeAgainThoughNoPingIsAnswered) {
  constexpr size_t count = 800;
  std::atomic<bool> dropsPings = false;
  const MqttRelay relay(a.port(), nullptr, [&](const Packet& packet, Ends&) {
    return !dropsPings || packet.type() != Type::pingresp;
  });
  std::vector<Sample> backlog = numbered("s/x", count);
  for (Sample& sample : backlog) sample.properties = {{"padding", std::string(30'000, 'x')}};
  const auto atA = a.listen({"up"});
  const auto atB = b.listen({"s/#"});
  gateway.configure({relay.link("a"), b.link("b")},
                    {std::string(aToB) + ", max_depth: 10", "name: up, from: b, to: a, topic: up"});
  gateway.start();
  ASSERT_EQ(gateway.command({"pause", "m"}).status, 0);
  dropsPings = true;
  a.publish(backlog);
  // The confirmation of this one lies behind the whole backlog.
  b.send({"up", "reading"});
  ASSERT_TRUE(gateway.reaches("delivered", 1));

  ASSERT_EQ(gateway.command({"resume", "m"}).status, 0);
  ASSERT_TRUE(atB->gets(count));
  EXPECT_EQ(atB->bodies(), numbers(count));
}

TEST_F(MqttSession, AnUnansweredReleaseOfOldExchangesHasATimeLimitAndACause) {
  std::atomic<bool> dropsAnswers = false;
  const MqttRelay relay(a.port(), nullptr, [&](const Packet& packet, Ends&) {
    return !dropsAnswers || packet.type() != Type::pubcomp;
  });
  const auto atA = a.listen({"s/#"});
  gateway.configure({relay.link("a", ", qos: 2"), b.link("b")}, {bothWays});
  gateway.start();
  ASSERT_EQ(gateway.stop(), 0);

  dropsAnswers = true;
  gateway.launch();
  ASSERT_TRUE(gateway.logs("did not answer the release of earlier QoS 2 messages"));
  dropsAnswers = false;
  b.send({"s/x", "after"});
  EXPECT_TRUE(atA->gets("after"));
}

// In bridge mode, only their time of arrival tells replayed values from live retained messages.
TEST_F(MqttSession, ValuesThatACutSubscriptionLeftInItDoNotOverwriteTheFromSide) {
  constexpr size_t count = 200;
  b.publish(retainedValues(count, "stale"));
  a.publish(retainedValues(count, "good"));
  b.send(retained("s/only-to", "last"));
  std::atomic<bool> wasCut = false;
  const MqttRelay relay(b.port(), nullptr, [&](const Packet& packet, Ends& ends) {
    const bool atQos1 = (packet.header & 6U) == 2;
    if (packet.isRetained() && atQos1 && !wasCut.exchange(true)) ends.client->hangUp();
    return true;
  });
  const auto atA = a.listen({"s/#"});
  gateway.configure({a.link("a"), relay.link("b", ", version: 3.1.1")}, {bothWays});
  gateway.start();

  ASSERT_TRUE(atA->gets("last") && gateway.drains());
  EXPECT_TRUE(wasCut);
  EXPECT_THAT(atA->bodies(), Not(testing::Contains("stale")));
}

// Mosquitto's own clients show whether this version keeps such a message: 2.0.11 does, and 2.0.21 does not.
TEST(MqttProbe, SaysWhetherPerListenerSettingsLoseTheMessagesOfAnAbsentClient) {
  Mosquitto broker("per_listener_settings true\nallow_anonymous true");
  GatewayProcess gateway;
  const std::string reader =
      fmt::format("mosquitto_sub -h 127.0.0.1 -p {} -c -i away -q 1 -t t", broker.port());
  ASSERT_EQ(gateway.shell(reader + " -E").status, 0);
  broker.send({"t", "kept"});
  broker.send({.topic = "end", .body = "end", .retain = true});
  const bool keeps = gateway.shell(reader + " -t end -C 1").out == "kept\n";

  gateway.configure({broker.link("a")}, {});
  const Result probed = gateway.command({"probe", "a"});
  EXPECT_EQ(probed.status, keeps ? 0 : 1) << probed.out;
  EXPECT_EQ(countOf(probed.out, "per_listener_settings"), keeps ? 0 : 1) << probed.out;
}

}  // namespace
}  // namespace topicbridge::test
