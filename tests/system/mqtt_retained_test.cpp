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
  Mosquitto forgetful("retain_available false");
  const auto inbox = forgetful.listen({"s/#"});
  gateway.configure({a.link("a", driver()), forgetful.link("b", driver())}, {oneWay});
  gateway.start();
  a.send(retained("s/x", "1"));
  ASSERT_TRUE(inbox->gets(1));
  EXPECT_TRUE(gateway.logs("does not retain"));
}

}  // namespace
}  // namespace topicbridge::test
