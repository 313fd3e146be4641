#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <fstream>
#include <iostream>

#include "mappings/text/units.h"
#include "tests/bench/scenarios.h"

namespace topicbridge::bench {
namespace {

int run(int argc, char** argv) {
  const std::vector<std::pair<std::string, void (*)(Report&)>> scenarios{
      {"ceiling", mqttCeiling},
      {"brokers", betweenMosquittos},
      {"flashmq", [](Report& report) { betweenFlashMqs(report, usualBody, 2000); }},
      {"flashmq-4k", [](Report& report) { betweenFlashMqs(report, 4 * kibibyte, 2000); }},
      {"flashmq-64k", [](Report& report) { betweenFlashMqs(report, 64 * kibibyte, 256); }},
      {"flashmq-1m", [](Report& report) { betweenFlashMqs(report, mebibyte, 32); }},
      {"kafka", kafkaToKafka},
      {"mqtt-kafka", mqttToKafka},
      {"shaping", shaping},
      {"mqtt-amqp", mqttToAmqp},
      {"sizes", bodySizes},
      {"latency", latency},
      {"mappings", manyMappings},
      {"backlog", backlog},
      {"keep", keeping},
      {"find", searching},
      {"fan-out", fanOut},
      {"subscriptions", manySubscriptions},
      {"deep-queue", deepQueue},
      {"jms-one", jmsToOne},
      {"jms-ten", jmsToTen},
      {"jms-connections", jmsConnections},
      {"jms-stalled", jmsStalled},
      {"jms-artemis", jmsLinksOnArtemis},
      {"jms-liberty", jmsLinksOnLiberty},
      {"group-sizes", groupSizes},
      {"group-churn", groupChurn},
      {"standby", standbyTakeover},
      {"idle", idle}};
  std::vector<std::string> names;
  names.reserve(scenarios.size());
  for (const auto& [name, scenario] : scenarios) names.push_back(name);

  CLI::App app("Measures topicbridge against other bridges, and prints Markdown.", "scripts/bench");
  std::vector<std::string> chosen;
  int rounds = 3;
  std::string chart;
  std::string baseline;
  app.add_option("SCENARIO", chosen, "By default, all")->check(CLI::IsMember(names));
  app.add_option("--rounds", rounds, "Runs of each contender")
      ->check(CLI::Range(1, 99))
      ->capture_default_str();
  app.add_option("--chart", chart, "Also draw the rates in this SVG file");
  app.add_option("--baseline", baseline,
                 "Compare with this other build of topicbridge, in place of the peers")
      ->check(CLI::ExistingFile);
  CLI11_PARSE(app, argc, argv);

  Report report(rounds, baseline);
  for (const auto& [name, scenario] : scenarios) {
    if (chosen.empty() || std::ranges::count(chosen, name) > 0) scenario(report);
  }
  if (baseline.empty()) report.printTargets();
  if (!chart.empty()) std::ofstream(chart) << report.chart();
  return report.sawFaults() ? 1 : 0;
}

}  // namespace
}  // namespace topicbridge::bench

int main(int argc, char** argv) {
  try {
    return topicbridge::bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
