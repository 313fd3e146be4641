#include "tests/brokers/amqp_servers.h"
#include "tests/brokers/mosquitto.h"
#include "tests/system/bus_fixture.h"

namespace topicbridge::test {
namespace {

class AmqpOnRabbitMq4 : public BusProcess {
 protected:
  void SetUp() override {
    REQUIRE_RABBITMQ4();
    broker = &RabbitMq4::shared();
  }
  [[nodiscard]] std::string rabbit(const std::string& more = "") const {
    return broker->link("rabbit", ", profile: rabbitmq" + more);
  }
  // `arguments` are Erlang terms.
  void declare(const std::string& queue, const std::string& arguments = "") {
    broker->control(
        {"eval", fmt::format(R"(rabbit_amqqueue:declare(rabbit_misc:r(<<"/">>, queue, <<"{}">>), true, )"
                             R"(false, [{}], none, <<"test">>).)",
                             queue, arguments)});
  }
  std::string queues() { return broker->control({"list_queues", "name", "durable"}); }

  RabbitMq4* broker = nullptr;
  Mosquitto mqtt;
};

TEST_F(AmqpOnRabbitMq4, TheGenericProfileIsNotReadyOnASubscriptionThatWouldNotLast) {
  const auto fares = broker->listen({"generic/fares"});
  gateway.configure(
      {broker->link("topic"), broker->link("address"), broker->link("bare"), broker->link("out")},
      {"name: a, from: topic, to: bus, topic: /topic/fares",
       "name: b, from: address, to: bus, topic: b, from_address: /topic/fares",
       "name: c, from: bus, to: bare, topic: c",
       "name: d, from: bus, to: out, topic: d, as: /topic/generic.fares"});
  gateway.launch();
  for (const char* link : {"topic", "address", "bare"}) {
    EXPECT_TRUE(gateway.linkComesTo(link, ", so set `profile: rabbitmq`")) << link;
    EXPECT_THAT(gateway.link(link), HasSubstr("the broker is RabbitMQ 4."));
  }
  EXPECT_FALSE(gateway.ready());
  must("echo passes | tb pub d");
  EXPECT_TRUE(fares->gets(1));
  EXPECT_THAT(queues(), Not(HasSubstr("amq.gen")));
}

TEST_F(AmqpOnRabbitMq4, ItsOwnQueueIsDurableIsMadeAgainIfLostAndIsRemoved) {
  const auto inbox = mqtt.listen({"own/#"});
  const std::vector<std::string> links{rabbit(", client_id: own"), mqtt.link("mqtt")};
  run(links, {"name: in, from: rabbit, to: mqtt, topic: own/#"});
  EXPECT_THAT(queues(), HasSubstr("own:amq.topic:own.#\ttrue"));
  broker->control({"delete_queue", "own:amq.topic:own.#"});
  ASSERT_TRUE(gateway.logs("no longer had the queue"));
  ASSERT_TRUE(eventually([&] { return gateway.ready(); }));
  ASSERT_EQ(gateway.stop(), 0);
  broker->send({"own/a", "while stopped"});

  run({rabbit(", client_id: own, exchange: amq.direct"), mqtt.link("mqtt")},
      {"name: in, from: rabbit, to: mqtt, topic: own/a"});
  EXPECT_TRUE(inbox->gets("while stopped"));
  EXPECT_THAT(queues(), AllOf(HasSubstr("own:amq.direct:own.a"), Not(HasSubstr("own:amq.topic"))));
  ASSERT_EQ(gateway.stop(), 0);
  run(links, {});
  must("tb probe rabbit");
  EXPECT_THAT(queues(), AllOf(Not(HasSubstr("own:")), Not(HasSubstr("probe"))));
}

TEST_F(AmqpOnRabbitMq4, ItsOldQueueStaysWhileAnotherConnectionMayHoldItsMessages) {
  const std::vector<std::string> links{rabbit(", client_id: busy")};
  run(links, {"name: in, from: rabbit, to: bus, topic: busy"});
  GatewayProcess reader;
  reader.configure({rabbit()},
                   {"name: in, from: rabbit, to: bus, topic: t, from_address: 'busy:amq.topic:busy'"});
  reader.start();
  ASSERT_EQ(gateway.stop(), 0);
  gateway.configure(links, {"name: in, from: rabbit, to: bus, topic: busy/#"});
  gateway.launch();
  ASSERT_TRUE(gateway.logs("another connection still reads it"));
  EXPECT_THAT(queues(), HasSubstr("busy:amq.topic:busy\t"));
  ASSERT_EQ(reader.stop(), 0);
  EXPECT_TRUE(eventually([&] { return countOf(queues(), "busy:amq.topic:busy\t") == 0; }));
  EXPECT_TRUE(gateway.linkComesTo("rabbit", "up"));
}

TEST_F(AmqpOnRabbitMq4, AGroupThatDropsStandbyKeepsItsQueue) {
  REQUIRE_KAFKA();
  const auto inbox = mqtt.listen({"kept"});
  const std::vector<std::string> links{rabbit(), mqtt.link("mqtt"), Kafka::shared().link("k")};
  const std::vector<std::string> mappings{"name: in, from: rabbit, to: mqtt, topic: kept"};
  run(links, mappings, "group: keep\nstandby: k");
  ASSERT_TRUE(gateway.linkComesTo("rabbit", "up"));
  ASSERT_EQ(gateway.stop(), 0);
  broker->send({"kept", "before"});
  run(links, mappings, "group: keep");
  ASSERT_TRUE(gateway.linkComesTo("rabbit", "up"));
  broker->send({"kept", "after"});
  ASSERT_TRUE(inbox->gets("after"));
  EXPECT_THAT(inbox->bodies("kept"), ElementsAre("before", "after"));
  EXPECT_THAT(gateway.log(), Not(testing::ContainsRegex("refused|did not remove|no longer had")));
}

TEST_F(AmqpOnRabbitMq4, ALinkThatMovesToAnotherKindOfBrokerForgetsItsQueues) {
  const std::vector<std::string> mappings{"name: in, from: rabbit, to: bus, topic: moved"};
  run({rabbit(", client_id: moved")}, mappings);
  ASSERT_EQ(gateway.stop(), 0);
  const StrictMq other;
  run({other.link("rabbit", ", profile: ibm-mq, client_id: moved")}, mappings);
  EXPECT_TRUE(gateway.linkComesTo("rabbit", "up"));
  EXPECT_THAT(other.log(), Not(HasSubstr("management")));
}

TEST_F(AmqpOnRabbitMq4, ItsOtherClientsCanReadTextAndAnswer) {
  const auto requests = broker->listen({"text/a b"});
  run({rabbit(), mqtt.link("mqtt")}, {"name: out, from: mqtt, to: rabbit, topic: text/#"});
  mqtt.publish({{"text/unheard", "for nobody"},
                {.topic = "text/a b", .body = "né", .replyTo = "text/reply", .isText = true}});
  ASSERT_TRUE(requests->gets(1));
  EXPECT_EQ(requests->all().front().body, "né");
  EXPECT_EQ(requests->all().front().replyTo, "text/reply");
  EXPECT_TRUE(gateway.reaches("delivered", 2));
}

TEST_F(AmqpOnRabbitMq4, AFullQueueAndAMissingOneWaitByNameAndStopNoOther) {
  declare("full", R"({<<"x-max-length">>, long, 5}, {<<"x-overflow">>, longstr, <<"reject-publish">>})");
  run({rabbit()}, {"name: full, from: bus, to: rabbit, topic: full, to_address: full",
                   "name: missing, from: bus, to: rabbit, topic: missing, to_address: not yet",
                   "name: open, from: bus, to: rabbit, topic: open"});
  must("seq 0 199 | tb pub full; seq 0 199 | tb pub missing; echo passes | tb pub open");
  EXPECT_TRUE(gateway.logs(R"("full" wait: the broker rejected it at the queue "full")"));
  EXPECT_TRUE(gateway.logs(R"("missing" wait: the broker refused the queue "not yet": amqp:not-found)"));
  EXPECT_TRUE(gateway.reaches("delivered", 6));
  EXPECT_EQ(gateway.counter("queued"), 395);

  declare("not yet");
  const auto inbox = mqtt.listen({"#"});
  GatewayProcess reader;
  reader.configure({rabbit(), mqtt.link("mqtt")},
                   {"name: a, from: rabbit, to: mqtt, topic: full, from_address: /queues/full",
                    "name: b, from: rabbit, to: mqtt, topic: missing, from_address: not yet"});
  reader.start();
  ASSERT_TRUE(inbox->gets(400));
  EXPECT_EQ(inbox->bodies("full"), numbers(200));
  EXPECT_EQ(inbox->bodies("missing"), numbers(200));
  EXPECT_EQ(gateway.counter("dead_lettered"), 0);
}

// A session has room for 256 links.
TEST_F(AmqpOnRabbitMq4, ABacklogOnAThousandAddressesArrivesOnce) {
  const auto inbox = broker->listen({"many/#"});
  run({rabbit(), mqtt.link("mqtt")}, {"name: out, from: mqtt, to: rabbit, topic: many/#"});
  must("tb pause out");
  std::vector<Sample> samples;
  for (const std::string& number : numbers(1000)) samples.push_back({"many/" + number, number});
  mqtt.publish(samples);
  ASSERT_TRUE(gateway.reaches("queued", 1000));
  must("tb resume out");
  ASSERT_TRUE(gateway.drains());
  mqtt.send({"many/end", "end"});
  ASSERT_TRUE(inbox->gets("end"));
  EXPECT_EQ(inbox->size(), 1001);
  EXPECT_THAT(gateway.log(), Not(HasSubstr("is down")));
}

TEST_F(AmqpOnRabbitMq4, HundredsOfMissingQueuesEndNoSession) {
  if (!isFetched(rabbitMq4Folder))
    GTEST_SKIP() << "Debian's RabbitMQ 4.0 itself ends the session over a missing queue";
  std::vector<std::string> mappings;
  for (const std::string& number : numbers(600))
    mappings.push_back(
        fmt::format("name: m{0}, from: bus, to: rabbit, topic: t, to_address: none{0}", number));
  run({rabbit()}, mappings);
  must("echo waits | tb pub t");
  ASSERT_TRUE(gateway.logs("amqp:not-found"));
  EXPECT_EQ(gateway.counter("queued"), 600);
  EXPECT_THAT(gateway.log(), Not(HasSubstr("is down")));
}

TEST_F(AmqpOnRabbitMq4, MoreSubscriptionsThanASessionHoldsAreAllRead) {
  const auto inbox = mqtt.listen({"wide/#"});
  std::vector<std::string> mappings;
  std::vector<Sample> samples;
  for (const std::string& number : numbers(260)) {
    mappings.push_back(fmt::format("name: m{0}, from: rabbit, to: mqtt, topic: wide/{0}", number));
    samples.push_back({"wide/" + number, number});
  }
  run({rabbit(), mqtt.link("mqtt")}, mappings);
  broker->publish(samples);
  EXPECT_TRUE(inbox->gets(samples.size()));
  EXPECT_THAT(gateway.log(), Not(HasSubstr("is down")));
}

TEST_F(AmqpOnRabbitMq4, WhatAUserMayNotReadIsNamedAndStopsNoOtherSubscription) {
  declare("forbidden");
  broker->control({"add_user", "limited", "rabbit-secret"});
  broker->control(
      {"set_permissions", "limited", "^limited:.*:may$", "^limited:", R"(^(limited:|amq\.topic$))"});
  const auto inbox = mqtt.listen({"may"});
  gateway.configure(
      {rabbit(", client_id: limited, username: limited, password: rabbit-secret"),
       broker->link("lost", ", profile: rabbitmq, exchange: nowhere"), mqtt.link("mqtt")},
      {"name: a, from: rabbit, to: mqtt, topic: a, from_address: forbidden",
       "name: b, from: rabbit, to: mqtt, topic: barred", "name: c, from: rabbit, to: mqtt, topic: may",
       "name: d, from: lost, to: mqtt, topic: d"});
  gateway.launch();
  EXPECT_TRUE(gateway.logs(R"(refused the queue "forbidden": amqp:unauthorized-access)"));
  EXPECT_TRUE(gateway.logs(R"(refused the subscription to "barred": amqp:unauthorized-access)"));
  EXPECT_TRUE(gateway.linkComesTo("lost", "no exchange 'nowhere'"));
  ASSERT_TRUE(gateway.linkComesTo("rabbit", "degraded"));
  broker->send({"may", "passes"});
  EXPECT_TRUE(inbox->gets("passes"));

  broker->control({"set_permissions", "limited", ".*", ".*", ".*"});
  EXPECT_TRUE(gateway.linkComesTo("rabbit", "up"));
  EXPECT_LE(countOf(gateway.log(), "is down"), 1);
}

TEST_F(AmqpOnRabbitMq4, ATopicThatAUserMayNotWriteEndsTheConnectionOnlyOnce) {
  broker->control({"add_user", "writer", "rabbit-secret"});
  broker->control({"set_permissions", "writer", ".*", ".*", ".*"});
  broker->control({"set_topic_permissions", "writer", "amq.topic", R"(^write\.open$)", ".*"});
  const auto inbox = broker->listen({"write/#"});
  run({rabbit(", username: writer, password: rabbit-secret")},
      {"name: out, from: bus, to: rabbit, topic: write/#"});
  must("seq 0 9 | tb pub write/barred");
  ASSERT_TRUE(gateway.logs("amqp:unauthorized-access"));
  must("seq 0 99 | tb pub write/open");
  ASSERT_TRUE(inbox->gets(100));

  broker->control({"clear_topic_permissions", "writer"});
  ASSERT_TRUE(inbox->gets(110));
  EXPECT_EQ(inbox->bodies("write/open"), numbers(100));
  EXPECT_EQ(inbox->bodies("write/barred"), numbers(10));
  EXPECT_EQ(countOf(gateway.log(), "(sending) is up"), 2);
}

TEST_F(AmqpOnRabbitMq4, AGroupSharesOneQueue) {
  const auto inbox = mqtt.listen({"shared"});
  GatewayProcess other;
  for (GatewayProcess* member : {&gateway, &other}) {
    member->configure({rabbit(), mqtt.link("mqtt")}, {"name: in, from: rabbit, to: mqtt, topic: shared"},
                      "group: pair");
    member->start();
  }
  broker->publish(numbered("shared", 100));
  ASSERT_TRUE(inbox->gets(100));
  EXPECT_EQ(gateway.counter("received") + other.counter("received"), 100);

  other.configure({rabbit(), mqtt.link("mqtt")}, {}, "group: pair");
  ASSERT_EQ(other.command({"reload", "--force"}).status, 0);
  ASSERT_TRUE(eventually([&] { return other.ready(); }));
  broker->send({"shared", "still read"});
  EXPECT_TRUE(inbox->gets("still read"));
  EXPECT_THAT(gateway.log(), Not(HasSubstr("refused")));
}

}  // namespace
}  // namespace topicbridge::test
