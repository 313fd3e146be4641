#include <fmt/format.h>

#include <csignal>
#include <list>
#include <set>

#include "tests/brokers/amqp_servers.h"
#include "tests/brokers/kafka_client.h"
#include "tests/system/mqtt_fixture.h"

namespace topicbridge::test {
namespace {

class Group : public testing::Test {
 protected:
  GatewayProcess& join(const std::vector<std::string>& links, const std::vector<std::string>& mappings,
                       const std::string& more = "") {
    GatewayProcess& member = members.emplace_back();
    member.configure(links, mappings, fmt::format("group: {}\n{}", name, more));
    member.start();
    return member;
  }

  // Whether the numbers below `count` all came.
  static bool getsAll(const Inbox& inbox, size_t count) {
    return eventually([&] { return inbox.size() >= count && firstCopies(inbox.bodies()).size() == count; });
  }

  // One member holds messages that no target has when it vanishes, and another joins.
  void expectNoLossWithAMember(Broker& source, const std::string& keys) {
    const std::string topic = name + "/x";
    const auto inbox = target.listen({topic});
    const auto add = [&]() -> GatewayProcess& {
      return join({source.link("a", keys), target.link("b")},
                  {"name: m, from: a, to: b, buffer: none, topic: " + topic});
    };
    size_t sent = 0;
    const auto publish = [&](size_t count) {
      std::vector<Sample> samples = numbered(topic, count, sent);
      for (Sample& sample : samples) sample.partition = static_cast<int>(sent++ % Kafka::partitions);
      source.publish(samples);
    };
    const auto publishUntil = [&](const GatewayProcess& member, const char* counter) {
      return eventually([&] {
        publish(30);
        return member.counter(counter) > 0;
      });
    };
    const GatewayProcess& stays = add();
    GatewayProcess& vanishes = add();
    ASSERT_TRUE(publishUntil(stays, "delivered") && publishUntil(vanishes, "delivered"));
    ASSERT_EQ(vanishes.command({"pause", "m"}).status, 0);
    ASSERT_TRUE(publishUntil(vanishes, "queued"));
    publish(300);
    vanishes.kill();
    publish(300);
    ASSERT_TRUE(publishUntil(add(), "delivered"));
    EXPECT_TRUE(getsAll(*inbox, sent));

    ASSERT_EQ(stays.command({"retire", "a"}).status, 0);
    members.back().kill();
    publish(30);
    members.back().start();
    EXPECT_TRUE(getsAll(*inbox, sent)) << "the group's subscription outlasts a member's retirement";
  }

