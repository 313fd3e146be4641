#include "bridge/message/formats/rfh2.h"
#include "cli/mqsc/session.h"
#include "tests/unit/support/client_fixture.h"

namespace topicbridge::test {
namespace {

using testing::AllOf;
using testing::MatchesRegex;
using To = BusProducer::To;
using Clients = ClientTest;

TEST_F(Clients, SubscribeInEitherDialect) {
  BusClient& client = connect("app");
  const auto textOf = [&](const char* topic) { return client.subscribe({.topic = topic}).filter.text; };
  EXPECT_EQ(textOf("fx//."), "fx/#");
  EXPECT_EQ(textOf("fx/*/bid"), "fx/+/bid");
  EXPECT_EQ(textOf("fx//bid?syntax=was"), "fx/#/bid");
  EXPECT_EQ(textOf("fx//*/#?syntax=mq"), "fx//*/#");
  for (const char* unclear : {"fx//bid", "fx/*/#", "fx/+/*?syntax=was", ""})
    EXPECT_EQ(reasonOf([&] { textOf(unclear); }), 2425) << unclear;
}

TEST_F(Clients, ARefusedReplacementKeepsTheBacklog) {
  mqsc("DEFINE TOPIC(NO) TOPICSTR('no') DURSUB(NO)");
  BusClient& client = connect("app");
  subscribe(client, {.name = "s", .topic = "a", .durable = true}).leave();
  publish("a", {.body = "kept"});
  EXPECT_EQ(reasonOf([&] { client.subscribe({.name = "s", .topic = "no", .durable = true}); }), 2436);
  EXPECT_EQ(reasonOf([&] { client.subscribe({"s", "a", "x ==", true}); }), 2459);
  EXPECT_EQ(reasonOf([&] { client.subscribe({"s", "a", "", true, true}); }), 2432);
  mqsc("SET AUTHREC PROFILE('#') OBJTYPE(TOPIC) PRINCIPAL('eve') AUTHADD(SUB)");
  EXPECT_EQ(reasonOf([&] { connect("app", "eve").subscribe({"s", "b", "", true}); }), 2035);
  EXPECT_EQ(reasonOf([&] { client.subscribe({.topic = "no"}); }), 0);

  const FakeConsumer& again = subscribe(client, {.name = "s", .topic = "a", .durable = true});
  settle();
  EXPECT_THAT(again.bodies(), ElementsAre("kept"));
  EXPECT_THAT(tryMqsc("DELETE SUB('JMS:app:s')"), HasSubstr("2429"));
  EXPECT_THAT(tryMqsc("DEFINE SUB('JMS:app:s') TOPICSTR('b') DESTCLAS(MANAGED) REPLACE"), HasSubstr("2429"));
}

TEST_F(Clients, AdoptASubscriptionThatAnAdministratorHasDefined) {
  mqsc(
      "DEFINE SUB('JMS::orders') TOPICSTR('orders/#') DESTCLAS(MANAGED) SUBUSER('ann')\n"
      "SET AUTHREC PROFILE('orders/#') OBJTYPE(TOPIC) PRINCIPAL('ann') AUTHADD(SUB)");
  publish("orders/1", {.body = "early"});
  const BusClient::SubscriptionRequest request{"orders", "orders//.", "", true, true, true};
  const FakeConsumer& first = subscribe(connect("one", "ann"), request);
  settle();
  EXPECT_THAT(first.bodies(), ElementsAre("early"));
  EXPECT_EQ(subscribe(connect("two", "ann"), request).queue, first.queue);
}

TEST_F(Clients, WhatIsNotDurableIsInNoDumpAndGoesWithACrash) {
  BusClient& client = connect("app");
  subscribe(client, {.topic = "t"});
  subscribe(client, {.name = "d", .topic = "t", .durable = true});
  subscribe(client, {.name = "s", .topic = "t", .shared = true});
  bus().queues.define(unlimitedQueue("SYSTEM.TEMP.LEFT"));
  publish("t", {.body = "x"});
  put("SYSTEM.TEMP.LEFT", {.body = "y"});
  EXPECT_THAT(mqsc("DISPLAY SUB(*) DURABLE(NO)"),
              AllOf(HasSubstr("JMS.SHARED:app:s"), Not(HasSubstr("JMS:app:d"))));
  EXPECT_THAT(mqsc::dump(gateway()),
              AllOf(HasSubstr("JMS:app:d"), Not(HasSubstr("NDURABLE")), Not(HasSubstr("TEMP"))));

  crashAndRestart();
  EXPECT_EQ(bus().subscriptions.all().size(), 1);
  EXPECT_EQ(gateway().status().queued, 1);
  EXPECT_EQ(dropped(Drop::purged), 3);
  EXPECT_THAT(tryMqsc("DEFINE QLOCAL(SYSTEM.TEMP.MINE)"), HasSubstr("2152"));
}

TEST_F(Clients, ANonDurableSubscriberThatFallsFarBehindCostsOnlyItself) {
  start({}, "max_store: 16MiB");
  FakeConsumer& stalled = subscribe(connect("stalled"), {.topic = "t"});
  stalled.credit = 0;
  const std::string body(mebibyte, 'x');
  for (int count = 0; count < 4; ++count) ASSERT_EQ(publish("t", {.body = body}), 0);
  EXPECT_EQ(stalled.evictedFor, 0);
  ASSERT_EQ(publish("t", {.body = body}), 0);
  ASSERT_TRUE(runUntil([&] { return stalled.evictedFor == 2053; }));
  EXPECT_EQ(gateway().status().queued, 0);
}

TEST_F(Clients, ATemporaryTopicTakesAnyonesMessagesAndShowsThemOnlyToItsConnection) {
  start({"name: all, from: bus, to: a, topic: '#'"});
  BusClient& owner = connect("owner", "ann");
  BusClient& other = connect("other");
  const std::string topic = owner.makeTemporary(true);
  const FakeConsumer& own = subscribe(owner, {.topic = topic});
  const FakeConsumer& wild = subscribe(other, {.topic = "#"});
  EXPECT_EQ(reasonOf([&] { other.subscribe({.topic = topic}); }), 2085);
  EXPECT_EQ(publish(topic, {.body = "reply", .retain = true}, "bob"), 0);
  publish("open", {.body = "open"});
  settle();
  EXPECT_THAT(own.bodies(), ElementsAre("reply"));
  EXPECT_THAT(wild.bodies(), ElementsAre("open"));
  ASSERT_TRUE(runUntil([&] { return !brokers["a"].got.empty(); }));
  EXPECT_THAT(brokers["a"].bodies(), ElementsAre("open"));
  owner.removeTemporary(topic);
  EXPECT_EQ(publish(topic, {.body = "late"}), 2085);
}

class Replies : public ClientTest {
 protected:
  // The reply-to of a request's copy on link a.
  std::string ask(BusClient& client, const std::string& topic, const std::string& replyTo) {
    return replyToAfter([&] { send(client, To::topic, topic, {.body = "request", .replyTo = replyTo}); });
  }

