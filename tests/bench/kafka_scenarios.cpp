#include <fmt/format.h>

#include "tests/bench/kafka_load.h"
#include "tests/bench/scenarios.h"
#include "tests/brokers/kafka.h"
#include "tests/brokers/mosquitto.h"

namespace topicbridge::bench {
namespace {

using test::Kafka;

const std::string topic = "bench";
// Wide enough that a producer's and the reader's waits for full batches are not what is measured.
constexpr size_t wideWindow = 50'000;

// An empty target topic, and a reader of it.
class Target {
 public:
  Target(Kafka& kafka, size_t streams, const std::string& name = topic) : ledger(usualBody, streams) {
    kafka.deleteTopic(name);
    kafka.createTopic(name);
    reader_ = readTopic(kafka.address(), name, Kafka::partitions, ledger);
  }

  Ledger ledger;

 private:
  std::jthread reader_;
};

}  // namespace

// The source holds all its records before the contender starts. The first half is its warm-up.
void kafkaToKafka(Report& report) {
  constexpr std::uint64_t count = 4'000'000;
  const auto source = startKafka();
  const auto destination = startKafka();
  source->createTopic(topic);
  TopicFeed feed(source->address(), topic, Kafka::partitions, usualBody);
  feed.publishUpTo(count);
  feed.flush();
  const auto measure = [&](const Contender& contender) {
    const Target target(*destination, Kafka::partitions);
    Running running;
    contender.start({source->address(), destination->address()}, running);
    const auto reach = [&](std::uint64_t arrived) {
      if (!test::eventually([&] { return target.ledger.arrived() >= arrived; }, std::chrono::minutes(5))) {
        throw std::runtime_error(
            fmt::format("{} stopped at {}:\n{}", contender.name, target.ledger.arrived(), running.log()));
      }
    };
    reach(count / 2);
    const Meter meter(running.process(), target.ledger);
    reach(count);
    Figures figures = meter.figures();
    figures.faults = target.ledger.faults(count);
    return figures;
  };
  // The first contender would otherwise share the cores with the brokers' compilers.
  measure(gatewayOnKafka());
  const char* const title = "Kafka to Kafka";
  const Results results = report.compare(title, entriesOf({gatewayOnKafka(), mirrorMaker()}, measure));
  report.plot(title, results);
  report.atLeast("Kafka to Kafka: rate / MirrorMaker 2's",
                 results.ratio("topicbridge", "MirrorMaker 2", rate), 1.25);
  report.atMost("Kafka to Kafka: CPU / MirrorMaker 2's", results.ratio("topicbridge", "MirrorMaker 2", cpu),
                0.75);
  report.atMost("Kafka to Kafka: memory / MirrorMaker 2's",
                results.ratio("topicbridge", "MirrorMaker 2", memory), 0.2);
}

void mqttToKafka(Report& report) {
  const auto kafka = startKafka();
  const auto measure = [&](const Contender& contender) {
    Target target(*kafka, 1);
    MqttLoad load(usualBody, target.ledger);
    const std::uint16_t port = test::freePort();
    load.serveSource(port);
    Running running;
    contender.start({std::to_string(port), kafka->address()}, running);
    const bool slow = contender.name.ends_with("paho");
    return measureFlow(load, target.ledger, running, slow ? 2000 : wideWindow,
                       Seconds(std::max(contender.warmUpSeconds, slow ? 1.0 : 5.0)));
  };
  const char* const title = "MQTT to Kafka";
  const Results results = report.compare(
      title, entriesOf({gatewayIntoKafka("pipelined"), camel(), gatewayIntoKafka("paho")}, measure));
  report.plot(title, results);
  report.atLeast("MQTT to Kafka: pipelined rate / Camel's",
                 results.ratio("topicbridge, pipelined", "Apache Camel", rate), 3);
}

// Every reading passes the selector, so that both of the gateway's rows store and send as many messages.
void shaping(Report& report) {
  std::vector<std::string> topics;
  while (topics.size() < 12) topics.push_back(fmt::format("plant/berlin/d{}/temp", topics.size()));
  const auto kafka = startKafka();
  const auto measure = [&](const Contender& contender) {
    Target target(*kafka, topics.size(), "readings.berlin");
    target.ledger.useReadings();
    MqttLoad load(usualBody, target.ledger, topics);
    load.addProperty("operator", "night-shift");
    load.addProperty("x-trace", "4bf92f35");
    const std::uint16_t port = test::freePort();
    load.serveSource(port);
    Running running;
    contender.start({std::to_string(port), kafka->address()}, running);
    return measureFlow(load, target.ledger, running, wideWindow,
                       Seconds(std::max(contender.warmUpSeconds, 5.0)));
  };
  const Results results = report.compare(
      "Shaping JSON readings, from MQTT to Kafka",
      entriesOf({gatewayForReadings(true), gatewayForReadings(false), camelForReadings()}, measure));
  report.atLeast("Shaping: rate / the unshaped rate",
                 results.ratio("topicbridge, shaped", "topicbridge, unshaped", rate), 0.7);
  report.atLeast("Shaping: rate / Camel's",
                 results.ratio("topicbridge, shaped", "Apache Camel, shaped", rate), 3);
}

void idle(Report& report) {
  const auto kafka = startKafka();
  kafka->createTopic(topic);
  const test::Mosquitto mosquitto;
  const auto measure = [&] {
    constexpr Seconds watched(10);
    Running running;
    configureGateway(running, mqttLink(std::to_string(mosquitto.port()), "paho"),
                     fmt::format("{{url: '{}'}}", kafka->url()), {"topic: bench/#, bidirectional: true"})
        .spawn();
    if (!running.gateway().logs("ready:")) throw std::runtime_error(running.log());
    const Seconds before = running.process().cpuTime();
    std::this_thread::sleep_for(watched);
    return Figures{{{"Resident MiB", mebibytes(running.process().residentBytes())},
                    {"CPU %", 100 * ((running.process().cpuTime() - before) / watched)}}};
  };
  const Results results =
      report.compare("Idle, with a two-way mapping between MQTT and Kafka", {{"topicbridge", measure}});
  report.atMost("Idle: resident MiB", results.median("topicbridge", "Resident MiB"), 25);
  report.atMost("Idle: % of one core", results.median("topicbridge", "CPU %"), 0.5);
}

}  // namespace topicbridge::bench
