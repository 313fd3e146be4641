#pragma once

#include "tests/bench/contenders.h"
#include "tests/bench/mqtt_load.h"
#include "tests/bench/report.h"

namespace topicbridge::bench {

inline constexpr size_t usualBody = 256;

void mqttCeiling(Report& report);
void betweenMosquittos(Report& report);
void betweenFlashMqs(Report& report, size_t bodyBytes, size_t window);
void bodySizes(Report& report);
void latency(Report& report);
void manyMappings(Report& report);
void backlog(Report& report);
// `results` has the gateway without `keep`, with a growing history, and with an expiring one.
void judgeKeeping(Report& report, const std::string& title, const Results& results);
void keeping(Report& report);
void searching(Report& report);
void fanOut(Report& report);
void kafkaToKafka(Report& report);
void mqttToKafka(Report& report);
void shaping(Report& report);
void mqttToAmqp(Report& report);
void manySubscriptions(Report& report);
void deepQueue(Report& report);
void jmsToOne(Report& report);
void jmsToTen(Report& report);
void jmsConnections(Report& report);
void jmsStalled(Report& report);
void jmsLinksOnArtemis(Report& report);
void jmsLinksOnLiberty(Report& report);
void groupSizes(Report& report);
void groupChurn(Report& report);
void standbyTakeover(Report& report);
void idle(Report& report);

// The rate, CPU and memory of a process between two moments.
class Meter {
 public:
  Meter(const test::Process& process, const Ledger& ledger)
      : process_(process),
        ledger_(ledger),
        start_(Clock::now()),
        cpu_(process.cpuTime()),
        arrived_(ledger.arrived()) {}

  [[nodiscard]] Seconds elapsed() const { return Clock::now() - start_; }
  [[nodiscard]] Figures figures() const;

 private:
  const test::Process& process_;
  const Ledger& ledger_;
  Clock::time_point start_;
  Seconds cpu_;
  std::uint64_t arrived_;
};

double mebibytes(std::uint64_t bytes);

// How long it takes to overwrite and sync a page of a file that has its full length, once a millisecond.
std::vector<double> syncSeconds(size_t samples);
// How fast the disk overwrites a file, with a sync every 4 MiB.
double syncedBytesPerSecond();

// Sends one message to see the bridge work, keeps `window` messages under way while it warms up and is
// measured, and then waits for the rest.
Figures measureFlow(MqttLoad& load, const Ledger& ledger, const Running& running, size_t window,
                    Seconds warmUp);

// An entry for each contender, measured by `measure`.
std::vector<Entry> entriesOf(const std::vector<Contender>& contenders,
                             const std::function<Figures(const Contender&)>& measure);

}  // namespace topicbridge::bench
