#include <atomic>
#include <csignal>

#include "tests/brokers/mqtt_relay.h"
#include "tests/system/mqtt_fixture.h"

namespace topicbridge::test {
namespace {

TEST_P(Mqtt, WhatTheBrokerForbidsWaitsInOrderWhileOtherTopicsGoOn) {
  constexpr size_t count = 500;
  const auto rules = gateway.folder().write("acl", "topic read s/#\ntopic s/allowed\n");
  Mosquitto strict("acl_file " + rules.string());
  const auto inbox = strict.listen({"s/#"});
  gateway.configure({a.link("a", driver()), strict.link("b", driver())}, {oneWay});
  gateway.start();
  a.publish(numbered("s/forbidden", count));
  a.send({"s/allowed", "other"});
  ASSERT_TRUE(inbox->gets("other"));
  EXPECT_TRUE(gateway.linkComesTo("b", "degraded: "));
  EXPECT_THAT(gateway.link("b"), HasSubstr("\"s/forbidden\": not authorised"));

  gateway.folder().write("acl", "topic s/#\n");
  strict.process().signal(SIGHUP);
  ASSERT_TRUE(inbox->gets(count + 1));
  EXPECT_EQ(inbox->bodies("s/forbidden"), numbers(count));
  EXPECT_EQ(gateway.counter("dead_lettered"), 0);
  EXPECT_TRUE(gateway.linkComesTo("b", "up: "));
}

TEST_P(Mqtt, OnlyARefusalThatBlamesTheMessageMakesADeadLetter) {
  // Each topic names the code that it is refused with, until the refusals end.
  std::atomic<bool> refusing = true;
  const MqttRelay relay(b.port(), [&](MqttRelay::Packet& packet, MqttRelay::Ends& ends) {
    if (packet.type() != ScriptedConnection::publish || !refusing || packet.topic() == "s/end") return true;
    ends.client->answer(packet, static_cast<char>(std::stoi(packet.topic().substr(2), nullptr, 16)));
    return false;
  });
  const auto inbox = b.listen({"s/#"});
  gateway.configure({a.link("a", driver()), relay.link("b", driver())}, {oneWay});
  gateway.start();
  const std::vector<std::string> waiting{"s/80", "s/83", "s/87", "s/91", "s/97"};
  for (const std::string& topic : waiting) a.publish(numbered(topic, 20));
  a.publish({{"s/90", "invalid topic"}, {"s/99", "invalid payload"}, {"s/end", "end"}});
  ASSERT_TRUE(inbox->gets("end") && gateway.reaches("dead_lettered", 2));
  EXPECT_TRUE(gateway.linkComesTo("b", "degraded: "));

  refusing = false;
  ASSERT_TRUE(inbox->gets(101));
  for (const std::string& topic : waiting) EXPECT_EQ(inbox->bodies(topic), numbers(20)) << topic;
  EXPECT_EQ(gateway.counter("dead_lettered"), 2);
}

}  // namespace
}  // namespace topicbridge::test
