#include <fmt/format.h>

#include <array>
#include <csignal>
#include <thread>

#include "tests/bench/jms_load.h"
#include "tests/bench/scenarios.h"
#include "tests/support/paths.h"

namespace topicbridge::bench {
namespace {

constexpr const char* clientShare = "Client's % of all cores";

class JmsServer {
 public:
  static std::unique_ptr<JmsServer> gateway() {
    auto server = std::make_unique<JmsServer>();
    test::GatewayProcess& program = server->running_.gateway();
    program.configure({}, {},
                      fmt::format("bus: {{listen: '{}', anonymous: true, idle_timeout: 1h}}", server->url()));
    program.launch();
    return server;
  }

  static std::unique_ptr<JmsServer> artemis() {
    auto server = std::make_unique<JmsServer>();
    startArtemis(server->running_, server->port_, "AMQP");
    return server;
  }

  [[nodiscard]] std::string url() const { return fmt::format("amqp://127.0.0.1:{}", port_); }
  [[nodiscard]] const test::Process& process() const { return running_.process(); }

 private:
  std::uint16_t port_ = test::freePort();
  Running running_;
};

struct Sending {
  const char* name;
  int producers;
  const char* mode;

  [[nodiscard]] std::string command(size_t window, size_t body = usualBody) const {
    return fmt::format("publish {} {} {} {}", producers, mode, window, body);
  }
};

constexpr size_t usualWindow = 2000;
constexpr Sending pipelining{"pipelined", 1, "pipelined"};
constexpr std::array sendings{Sending{"1 blocking", 1, "blocking"}, Sending{"16 blocking", 16, "blocking"},
                              pipelining};

// The figures of the flow while `wait` runs.
Figures measureWhile(JmsLoad& load, const JmsServer& server, const std::function<void()>& wait) {
  const std::uint64_t before = load.number("count");
  const Clock::time_point start = Clock::now();
  const Seconds serverCpu = server.process().cpuTime();
  const Seconds clientCpu = load.process().cpuTime();
  wait();
  const auto count = static_cast<double>(load.number("count") - before);
  const Seconds elapsed = Clock::now() - start;
  return {{{rate, count / elapsed.count()},
           {cpu, 1e6 * (server.process().cpuTime() - serverCpu).count() / count},
           {clientShare,
            100 * (load.process().cpuTime() - clientCpu) / elapsed / std::thread::hardware_concurrency()}}};
}

Figures measureFor(JmsLoad& load, const JmsServer& server, Seconds warmUp) {
  std::this_thread::sleep_for(warmUp);
  Figures figures = measureWhile(load, server, [] { std::this_thread::sleep_for(Seconds(3)); });
  figures.faults = load.ask("finish " + load.ask("stop"));
  figures.values.emplace_back(memory, mebibytes(server.process().peakBytes()));
  return figures;
}

void toDurableSubscribers(Report& report, int subscribers, const std::string& whom) {
  JmsLoad load;
  const auto gateway = JmsServer::gateway();
  const auto artemis = JmsServer::artemis();
  int topics = 0;
  const auto measure = [&](const JmsServer& server, const Sending& sending, Seconds warmUp) {
    load.ask(fmt::format("subscribe {} bench{} {}", server.url(), ++topics, subscribers));
    load.ask(sending.command(usualWindow));
    return measureFor(load, server, warmUp);
  };
  // Lets the code of the client and of Artemis be compiled.
  measure(*gateway, pipelining, Seconds(5));
  measure(*artemis, pipelining, Seconds(20));
  measure(*artemis, sendings[1], Seconds(5));

  std::vector<Entry> entries;
  for (const Sending& sending : sendings) {
    entries.push_back({fmt::format("topicbridge, {}", sending.name),
                       [&] { return measure(*gateway, sending, Seconds(1)); }});
    entries.push_back(
        {fmt::format("Artemis, {}", sending.name), [&] { return measure(*artemis, sending, Seconds(1)); }});
  }
  const Results results = report.compare("JMS, persistent, to " + whom, entries);
  for (const Sending& sending : sendings) {
    const std::string ours = fmt::format("topicbridge, {}", sending.name);
    const double ratio = results.ratio(ours, fmt::format("Artemis, {}", sending.name), rate);
    const std::string target = fmt::format("JMS to {}, {}: ", whom, sending.name);
    // A lone blocking sender waits for one sync a message, with either server.
    const bool isLone = &sending == sendings.data();
    report.atLeast(target + "rate / Artemis's", ratio, isLone ? 1 : 2);
    if (ratio < 2 && !isLone)
      report.atLeast(target + "or else, the client's % of all cores", results.median(ours, clientShare), 75);
  }
  report.atMost(fmt::format("JMS to {}: memory / Artemis's", whom),
                mebibytes(gateway->process().peakBytes()) / mebibytes(artemis->process().peakBytes()), 0.2);
}

// A stopped process reads nothing, while its credit would let the whole backlog come.
Figures besideSubscriber(JmsLoad& load, JmsLoad* stalled) {
  constexpr size_t body = 4096;
  constexpr std::uint64_t backlog = (1U << 30U) / body;
  const auto server = JmsServer::gateway();
  if (stalled != nullptr) {
    stalled->ask(fmt::format("subscribe {}?jms.prefetchPolicy.all={}&amqp.idleTimeout=3600000 bench 1",
                             server->url(), 2 * backlog));
    stalled->process().signal(SIGSTOP);
  }
  load.ask(fmt::format("subscribe {} bench 1", server->url()));
  load.ask(pipelining.command(usualWindow, body));
  Figures figures = measureWhile(load, *server, [&] {
    while (load.number("count") < backlog) std::this_thread::sleep_for(Seconds(0.1));
  });
  const std::string finish = "finish " + load.ask("stop");
  figures.faults = load.ask(finish);
  figures.values.emplace_back("Peak MiB, publishing", mebibytes(server->process().peakBytes()));
  if (stalled != nullptr) {
    stalled->process().signal(SIGCONT);
    figures.faults += stalled->ask(finish);
  }
  figures.values.emplace_back(memory, mebibytes(server->process().peakBytes()));
  return figures;
}

}  // namespace

void jmsToOne(Report& report) { toDurableSubscribers(report, 1, "one durable subscriber"); }

void jmsToTen(Report& report) { toDurableSubscribers(report, 10, "ten durable subscribers"); }

void jmsConnections(Report& report) {
  constexpr size_t window = 50;
  JmsLoad load;
  const auto measure = [&] {
    const auto server = JmsServer::gateway();
    load.ask(fmt::format("subscribe {}?transport.sharedEventLoopThreads=2 bench 1000", server->url()));
    const double connected = mebibytes(server->process().residentBytes());
    load.ask(pipelining.command(window));
    Figures figures = measureFor(load, *server, Seconds(10));
    figures.values.emplace_back("MiB before any message", connected);
    return figures;
  };
  const Results results =
      report.compare("JMS, to 1,000 durable subscribers, each with a connection", {{"topicbridge", measure}});
  report.atMost("1,000 connected subscribers: peak MiB", results.median("topicbridge", memory), 150);
}

void jmsStalled(Report& report) {
  JmsLoad load;
  JmsLoad stalled;
  const std::string name = "topicbridge, beside a stalled one";
  const Results results =
      report.compare("JMS, 1 GiB in bodies of 4 KiB to one subscriber",
                     {{"topicbridge, alone", [&] { return besideSubscriber(load, nullptr); }},
                      {name, [&] { return besideSubscriber(load, &stalled); }}});
  report.atMost("A stalled subscriber, 1 GiB behind: peak MiB", results.median(name, memory), 64);
}

}  // namespace topicbridge::bench
