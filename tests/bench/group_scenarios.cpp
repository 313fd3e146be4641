#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <numeric>
#include <optional>

#include "tests/bench/kafka_load.h"
#include "tests/bench/scenarios.h"
#include "tests/brokers/mosquitto.h"
#include "tests/support/gateway_process.h"

namespace topicbridge::bench {
namespace {

using test::GatewayProcess;
using test::Kafka;

enum class From : std::uint8_t { kafkaTopic, mqttTopic };

constexpr int sourcePartitions = 12;
constexpr const char* lost = "Lost";
constexpr const char* longestPause = "Longest pause s";

// A source broker, members with `buffer: none`, and the Kafka topic that they write.
class Fleet {
 public:
  Fleet(Kafka& kafka, From from, std::string keysOfSource = "", std::string keysOfGroup = "")
      : kafka_(kafka),
        keysOfSource_(std::move(keysOfSource)),
        keysOfGroup_(std::move(keysOfGroup)),
        ledger_(usualBody, from == From::kafkaTopic ? sourcePartitions : 1) {
    kafka.createTopic(target_);
    reader_ = readTopic(kafka.address(), target_, Kafka::partitions, ledger_);
    if (from == From::kafkaTopic) {
      kafka.createTopic(name_, {}, sourcePartitions);
      topicFeed_.emplace(kafka.address(), name_, sourcePartitions, usualBody);
    } else {
      mqttFeed_.emplace(usualBody, ledger_)
          .dialSource(mosquitto_.emplace(test::Mosquitto::longQueues).port());
    }
  }

  // `electorate` is the URL of a further Kafka link, `k`.
  GatewayProcess& join(const std::string& electorate = "") {
    std::vector links{
        mosquitto_ ? mosquitto_->link("a", ", driver: pipelined" + keysOfSource_) : kafka_.link("a"),
        kafka_.link("b")};
    if (!electorate.empty()) links.push_back(fmt::format("k: {{url: '{}'}}", electorate));
    const std::string topics = mosquitto_ ? "bench/#, to_address: " + target_ : name_ + ", as: " + target_;
    GatewayProcess& member = members.emplace_back(gatewayProgram());
    member.configure(links, {"name: m, from: a, to: b, buffer: none, topic: " + topics},
                     fmt::format("group: {}\n{}", name_, keysOfGroup_));
    member.launch();
    return member;
  }

  // Publishes at up to that rate, and no further than `total`, until `done`.
  void flow(double perSecond, std::uint64_t total, const std::function<bool()>& done) {
    constexpr std::uint64_t mostUnderWay = 100'000;
    constexpr Seconds stallTimeout(60);
    const Clock::time_point start = Clock::now();
    const std::uint64_t first = sent();
    Clock::time_point arrivalAt = start;
    for (std::uint64_t arrived = ledger_.arrived(); !done();) {
      const double due = perSecond * Seconds(Clock::now() - start).count();
      publishUpTo(std::min({total, first + static_cast<std::uint64_t>(due), arrived + mostUnderWay}));
      const Seconds pause = Clock::now() - arrivalAt;
      longestPause_ = std::max(longestPause_, pause);
      if (pause > stallTimeout) return;
      if (std::exchange(arrived, ledger_.arrived()) != arrived) arrivalAt = Clock::now();
    }
  }
  void flowUntilArrived(double perSecond, std::uint64_t total, std::uint64_t arrived) {
    flow(perSecond, total, [&] { return ledger_.arrived() >= arrived; });
  }

