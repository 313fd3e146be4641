#include "tests/brokers/scripted_mqtt.h"
#include "tests/system/mqtt_fixture.h"

namespace topicbridge::test {
namespace {

using namespace std::string_literals;
using Connection = ScriptedConnection;

TEST_P(Mqtt, KeepsWithinTheBrokersReceiveMaximum) {
  const ScriptedBroker broker;
  gateway.configure({a.link("a", driver()), broker.link("b", driver() + ", keep_alive: 1s")}, {oneWay});
  gateway.launch();
  ASSERT_TRUE(gateway.linkComesTo("a", "up"));
  a.publish(numbered("s/x", 10));
  ASSERT_TRUE(gateway.reaches("queued", 10));
  const auto connection = broker.accept();
  connection->greet("\x21\x00\x03"s);

  std::vector<Connection::Packet> unanswered(3);
  for (Connection::Packet& packet : unanswered) packet = connection->expect(Connection::publish);
  // The ping shows that it had nothing more to send.
  static_cast<void>(connection->expect(Connection::pingreq));
  connection->answer(unanswered.front());
  EXPECT_TRUE(connection->expect(Connection::publish).rest.ends_with('3'));
}

TEST_P(Mqtt, SendsAgainWhatWasNeverConfirmedOrRefusedForNow) {
  const ScriptedBroker broker;
  gateway.configure({a.link("a", driver()), broker.link("b", driver())}, {oneWay});
  gateway.launch();
  auto connection = broker.accept();
  connection->greet();
  ASSERT_TRUE(gateway.linkComesTo("a", "up"));
  a.send({"s/x", "payment"});
  const std::string first = connection->expect(Connection::publish).rest;

  connection.reset();
  connection = broker.accept();
  connection->greet();
  connection->answer(connection->expect(Connection::publish), '\x97');
  const Connection::Packet third = connection->expect(Connection::publish);
  EXPECT_THAT(gateway.link("b"), HasSubstr("quota exceeded"));
  connection->answer(third);

  EXPECT_EQ(third.rest.substr(7), first.substr(7)) << "the same marker and body";
  EXPECT_TRUE(gateway.reaches("delivered", 1));
  EXPECT_EQ(gateway.link("b"), "up: ");
}

TEST_P(Mqtt, ARefusedSubscriptionIsNamedAndTriedAgain) {
  const ScriptedBroker broker;
  gateway.configure({broker.link("a", driver()), b.link("b", driver())}, {oneWay});
  gateway.launch();
  const auto connection = broker.accept();
  const std::string connect = connection->greet().rest;
  EXPECT_THAT(connect, HasSubstr("\x21\xFF\xFF")) << "the largest Receive Maximum";
  EXPECT_THAT(connect, HasSubstr(GetParam() == "paho" ? "\x11\x7F\xFF\xFF\xFF" : "\x11\xFF\xFF\xFF\xFF"))
      << "a session that lasts";
  connection->grant('\x87');

  EXPECT_TRUE(gateway.linkComesTo("a", "refused the subscription to \"s/#\": not authorised"));
  EXPECT_FALSE(gateway.ready());
  connection->grant();
  EXPECT_TRUE(eventually([&] { return gateway.ready(); }));
}

TEST_P(Mqtt, NamesTheBrokersReasonForHangingUp) {
  const ScriptedBroker broker;
  gateway.configure({a.link("a", driver()), broker.link("b", driver())}, {oneWay});
  gateway.launch();
  const auto connection = broker.accept();
  connection->greet();
  ASSERT_TRUE(gateway.linkComesTo("b", "up"));
  connection->writePacket(0xE0, "\x8E\x00"s);
  EXPECT_TRUE(gateway.linkComesTo("b", "taken over by another client"));
}

TEST_P(Mqtt, KeepAliveFindsADeadPeer) {
  const ScriptedBroker broker;
  gateway.configure({a.link("a", driver()), broker.link("b", driver() + ", keep_alive: 1s")}, {oneWay});
  gateway.launch();
  const auto connection = broker.accept();
  connection->greet();
  EXPECT_TRUE(gateway.linkComesTo("b", "stopped answering"));
}

}  // namespace
}  // namespace topicbridge::test
