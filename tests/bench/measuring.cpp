#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "bridge/store/file.h"
#include "mappings/text/units.h"
#include "tests/bench/scenarios.h"

namespace topicbridge::bench {

double mebibytes(std::uint64_t bytes) { return static_cast<double>(bytes) / (1024 * 1024); }

std::vector<double> syncSeconds(size_t samples) {
  const test::TempDir folder;
  const std::string page(4096, 'x');
  const int file =
      open(folder.write("pages", std::string(page.size() * 1000, '\0')).c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0 || fsync(file) != 0) throw std::runtime_error("cannot write a file");
  std::vector<double> seconds;
  const Clock::time_point start = Clock::now();
  for (size_t count = 0; count < samples; ++count) {
    std::this_thread::sleep_until(start + std::chrono::milliseconds(count));
    const Clock::time_point before = Clock::now();
    if (pwrite(file, page.data(), page.size(), static_cast<off_t>(count % 1000 * page.size())) < 0 ||
        fdatasync(file) != 0)
      break;
    seconds.push_back(Seconds(Clock::now() - before).count());
  }
  close(file);
  return seconds;
}

double syncedBytesPerSecond() {
  constexpr size_t steps = 16;
  const test::TempDir folder;
  const std::string step(4 * mebibyte, 'x');
  const File file(folder.path() / "ring", O_WRONLY | O_CREAT);
  Clock::time_point start;
  // The first pass allocates the file.
  for (size_t count = 0; count < 5 * steps; ++count) {
    if (count == steps) start = Clock::now();
    file.write(count % steps * step.size(), step);
    file.sync();
  }
  return static_cast<double>(4 * steps * step.size()) / Seconds(Clock::now() - start).count();
}

Figures Meter::figures() const {
  const auto count = static_cast<double>(ledger_.arrived() - arrived_);
  return {{{rate, count / elapsed().count()},
           {cpu, 1e6 * (process_.cpuTime() - cpu_).count() / count},
           {memory, mebibytes(process_.peakBytes())}}};
}

Figures measureFlow(MqttLoad& load, const Ledger& ledger, const Running& running, size_t window,
                    Seconds warmUp) {
  constexpr Seconds measured(3);
  if (!load.run([] { return 1; }, [&] { return ledger.arrived() == 1; }))
    throw std::runtime_error("nothing crosses:\n" + running.log());
  const auto flowFor = [&](Seconds time) {
    const Meter meter(running.process(), ledger);
    load.run([&] { return ledger.arrived() + window; }, [&] { return meter.elapsed() >= time; });
    return meter.figures();
  };
  flowFor(warmUp);
  Figures figures = flowFor(measured);
  load.run([] { return 0; }, [&] { return ledger.arrived() == load.sent(); }, Seconds(10));
  figures.faults = ledger.faults(load.sent());
  return figures;
}

std::vector<Entry> entriesOf(const std::vector<Contender>& contenders,
                             const std::function<Figures(const Contender&)>& measure) {
  std::vector<Entry> entries;
  for (const Contender& contender : contenders) {
    Entry& entry = entries.emplace_back(Entry{contender.name});
    if (contender.start) entry.measure = [=] { return measure(contender); };
  }
  return entries;
}

}  // namespace topicbridge::bench
