// Logs that are damaged or cut on the broker's disk, and mirrors.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>

#include "tests/brokers/kafka.h"
#include "tests/brokers/mosquitto.h"
#include "tests/support/gateway_process.h"

namespace topicbridge::test {
namespace {

class KafkaLog : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_KAFKA();
    kafka = &Kafka::shared();
  }

  static std::vector<Sample> named(const std::string& topic, const char* prefix, size_t count) {
    std::vector<Sample> samples = numbered(topic, count);
    for (Sample& sample : samples) sample.body = prefix + sample.body.value_or("");
    return samples;
  }
  static std::vector<std::string> bodiesOf(const std::vector<Sample>& samples) {
    std::vector<std::string> bodies;
    bodies.reserve(samples.size());
    for (const Sample& sample : samples) bodies.push_back(sample.body.value_or(""));
    return bodies;
  }

  Kafka* kafka = nullptr;
  Mosquitto mqtt;
  GatewayProcess gateway;
};

TEST_F(KafkaLog, ADamagedRecordIsNeverForwardedAndItsPartitionWaitsAlone) {
  for (const char* body : {"before", "amount=100", "after"}) kafka->send({"damaged", body});
  const std::filesystem::path file = kafka->segmentOf("damaged");
  const auto place = static_cast<std::streamoff>(contentsOf(file).find("amount=100") + 7);
  const auto overwrite = [&](char digit) {
    std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(place).put(digit);
  };
  overwrite('9');
  const auto inbox = mqtt.listen({"damaged"});
  gateway.configure({kafka->link("k"), mqtt.link("m")},
                    {"name: in, from: k, to: m, topic: damaged, start: earliest"});
  gateway.start();

  ASSERT_TRUE(gateway.linkComesTo(
      "k",
      "degraded: reading is blocked: partition 0 of the Kafka topic \"damaged\" is damaged at offset 1"));
  kafka->publish({{.topic = "damaged", .body = "elsewhere", .partition = 1}});
  ASSERT_TRUE(inbox->gets("elsewhere"));
  EXPECT_THAT(inbox->bodies(), testing::ElementsAre("before", "elsewhere"));

  overwrite('1');
  ASSERT_TRUE(inbox->gets("after"));
  EXPECT_THAT(inbox->bodies(), testing::ElementsAre("before", "elsewhere", "amount=100", "after"));
  EXPECT_TRUE(gateway.linkComesTo("k", "up"));
}

TEST_F(KafkaLog, AfterALostTailNothingNewIsSkippedAndLittleIsRepeated) {
  struct Cut {
    std::string topic;
    size_t lost;
    size_t writtenFirst;  // Before the gateway is back.
    bool wasRead = true;  // Otherwise its route has started at the end.
    std::uintmax_t keptBytes = 0;
  };
  std::vector<Cut> cuts{{"cut/short", 5, 0}, {"cut/grown", 5, 10},   {"cut/level", 5, 5},
                        {"cut/last", 5, 4},  {"cut/deep", 100, 150}, {"cut/unread", 5, 10, false}};
  const auto fill = [&](Cut& cut) {
    kafka->publish(numbered(cut.topic, 500 - cut.lost));
    cut.keptBytes = std::filesystem::file_size(kafka->segmentOf(cut.topic));
    kafka->publish(named(cut.topic, "lost", cut.lost));
  };
  for (const Cut& cut : cuts) kafka->createTopic(cut.topic);
  fill(cuts.back());
  const auto inbox = mqtt.listen({"cut/#"});
  gateway.configure({kafka->link("k"), mqtt.link("m", ", qos: 2")},
                    {"name: in, from: k, to: m, topic: 'cut/#', delivery: exactly-once"});
  gateway.start();
  for (Cut& cut : cuts) {
    if (!cut.wasRead) continue;
    fill(cut);
    ASSERT_TRUE(eventually([&] { return inbox->bodies(cut.topic).size() == 500; }));
  }
  ASSERT_TRUE(gateway.drains());
  ASSERT_EQ(gateway.stop(), 0);
  kafka->stop();
  for (const Cut& cut : cuts) kafka->cutLog(cut.topic, cut.keptBytes);
  kafka->start();
  for (const Cut& cut : cuts) kafka->publish(named(cut.topic, "new", cut.writtenFirst));
  gateway.start();

  for (const Cut& cut : cuts) {
    SCOPED_TRACE(cut.topic);
    ASSERT_TRUE(gateway.logs(fmt::format("\"cut.{}\" has lost records", cut.topic.substr(4))));
    kafka->send({cut.topic, "end"});
    ASSERT_TRUE(eventually([&] { return std::ranges::count(inbox->bodies(cut.topic), "end") > 0; }));
    std::vector<std::string> got = inbox->bodies(cut.topic);
    got.erase(got.begin(), got.begin() + (cut.wasRead ? 500 : 0));
    std::vector<std::string> wanted = bodiesOf(named(cut.topic, "new", cut.writtenFirst));
    wanted.emplace_back("end");
    ASSERT_GE(got.size(), wanted.size());
    const size_t repeats = got.size() - wanted.size();
    EXPECT_LE(repeats, cut.lost < 16 ? 0 : cut.lost);
    EXPECT_EQ(std::vector(got.begin() + static_cast<long>(repeats), got.end()), wanted);
  }
}

