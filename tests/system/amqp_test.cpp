#include <csignal>
#include <thread>

#include "mappings/read/settings.h"
#include "tests/brokers/amqp_servers.h"
#include "tests/brokers/mosquitto.h"
#include "tests/system/bus_fixture.h"

namespace topicbridge::test {
namespace {

class AmqpOnStrictMq : public BusProcess {
 protected:
  void TearDown() override {
    if (HasFailure()) std::cout << "The server's log:\n" << mq.log();
  }

  StrictMq mq;
  Mosquitto mqtt;
};

TEST_F(AmqpOnStrictMq, TheProfileKeepsEveryRuleOfTheChannel) {
  const auto atFar = mqtt.listen({"far/#"});
  GatewayProcess reader;
  const auto read = [&](const std::vector<std::string>& mappings) {
    reader.configure({mq.link("mq"), mqtt.link("mqtt")}, mappings);
    reader.start();
  };
  read({"name: in, from: mq, to: mqtt, topic: fx/+/bid, as: far/+, selector: colour = 'red'"});
  ASSERT_EQ(reader.stop(), 0);

  run({mq.link("mq"), mqtt.link("mqtt")},
      {"name: both, from: mqtt, to: mq, topic: fx//., bidirectional: true",
       "name: old, from: mqtt, to: mq, topic: fx/#, to_address: LEGACY.Q"},
      "gateway: has-hyphens");
  const Sample sent{.topic = "fx/eur/bid",
                    .body = "1.1",
                    .properties = {{"colour", "red"}, {"not-an-identifier", "x"}},
                    .correlationId = "ID:AMQP_UUID:00000000-0000-0000-0000-000000000001",
                    .replyTo = "fx/replies"};
  mqtt.send(sent);
  ASSERT_TRUE(gateway.reaches("dropped/echo", 1));
  ASSERT_TRUE(gateway.drains());

  read({"name: in, from: mq, to: mqtt, topic: fx/#, as: far/#",
        "name: queue, from: mq, to: mqtt, topic: fx/#, as: far/queue/#, from_address: LEGACY.Q"});
  ASSERT_TRUE(atFar->gets(2));
  for (const Sample& got : atFar->all()) {
    EXPECT_EQ(got.usersProperties(), sent.properties);
    EXPECT_EQ(got.correlationId, sent.correlationId);
    EXPECT_EQ(got.expirySeconds, std::nullopt);
  }
  EXPECT_THAT(atFar->lines(), testing::UnorderedElementsAre("far/eur/bid=1.1", "far/queue/eur/bid=1.1"));
  EXPECT_THAT(mq.log(), AllOf(HasSubstr("took: amqp:///fx/eur/bid"), HasSubstr("unsubscribed: fx/+/bid"),
                              Not(HasSubstr("refused")), Not(HasSubstr("unsubscribed: fx/#"))));
  must("tb probe mq");
  EXPECT_THAT(mq.log(), AllOf(HasSubstr("unsubscribed: topicbridge/probe/"), Not(HasSubstr("refused"))));
}

TEST_F(AmqpOnStrictMq, AReplyToFitsMqsFieldAndLeadsBackAfterARestart) {
  Mosquitto far;
  const auto requests = far.listen({"rpc/ask"});
  const std::string longTopic = "rpc/" + std::string(77, 'r');
  const auto replies = mqtt.listen({longTopic});
  GatewayProcess responder;
  responder.configure({mq.link("mq"), far.link("far")},
                      {"name: m, from: mq, to: far, topic: rpc/#, bidirectional: true"},
                      "gateway: responder");
  responder.start();
  run({mq.link("mq"), mqtt.link("mqtt")}, {"name: m, from: mqtt, to: mq, topic: rpc/#, bidirectional: true"});
  mqtt.send({.topic = "rpc/ask", .body = "1", .replyTo = longTopic});
  mqtt.send({.topic = "rpc/ask", .body = "2", .replyTo = "queue:///REPLY.Q"});
  ASSERT_TRUE(requests->gets(2));
  EXPECT_EQ(requests->all().back().replyTo, "queue:///REPLY.Q");
  const std::string alias = requests->all().front().replyTo.value_or("");
  EXPECT_THAT(alias, AllOf(testing::StartsWith("rpc/"), testing::SizeIs(testing::Le(48))));

  ASSERT_EQ(gateway.stop(), 0);
  gateway.start();
  far.send({.topic = alias, .body = "answer"});
  EXPECT_TRUE(replies->gets("answer"));
  EXPECT_THAT(mq.log(), Not(HasSubstr("refused")));
}

// Which shows that the server can tell.
TEST_F(AmqpOnStrictMq, AnotherProfileIsRefused) {
  gateway.configure({mq.link("id", ""), mq.link("names", ", client_id: plain")},
                    {"name: a, from: bus, to: id, topic: t", "name: b, from: bus, to: names, topic: t"});
  gateway.launch();
  must("echo x | tb pub t");
  EXPECT_TRUE(gateway.linkComesTo("id", "the client id"));
  ASSERT_TRUE(gateway.reaches("dead_lettered", 1));
  EXPECT_THAT(gateway.deadLetters().front().at("reason").as_string().c_str(),
              HasSubstr("message annotations"));
}

TEST_F(AmqpOnStrictMq, RejectedIsDeadLetteredAndReleasedWaits) {
  run({mq.link("mq")}, {"name: m, from: bus, to: mq, topic: '#'"});
  must(R"(seq 3 | tb pub released; printf 'before\nreject\nafter\n' | tb pub t)");
  ASSERT_TRUE(gateway.reaches("delivered", 2));
  EXPECT_EQ(gateway.counter("dead_lettered"), 1);
  EXPECT_TRUE(gateway.linkComesTo("mq", "keeps releasing"));
  EXPECT_EQ(must("tb get SYSTEM.DEAD.LETTER.QUEUE --browse"), "reject\n");
  EXPECT_EQ(gateway.counter("queued"), 3);
}

TEST_F(AmqpOnStrictMq, HeartbeatsFindABrokerThatHasGoneSilent) {
  run({mq.link("mq", ", profile: ibm-mq, keep_alive: 1s")}, {"name: m, from: bus, to: mq, topic: t"});
  mq.process().signal(SIGSTOP);
  must("echo kept | tb pub t");
  EXPECT_TRUE(gateway.linkComesTo("mq", "idle-timeout"));
  mq.process().signal(SIGCONT);
  EXPECT_TRUE(gateway.reaches("delivered", 1));
}

using AmqpOnRabbitMq = BusProcess;

TEST_F(AmqpOnRabbitMq, TheGenericProfileWritesAndReadsQueues) {
  const RabbitMq rabbit;
  const std::string link = fmt::format("rabbit: {{url: 'amqp://guest:guest@127.0.0.1:{}'}}", rabbit.port());
  run({link}, {"name: out, from: bus, to: rabbit, topic: orders/#, to_address: orders"});
  must(
      "seq 2000 | tb pub orders/placed --property total=2.5 --property content-type=x --priority 3 "
      "--correlation-id c");
  ASSERT_TRUE(gateway.drains());
  must("tb probe rabbit --address scratch");

  GatewayProcess reader;
  reader.folder().write("bus.mqsc", "DEFINE QLOCAL(Q)");
  reader.configure({link},
                   {"name: in, from: rabbit, to: bus, topic: orders/#, from_address: orders, to_address: Q"},
                   "bus: {mqsc: bus.mqsc}");
  reader.start();
  const auto first = boost::json::parse(reader.shell("tb get Q --wait 1m --count 1 --json").out);
  EXPECT_EQ(first.at("topic"), "orders/placed");
  EXPECT_EQ(first.at("correlation_id"), "c");
  EXPECT_EQ(first.at("priority"), 3);
  EXPECT_EQ(
      first.at("properties"),
      boost::json::parse(
          R"([{"name": "total", "value": 2.5, "type": "double"}, {"name": "content-type", "value": "x"}])"));
  EXPECT_EQ(reader.shell("tb get Q --wait 1m --count 1999 | cmp - <(seq 2 2000)").status, 0);

  if (RabbitMq::debianVersion() >= 4)
    GTEST_SKIP()
        << "the queues were tested; the rest is about the faults of RabbitMQ 3, and Debian's is newer";

  // This RabbitMQ takes seconds to start, so the same one shows what the gateway refuses to rely on.
  GatewayProcess wrong;
  const auto with = [&](const char* name, const char* keys) {
    return fmt::format("{}: {{url: 'amqp://guest:guest@127.0.0.1:{}'{}}}", name, rabbit.port(), keys);
  };
  wrong.configure({with("topic", ""), with("newer", ", profile: rabbitmq"), with("held", ""),
                   with("allowed", ", allow_transient_subscriptions: true")},
                  {"name: a, from: topic, to: bus, topic: /topic/fares",
                   "name: b, from: held, to: newer, topic: orders/#, from_address: orders, max_depth: 1",
                   "name: c, from: allowed, to: bus, topic: c, from_address: /topic/fares"});
  wrong.launch();
  EXPECT_TRUE(wrong.linkComesTo("topic", "degraded: the broker does not keep the subscription"));
  EXPECT_TRUE(wrong.linkComesTo("newer", "set `profile: generic`"));
  EXPECT_TRUE(wrong.linkComesTo("allowed", "up"));

  ASSERT_EQ(reader.stop(), 0);
  must("echo waits | tb pub orders/placed");
  ASSERT_TRUE(wrong.linkComesTo("held", "held"));
  // Longer than a source keeps its credit on other brokers. This one would end the session over a drain.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  EXPECT_THAT(wrong.log(), Not(HasSubstr("is down")));
}

class AmqpRfh2 : public BusProcess {
 protected:
  static constexpr const char* ibmJars = "TOPICBRIDGE_IBM_MQ_JARS";