  const std::string name = uniqueRoot();
  Mosquitto target;
  std::list<GatewayProcess> members;
};

TEST_F(Group, OnMqttAMemberMayVanishWithItsDisk) {
  Mosquitto source;
  expectNoLossWithAMember(source, ", client_id: same-in-each-config");
  EXPECT_THAT(source.log(), HasSubstr("as same-in-each-config-"));
}

TEST_F(Group, OnKafkaAMemberMayVanishWithItsDisk) {
  REQUIRE_KAFKA();
  Kafka::shared().createTopic(name + "/x");
  expectNoLossWithAMember(Kafka::shared(), "");
}

TEST_F(Group, OnArtemisAMemberMayVanishWithItsDisk) {
  REQUIRE_ARTEMIS();
  expectNoLossWithAMember(Artemis::shared(), std::string(", profile: artemis") + Artemis::login);
}

TEST_F(Group, MembersKnowEachOthersCopiesAndTakeOverTheShareOfOneThatHasStopped) {
  Mosquitto other;
  const std::array inboxes{other.listen({"s/#"}), target.listen({"s/#"})};
  for (int count = 0; count < 2; ++count)
    join({other.link("a"), target.link("b")}, {"name: m, from: a, to: b, topic: '#', bidirectional: true"});
  other.publish(numbered("s/x", 101));
  target.publish(numbered("s/x", 99, 101));
  const auto sum = [&](const char* counter) {
    return members.front().counter(counter) + members.back().counter(counter);
  };
  ASSERT_TRUE(eventually([&] { return sum("dropped/echo") == 200; }));
  EXPECT_EQ(sum("received"), 400) << "the roll call is no traffic";
  for (const auto& inbox : inboxes) EXPECT_TRUE(inbox->gets(200) && inbox->size() == 200);

  ASSERT_EQ(members.front().stop(), 0);
  other.publish(numbered("s/x", 100, 200));
  EXPECT_TRUE(getsAll(*inboxes[1], 300));
  EXPECT_TRUE(members.back().logs("has gone, so this member has read the messages left in its session"));
  members.front().start();
  size_t sent = 300;
  EXPECT_TRUE(eventually([&] {
    other.send({"s/x", std::to_string(sent++)});
    return members.front().counter("delivered") > 0;
  })) << "it has its share again";
  EXPECT_TRUE(getsAll(*inboxes[1], sent));
}

TEST_F(Group, RetiringATargetRetiresItsSourcesAndDeliversTheMembersShareFirst) {
  Mosquitto source;
  const auto inbox = target.listen({"s/#"});
  for (int count = 0; count < 2; ++count) {
    join({source.link("a"), target.link("b")},
         {"name: m, from: a, to: b, topic: 's/#', bidirectional: true, max_depth: 5"});
  }
  const GatewayProcess& leaves = members.front();
  ASSERT_EQ(leaves.command({"pause", "m"}).status, 0);
  source.publish(numbered("s/x", 200));
  ASSERT_TRUE(leaves.linkComesTo("a", "held"));
  EXPECT_EQ(leaves.command({"retire", "b", "--wait", "1ms"}).status, 1);
  ASSERT_EQ(leaves.command({"resume", "m"}).status, 0);
  ASSERT_EQ(leaves.command({"retire", "b"}).status, 0);
  EXPECT_TRUE(leaves.linkComesTo("a", "retired"));
  source.publish(numbered("s/x", 100, 200));
  EXPECT_TRUE(getsAll(*inbox, 300));

  EXPECT_THAT(leaves.command({"retire", "a", "--cancel"}).err, HasSubstr("stays retired"));
  ASSERT_EQ(leaves.command({"retire", "b", "--cancel"}).status, 0);
  EXPECT_TRUE(leaves.linkComesTo("a", "up"));
}

// The first member has given up its subscription, but its session still holds messages.
class GroupWithARetiringMember : public Group {
 protected:
  void SetUp() override {
    for (int count = 0; count < 2; ++count) {
      join({source.link("a"), target.link("b")}, {"name: m, from: a, to: b, topic: 's/#', buffer: none"});
    }
    const GatewayProcess& leaves = members.front();
    ASSERT_EQ(leaves.command({"pause", "m"}).status, 0);
    source.publish(numbered("s/x", 20));
    ASSERT_TRUE(leaves.reaches("queued", 1));
    EXPECT_EQ(leaves.command({"retire", "a", "--wait", "1ms"}).status, 1);
    ASSERT_TRUE(eventually(
        [&] { return leaves.status().at("links").at(0).at("pending_removals") == boost::json::array(); }));
  }

  void expectNoLossAtItsDeath() {
    // Two retained entries, and then at least one new one from each.
    ASSERT_TRUE(source.listen({"topicbridge-groups/#"})->gets(6));
    members.front().kill();
    EXPECT_TRUE(getsAll(*inbox, 20));
  }

