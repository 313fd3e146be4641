#include <fmt/format.h>

#include <csignal>
#include <thread>
#include <utility>

#include "mappings/text/units.h"
#include "tests/bench/mqtt_rig.h"
#include "tests/brokers/mosquitto.h"

namespace topicbridge::bench {
namespace {

const std::string pipelined = "topicbridge, pipelined";
const std::string paho = "topicbridge, paho";
const std::string mosquitto = "Mosquitto bridge";

Figures ceilingOf(const Contender& contender, size_t bodyBytes) {
  Rig rig(bodyBytes);
  rig.openTarget();
  contender.start(rig.ends(), rig.running);
  return measureFlow(rig.load, rig.ledger, rig.running, windowFor(bodyBytes),
                     Seconds(contender.warmUpSeconds));
}

constexpr size_t latencySamples = 5000;

Figures percentilesOf(const std::vector<double>& seconds) {
  return {{{"p50 ms", 1e3 * percentile(seconds, 0.5)}, {"p99 ms", 1e3 * percentile(seconds, 0.99)}}};
}

Figures latencyOf(const Contender& contender) {
  constexpr std::uint64_t warmUp = 1000;
  Rig rig(usualBody);
  rig.openTarget();
  contender.start(rig.ends(), rig.running);
  rig.load.run([] { return 1; }, [&] { return rig.ledger.arrived() == 1; });
  const Clock::time_point start = Clock::now();
  for (const std::uint64_t count : {warmUp, warmUp + latencySamples}) {
    const auto due = [&] {
      return std::min<std::uint64_t>(count, (Clock::now() - start) / std::chrono::milliseconds(1));
    };
    rig.load.run(due, [&] { return rig.ledger.arrived() == count; });
    rig.ledger.keepLatencies();
  }
  Figures figures = percentilesOf(rig.ledger.latencies());
  figures.faults = rig.ledger.faults(rig.load.sent());
  return figures;
}

constexpr const char* reloadPause = "Pause of a reload, ms";

// The longest time without an arrival, in seconds, from a SIGHUP until a second after it has been applied.
double longestPauseOfReload(Rig& rig) {
  constexpr std::uint64_t underWay = 10;
  rig.running.process().signal(SIGHUP);
  Seconds longest{};
  Clock::time_point arrivalAt = Clock::now();
  Clock::time_point lookAt = arrivalAt;
  Clock::time_point endAt = Clock::time_point::max();
  std::uint64_t arrived = rig.ledger.arrived();
  const auto isOver = [&] {
    const Clock::time_point now = Clock::now();
    longest = std::max<Seconds>(longest, now - arrivalAt);
    if (std::exchange(arrived, rig.ledger.arrived()) != arrived) arrivalAt = now;
    if (now >= lookAt && test::countOf(rig.running.log(), "the config is reloaded") > 0)
      endAt = std::min(endAt, now + std::chrono::seconds(1));
    if (now >= lookAt) lookAt = now + std::chrono::milliseconds(100);
    return now >= endAt;
  };
  rig.load.run([&] { return rig.ledger.arrived() + underWay; }, isOver);
  rig.load.serveUntil([&] { return rig.ledger.arrived() == rig.load.sent(); });
  return longest.count();
}

Figures withMappings(size_t count) {
  std::vector<std::string> topics;
  std::vector<std::string> mappings;
  for (size_t number = 0; number < count; ++number) {
    topics.push_back(fmt::format("bench/{:05}/x", number));
    mappings.push_back(fmt::format("topic: bench/{:05}/+", number));
  }
  Rig rig(usualBody, topics);
  rig.openTarget();
  rig.configure(mappings);
  const Clock::time_point before = Clock::now();
  if (const test::Result result = rig.running.gateway().command({"check"}); result.status != 0)
    throw std::runtime_error("check failed: " + result.out + result.err);
  const double check = Seconds(Clock::now() - before).count();
  const double start = rig.startUntil("ready:");
  Figures figures = measureFlow(rig.load, rig.ledger, rig.running, windowFor(usualBody), Seconds(1));
  mappings.emplace_back("topic: bench/added/+");
  rig.configure(mappings);
  const double pause = longestPauseOfReload(rig);
  figures.values.insert(figures.values.end(),
                        {{"Check s", check}, {"Ready s", start}, {reloadPause, 1e3 * pause}});
  figures.faults = rig.ledger.faults(rig.load.sent());
  return figures;
}

Figures drainOf(std::uint64_t count) {
  Rig rig(usualBody);
  rig.configure({"topic: bench/#"});
  rig.startUntil("(receiving) is up");
  rig.fill(count);
  const double peakFilling = mebibytes(rig.running.process().peakBytes());
  rig.running.gateway().kill();
  rig.openTarget();
  const Clock::time_point start = Clock::now();
  rig.startUntil("(sending) is up");
  const Meter meter(rig.running.process(), rig.ledger);
  // The backlog may be gone before the source is ready.
  Figures figures;
  double ready = 0;
  rig.load.serveUntil([&] {
    if (ready == 0 && rig.running.log().find("ready:") != std::string::npos)
      ready = Seconds(Clock::now() - start).count();
    if (figures.values.empty() && rig.ledger.arrived() == count) figures = meter.figures();
    return ready > 0 && !figures.values.empty();
  });
  figures.values.back().second = std::max(figures.values.back().second, peakFilling);
  figures.values.emplace_back("Ready s", ready);
  figures.faults = rig.ledger.faults(count);
  return figures;
}

Figures bytesWrittenFor(size_t queues) {
  constexpr std::uint64_t count = 20'000;
  std::vector<std::string> mappings;
  mappings.reserve(queues);
  for (size_t number = 0; number < queues; ++number)
    mappings.push_back(fmt::format("topic: bench/+, as: copy/{}/+", number));
  Rig rig(4096);
  rig.configure(mappings);
  rig.startUntil("(receiving) is up");
  const std::uint64_t before = rig.running.process().bytesWritten();
  rig.fill(count);
  return {
      {{"Bytes written each", static_cast<double>(rig.running.process().bytesWritten() - before) / count}}};
}

}  // namespace

void mqttCeiling(Report& report) {
  const char* const title = "MQTT to MQTT, between minimal brokers";
  const Results results = report.compare(
      title, entriesOf({gatewayOnMqtt("pipelined"), mosquittoBridge(), gatewayOnMqtt("paho"), barePaho()},
                       [](const Contender& contender) { return ceilingOf(contender, usualBody); }));
  report.plot(title, results);
  report.atLeast("Ceiling: pipelined rate / Mosquitto bridge's", results.ratio(pipelined, mosquitto, rate),
                 5);
  report.atMost("Ceiling: pipelined CPU µs a message", results.median(pipelined, cpu), 3);
  report.atLeast("Paho rate / bare loop's", results.ratio(paho, "bare Paho loop", rate), 0.8);
}

void betweenMosquittos(Report& report) {
  const auto measure = [](const Contender& contender) {
    // The slower contenders would otherwise make the brokers drop messages.
    const std::string limits = "max_inflight_messages 2000\nmax_queued_messages 0";
    const test::Mosquitto source(limits);
    const test::Mosquitto target(limits);
    Ledger ledger(usualBody, 1);
    MqttLoad load(usualBody, ledger);
    Running running;
    load.dialSource(source.port());
    load.dialTarget(target.port());
    contender.start({std::to_string(source.port()), std::to_string(target.port())}, running);
    load.serveUntil([&] {
      return test::countOf(source.log(), " 1 bench/#") > 0 &&
             test::countOf(target.log(), "load 1 bench/#") > 0;
    });
    // At this rate, a new store takes seconds to make the files that it then reuses.
    return measureFlow(load, ledger, running, windowFor(usualBody),
                       Seconds(std::max(contender.warmUpSeconds, 5.0)));
  };
  const char* const title = "MQTT to MQTT, between two Mosquittos";
  const Results results =
      report.compare(title, entriesOf({gatewayOnMqtt("pipelined"), mosquittoBridge(), gatewayOnMqtt("paho"),
                                       gatewayThatKeeps(), gatewayThatBeginsToKeep()},
                                      measure));
  report.plot(title, results);
  report.atLeast("Between Mosquittos: pipelined rate / Mosquitto bridge's",
                 results.ratio(pipelined, mosquitto, rate), 1);
  report.atMost("Between Mosquittos: pipelined CPU / Mosquitto bridge's",
                results.ratio(pipelined, mosquitto, cpu), 0.25);
  judgeKeeping(report, "Between Mosquittos", results);
}

void bodySizes(Report& report) {
  for (const size_t bytes : {smallestBody, 4 * kibibyte, mebibyte}) {
    report.compare(fmt::format("Bodies of {}, between minimal brokers", formatSize(bytes)),
                   entriesOf({gatewayOnMqtt("pipelined"), mosquittoBridge(), gatewayOnMqtt("paho")},
                             [bytes](const Contender& contender) { return ceilingOf(contender, bytes); }));
  }
}

void latency(Report& report) {
  std::vector<Entry> entries =
      entriesOf({gatewayOnMqtt("pipelined"), mosquittoBridge(), gatewayOnMqtt("paho")}, latencyOf);
  entries.push_back({"one disk sync", [] { return percentilesOf(syncSeconds(latencySamples)); }});
  const Results results = report.compare("Added latency at 1,000 messages a second", entries);
  for (const std::string& driver : {pipelined, paho}) {
    report.atMost(fmt::format("Latency: p99 ms beyond a sync's, {}", driver.substr(driver.find(' ') + 1)),
                  results.median(driver, "p99 ms") - results.median("one disk sync", "p99 ms"), 1);
  }
}

void manyMappings(Report& report) {
  const std::string few = "topicbridge, 10 mappings";
  const std::string many = "topicbridge, 10,000 mappings";
  const Results results =
      report.compare("Many mappings, each used in turn",
                     {{few, [] { return withMappings(10); }}, {many, [] { return withMappings(10'000); }}});
  report.atLeast("10,000 mappings: rate / that with 10", results.ratio(many, few, rate), 0.8);
  report.atMost("10,000 mappings: seconds to check", results.median(many, "Check s"), 2);
  report.atMost("10,000 mappings: seconds to be ready", results.median(many, "Ready s"), 2);
  report.atMost("10,000 mappings: ms for which a reload pauses the flow", results.median(many, reloadPause),
                100);
}

void backlog(Report& report) {
  const std::string small = "topicbridge, 1 million";
  const std::string large = "topicbridge, 10 million";
  const Results results = report.compare(
      "Draining a backlog after SIGKILL",
      {{small, [] { return drainOf(1'000'000); }}, {large, [] { return drainOf(10'000'000); }}});
  report.atLeast("Backlog of 10 million: drain rate / that of 1 million", results.ratio(large, small, rate),
                 0.9);
  report.atMost("Backlog of 10 million: peak MiB", results.median(large, memory), 64);
  report.atMost("Backlog of 10 million: seconds to be ready", results.median(large, "Ready s"), 2);
}

void fanOut(Report& report) {
  const std::string one = "topicbridge, 1 queue";
  const std::string hundred = "topicbridge, 100 queues";
  const Results results = report.compare(
      "Queueing a 4 KiB message",
      {{one, [] { return bytesWrittenFor(1); }}, {hundred, [] { return bytesWrittenFor(100); }}});
  report.atMost("100 queues: bytes written / those for one",
                results.ratio(hundred, one, "Bytes written each"), 2);
}

}  // namespace topicbridge::bench