  void SetUp() override {
    if (processEnvironment("TOPICBRIDGE_IBM_JAR") != "1")
      GTEST_SKIP() << "IBM's jar is under IBM's terms; TOPICBRIDGE_IBM_JAR=1 accepts them";
    ASSERT_TRUE(Kafka::available(ibmJars)) << "scripts/test fetches IBM's jar";
    run({telemetry.link("mq", ", profile: ibm-mq")},
        {"name: m, from: bus, to: mq, topic: fx/#, format: rfh2, bidirectional: true"});
  }
  std::string ibm(std::vector<std::string> arguments) {
    arguments[1] = (gateway.folder().path() / arguments[1]).string();
    const Result result = runCommand(javaProgram("IbmRfh2", ibmJars, arguments));
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  }

  Mosquitto telemetry;
};

TEST_F(AmqpRfh2, IbmsClassReadsWhatTheGatewayWrites) {
  const auto inbox = telemetry.listen({"fx/#"});
  must(
      R"(echo body | tb pub fx/eur --property "who= R&D <é> " --property n=5 --property price=2.5 --property yes=true \
          --property part=0.5f --property JMSType=order --property "empty=''" --correlation-id c --reply-to fx/reply --priority 7)");
  ASSERT_TRUE(inbox->gets(1));
  gateway.folder().write("message", inbox->bodies().front());
  EXPECT_EQ(
      ibm({"read", "message", "mcd.Msd", "mcd.Type", "jms.Dst", "jms.Rto", "jms.Cid", "jms.Pri", "usr.who",
           "usr.n", "usr.price", "usr.part", "usr.yes", "mqps.Top"}),
      "MQSTR 1208\nmcd.Msd String jms_text\nmcd.Type String order\njms.Dst String topic://fx/eur\njms.Rto "
      "String topic://fx/reply\n"
      "jms.Cid String c\njms.Pri String 7\nusr.who String  R&D <é> \nusr.n Long 5\nusr.price Double "
      "2.5\nusr.part Float 0.5\n"
      "usr.yes Boolean true\nmqps.Top String fx/eur\nbody");
  EXPECT_TRUE(gateway.reaches("dropped/echo", 1));
  EXPECT_THAT(telemetry.log(), testing::ContainsRegex(" as [^ ]{1,23} \\(p2,"));
}

TEST_F(AmqpRfh2, TheGatewayReadsWhatIbmsClassWritesInEitherByteOrder) {
  mqsc("DEFINE QLOCAL(Q)\nDEFINE SUB(S) TOPICSTR('#') DEST(Q)");
  for (const char* encoding : {"273", "546"}) {
    ibm({"write", "message", encoding});
    telemetry.send({"fx/eur", contentsOf(gateway.folder().path() / "message")});
    const auto message = boost::json::parse(must("tb get Q --wait 30s --count 1 --json"));
    EXPECT_EQ(message.at("body"), "[café]");
    EXPECT_EQ(message.at("correlation_id"), "order-7");
    EXPECT_EQ(message.at("properties"),
              boost::json::parse(R"([{"name": "who", "value": "R&D <café> \"q\" 'a'"},
        {"name": "yes", "value": true, "type": "boolean"}, {"name": "small", "value": -3, "type": "short"},
        {"name": "count", "value": 5, "type": "int"}, {"name": "large", "value": 1099511627776, "type": "long"},
        {"name": "price", "value": 2.5, "type": "double"}, {"name": "raw", "value_base64": "AP8=", "type": "bytes"}])"));
  }
}

}  // namespace
}  // namespace topicbridge::test
