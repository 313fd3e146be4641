#include <fmt/format.h>

#include "mappings/read/settings.h"
#include "mappings/text/units.h"
#include "tests/bench/scenarios.h"

namespace topicbridge::bench {
namespace {

const std::string ourBridge = "topicbridge, pipelined";
const std::string theirBridge = "FlashMQ bridge";
const std::string bareDisk = "the disk alone";

std::string flashMqProgram() { return processEnvironment("TOPICBRIDGE_FLASHMQ").value_or(""); }

// The queue limits are raised, since FlashMQ would otherwise drop part of what is under way.
void startFlashMq(Running& running, std::uint16_t port, const std::string& bridges = "") {
  const std::string config = fmt::format(
      "thread_count 1\nallow_anonymous true\nlog_subscriptions true\nmax_qos_msg_pending_per_client 65535\n"
      "max_qos_bytes_pending_per_client 268435456\nclient_max_write_buffer_size 268435456\n"
      "listen {{\nprotocol mqtt\ninet_protocol ip4\ninet4_bind_address 127.0.0.1\nport {}\n"
      "tcp_nodelay true\n}}\n{}",
      port, bridges);
  // With glibc's defaults, FlashMQ in some rounds gives each large body's memory back to the kernel and
  // faults it in again. That costs a quarter of the rate, whichever bridge is measured.
  const std::string heap =
      "GLIBC_TUNABLES=glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=268435456";
  running.startPeer(
      {"env", heap, flashMqProgram(), "-c", running.peerFolder.write("flashmq.conf", config).string()});
  if (!test::eventually([&] { return test::accepts(port); }))
    throw std::runtime_error("FlashMQ did not start:\n" + running.log());
}

Contender flashMqBridge() {
  return {theirBridge, [](const Ends& ends, Running& running) {
            std::string bridges;
            for (const auto& [way, port] : {std::pair{"publish", ends.target}, {"subscribe", ends.source}}) {
              bridges += fmt::format(
                  "bridge {{\naddress 127.0.0.1\nport {1}\nclientid_prefix {0}\nprotocol_version mqtt5\n"
                  "tcp_nodelay true\n{0} bench/# 1\n}}\n",
                  way, port);
            }
            startFlashMq(running, test::freePort(), bridges);
          }};
}

Figures betweenTwoFlashMqs(const Contender& contender, size_t bodyBytes, size_t window) {
  Running source;
  Running target;
  const std::uint16_t sourcePort = test::freePort();
  const std::uint16_t targetPort = test::freePort();
  startFlashMq(source, sourcePort);
  startFlashMq(target, targetPort);
  Ledger ledger(bodyBytes, 1);
  MqttLoad load(bodyBytes, ledger);
  Running running;
  load.dialSource(sourcePort);
  load.dialTarget(targetPort);
  contender.start({std::to_string(sourcePort), std::to_string(targetPort)}, running);
  // FlashMQ's bridge drops what comes before it has both of its connections.
  load.serveUntil([&] {
    const std::string atTarget = target.log();
    return test::countOf(source.log(), "'bench/#'") > 0 && test::countOf(atTarget, "'bench/#'") > 0 &&
           test::countOf(atTarget, "logged in successfully") > 1;
  });
  return measureFlow(load, ledger, running, window, Seconds(contender.warmUpSeconds));
}

}  // namespace

void betweenFlashMqs(Report& report, size_t bodyBytes, size_t window) {
  const std::vector<Contender> contenders{gatewayOnMqtt("pipelined"), flashMqBridge(), gatewayThatKeeps(),
                                          gatewayThatBeginsToKeep()};
  std::vector<Entry> entries = entriesOf(contenders, [=](const Contender& contender) {
    return betweenTwoFlashMqs(contender, bodyBytes, window);
  });
  entries.push_back(
      {bareDisk, [=] { return Figures{{{rate, syncedBytesPerSecond() / static_cast<double>(bodyBytes)}}}; }});
  for (Entry& entry : entries) {
    if (flashMqProgram().empty()) entry.measure = nullptr;
  }
  const std::string title = fmt::format("Bodies of {}, between two FlashMQs", formatSize(bodyBytes));
  const Results results = report.compare(title, entries);
  report.atLeast(title + ": rate / FlashMQ bridge's", results.ratio(ourBridge, theirBridge, rate), 0.9);
  if (bodyBytes == usualBody)
    report.atMost(title + ": CPU / FlashMQ bridge's", results.ratio(ourBridge, theirBridge, cpu), 1.5);
  judgeKeeping(report, title, results);
}

}  // namespace topicbridge::bench
