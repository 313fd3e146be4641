#include <boost/json.hpp>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>

#include "tests/brokers/kafka.h"
#include "tests/brokers/mosquitto.h"
#include "tests/support/gateway_process.h"

namespace topicbridge::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

const std::string shapedReadings =
    "name: readings, from: plant, to: events, topic: 'plant/+/+/temp', names: [site, device], selector: "
    "'$.celsius > 80', "
    "to_address: 'readings.{site}', key: '{device}', set: {site: '{site}', JMSCorrelationID: "
    "'{$.order.id}'}, "
    "remove: [operator, 'x-*']";
const std::string shapedCommands =
    "name: commands, from: events, to: plant, from_address: commands, topic: '#', to_topic: "
    "'devices/{key}/cmd', "
    "retain: false, max_rate: 200/s";

class KafkaShaping : public testing::Test {
 protected:
  void SetUp() override { REQUIRE_KAFKA(); }
  void run(const std::vector<std::string>& mappings) {
    gateway.configure({mqtt.link("plant"), Kafka::shared().link("events")}, mappings);
    gateway.start();
  }

  Mosquitto mqtt;
  GatewayProcess gateway;
};

TEST_F(KafkaShaping, ReadingsGoToTheirSitesTopicAndCommandsComeBack) {
  Kafka& kafka = Kafka::shared();
  kafka.createTopic("commands");
  const auto records = kafka.listen({"readings/berlin"});
  const auto devices = mqtt.listen({"devices/#"});
  run({shapedReadings, shapedCommands});
  const std::string hot = R"({"celsius": 91, "order": {"id": "A-7"}})";
  mqtt.publish({{"plant/berlin/d1/temp", R"({"celsius": 20})"},
                {"plant/berlin/d1/temp", "hot"},
                {"plant/berlin.x/d1/temp", hot},
                {"plant/berlin/d1/temp", hot, {{"operator", "o"}, {"x-trace", "t"}, {"unit", "C"}}}});
  kafka.publish({{.topic = "commands", .body = "steered", .key = "d2/cmd/x", .partition = 0},
                 {.topic = "commands", .body = "stop", .key = "d1", .partition = 0}});

  ASSERT_TRUE(records->gets(1) && devices->gets(1) && gateway.drains());
  const Sample record = records->all().at(0);
  EXPECT_EQ(record.body, hot);
  EXPECT_EQ(record.key, "d1");
  EXPECT_EQ(record.property("tb_correlation_id"), "A-7");
  EXPECT_THAT(record.usersProperties(), ElementsAre(Pair("unit", "C"), Pair("site", "berlin")));
  EXPECT_THAT(devices->lines(), ElementsAre("devices/d1/cmd=stop"));
  EXPECT_EQ(gateway.counter("delivered"), 2);
  EXPECT_EQ(gateway.counter("dead_lettered"), 2);
  EXPECT_EQ(gateway.counter("selector_unknown/not_json"), 1);
  EXPECT_THAT(gateway.ask("GET", "/metrics").body,
              HasSubstr("topicbridge_selector_unknown_total{reason=\"not_json\"} 1"));
  EXPECT_TRUE(gateway.countersAddUp());
}

TEST_F(KafkaShaping, ASparkplugNodesBirthStaysAheadOfItsData) {
  const auto records = Kafka::shared().listen({"sparkplug"});
  const std::string keys =
      "from: plant, to: events, names: [group, node], to_address: sparkplug, key: '{group}/{node}'";
  run({"name: births, topic: spBv1.0/+/NBIRTH/+, max_rate: 500/s, " + keys,
       "name: data, topic: spBv1.0/+/NDATA/+, " + keys});
  std::vector<Sample> sent;
  for (size_t number = 0; number < 50; ++number) {
    for (int node = 0; node < 8; ++node)
      sent.push_back({fmt::format("spBv1.0/g/{}/n{}", number % 5 == 0 ? "NBIRTH" : "NDATA", node),
                      std::to_string(number)});
  }
  mqtt.publish(sent);
  ASSERT_TRUE(records->gets(sent.size()));
  std::map<std::string, std::vector<std::string>> bodiesOfKey;
  for (const Sample& record : records->all())
    bodiesOfKey[record.key.value_or("")].push_back(record.body.value_or(""));
  EXPECT_EQ(bodiesOfKey.size(), 8);
  for (const auto& [key, bodies] : bodiesOfKey) EXPECT_EQ(bodies, numbers(50)) << key;
}

