// Partitions that cannot be written or read, on a cluster of three brokers.

#include "tests/brokers/kafka_cluster.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/brokers/mosquitto.h"
#include "tests/support/gateway_process.h"

namespace topicbridge::test {
namespace {

class KafkaNodes : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_KAFKA();
    cluster = &KafkaCluster::shared();
  }

  [[nodiscard]] bool reports(const std::string& piece) const {
    return eventually([&] { return gateway.command({"status"}).out.find(piece) != std::string::npos; });
  }
  // Numbers from `first` on, each to the partition that is its remainder by two.
  void feed(const std::string& topic, size_t first, size_t count) const {
    std::vector<Sample> sent = numbered(topic, count, first);
    for (size_t at = 0; at < count; ++at) sent[at].partition = static_cast<int>((first + at) % 2);
    cluster->publish(sent);
  }
  static std::vector<std::string> everyOther(size_t first, size_t end) {
    std::vector<std::string> bodies;
    for (size_t number = first; number < end; number += 2) bodies.push_back(std::to_string(number));
    return bodies;
  }
  static std::vector<std::string> bodiesIn(const Inbox& inbox, int partition) {
    std::vector<std::string> bodies;
    for (const Sample& sample : inbox.all()) {
      if (sample.partition == partition) bodies.push_back(sample.body.value_or(""));
    }
    return bodies;
  }

  KafkaCluster* cluster = nullptr;
  GatewayProcess gateway;
};

// One outage serves every case, since a broker takes seconds to come back.
TEST_F(KafkaNodes, APartitionThatCannotBeWrittenWaitsAloneByNameAndInOrder) {
  const std::vector<std::string> targets{"w.lone", "w.few", "once.lone", "once.few"};
  cluster->placeTopic("feed", {{1, 2}, {2, 1}});
  std::vector<std::string> mappings;
  std::vector<std::unique_ptr<Inbox>> inboxes;
  for (const std::string& topic : targets) {
    if (topic.ends_with("lone")) cluster->placeTopic(topic, {{1}, {3}});
    if (topic.ends_with("few")) cluster->placeTopic(topic, {{1, 2}, {2, 3}}, {{"min.insync.replicas", "2"}});
    const bool once = topic.starts_with("once");
    mappings.push_back(fmt::format(
        "name: {}, from: in, to: {}, topic: feed, as: {}/{}{}", topic, once ? "once" : "out",
        once ? "once" : "w", topic.substr(topic.find('.') + 1), once ? ", delivery: exactly-once" : ""));
    inboxes.push_back(cluster->join("reader-" + topic, topic));
  }
  gateway.configure({cluster->link("in"), cluster->link("out"), cluster->link("once")}, mappings);
  gateway.start();
  const auto allHave = [&](int partition, size_t count) {
    return eventually([&] {
      return std::ranges::all_of(inboxes, [&](const auto& inbox) {
        return firstCopies(bodiesIn(*inbox, partition)).size() == count;
      });
    });
  };
  feed("feed", 0, 20);
  ASSERT_TRUE(allHave(0, 10) && allHave(1, 10));
  ASSERT_TRUE(gateway.drains());

  cluster->stop({3});
  feed("feed", 20, 40);
  ASSERT_TRUE(allHave(0, 30));
  for (const std::string& topic : targets) {
    EXPECT_TRUE(
        reports(fmt::format("partition 1 of the Kafka topic \"{}\" {}", topic,
                            topic.ends_with("lone") ? "has no leader; start broker 3"
                                                    : "has too few in-sync replicas: 1 of 2, where 2")));
  }
  EXPECT_TRUE(eventually([&] { return gateway.counter("queued") == 80; }));
  ASSERT_EQ(gateway.stop(), 0);
  gateway.start();
  feed("feed", 60, 20);
  ASSERT_TRUE(allHave(0, 40));

  cluster->start({3});
  feed("feed", 80, 20);
  ASSERT_TRUE(allHave(0, 50) && allHave(1, 50));
  for (size_t at = 0; at < targets.size(); ++at) {
    for (const int partition : {0, 1}) {
      const std::vector<std::string> got = bodiesIn(*inboxes[at], partition);
      EXPECT_EQ(targets[at].starts_with("once") ? got : firstCopies(got), everyOther(partition, 100))
          << targets[at];
    }
  }
  for (const char* link : {"out", "once"}) EXPECT_TRUE(gateway.linkComesTo(link, "up"));
  EXPECT_EQ(gateway.counter("dead_lettered"), 0);
  EXPECT_THAT(gateway.log(), testing::Not(testing::HasSubstr("is down")));
}

