#pragma once

#include "tests/faults/faults.h"

namespace topicbridge::faults {

struct FaultRecord {
  size_t injected = 0;
  size_t missed = 0;  // Tried without effect.
  Tally tally;        // From each strike until messages flow again.
  std::chrono::duration<double> longest{};
};

struct Verdict {
  Tally tally;
  std::map<std::string_view, FaultRecord> faults;
  std::string broken;  // What went wrong beside the tally.
  std::string evidence;
  std::string lastFault;
  std::vector<Usage> usage;  // Of a long-lived gateway, after each fault.
  std::chrono::duration<double> took{};

  [[nodiscard]] size_t injected() const;
  [[nodiscard]] std::vector<std::string> complaints() const;
};

struct Limits {
  std::optional<std::chrono::seconds> duration;  // In place of a number of faults.
  bool timed = true;
  bool fullTraffic = true;  // Otherwise a fault follows as soon as messages flow.
};

// Runs one case until its first violation. Its schedule depends only on the seed and the case.
Verdict runTrial(const Case& spec, const Rig::Setting& setting, const Limits& limits);

}  // namespace topicbridge::faults