TEST_F(KafkaLog, AMirrorKeepsPartitionsWhereTheCountsAreEqualAndElseKeepsKeysTogether) {
  kafka->createTopic("placed", {}, 6);
  kafka->createTopic("placed-equal", {}, 6);
  const auto fewer = kafka->listen({"placed-fewer"});
  const auto equal = kafka->join("placed-reader", "placed-equal");
  std::vector<Sample> sent = numbered("placed", 66);
  for (size_t at = 0; at < sent.size(); ++at) {
    if (at < 60) sent[at].key = fmt::format("key{}", at % 5);
    sent[at].partition = static_cast<int>(at % 6);
  }
  kafka->publish(sent);
  gateway.configure({kafka->link("a"), kafka->link("b")},
                    {"name: equal, from: a, to: b, topic: placed, as: placed-equal, start: earliest",
                     "name: fewer, from: a, to: b, topic: placed, as: placed-fewer, start: earliest"});
  gateway.start();

  ASSERT_TRUE(equal->gets(sent.size()));
  for (const Sample& got : equal->all()) EXPECT_EQ(got.partition, std::stoi(got.body.value_or("")) % 6);
  ASSERT_TRUE(fewer->gets(sent.size()));
  std::map<std::string, int> partitionOfKey;
  for (const Sample& got : fewer->all()) {
    if (!got.key) continue;
    EXPECT_EQ(partitionOfKey.try_emplace(*got.key, got.partition).first->second, got.partition);
  }
}

TEST_F(KafkaLog, AMirrorCompressesARecordThatFitsOnlySo) {
  std::string large;
  for (size_t line = 0; large.size() < 2'000'000; ++line)
    large += fmt::format("{{\"account\": {}, \"amount\": 100}}\n", line);
  std::vector<Sample> sent = numbered("packed", 20);
  sent[5].body = sent[12].body = large;
  kafka->publishWith(sent, {{"compression.type", "zstd"}, {"message.max.bytes", "4000000"}});
  const auto inbox = kafka->listen({"packed-copy", "packed-once"});
  gateway.configure({kafka->link("a"), kafka->link("b"), kafka->link("c")},
                    {"name: copy, from: a, to: b, topic: packed, as: packed-copy, start: earliest",
                     "name: once, from: a, to: c, topic: packed, as: packed-once, start: earliest, delivery: "
                     "exactly-once"});
  gateway.start();

  ASSERT_TRUE(inbox->gets(2 * sent.size()));
  for (const char* topic : {"packed-copy", "packed-once"})
    EXPECT_TRUE(inbox->bodies(topic) == bodiesOf(sent)) << topic;
  EXPECT_EQ(gateway.counter("dead_lettered"), 0);
}

}  // namespace
}  // namespace topicbridge::test