  // Until a trickle of messages is spread over that many members.
  void awaitSharing(size_t sharing) {
    for (const GatewayProcess& member : members) {
      if (!test::eventually([&] { return member.ready(); })) throw std::runtime_error(member.log());
    }
    const bool shared = test::eventually([&] {
      const std::vector<double> before = deliveries();
      const std::uint64_t total = sent() + 120;
      flowUntilArrived(10'000, total, total);
      const std::vector<double> after = deliveries();
      return std::inner_product(before.begin(), before.end(), after.begin(), size_t{0}, std::plus(),
                                std::less()) == sharing;
    });
    if (!shared) throw std::runtime_error("the members do not share the traffic");
    longestPause_ = {};
  }

  [[nodiscard]] std::vector<double> deliveries() const {
    std::vector<double> counts;
    for (const GatewayProcess& member : members)
      counts.push_back(static_cast<double>(member.counter("delivered")));
    return counts;
  }
  Seconds cpuTime() {
    Seconds sum{};
    for (GatewayProcess& member : members) sum += member.process().cpuTime();
    return sum;
  }
  [[nodiscard]] std::uint64_t sent() const { return mqttFeed_ ? mqttFeed_->sent() : topicFeed_->sent(); }

  // Ends the reading. Members may repeat and, on a shared subscription, reorder; only a loss is a fault.
  Figures outcome() {
    reader_ = {};
    const auto count = [](std::uint64_t number) { return static_cast<double>(number); };
    return {{{"Sent", count(sent())},
             {lost, count(sent() - ledger_.arrived())},
             {"Duplicated", count(ledger_.duplicated())},
             {"Out of order", count(ledger_.reordered())},
             {longestPause, longestPause_.count()}},
            ledger_.arrived() == sent() ? "" : ledger_.faults(sent())};
  }

 private:
  void publishUpTo(std::uint64_t total) {
    if (topicFeed_) {
      topicFeed_->publishUpTo(total);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    } else {
      mqttFeed_->step(total);
    }
  }

  Kafka& kafka_;
  std::string keysOfSource_;
  std::string keysOfGroup_;
  const std::string name_ = test::uniqueRoot();
  const std::string target_ = test::uniqueRoot();
  Ledger ledger_;
  std::jthread reader_;
  std::optional<test::Mosquitto> mosquitto_;
  std::optional<MqttLoad> mqttFeed_;
  std::optional<TopicFeed> topicFeed_;
  Seconds longestPause_{};

 public:
  std::list<GatewayProcess> members;  // Last, so that they end before their brokers.
};

const char* nameOf(From from) { return from == From::kafkaTopic ? "Kafka" : "MQTT"; }

Figures shareOfLoad(Kafka& kafka, From from, size_t size) {
  constexpr double unpaced = 1e9;
  const std::uint64_t count = from == From::kafkaTopic ? 600'000 : 100'000;
  Fleet fleet(kafka, from);
  while (fleet.members.size() < size) fleet.join();
  fleet.awaitSharing(size);
  const std::vector<double> before = fleet.deliveries();
  const Seconds cpuBefore = fleet.cpuTime();
  const Clock::time_point start = Clock::now();
  const std::uint64_t total = fleet.sent() + count;
  fleet.flowUntilArrived(unpaced, total, total);
  const Seconds took = Clock::now() - start;
  const Seconds cpuUsed = fleet.cpuTime() - cpuBefore;

  const auto messages = static_cast<double>(count);
  std::vector<double> shares = fleet.deliveries();
  std::ranges::transform(shares, before, shares.begin(),
                         [&](double now, double then) { return 100 * (now - then) / messages; });
  return {{{rate, messages / took.count()},
           {cpu, 1e6 * cpuUsed.count() / messages},
           {"Smallest share %", std::ranges::min(shares)},
           {"Largest share %", std::ranges::max(shares)}},
          fleet.outcome().faults};
}

// The pace keeps messages coming while the group changes.
Figures underChurn(Kafka& kafka, From from) {
  constexpr std::uint64_t total = 1'000'000;
  constexpr double pace = 40'000;
  Fleet fleet(kafka, from);
  while (fleet.members.size() < 3) fleet.join();
  fleet.awaitSharing(3);
  fleet.flowUntilArrived(pace, total, total / 4);
  fleet.members.pop_front();
  fleet.flowUntilArrived(pace, total, total / 2);
  const GatewayProcess& newcomer = fleet.join();
  fleet.flowUntilArrived(pace, total, total);
  Figures figures = fleet.outcome();
  figures.values.emplace_back("By the newcomer", static_cast<double>(newcomer.counter("delivered")));
  return figures;
}

Figures takeover(Kafka& kafka, bool onlyCutOff) {
  constexpr double pace = 2000;
  const auto relay = kafka.relay();
  Fleet fleet(kafka, From::mqttTopic, ", profile: ibm-mq", "standby: k");
  GatewayProcess& active = fleet.join(kafka.relayedUrl());
  if (!active.linkComesTo("a", "up")) throw std::runtime_error(active.log());
  const GatewayProcess& standby = fleet.join(kafka.url());
  fleet.awaitSharing(1);
  fleet.flowUntilArrived(pace, UINT64_MAX, fleet.sent() + 4000);

  const Clock::time_point struck = Clock::now();
  onlyCutOff ? relay->signal(SIGSTOP) : active.kill();
  fleet.flow(pace, UINT64_MAX, [&] { return standby.counter("delivered") > 0; });
  const Seconds took = Clock::now() - struck;
  const std::uint64_t total = fleet.sent() + 2000;
  fleet.flowUntilArrived(pace, total, total);
  Figures figures = fleet.outcome();
  figures.values.emplace_back("Takeover s", took.count());
  return figures;
}

}  // namespace

void groupSizes(Report& report) {
  const auto kafka = startKafka();
  for (const From from : {From::kafkaTopic, From::mqttTopic}) {
    std::vector<Entry> entries;
    for (const size_t size : {1, 2, 4})
      entries.push_back(
          {fmt::format("topicbridge × {}", size), [&, size] { return shareOfLoad(*kafka, from, size); }});
    const Results results = report.compare(fmt::format("A group, from {} to Kafka", nameOf(from)), entries);
    report.atMost(fmt::format("A group of 4, from {}: CPU / that of one member", nameOf(from)),
                  results.ratio(entries.back().name, entries.front().name, cpu), 1.5);
  }
}

void groupChurn(Report& report) {
  const auto kafka = startKafka();
  std::vector<Entry> entries;
  for (const From from : {From::kafkaTopic, From::mqttTopic})
    entries.push_back(
        {fmt::format("topicbridge, from {}", nameOf(from)), [&, from] { return underChurn(*kafka, from); }});
  report.compare("Three members, of which one vanishes, and a fourth that joins", entries);
}

void standbyTakeover(Report& report) {
  const auto kafka = startKafka();
  const std::vector<Entry> entries{{"topicbridge, killed", [&] { return takeover(*kafka, false); }},
                                   {"topicbridge, cut off", [&] { return takeover(*kafka, true); }}};
  const Results results = report.compare("A standby takes over from the active member", entries);
  for (const Entry& entry : entries)
    report.atMost("Seconds to take over: " + entry.name, results.median(entry.name, "Takeover s"), 15);
}

}  // namespace topicbridge::bench