  std::string replyToAfter(const Task& request) {
    std::optional<std::string> seen;
    brokers["a"].judge = [&](const Message& message) {
      seen = message.replyTo.value_or("");
      return Outcome{Outcome::Kind::confirmed};
    };
    request();
    EXPECT_TRUE(runUntil([&] { return seen.has_value(); }));
    brokers["a"].judge = nullptr;
    return seen.value_or("");
  }
};

TEST_F(Replies, ComeBackToATemporaryQueueUnderTheMappingsNames) {
  start({"name: m, from: bus, to: a, topic: rpc/+/#, as: remote/+/#, bidirectional: yes"});
  BusClient& client = connect("app");
  const std::string queue = client.makeTemporary(false);
  const FakeConsumer& consumer = consume(client, queue);
  const std::string topic = ask(client, "rpc/price/eur", "temp-queue:///" + queue);
  EXPECT_THAT(topic, MatchesRegex("remote/_/tb-reply-[0-9A-F]{20}qSYSTEM_2ETEMP_2E[0-9A-F]{32}"));

  std::string forged = topic;
  forged.at(20) = forged.at(20) == '0' ? '1' : '0';
  arrive("a", {{forged, "forged"}, {topic, "answer"}});
  settle();
  EXPECT_THAT(consumer.bodies(), ElementsAre("answer"));

  disconnect(client);
  arrive("a", {{topic, "late"}});
  EXPECT_THAT(reasons(), ElementsAre(HasSubstr("does not exist")));
}

TEST_F(Replies, CannotBeAimedAtADefinedQueue) {
  start({"name: out, from: bus, to: a, topic: ask", "name: in, from: a, to: bus, topic: answers/+"});
  mqsc("DEFINE QLOCAL(PAYMENTS)");
  const std::string topic = ask(connect("app"), "ask", "temp-queue:///PAYMENTS");
  EXPECT_THAT(topic, testing::StartsWith("answers/tb-reply-"));
  arrive("a", {{topic, "pay"}});
  EXPECT_EQ(depthOf("PAYMENTS"), 0);
  EXPECT_EQ(reasons().size(), 1);
}

// On MQTT and Kafka, the sender writes the whole reply-to, which may name a destination of the next broker.
TEST_F(Replies, GetNoSignedTopicFromALinkWithoutQueues) {
  start({"name: out, from: b, to: a, topic: ask, from_format: rfh2",
         "name: in, from: a, to: b, topic: answers/+"});
  const std::string claimed = "temp-queue:///PAYMENTS";
  EXPECT_EQ(replyToAfter([&] { arrive("b", {{.address = "ask", .body = "request", .replyTo = claimed}}); }),
            claimed);
  const std::string header = rfh2::headerFor({.body = "", .replyTo = claimed}, "ask", "UTF-8");
  EXPECT_EQ(replyToAfter([&] { arrive("b", {{"ask", header}}); }), claimed);
}

TEST_F(Replies, KeepTheirDestinationWhereNoWildcardLeadsBack) {
  start({"name: m, from: bus, to: a, topic: ask, bidirectional: yes"});
  EXPECT_EQ(ask(connect("app"), "ask", "temp-topic:///x"), "temp-topic:///x");
}

}  // namespace
}  // namespace topicbridge::test
