#include <csignal>

#include "tests/brokers/mosquitto.h"
#include "tests/brokers/scripted_mqtt.h"
#include "tests/system/bus_fixture.h"

namespace topicbridge::test {
namespace {

using testing::ContainsRegex;

class Operations : public BusProcess {
 protected:
  [[nodiscard]] std::vector<std::string> links(const std::string& keysOfB = "") const {
    return {a.link("a"), b.link("b", keysOfB)};
  }
  // The output of a script that must fail with status 1.
  std::string refused(const std::string& script) {
    const Result result = gateway.shell(script);
    EXPECT_EQ(result.status, 1) << script << "\n" << result.out << result.err;
    return result.err;
  }
  void queueForB(size_t count) {
    b.stop();
    ASSERT_TRUE(gateway.linkComesTo("b", "down"));
    a.publish(numbered("s/1", count));
    ASSERT_TRUE(gateway.reaches("queued", static_cast<std::int64_t>(count)));
  }

  static constexpr const char* oneWay = "name: m, from: a, to: b, topic: 's/#'";
  Mosquitto a;
  Mosquitto b;
};

TEST_F(Operations, ARefusedFileAndADryRunChangeNothing) {
  const auto atB = b.listen({"#"});
  run(links(), {oneWay});
  gateway.configure(links(), {"name: n, from: a, to: b, topic: 't/#'"});
  EXPECT_THAT(must("tb reload --dry-run"),
              AllOf(ContainsRegex("add +mapping +n"), ContainsRegex("remove +mapping +m"),
                    ContainsRegex("\nsubscribe +subscription +t/# +on a"),
                    ContainsRegex("unsubscribe +subscription +s/#")));
  gateway.folder().write("bad.pem", "not a certificate");
  const std::vector<std::pair<std::string, const char*>> faults{
      {"max_hops: many", "config.yaml:2:11"},
      {"gateway: other", "`gateway` cannot change"},
      {"include: nowhere/*.yaml", "cannot read the folder"},
      {fmt::format("bus: {{listen: {}}}", a.port()), "cannot listen"},
      {fmt::format("bus: {{listen: {}, tls: {{cert: bad.pem}}}}", freePort()), "must be a PEM file"}};
  for (const auto& [more, piece] : faults) {
    gateway.configure(links(), {}, more);
    EXPECT_THAT(refused("tb reload"), AllOf(HasSubstr(piece), HasSubstr("nothing has changed")));
  }
  gateway.process().signal(SIGHUP);
  ASSERT_TRUE(
      eventually([&] { return countOf(gateway.log(), "the reload is refused") == faults.size() + 1; }));
  EXPECT_THAT(must("tb status"), HasSubstr("last reload was refused"));
  a.publish({{"t/1", "unmapped"}, {"s/1", "as before"}});
  ASSERT_TRUE(atB->gets(1));
  EXPECT_THAT(atB->bodies(), ElementsAre("as before"));
}

TEST_F(Operations, SighupReadsIncludedFilesScriptsAndTheBusAddress) {
  const std::uint16_t port = freePort();
  run(links(), {});
  must(
      "mkdir conf.d; echo '- {name: in, from: a, to: bus, topic: s, to_address: Q}' >conf.d/10.yaml;"
      "echo 'mappings: [{name: out, from: bus, to: b, topic: t}]' >conf.d/20.yml; echo '[' >conf.d/20.yml~;"
      "echo 'DEFINE QLOCAL(Q)' >bus.mqsc");
  gateway.configure(links(), {}, fmt::format("include: conf.d\nbus: {{mqsc: bus.mqsc, listen: {}}}", port));
  gateway.process().signal(SIGHUP);
  ASSERT_TRUE(gateway.logs("the config is reloaded"));
  ASSERT_TRUE(gateway.linkComesTo("a", "up"));
  EXPECT_TRUE(accepts(port));
  a.send({"s", "arrived"});
  EXPECT_EQ(must("tb get Q --count 1 --wait 1m"), "arrived\n");
  EXPECT_EQ(gateway.status().at("routes").as_array().size(), 2);
  EXPECT_THAT(refused("echo '- {name: in, from: a, to: b, topic: x}' >conf.d/30.yaml; tb check"),
              ContainsRegex("30.yaml:1:10: the mapping on line 1 of .*10.yaml is called"));
}

TEST_F(Operations, ANewPasswordFileTakesEffectAndKeepsTheBacklog) {
  const TempDir folder;
  const auto passwords = folder.write("passwords", "");
  mustRun({"mosquitto_passwd", "-b", passwords, "bridge", "second"});
  Mosquitto guarded("password_file " + passwords.string());
  const auto inbox = guarded.listen({"#"});
  gateway.folder().write("secret", "first\n");
  gateway.configure({a.link("a"), guarded.link("b", ", username: bridge, password_file: secret")}, {oneWay});
  gateway.launch();
  ASSERT_TRUE(gateway.linkComesTo("a", "up"));
  ASSERT_TRUE(gateway.linkComesTo("b", "check `username`"));
  a.publish(numbered("s/1", 50));
  ASSERT_TRUE(gateway.reaches("queued", 50));

  gateway.folder().write("secret", "second\n");
  EXPECT_THAT(must("tb reload"), ContainsRegex("change +link +b +50 "));
  ASSERT_TRUE(inbox->gets(50));
  EXPECT_EQ(inbox->bodies(), numbers(50));
  EXPECT_EQ(countOf(gateway.log(), "link \"a\" (receiving) is up"), 1);
  EXPECT_THAT(gateway.log(), Not(HasSubstr("second")));
}

TEST_F(Operations, ARemovalIsPendingUntilTheBrokerIsBackAlsoAcrossARestart) {
  const std::string kept = "name: kept, from: a, to: b, topic: k";
  run(links(), {oneWay, kept});
  a.stop();
  ASSERT_TRUE(gateway.linkComesTo("a", "down"));
  gateway.configure(links(), {kept});
  EXPECT_THAT(must("tb reload"), HasSubstr("Pending: link a has yet to remove 1 subscription"));
  gateway.kill();
  gateway.launch();
  EXPECT_THAT(must("tb status"), HasSubstr("pending: removing the subscription to s/#"));
  a.start();
  ASSERT_TRUE(gateway.linkComesTo("a", "up"));
  EXPECT_THAT(must("tb status"), AllOf(Not(HasSubstr("pending")), HasSubstr("last error, at")));
  EXPECT_EQ(a.subscriptionsOf("topicbridge-"), 1);
}

TEST_F(Operations, ALinkWithABacklogIsDeletedOnlyOnceRetiredOrByForce) {
  const auto atB = b.listen({"#"});
  run(links(), {oneWay});
  queueForB(20);
  gateway.configure({a.link("a")}, {});
  EXPECT_THAT(refused("tb reload"),
              AllOf(HasSubstr("20 queued messages"), HasSubstr("topicbridge retire b")));
  EXPECT_THAT(refused("tb retire b --wait 300ms"),
              AllOf(HasSubstr("0 of 20 delivered; the link is down"), HasSubstr("not retired yet")));
  ASSERT_EQ(gateway.stop(), 0);
  EXPECT_THAT(refused("tb run"), HasSubstr("topicbridge run --force"));

  const auto forced = gateway.background("exec topicbridge run --force -c config.yaml");
  ASSERT_TRUE(
      eventually([&] { return countOf(gateway.shell("tb dead-letters list --summary").out, "20 ") == 1; }));
  b.start();
  gateway.configure(links(), {});
  must("tb reload; tb dead-letters retry --reason 'deleted by force'");
  ASSERT_TRUE(atB->gets(20));
  EXPECT_EQ(atB->bodies(), numbers(20));
}

TEST_F(Operations, WhatWentOutWithoutMarkersWhileRetiredIsNotExpectedBack) {
  const auto atA = a.listen({"s/back"});
  run(links(", version: 3.1.1"), {"name: m, from: a, to: b, topic: 's/#', bidirectional: true"});
  must("tb pause 'm:a>b'");
  a.send({"s/back", "on"});
  ASSERT_TRUE(gateway.reaches("queued", 1));
  refused("tb retire b --wait 100ms");
  ASSERT_TRUE(eventually([&] { return b.subscriptionsOf("topicbridge") == 0; }));
  must("tb resume m && tb retire b && tb retire b --cancel");
  ASSERT_TRUE(eventually([&] { return gateway.ready(); }));
  b.publish({{"s/back", "on"}, {"s/back", "off"}});
  ASSERT_TRUE(atA->gets("off"));
  EXPECT_THAT(atA->bodies(), ElementsAre("on", "on", "off"));
}

TEST_F(Operations, CopiesUnderWayWithoutMarkersDoNotReturnByAMappingThatBecomesTwoWay) {
  const auto both = links(", version: 3.1.1");
  const std::string other = "name: other, from: b, to: a, topic: o";
  const auto atA = a.listen({"s/#"});
  run(both, {oneWay, other});
  must("tb pause m");
  a.publish(numbered("s/1", 8000));
  ASSERT_TRUE(gateway.reaches("queued", 8000));
  gateway.configure(both, {std::string(oneWay) + ", bidirectional: true", other});
  ASSERT_EQ(gateway.ask("POST", "/api/routes/m/resume").status, 200);
  ASSERT_EQ(gateway.ask("POST", "/api/reload").status, 200);
  ASSERT_TRUE(gateway.reaches("queued", 0));
  b.send({"s/1", "last"});
  ASSERT_TRUE(atA->gets("last"));
  EXPECT_EQ(atA->size(), 8001);
}

TEST_F(Operations, ALinkThatReturnsAfterForceRemovesWhatItLeft) {
  run(links(), {oneWay});
  gateway.configure({b.link("b")}, {});
  must("tb reload --force");
  gateway.configure(links(), {"name: n, from: a, to: b, topic: t"});
  EXPECT_THAT(must("tb reload"), Not(HasSubstr("Pending")));
  EXPECT_TRUE(eventually([&] { return a.subscriptionsOf("topicbridge") == 1; }));
}

TEST_F(Operations, ALinkThatChangesItsProtocolIsWarnedOfAndCanStillBeRetired) {
  run(links(), {oneWay});
  const std::uint16_t port = freePort();
  gateway.configure({fmt::format("a: {{url: 'amqp://127.0.0.1:{}', profile: generic}}", port), b.link("b")},
                    {oneWay}, fmt::format("bus: {{listen: {}, anonymous: true}}", port));
  EXPECT_THAT(must("tb reload"), HasSubstr("may stay behind at mqtt://"));
  EXPECT_THAT(must("tb retire a --wait 1m"), HasSubstr("can be deleted"));
}

TEST_F(Operations, DeadLettersAreListedShownRetriedAndPurged) {
  run(links(), {"name: q, from: a, to: bus, topic: s/#, to_address: Q",
                "name: r, from: a, to: bus, topic: t, to_address: R"});
  mqsc("DEFINE QLOCAL(Q) MAXMSGL(1)\nDEFINE QLOCAL(R) MAXMSGL(1)");
  a.publish({{"s/1", "one\x1B[2J"}, {"s/2", "two"}, {"t", "three"}});
  ASSERT_TRUE(gateway.reaches("dead_lettered", 3));
  EXPECT_THAT(must("tb dead-letters list --route q"),
              AllOf(ContainsRegex("q:a>bus +s/2 +2030"), Not(HasSubstr("r:a>bus"))));
  EXPECT_THAT(must("tb dead-letters list --summary"), ContainsRegex("2 +q:a>bus.*\n1 +r:a>bus"));
  EXPECT_THAT(must("tb dead-letters show 1"), AllOf(HasSubstr("one\\x1b[2J"), Not(HasSubstr("\x1B"))));
  EXPECT_THAT(refused("tb dead-letters show 99"), HasSubstr("no dead letter"));
  EXPECT_THAT(refused("tb dead-letters purge"), HasSubstr("does not say which"));
  EXPECT_THAT(refused("tb dead-letters retry --all"), HasSubstr("3 could not be retried"));
  mqsc("ALTER QLOCAL(Q) MAXMSGL(100)");
  EXPECT_EQ(must("tb dead-letters purge 1; tb dead-letters retry --reason 'queue q '; tb get Q"),
            "Purged 1 dead letter.\nRetried 1 dead letter.\ntwo\n");
  EXPECT_EQ(gateway.deadLetters().size(), 1);
  EXPECT_TRUE(gateway.countersAddUp());
}

TEST_F(Operations, TraceShowsEachDecisionAsText) {
  // On Paho, the gateway's copy comes back.
  run(links(", driver: paho"),
      {"name: m, from: a, to: b, topic: 's/#', selector: \"kind = 'x'\", bidirectional: true"});
  const auto tracing =
      gateway.background("exec topicbridge trace 's/+' -c config.yaml --count 3 >trace 2>began");
  ASSERT_TRUE(
      eventually([&] { return countOf(contentsOf(gateway.folder().path() / "began"), "Tracing") == 1; }));
  a.publish({{"s/1/2", "unwatched"}, {"s/1", "no \x1B]0;"}, {"s/2", "yes", {{"kind", "x"}}}});
  EXPECT_EQ(tracing->wait(), 0);
  EXPECT_THAT(contentsOf(gateway.folder().path() / "trace"),
              AllOf(ContainsRegex("a s/1 .*no \\\\x1b.*\n +skipped +mapping m: the selector"),
                    ContainsRegex("a s/2 .*yes\n +queued +mapping m: for b as s/2"),
                    ContainsRegex("b s/2 .*\n +dropped +it is an echo"), Not(HasSubstr("unwatched"))));
}

TEST_F(Operations, MetricsPassPromtoolAndAddUp) {
  run(links(), {oneWay, "name: q, from: a, to: bus, topic: s/#, to_address: Q, exclude: s/1"});
  mqsc("DEFINE QLOCAL(Q) MAXMSGL(1)");
  a.publish({{"s/1", "delivered"}, {"s/2", "and a dead letter"}});
  ASSERT_TRUE(gateway.reaches("delivered", 2));
  must("echo x | tb pub nobody");
  queueForB(3);
  const std::string metrics = gateway.ask("GET", "/metrics").body;
  const std::string file = gateway.folder().write("metrics", metrics);
  must("promtool check metrics <" + file);
  const auto sum = [&](const char* name) {
    return std::stoi(must(
        fmt::format("awk '/^topicbridge_{}[{{ ]/ {{ sum += $NF }} END {{ print sum }}' {}", name, file)));
  };
  EXPECT_EQ(sum("received_total"), 7);
  EXPECT_THAT(
      (std::vector{sum("delivered_total"), sum("queued"), sum("dead_lettered_total"), sum("dropped_total")}),
      ElementsAre(2, 3, 1, 1));
  EXPECT_EQ(sum("delivery_latency_seconds_count"), 2);
  EXPECT_THAT(metrics, HasSubstr("topicbridge_link_state{link=\"b\",state=\"down\"} 1"));
  EXPECT_TRUE(eventually(
      [&] { return gateway.status().at_pointer("/routes/0/oldest_age_seconds").as_int64() >= 1; }));

  // The shipped rules and dashboard ask only for what is served.
  const std::string config = sourceFolder() + "/config";
  must(fmt::format(
      "promtool check rules {}/alerts.yaml && promtool test rules {}/tests/system/alerts_test.yaml", config,
      sourceFolder()));
  EXPECT_TRUE(boost::json::parse(contentsOf(config + "/grafana-dashboard.json")).at("panels").is_array());
  EXPECT_EQ(
      must(fmt::format("grep -oh 'topicbridge_[a-z_]*' {0}/alerts.yaml {0}/grafana-dashboard.json | sort -u |"
                       "while read -r name; do grep -qE \"^(# TYPE )?$name[{{ ]\" {1} || echo $name; done",
                       config, file)),
      "");
}

TEST_F(Operations, WatchShowsTheRateAsItRises) {
  run(links(), {oneWay});
  const auto watching = gateway.background("exec topicbridge status -c config.yaml --watch >watched");
  EXPECT_TRUE(eventually([&] {
    a.publish(numbered("s/1", 20));
    return testing::Value(contentsOf(gateway.folder().path() / "watched"),
                          ContainsRegex("RATE/S.*RATE/S[^\n]*\nm +a +b +[1-9]"));
  }));
}

TEST_F(Operations, ALinkThatConfirmsNothingIsStalledAndCanStillBeReplaced) {
  const ScriptedBroker silent;
  const auto atB = b.listen({"#"});
  gateway.configure({a.link("a"), silent.link("b")}, {oneWay});
  gateway.launch();
  const auto connection = silent.accept();
  connection->greet();
  ASSERT_TRUE(gateway.linkComesTo("a", "up"));
  a.send({"s/1", "waiting"});
  ASSERT_TRUE(gateway.linkComesTo("b", "stalled: it is connected, but the broker has confirmed nothing"));

  gateway.configure({a.link("a"), b.link("b")}, {oneWay});
  must("tb reload");
  EXPECT_TRUE(atB->gets("waiting"));
}

TEST_F(Operations, TwoGatewaysWithOneClientIdAreToldSo) {
  const std::vector<std::string> same{a.link("a", ", client_id: same")};
  GatewayProcess rival;
  for (GatewayProcess* one : {&gateway, &rival}) {
    one->configure(same, {"name: m, from: a, to: bus, topic: s"});
    one->launch();
  }
  EXPECT_TRUE(gateway.logs("two gateways are fighting over one client id"));
  EXPECT_THAT(must("tb status"), HasSubstr("fighting over one client id"));
}

}  // namespace
}  // namespace topicbridge::test