  Mosquitto source;
  std::unique_ptr<Inbox> inbox = target.listen({"s/#"});
};

TEST_F(GroupWithARetiringMember, ItsSessionIsEmptiedIfItDies) { expectNoLossAtItsDeath(); }

TEST_F(GroupWithARetiringMember, ItsSessionIsEmptiedIfItDiesAfterARestart) {
  members.front().kill();
  members.front().launch();
  ASSERT_TRUE(eventually([&] { return countOf(members.front().log(), "\"b\" (sending) is up") == 2; }));
  expectNoLossAtItsDeath();
}

TEST_F(Group, AKafkaSourceIsMadeAnewWhenAReloadTakesItsBufferAway) {
  REQUIRE_KAFKA();
  Kafka::shared().createTopic(name);
  const std::vector links{Kafka::shared().link("a"), target.link("b")};
  const std::string mapping = "name: m, from: a, to: b, topic: " + name;
  GatewayProcess& member = join(links, {mapping});
  member.configure(links, {mapping + ", buffer: none"}, "group: " + name);
  ASSERT_EQ(member.command({"reload"}).status, 0);
  EXPECT_TRUE(eventually([&] { return countOf(member.log(), "(receiving) is up") == 2; }))
      << "the old one would commit what is only stored";
}

TEST_F(Group, AKafkaMemberThatJoinsLaterBeginsWhereTheGroupDid) {
  REQUIRE_KAFKA();
  Kafka& kafka = Kafka::shared();
  const auto inbox = target.listen({name});
  const auto add = [&] {
    join({kafka.link("a"), target.link("b")}, {"name: m, from: a, to: b, topic: " + name});
  };
  kafka.send({name, "before the group"});
  add();
  ASSERT_EQ(members.front().stop(), 0);
  kafka.publish(numbered(name, 10));
  add();
  ASSERT_TRUE(inbox->gets(10));
  EXPECT_EQ(inbox->bodies(), numbers(10));
}

TEST_F(Group, AKafkaSourceIsRewoundByRetiringItAndResettingItsOffsets) {
  REQUIRE_KAFKA();
  Kafka& kafka = Kafka::shared();
  const auto inbox = target.listen({name});
  kafka.publish({{.topic = name, .body = "old", .timestamp = 1000, .partition = 0},
                 {.topic = name, .body = "new", .partition = 0}});
  const GatewayProcess& member =
      join({kafka.link("k", ", options: {group.id: " + name + "}"), target.link("b")},
           {"name: m, from: k, to: b, start: 1h, topic: " + name});
  ASSERT_TRUE(inbox->gets(1));
  ASSERT_EQ(member.command({"retire", "k"}).status, 0);
  kafka.resetOffset(name, name, 0);
  ASSERT_EQ(member.command({"retire", "k", "--cancel"}).status, 0);
  ASSERT_TRUE(inbox->gets(3));
  EXPECT_THAT(inbox->bodies(), testing::ElementsAre("new", "old", "new"));
}

TEST_F(Group, ADeadLetterGoesToItsAddressBeforeItsSourceIsAcknowledged) {
  Mosquitto source;
  Mosquitto morgue;
  const auto letters = morgue.listen({"dead"});
  const auto add = [&]() -> GatewayProcess& {
    return join({source.link("a"), target.link("b", ", max_packet_size: 500"), morgue.link("c")},
                {"name: m, from: a, to: b, topic: 's/#', as: 't/#', buffer: none"},
                "dead_letters: {to: c, address: dead}");
  };
  GatewayProcess& first = add();
  morgue.stop();
  source.send({"s/x", std::string(1000, 'x')});
  ASSERT_TRUE(first.reaches("dead_lettered", 1));
  EXPECT_TRUE(first.countersAddUp() && first.deadLetters().empty());
  first.kill();
  morgue.start();
  add();

  ASSERT_TRUE(letters->gets(1));
  const Sample letter = letters->all().front();
  EXPECT_EQ(letter.body, std::string(1000, 'x'));
  EXPECT_EQ(letter.property("tb_topic"), "t/x");
  EXPECT_EQ(letter.property("tb_dead_mapping"), "m");
  EXPECT_THAT(letter.property("tb_dead_reason").value_or(""), HasSubstr("too large"));
}

// The first member reaches Kafka through a relay. MQTT 3.1.1 cannot be shared.
class GroupOnStandby : public Group {
 protected:
  void SetUp() override {
    REQUIRE_KAFKA();
    const Kafka& kafka = Kafka::shared();
    relay = kafka.relay();
    for (const std::string& url : {kafka.relayedUrl(), kafka.url()}) {
      join({source.link("a", ", profile: ibm-mq"), target.link("b"), fmt::format("k: {{url: '{}'}}", url)},
           {"name: m, from: a, to: b, topic: 's/#', buffer: none"}, "standby: k");
      ASSERT_TRUE(members.front().linkComesTo("a", "up"));
    }
    EXPECT_EQ(members.back().link("a"), "standby: ");
    // What the active one has read by now is with no target.
    ASSERT_EQ(members.front().command({"pause", "m"}).status, 0);
    source.publish(numbered("s/x", 100));
    ASSERT_TRUE(members.front().reaches("queued", 1));
  }

  void expectTakeover() {
    source.publish(numbered("s/x", 100, 100));
    ASSERT_TRUE(inbox->gets("199"));
    EXPECT_EQ(firstCopies(inbox->bodies()), numbers(200));
  }

