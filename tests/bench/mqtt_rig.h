#pragma once

#include <algorithm>
#include <stdexcept>

#include "mappings/text/units.h"
#include "tests/bench/scenarios.h"

namespace topicbridge::bench {

inline size_t windowFor(size_t bodyBytes) { return std::min<size_t>(2000, 32 * mebibyte / bodyBytes); }

// The load tool as both brokers. The target takes no connection until it is told to.
struct Rig {
  explicit Rig(size_t bodyBytes, std::vector<std::string> topics = {"bench/x"})
      : ledger(bodyBytes, topics.size()), load(bodyBytes, ledger, std::move(topics)) {
    load.serveSource(sourcePort);
  }

  void openTarget() { load.serveTarget(targetPort); }
  [[nodiscard]] Ends ends() const { return {std::to_string(sourcePort), std::to_string(targetPort)}; }
  void configure(const std::vector<std::string>& mappings) {
    configureGateway(running, mqttLink(ends().source), mqttLink(ends().target), mappings);
  }
  // Starts the gateway, and returns the seconds until it logs that text.
  double startUntil(const std::string& logged) {
    const Clock::time_point start = Clock::now();
    running.gateway().spawn();
    load.serveUntil([&] { return running.log().find(logged) != std::string::npos; });
    return Seconds(Clock::now() - start).count();
  }
  // With the target closed, `count` messages go into the queues.
  void fill(std::uint64_t count) {
    const auto allowed = [&] { return std::min(count, load.acknowledged() + windowFor(usualBody)); };
    if (!load.run(allowed, [&] { return load.acknowledged() == count; }))
      throw std::runtime_error("it took no more:\n" + running.log());
  }

  std::uint16_t sourcePort = test::freePort();
  std::uint16_t targetPort = test::freePort();
  Ledger ledger;
  MqttLoad load;
  Running running;
};

}  // namespace topicbridge::bench
