#include <csignal>

#include "mappings/text/text.h"
#include "tests/brokers/kafka.h"
#include "tests/brokers/mosquitto.h"
#include "tests/system/bus_fixture.h"

namespace topicbridge::test {
namespace {

namespace json = boost::json;

std::vector<std::string> linesOf(const std::string& text) {
  const auto lines = split(trimmed(text), '\n');
  return {lines.begin(), lines.end()};
}

TEST_F(BusProcess, OrdersFromMqttReachThreeQueuesAndAllSurvivesSigkill) {
  Mosquitto shop;
  run({shop.link("shop")}, {"name: retail, from: shop, to: bus, topic: retail/#, types: {total: double}"});
  mqsc(R"(DEFINE QLOCAL(AUDIT)
DEFINE QLOCAL(BIG) BOTHRESH(2) BOQNAME(BIG.BACKOUT)
DEFINE QLOCAL(BIG.BACKOUT)
DEFINE QLOCAL(PICKING)
DEFINE TOPIC(ORDERS) TOPICSTR('retail/order')
DEFINE SUB(AUDIT) TOPICSTR('retail/#') DEST(AUDIT)
DEFINE SUB(BIG) TOPICOBJ(ORDERS) TOPICSTR('placed') SELECTOR('total > 1000') DEST(BIG)
DEFINE SUB(PICKING) TOPICSTR('retail/+/placed') DEST(PICKING))");
  must(
      "echo secret | tb user add picker -g warehouse && tb setmqaut -m QM -t q -n PICKING -g warehouse +get");
  const auto crash = [&] {
    gateway.kill();
    gateway.start();
  };
  crash();

  const std::string asPicker = "TOPICBRIDGE_PASSWORD=secret tb get --user picker ";
  const auto first = gateway.background(asPicker + "PICKING --wait 1m --count 100 >first");
  const auto second = gateway.background(asPicker + "PICKING --wait 1m --count 100 >second");
  ASSERT_TRUE(shows("DISPLAY QSTATUS(PICKING)", "IPPROCS(2)"));
  std::vector<Sample> orders = numbered("retail/order/placed", 200);
  for (Sample& order : orders)
    order.properties = {{"total", order.body == "7" || order.body == "9" ? "1500.50" : "20"}};
  shop.publish(orders);
  EXPECT_EQ(first->wait(), 0);
  EXPECT_EQ(second->wait(), 0);
  EXPECT_EQ(linesOf(must("sort -n first second")), numbers(200));

  EXPECT_EQ(must("tb get BIG --backout"), "7\n");
  crash();
  EXPECT_EQ(json::parse(must("tb get BIG --backout --json")).at("backout_count"), 1);
  crash();
  EXPECT_EQ(must("tb get BIG.BACKOUT"), "7\n");
  EXPECT_EQ(must("tb get BIG"), "9\n");
  const Result refused = gateway.shell(asPicker + "AUDIT");
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("2035 MQRC_NOT_AUTHORIZED"));
  EXPECT_EQ(must(asPicker + "PICKING"), "");
  EXPECT_EQ(linesOf(must("tb get AUDIT")), numbers(200));
  EXPECT_TRUE(gateway.countersAddUp());
}

TEST_F(BusProcess, RetainedValuesCrossAMappingAndTheFromSideWins) {
  Mosquitto plant;
  run();
  must("echo bus | tb pub --retain r/both && echo bus | tb pub --retain r/bus");
  gateway.stop();
  for (const char* topic : {"r/both", "r/plant"})
    plant.send({.topic = topic, .body = "plant", .retain = true});
  const auto inbox = plant.listen({"r/bus"});
  run({plant.link("plant")}, {"name: m, from: plant, to: bus, topic: r/#, bidirectional: true"});
  ASSERT_TRUE(inbox->gets(1));
  mqsc("DEFINE QLOCAL(Q)\nDEFINE SUB(S) TOPICSTR('r/#') DEST(Q)");
  EXPECT_EQ(must("tb get Q"), "plant\nbus\nplant\n");
  const auto late = plant.listen({"r/#"});
  ASSERT_TRUE(late->gets(3));
  EXPECT_THAT(late->lines(), testing::UnorderedElementsAre("r/both=plant", "r/bus=bus", "r/plant=plant"));
}

// Named so that it runs beside the other tests that share a Kafka server.
using KafkaAndBus = BusProcess;

TEST_F(KafkaAndBus, TypesAndPriorityCrossKafkaAndMqttToAnotherBus) {
  REQUIRE_KAFKA();
  const Mosquitto middle;
  const Kafka& kafka = Kafka::shared();
  kafka.createTopic("typed");
  GatewayProcess relay;
  relay.configure({kafka.link("k"), middle.link("m")},
                  {"name: on, from: k, to: m, topic: t/#, from_address: typed, selector: n > 4"});
  relay.start();
  run({kafka.link("k"), middle.link("m")}, {});
  GatewayProcess far;
  far.configure({middle.link("m")}, {"name: in, from: m, to: bus, topic: t/#, to_address: Q"});
  far.start();
  ASSERT_EQ(far.shell("echo 'DEFINE QLOCAL(Q)' | tb mqsc").status, 0);
  mqsc("DEFINE SUB(S) TOPICSTR('t/#') DEST('typed') DESTQMGR(K)");
  must(
      "echo no | tb pub t/x --property n=4; echo yes | tb pub t/x --property n=5 --property ok=true "
      "--property \"s='5'\" --priority 8");

  const json::value message = json::parse(far.shell("tb get Q --wait 1m --count 1 --json").out);
  EXPECT_EQ(message.at("body"), "yes");
  EXPECT_EQ(message.at("topic"), "t/x");
  EXPECT_EQ(message.at("priority"), 8);
  EXPECT_EQ(message.at("properties"), json::parse(R"([{"name": "n", "value": 5, "type": "long"},
      {"name": "ok", "value": true, "type": "boolean"}, {"name": "s", "value": "5"}])"));
}

TEST_F(BusProcess, GetLosesNothingToAReaderThatGoes) {
  run();
  mqsc("DEFINE QLOCAL(Q) BOTHRESH(1)");
  must("seq 0 999 | tb put Q");
  EXPECT_EQ(must("tb get Q | true; tb get Q | { read -r a; read -r b; read -r c; echo $a $b $c; }"),
            "0 1 2\n");
  for (const char* script : {"tb get Q >/dev/full", "tb get Q >&-"})
    EXPECT_EQ(gateway.shell(script).status, 1) << script;
  EXPECT_EQ(linesOf(must("tb get Q | cat")), numbers(997, 3));
  EXPECT_TRUE(gateway.deadLetters().empty());
}

TEST_F(BusProcess, AConsumerThatIsKilledGivesItsMessageBackAtOnce) {
  run();
  mqsc("DEFINE QLOCAL(Q)");
  must("echo held | tb put Q && mkfifo unread");
  const auto consumer = gateway.background("exec topicbridge get Q -c config.yaml 1<>unread");
  ASSERT_TRUE(shows("DISPLAY QSTATUS(Q)", "UNCOM(1)"));
  consumer->signal(SIGKILL);
  const json::value message = json::parse(must("tb get Q --wait 20s --count 1 --json"));
  EXPECT_EQ(message.at("body"), "held");
  EXPECT_EQ(message.at("backout_count"), 1);
}

TEST_F(BusProcess, AKilledConsumerSetsAsideOnlyTheMessageInHand) {
  run();
  mqsc("DEFINE QLOCAL(Q) BOTHRESH(1)");
  must("seq 100 | tb put Q && mkfifo pipe");
  const auto consumer = gateway.background("exec topicbridge get Q -c config.yaml 1<>pipe");
  must("for line in $(seq 20); do read -r line; done <pipe");
  ASSERT_TRUE(shows("DISPLAY QSTATUS(Q)", "CURDEPTH(80)"));
  ASSERT_TRUE(shows("DISPLAY QSTATUS(Q)", "UNCOM(1)"));
  consumer->signal(SIGKILL);
  ASSERT_TRUE(shows("DISPLAY QSTATUS(Q)", "UNCOM(NO)"));
  EXPECT_EQ(must("tb get SYSTEM.DEAD.LETTER.QUEUE"), "21\n");
}

TEST_F(BusProcess, PutSaysWhichLineWasRefusedAndBrowsePagesInOrder) {
  run();
  mqsc("DEFINE QLOCAL('q/%') MAXDEPTH(24000)");
  must("seq 12000 23999 | tb put q/% --priority 1");
  const Result full = gateway.shell("seq 0 12500 | tb put q/% --priority 2");
  EXPECT_EQ(full.status, 1);
  EXPECT_THAT(full.err, HasSubstr("line 12001 and those after it are not sent: 2053 MQRC_Q_FULL"));
  EXPECT_EQ(linesOf(must("tb get q/% --browse")), numbers(24'000));
  EXPECT_THAT(gateway.shell("tb put NO.SUCH </dev/null").err, HasSubstr("2085"));
}

TEST_F(BusProcess, BodiesKeepTheirBytes) {
  run();
  mqsc("DEFINE QLOCAL(Q) MAXMSGL(104857600)");
  EXPECT_EQ(must(R"(printf 'a\r\n\n\377\000b' | tb put Q; tb get Q | od -An -c | tr -d ' ')"),
            "a\\n\\n377\\0b\\n\n");
  must(
      "head -c 104857600 /dev/urandom >large && tb put Q --whole -f large && tb get Q >got && echo | cat "
      "large - | cmp - got");
  EXPECT_THAT(gateway.shell("echo | cat large - | tb put Q --whole").err, HasSubstr("limit of 100 MiB"));
}

TEST_F(BusProcess, MqscReportsAndExitsAsRunmqscDoes) {
  gateway.configure({}, {});
  EXPECT_EQ(gateway.shell("echo 'DEFINE QLOCAL(A)' | tb mqsc").status, 20);
  EXPECT_EQ(gateway.shell("echo 'DEFINE QLOCAL(A)' | tb mqsc -v").status, 0);
  EXPECT_EQ(gateway.shell("echo 'DEFINE QLOCL(A)' | tb mqsc -v").status, 10);
  gateway.start();
  EXPECT_EQ(gateway.shell("tb mqsc -f no.such").status, 20);
  gateway.folder().write(
      "script",
      "* orders\nDEFINE QLOCAL(A) +\n  USAGE(NORMAL)\nDEFINE CHANNEL(C) PASSWORD('hu+\nsh')\n"
      "DEFINE QLOCAL(A)\nDISPLAY QLOCAL(A) CURDEPTH DESCR\nEND\nDELETE QLOCAL(A)\n");
  const Result result = gateway.shell("tb mqsc <script | tail -n +4; exit ${PIPESTATUS[0]}");
  EXPECT_EQ(result.status, 10);
  EXPECT_EQ(result.out, R"(       : * orders
     1 : DEFINE QLOCAL(A) +
       :   USAGE(NORMAL)
AMQ8006I: topicbridge queue created.
At line 2: skipped USAGE, which does not apply to topicbridge.
     2 : DEFINE CHANNEL(C) PASSWORD(...)
       : (...)
At line 4: skipped DEFINE CHANNEL, which does not apply to topicbridge.
     3 : DEFINE QLOCAL(A)
AMQ8150E: topicbridge object already exists.
At line 6: 2100 MQRC_OBJECT_ALREADY_EXISTS: QLOCAL(A) exists.
  Fix: add REPLACE, or use ALTER.
     4 : DISPLAY QLOCAL(A) CURDEPTH DESCR
AMQ8409I: Display Queue details.
   QUEUE(A)                                TYPE(QLOCAL)
   CURDEPTH(0)                             DESCR( )
       : END
One command was skipped.
4 MQSC commands read.
No commands have a syntax error.
One valid MQSC command could not be processed.
)");
  EXPECT_THAT(must("tb mqsc --dump | tee dump | tb mqsc; cat dump"), HasSubstr("DEFINE QLOCAL('A')"));
}

TEST_F(BusProcess, MqscReadsFilesAsEditorsSaveThemAndAnswersAsItReads) {
  run();
  gateway.folder().write("script",
                         "\uFEFFDEFINE QLOCAL(A) + \r\n DESCR('né') REPLACE\r\nDISPLAY QLOCAL(A) DESCR");
  for (const char* encoding : {"UTF-8", "UTF-16LE", "UTF-16BE"})
    EXPECT_THAT(must(fmt::format("iconv -f UTF-8 -t {} script | tb mqsc -e", encoding)),
                HasSubstr("DESCR(né)"));
  EXPECT_THAT(must("seq -f 'DEFINE QLOCAL(Q%.0f)' 20000 | tb mqsc | tail -n 3"),
              HasSubstr("20000 MQSC commands read"));

  must("mkfifo typed");
  const auto session = gateway.background("tb mqsc 0<>typed >answers");
  must("echo 'DEFINE QLOCAL(TYPED)' >typed");
  EXPECT_TRUE(
      eventually([&] { return countOf(contentsOf(gateway.folder().path() / "answers"), "AMQ8006I") == 1; }));
  must("echo END >typed");
  EXPECT_EQ(session->wait(), 0);
}

TEST_F(BusProcess, FilesInTheConfigApplyAtEveryStartAndLoseNothing) {
  const auto write = [&](const std::string& more) {
    gateway.folder().write(
        "bus.mqsc", "DELETE QLOCAL(Q) PURGE\nDEFINE QLOCAL(Q)\nCLEAR QLOCAL(Q)\nDEFINE LISTENER(L)\n" + more);
  };
  write("DEFINE SUB(S) TOPICSTR('t') DEST(Q)");
  run({}, {}, "bus: {mqsc: bus.mqsc}");
  must("echo first | tb pub t --retain");
  gateway.kill();
  gateway.start();
  gateway.stop();

  write("DEFINE SUB(S) TOPICSTR('u') DEST(Q) SELECTR('x')");
  for (const char* command : {"check", "run"})
    EXPECT_THAT(gateway.command({command}).err, HasSubstr("bus.mqsc:5:37: \"SELECTR\""));
  write("DEFINE QLOCAL(HALF)\nDEFINE SUB(S) TOPICSTR('u') DEST(NO.SUCH)");
  const Result refused = gateway.command({"run"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("bus.mqsc:6: 2085"));

  write("DEFINE SUB(S) TOPICSTR('u') DEST(Q)");
  gateway.start();
  EXPECT_EQ(must("echo no | tb pub t; echo second | tb pub u; tb get Q"), "first\nsecond\n");
  EXPECT_THAT(mqsc("DISPLAY QLOCAL(*)"), Not(HasSubstr("HALF")));
}

TEST_F(BusProcess, UsersAndSetmqautManageAuthority) {
  run();
  mqsc("DEFINE QLOCAL(Q)");
  must(
      "echo 'first pass' | tb user add ann --group a,b; echo 'second:pass' >password; tb user passwd ann "
      "--password-file password");
  must(
      "tb user groups ann c && tb setmqaut -n Q -g c +all -get -clr && topicbridge -c config.yaml setmqaut "
      "-t topic -n 't/#' -p ann +pub");
  EXPECT_EQ(must("tb user list"), "USER  GROUPS  ROLE\nann   c\n");
  const std::string asAnn = " --user ann --password-file password";
  EXPECT_EQ(
      must("echo x | tb pub t/1" + asAnn + " && echo y | tb put Q" + asAnn + " && tb get Q --browse" + asAnn),
      "y\n");
  for (const std::string& script : {"tb get Q" + asAnn, "echo x | tb pub u" + asAnn,
                                    std::string("TOPICBRIDGE_PASSWORD='first pass' tb get Q --browse -u ann"),
                                    "tb setmqaut -t queue -n Q -g c -remove && tb get Q --browse" + asAnn,
                                    "tb user remove ann && echo x | tb pub t/1" + asAnn}) {
    EXPECT_THAT(gateway.shell(script).err, HasSubstr("2035")) << script;
  }
  EXPECT_EQ(gateway.shell("tb setmqaut -t q -n Q -p ann +gett").status, 2);
  EXPECT_EQ(gateway.shell("echo x | tb user add mqm").status, 1);
  EXPECT_EQ(gateway.shell("tb user add bob </dev/null").status, 1);
  EXPECT_EQ(gateway.shell("grep -ra -e 'first pass' -e second:pass data log").status, 1);
}

}  // namespace
}  // namespace topicbridge::test