  Mosquitto source;
  std::unique_ptr<Inbox> inbox = target.listen({"s/#"});
  std::unique_ptr<Process> relay;
};

TEST_F(GroupOnStandby, AnotherTakesOverTheSessionOfOneThatDies) {
  members.front().kill();
  expectTakeover();
  ASSERT_EQ(members.back().command({"retire", "a"}).status, 0);
  // For a moment it also asks for the broker's version.
  EXPECT_TRUE(eventually([&] { return source.subscriptionsOf(name + "-a") == 1; }))
      << "the session is the group's";
}

TEST_F(GroupOnStandby, TheElectionIsHeldAgainAfterItsTopicIsDeletedAndLeavesNoThreadBehind) {
  ASSERT_EQ(members.back().stop(), 0);
  GatewayProcess& active = members.front();
  const auto clients = [&] { return active.process().threadsNamed(Kafka::clientThread); };
  ASSERT_EQ(clients(), 1);
  // The gateway creates the topic again so soon that its absence cannot be awaited.
  deleteKafkaTopic(Kafka::shared().address(), "topicbridge-standby");
  ASSERT_TRUE(active.logs("cannot hold the election"));
  ASSERT_TRUE(eventually([&] { return countOf(active.log(), "is now the active member") == 2; }));
  EXPECT_TRUE(eventually([&] { return clients() == 1; }));
}

TEST_F(GroupOnStandby, OneThatIsCutOffFromKafkaStopsBeforeAnotherStarts) {
  relay->signal(SIGSTOP);
  expectTakeover();
  const auto timeOf = [](const GatewayProcess& member, const char* piece) {
    const std::string log = member.log();
    const size_t at = log.rfind(piece);
    return at == std::string::npos ? "" : log.substr(log.rfind('\n', at) + 1, 24);
  };
  EXPECT_EQ(members.front().link("a"), "standby: ");
  EXPECT_LT(timeOf(members.front(), "stops reading"), timeOf(members.back(), "is now the active member"));
  EXPECT_THAT(source.log(), Not(HasSubstr("already connected")));

  relay->signal(SIGCONT);
  ASSERT_EQ(members.back().stop(), 0);
  EXPECT_TRUE(members.front().linkComesTo("a", "up"));
}

TEST(GroupOfBuses, JoinedByKafkaGiveEachSubscriberOneCopyAlsoAfterAnAbsence) {
  REQUIRE_KAFKA();
  Kafka& kafka = Kafka::shared();
  kafka.createTopic("bus-topics");
  std::array<GatewayProcess, 3> sites;
  const auto start = [&](GatewayProcess& site) {
    site.launch({"env", "SITE=site", "KAFKA_URL=" + kafka.url()});
    ASSERT_TRUE(eventually([&] { return site.ready(); }));
  };
  const auto must = [](const GatewayProcess& site, const std::string& script) {
    const Result result = site.shell(script);
    EXPECT_EQ(result.status, 0) << script << "\n" << result.out << result.err;
  };
  for (GatewayProcess& site : sites) {
    site.folder().write("config.yaml",
                        fmt::format("{}admin: {{listen: {}}}\n",
                                    contentsOf(sourceFolder() + "/config/cluster.yaml"), site.adminPort()));
    start(site);
    must(
        site,
        R"sh(printf '%s\n' 'DEFINE QLOCAL(SEEN)' "DEFINE SUB(S) TOPICSTR('prices/#') DEST(SEEN)" | tb mqsc)sh");
  }
  must(sites[2], "seq 1 100 | tb pub prices/c");
  sites[2].kill();
  must(sites[0], "seq 101 200 | tb pub prices/a");
  must(sites[1], "seq 201 300 | tb pub prices/b");
  start(sites[2]);
  for (const GatewayProcess& site : sites) {
    must(site, "tb get SEEN --count 300 --wait 1m | sort -n | cmp - <(seq 300)");
  }
  const auto topic = kafka.join("auditor", "bus-topics");
  ASSERT_TRUE(topic->gets(300));
  for (const GatewayProcess& site : sites) {
    EXPECT_TRUE(site.drains());
    EXPECT_EQ(site.command({"get", "SEEN", "--browse"}).out, "");
  }
  EXPECT_EQ(topic->size(), 300);
}

TEST(GroupOfStrangers, FiveGatewaysInARingFallSilentWithNoCopyAtTheOrigin) {
  constexpr size_t count = 5;
  std::array<Mosquitto, count> brokers;
  std::array<GatewayProcess, count> gateways;
  std::vector<std::unique_ptr<Inbox>> inboxes;
  inboxes.reserve(count);
  for (size_t at = 0; at < count; ++at) {
    const size_t next = (at + 1) % count;
    inboxes.push_back(brokers.at(at).listen({"s/#"}));
    gateways.at(at).configure({brokers.at(at).link("near", fmt::format(", domain: d{}", at)),
                               brokers.at(next).link("far", fmt::format(", domain: d{}", next))},
                              {"name: m, from: near, to: far, topic: 's/#', bidirectional: true"});
    gateways.at(at).start();
  }
  brokers[0].send({"s/x", "payment"});
  // It goes round both ways as far as the origin. The first publication reaches two gateways, and each copy
  // one.
  const auto sum = [&](const char* counter) {
    std::int64_t total = 0;
    for (const GatewayProcess& gateway : gateways) total += gateway.counter(counter);
    return total;
  };
  ASSERT_TRUE(eventually([&] { return sum("received") >= 10 && sum("queued") == 0; }));
  EXPECT_EQ(sum("delivered"), 8);
  for (size_t at = 0; at < count; ++at) {
    brokers.at(at).send({"s/x", "end"});
    ASSERT_TRUE(inboxes[at]->gets("end"));
    EXPECT_EQ(std::ranges::count(inboxes[at]->bodies(), "payment"), at == 0 ? 1 : 2) << at;
  }
}

}  // namespace
}  // namespace topicbridge::test
