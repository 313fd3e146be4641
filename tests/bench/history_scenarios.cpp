// What `keep` costs, and how fast its history is searched.

#include <boost/json.hpp>
#include <fmt/format.h>

#include "tests/bench/mqtt_rig.h"

namespace topicbridge::bench {
namespace {

constexpr std::uint64_t keptCount = 10'000'000;
constexpr const char* byCorrelationId = "By correlation id, s";
constexpr const char* byId = "By id, s";

Figures correlatedFlowOf(const Contender& contender, size_t bodyBytes) {
  Rig rig(bodyBytes);
  rig.load.addCorrelationIds();
  rig.openTarget();
  contender.start(rig.ends(), rig.running);
  return measureFlow(rig.load, rig.ledger, rig.running, windowFor(bodyBytes),
                     Seconds(contender.warmUpSeconds));
}

// Runs the command to its end, and returns its seconds and the one copy that it must find.
std::pair<double, boost::json::value> timeSearch(Rig& rig, const std::string& flag,
                                                 const std::string& value) {
  const Clock::time_point start = Clock::now();
  const test::Result result = rig.running.gateway().command({"find", flag, value, "--json"});
  const double seconds = Seconds(Clock::now() - start).count();
  if (test::countOf(result.out, "\n") != 1)
    throw std::runtime_error("find printed: " + result.out + result.err);
  return {seconds, boost::json::parse(result.out)};
}

Figures searchAfterKill() {
  Rig rig(usualBody);
  rig.load.addCorrelationIds();
  rig.openTarget();
  rig.configure({"topic: bench/#, keep: 24h"});
  rig.startUntil("ready:");
  rig.load.run([&] { return std::min(keptCount, rig.ledger.arrived() + windowFor(usualBody)); },
               [&] { return rig.ledger.arrived() == keptCount; });
  Figures figures{.faults = rig.ledger.faults(keptCount)};
  const double peakFilling = mebibytes(rig.running.process().peakBytes());
  rig.running.gateway().kill();
  const double ready = rig.startUntil("ready:");
  const auto [first, copy] =
      timeSearch(rig, "--correlation-id", MqttLoad::correlationIdOf(keptCount / 10 * 9));
  const double second = timeSearch(rig, "--id", std::string(copy.at("id").as_string())).first;
  figures.values = {{byCorrelationId, first},
                    {byId, second},
                    {memory, std::max(peakFilling, mebibytes(rig.running.process().peakBytes()))},
                    {"Ready s", ready}};
  return figures;
}

}  // namespace

void judgeKeeping(Report& report, const std::string& title, const Results& results) {
  const std::string plain = gatewayOnMqtt("pipelined").name;
  report.atLeast(title + ": rate with a growing history / without",
                 results.ratio(gatewayThatBeginsToKeep().name, plain, rate), 0.85);
  report.atLeast(title + ": rate with an expiring history / without",
                 results.ratio(gatewayThatKeeps().name, plain, rate), 0.85);
}

void keeping(Report& report) {
  const std::vector<Contender> contenders{gatewayOnMqtt("pipelined"), gatewayThatKeeps(),
                                          gatewayThatBeginsToKeep()};
  for (const size_t bytes : {usualBody, 4 * kibibyte}) {
    const std::string title = fmt::format("Keeping {}, between minimal brokers", formatSize(bytes));
    const auto measure = [bytes](const Contender& one) { return correlatedFlowOf(one, bytes); };
    judgeKeeping(report, title, report.compare(title, entriesOf(contenders, measure)));
  }
}

void searching(Report& report) {
  const std::string name = "topicbridge";
  const Results results =
      report.compare("Finding one of 10 million kept messages after SIGKILL", {{name, searchAfterKill}});
  report.atMost("Find: seconds by correlation id", results.median(name, byCorrelationId), 1);
  report.atMost("Find: seconds by id", results.median(name, byId), 1);
  report.atMost("Find: peak MiB", results.median(name, memory), 64);
}

}  // namespace topicbridge::bench