// The commands for a user's CI, which need neither brokers nor secrets.
class OfflineCommands : public testing::Test {
 protected:
  void SetUp() override { configure({shapedReadings, shapedCommands}); }
  void configure(const std::vector<std::string>& mappings) {
    gateway.configure({"plant: {url: 'mqtt://127.0.0.1:1', username: u, password: '${TOPICBRIDGE_UNSET}'}",
                       "events: {url: 'kafka://127.0.0.1:2'}"},
                      mappings);
  }
  [[nodiscard]] Result runCases(const std::string& cases) const {
    return gateway.command({"test", gateway.folder().write("cases.yaml", cases), "--junit", report()});
  }
  [[nodiscard]] std::string report() const { return gateway.folder().path() / "report.xml"; }

  const std::string hot =
      R"(from: plant, topic: plant/7/d1/temp, body: '{"celsius": 91, "order": {"id": "A-7"}}')";
  GatewayProcess gateway;
};

TEST_F(OfflineCommands, TestShowsEachDifferenceAndWritesJunit) {
  const std::string passing = "- {name: right, " + hot +
                              ", properties: {operator: o}, expect: [{link: events, "
                              "address: readings.7, key: d1, properties: {site: '7', operator: null}}]}\n";
  EXPECT_EQ(runCases(passing).status, 0);
  const Result result =
      runCases(passing + "- {name: '<wrong & \"odd\">', " + hot +
               ", expect: [{link: events, key: d2, properties: {site: 7}}]}\n"
               "- {name: surplus, " +
               hot +
               ", expect: []}\n"
               "- {name: cold, from: plant, topic: plant/7/d1/temp, body: '{}', expect: [{link: events}]}\n"
               "- {name: keyless, from: events, address: commands, expect: [{link: plant}]}\n");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(
      result.out,
      AllOf(HasSubstr("ok    right\n"), HasSubstr("cases.yaml:2)"), HasSubstr("key: expected 'd2', got 'd1'"),
            HasSubstr("property site: expected 7, got '7'"),
            HasSubstr("unexpected: readings sends a copy to events at readings.7"),
            HasSubstr("its body has no $.celsius"),
            HasSubstr("got a dead letter: `to_topic` cannot be filled"), HasSubstr("1 passed, 4 failed.")));
  const Result parsed = runCommand({"python3", "-c",
                                    "import sys, xml.etree.ElementTree as tree\n"
                                    "suite = tree.parse(sys.argv[1]).find('testsuite')\n"
                                    "print(suite.get('tests'), suite.get('failures'), suite[1].get('name'), "
                                    "len(suite[0]), suite[1][0].tag)",
                                    report()});
  EXPECT_EQ(parsed.out, "5 4 <wrong & \"odd\"> 0 failure\n") << parsed.err;
}

TEST_F(OfflineCommands, ACaseThatCouldPassByMistakeIsRefused) {
  for (const auto& [cases, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"", "not a list of cases"},
           {"[]", "not a list of cases"},
           {"- {name: n, " + hot + "}", "`expect` is missing"},
           {"- {name: n, " + hot + ", expect: }", "write [] for none"},
           {"- {name: n, " + hot + ", expect: [{link: events, adress: x}]}", "write `address`"},
           {"- {name: n, from: plnat, topic: x, expect: []}", "write `plant`"},
           {"- {name: n, from: plant, expect: []}", "`topic` is missing"}}) {
    const Result result = runCases(cases);
    EXPECT_EQ(result.status, 1) << cases;
    EXPECT_THAT(result.err, HasSubstr(complaint));
  }
}

TEST_F(OfflineCommands, CheckCanBeStrictAndPrintJsonWithoutTheSecrets) {
  EXPECT_EQ(gateway.command({"check"}).status, 1);
  EXPECT_EQ(gateway.command({"check", "--no-secrets", "--strict"}).status, 0);
  configure({"name: m, from: plant, to: events, topic: x, selector: 'temp > 1'"});
  EXPECT_EQ(gateway.command({"check", "--no-secrets"}).status, 0);
  EXPECT_THAT(gateway.command({"check", "--no-secrets", "--strict"}).err,
              HasSubstr("1 warning, which --strict"));
  const Result strict = gateway.command({"check", "--no-secrets", "--strict", "--json"});
  EXPECT_EQ(strict.status, 1);
  const boost::json::value result = boost::json::parse(strict.out);
  EXPECT_EQ(result.at("ok"), false);
  EXPECT_EQ(result.at("problems").at(0).at("severity"), "warning");
  EXPECT_THAT(std::string(result.at("problems").at(0).at("fix").as_string()), HasSubstr("$.temp"));
}

}  // namespace
}  // namespace topicbridge::test