TEST_F(KafkaNodes, APartitionThatCannotBeReadWaitsAloneAlsoForANewRoute) {
  Mosquitto mqtt;
  const auto inbox = mqtt.listen({"#"});
  cluster->placeTopic("split", {{1}, {3}});
  feed("split", 0, 10);
  const std::string first = "name: first, from: k, to: m, topic: split";
  gateway.configure({cluster->link("k"), mqtt.link("m")}, {first});
  gateway.start();
  const std::string waits =
      "degraded: reading is blocked: partition 1 of the Kafka topic \"split\" has no leader";

  cluster->stop({3});
  ASSERT_TRUE(gateway.linkComesTo("k", waits));
  feed("split", 10, 1);
  ASSERT_TRUE(inbox->gets("10"));
  gateway.configure({cluster->link("k"), mqtt.link("m")},
                    {first, "name: second, from: k, to: m, topic: split, as: second"});
  ASSERT_EQ(gateway.command({"reload"}).status, 0);
  ASSERT_TRUE(eventually([&] { return countOf(gateway.log(), "link \"k\" (receiving) is up") == 2; }));
  EXPECT_TRUE(gateway.linkComesTo("k", waits));
  feed("split", 12, 1);
  ASSERT_TRUE(inbox->gets(3));

  ASSERT_EQ(gateway.stop(), 0);
  cluster->start({3});
  feed("split", 11, 1);
  gateway.start();
  ASSERT_TRUE(inbox->gets(5));
  EXPECT_THAT(inbox->bodies("split"), testing::ElementsAre("10", "12", "11"));
  EXPECT_THAT(inbox->bodies("second"), testing::ElementsAre("12", "11"));
  EXPECT_TRUE(gateway.linkComesTo("k", "up"));
}

// For some seconds the cluster still names the dead broker as the leader, so a transaction takes it in.
TEST_F(KafkaNodes, ATransactionThatADeadPartitionKeepsOpenHoldsUpNoOther) {
  cluster->placeTopic("caught-in", {{1, 2}, {2, 1}});
  cluster->placeTopic("caught", {{1}, {3}});
  const auto inbox = cluster->join("reader-caught", "caught");
  gateway.configure({cluster->link("in"), cluster->link("once")},
                    {"name: once, from: in, to: once, topic: caught-in, as: caught, delivery: exactly-once"});
  gateway.start();
  feed("caught-in", 0, 10);
  ASSERT_TRUE(inbox->gets(10));
  ASSERT_TRUE(gateway.drains());
  ASSERT_EQ(gateway.command({"pause", "once"}).status, 0);
  feed("caught-in", 10, 10);
  ASSERT_TRUE(gateway.reaches("received", 20));

  cluster->kill(3);
  ASSERT_EQ(gateway.command({"resume", "once"}).status, 0);
  ASSERT_TRUE(inbox->gets("18"));
  EXPECT_TRUE(gateway.linkComesTo("once", "partition 1 of the Kafka topic \"caught\" has no leader"));
  gateway.kill();
  gateway.start();
  feed("caught-in", 20, 10);
  ASSERT_TRUE(inbox->gets("28"));

  cluster->start({3});
  ASSERT_TRUE(inbox->gets("29"));
  for (const int partition : {0, 1}) EXPECT_EQ(bodiesIn(*inbox, partition), everyOther(partition, 30));
}

}  // namespace
}  // namespace topicbridge::test
