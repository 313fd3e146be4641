#include <fmt/format.h>

#include "tests/bench/amqp_load.h"
#include "tests/bench/scenarios.h"
#include "tests/brokers/amqp_servers.h"

namespace topicbridge::bench {

void mqttToAmqp(Report& report) {
  constexpr size_t window = 5000;
  if (!test::Kafka::available(test::artemisJars))
    throw std::runtime_error("Artemis's jars are missing; scripts/bench fetches them");
  const test::Artemis artemis(false);
  int queues = 0;
  const auto measure = [&](const Contender& contender) {
    const std::string queue = fmt::format("bench{}", ++queues);
    Ledger ledger(usualBody, 1);
    const std::jthread reader = readQueue(artemis.port(), queue, usualBody, ledger);
    MqttLoad load(usualBody, ledger);
    const std::uint16_t port = test::freePort();
    load.serveSource(port);
    Running running;
    contender.start({std::to_string(port), artemis.url(), queue}, running);
    return measureFlow(load, ledger, running, window, Seconds(std::max(contender.warmUpSeconds, 5.0)));
  };
  const auto alone = [&] {
    const std::string queue = fmt::format("bench{}", ++queues);
    Ledger ledger(usualBody, 1);
    std::atomic<std::uint64_t> sent = 0;
    const std::jthread reader = readQueue(artemis.port(), queue, usualBody, ledger);
    const std::jthread feeder = feedQueue(artemis.port(), queue, usualBody, ledger, window, sent);
    // The first round also lets the broker's code be compiled.
    std::this_thread::sleep_for(Seconds(queues == 1 ? 20 : 5));
    const std::uint64_t before = ledger.arrived();
    constexpr Seconds measured(3);
    std::this_thread::sleep_for(measured);
    return Figures{{{rate, static_cast<double>(ledger.arrived() - before) / measured.count()}}};
  };
  std::vector<Entry> entries =
      entriesOf({gatewayIntoAmqp(true), gatewayIntoAmqp(false), camelIntoAmqp()}, measure);
  entries.insert(entries.begin(), {"Artemis, fed directly", alone});
  const char* const title = "MQTT to AMQP";
  const Results results = report.compare(title, entries);
  report.plot(title, results);
  report.atLeast("MQTT to AMQP: pipelined rate / Camel's", results.ratio("topicbridge", "Apache Camel", rate),
                 2);
}

}  // namespace topicbridge::bench
