#include "tests/faults/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "mappings/units.h"

namespace topicbridge::faults {
namespace {

constexpr const char* rowFormat =
    "{:<30}{:>7}{:>7}{:>13}{:>10}{:>10}{:>7}{:>11}{:>6}{:>10}{:>9}{:>8}{:>7}{:>13}{:>8}\n";

std::string headOf(const char* subject, const char* seconds) {
  return fmt::format(rowFormat, subject, "FAULTS", "MISSED", "ACKNOWLEDGED", "DELIVERED", "FORGOTTEN",
                     "POISON", "DUPLICATED", "LOST", "REORDERED", "REPEATED", "CORRUPT", "LOOPED",
                     "WRONGLY-DEAD", seconds);
}

std::string rowOf(std::string_view name, const FaultRecord& record) {
  const Tally& tally = record.tally;
  return fmt::format(rowFormat, name, record.injected, record.missed, tally.acknowledged, tally.delivered,
                     tally.forgotten, tally.poison, tally.duplicated, tally.lost, tally.reordered,
                     tally.repeated, tally.corrupt, tally.looped, tally.deadLettered,
                     fmt::format("{:.0f} s", record.longest.count()));
}

void addRecord(FaultRecord& sum, const FaultRecord& record) {
  sum.injected += record.injected;
  sum.missed += record.missed;
  sum.tally += record.tally;
  sum.longest = std::max(sum.longest, record.longest);
}

struct Resource {
  const char* name;
  std::uint64_t Usage::* amount;
  bool inBytes;
  // What the last part may exceed the second by. The first is for warming up.
  double share;
  std::uint64_t slack;
};
constexpr std::array resources{Resource{"memory", &Usage::memory, true, 0.1, 4 * mebibyte},
                               Resource{"descriptors", &Usage::descriptors, false, 0, 4},
                               Resource{"threads", &Usage::threads, false, 0, 3},
                               Resource{"disk", &Usage::disk, true, 0.25, 16 * mebibyte}};

}  // namespace

std::string tablesOf(const std::vector<Case>& cases, const std::vector<Verdict>& verdicts) {
  std::string text = headOf("CASE", "TOOK");
  std::map<std::string_view, FaultRecord> kinds;
  FaultRecord all;
  FaultRecord once;
  for (size_t at = 0; at < cases.size(); ++at) {
    FaultRecord sum;
    for (const auto& [name, record] : verdicts[at].faults) {
      addRecord(sum, record);
      addRecord(kinds[name], record);
    }
    sum.tally = verdicts[at].tally;
    sum.longest = verdicts[at].took;
    text += rowOf(cases[at].name, sum);
    addRecord(all, sum);
    if (std::ranges::all_of(cases[at].paths, &Path::exactlyOnce)) addRecord(once, sum);
  }
  text += "\n" + headOf("FAULT", "LONGEST");
  for (const auto faults : {gatewayFaults(), linkFaults()}) {
    for (const Fault& fault : faults) {
      if (kinds.contains(fault.name)) text += rowOf(fault.name, kinds[fault.name]);
    }
  }
  text += "\n" + headOf("TOTAL", "LONGEST") + rowOf("all", all);
  return once.injected > 0 ? text + rowOf("exactly-once", once) : text;
}

Flatness judgeFlatness(const std::vector<Usage>& usage) {
  constexpr size_t parts = 5;
  constexpr size_t fewestInPart = 3;
  if (usage.size() < parts * fewestInPart) return {"", "the soak was too short to judge"};
  Flatness result{fmt::format("{:<22}{:>12}{:>12}{:>12}{:>12}{:>12}{:>12}\n", "MEDIAN OF EACH FIFTH", 1, 2, 3,
                              4, 5, "HIGHEST")};
  for (const Resource& resource : resources) {
    const auto shown = [&](std::uint64_t amount) {
      return fmt::format("{:>12}", resource.inBytes ? formatSize(amount) : std::to_string(amount));
    };
    std::array<std::uint64_t, parts> medians{};
    result.table += fmt::format("{:<22}", resource.name);
    for (size_t part = 0; part < parts; ++part) {
      std::vector<Usage> samples(usage.begin() + static_cast<long>(usage.size() * part / parts),
                                 usage.begin() + static_cast<long>(usage.size() * (part + 1) / parts));
      std::ranges::sort(samples, {}, resource.amount);
      medians.at(part) = samples[samples.size() / 2].*resource.amount;
      result.table += shown(medians.at(part));
    }
    result.table += shown(std::ranges::max(usage, {}, resource.amount).*resource.amount) + "\n";
    const double limit =
        static_cast<double>(medians[1]) * (1 + resource.share) + static_cast<double>(resource.slack);
    if (static_cast<double>(medians.back()) > limit)
      result.complaint += fmt::format("{}{} grew", result.complaint.empty() ? "" : ", ", resource.name);
  }
  return result;
}

}  // namespace topicbridge::faults
