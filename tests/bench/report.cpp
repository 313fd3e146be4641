#include "tests/bench/report.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tests/bench/contenders.h"
#include "tests/bench/ledger.h"

namespace topicbridge::bench {
namespace {

// To three significant digits.
std::string figure(double value) {
  if (std::isnan(value)) return "not measured";
  if (value < 999.5) return fmt::format("{:.3g}", value);
  std::string digits = fmt::format("{:.0f}", std::stod(fmt::format("{:.3g}", value)));
  for (size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

void addOnce(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

// What a broker or an earlier contender has left unwritten would delay this one's syncs.
Figures measureAlone(const Entry& entry) {
  sync();
  return entry.measure();
}

}  // namespace

void Results::add(const std::string& contender, const Figures& figures) {
  addOnce(contenders_, contender);
  for (const auto& [column, value] : figures.values) {
    addOnce(columns_, column);
    values_[{contender, column}].push_back(value);
  }
  if (!figures.faults.empty()) faults_[contender] = figures.faults;
}

double Results::median(const std::string& contender, const std::string& column) const {
  const auto found = values_.find({contender, column});
  return found == values_.end() ? NAN : percentile(found->second, 0.5);
}

std::string Results::table() const {
  std::string text = "| |";
  for (const std::string& column : columns_) text += " " + column + " |";
  text += "\n|---|";
  for (size_t count = 0; count < columns_.size(); ++count) text += "--:|";
  for (const std::string& contender : contenders_) {
    text += "\n| " + contender + " |";
    for (const std::string& column : columns_) {
      if (const auto found = values_.find({contender, column}); found != values_.end()) {
        const auto [least, most] = std::ranges::minmax(found->second);
        text += fmt::format(" {} ({}–{})", figure(median(contender, column)), figure(least), figure(most));
      }
      text += " |";
    }
  }
  text += "\n";
  for (const auto& [contender, faults] : faults_) text += fmt::format("\n**{}**, {}.\n", contender, faults);
  return text;
}

Results Report::compare(const std::string& title, const std::vector<Entry>& entries) {
  fmt::print("### {}\n\n", title);
  // Where there are no peers, the entries are named by their settings.
  const auto isNamedAsOwn = [](const Entry& entry) { return entry.name.starts_with("topicbridge"); };
  const bool hasPeers = std::ranges::any_of(entries, isNamedAsOwn);
  Results results;
  for (int round = 0; round < rounds_; ++round) {
    for (const Entry& entry : entries) {
      const bool isOwn = !hasPeers || isNamedAsOwn(entry);
      if (!baseline_.empty() && !isOwn) continue;
      if (!entry.measure) {
        if (round == 0) fmt::print("{} is skipped, since its program is not there.\n\n", entry.name);
        continue;
      }
      const Figures figures = measureAlone(entry);
      sawFaults_ = sawFaults_ || (isOwn && !figures.faults.empty());
      results.add(entry.name, figures);
      if (baseline_.empty()) continue;
      const std::string own = std::exchange(gatewayProgram(), baseline_);
      results.add(entry.name + " (baseline)", measureAlone(entry));
      gatewayProgram() = own;
    }
  }
  fmt::print("{}\n", results.table());
  static_cast<void>(std::fflush(stdout));
  return results;
}

void Report::judge(const std::string& target, double measured, double bound, bool met, const char* sign) {
  targets_ += fmt::format("| {} | {} {} | {} | {} |\n", target, sign, figure(bound), figure(measured),
                          met ? "yes" : "**no**");
}

void Report::printTargets() const {
  fmt::print("### Targets\n\n| | Target | Measured | Met |\n|---|--:|--:|---|\n{}", targets_);
}

std::string Report::chart() const {
  constexpr int left = 190;
  constexpr double longestBar = 420;
  double fastest = 0;
  for (const auto& [title, results] : plotted_) {
    for (const std::string& contender : results.contenders())
      fastest = std::max(fastest, results.median(contender, rate));
  }
  std::string shapes =
      R"(<text x="10" y="24" font-size="15" font-weight="bold">Messages a second, 256 bytes each</text>)"
      "\n";
  int y = 30;
  for (const auto& [title, results] : plotted_) {
    shapes += fmt::format(R"(<text x="10" y="{}" font-weight="bold">{}</text>)"
                          "\n",
                          y += 28, title);
    for (const std::string& contender : results.contenders()) {
      const double value = results.median(contender, rate);
      const double width = std::max(1.0, longestBar * value / fastest);
      y += 22;
      shapes += fmt::format(
          R"(<text x="20" y="{0}">{1}</text><rect x="{2}" y="{3}" width="{4:.0f}" height="16" fill="{5}"/>)"
          R"(<text x="{6:.0f}" y="{0}">{7}</text>)"
          "\n",
          y, contender, left, y - 13, width, contender.starts_with("topicbridge") ? "#1f6feb" : "#8c959f",
          left + width + 6, figure(value));
    }
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{}" font-family="sans-serif" font-size="13">)"
      "\n"
      R"(<rect width="100%" height="100%" fill="white"/>)"
      "\n{}</svg>\n",
      y + 16, shapes);
}

}  // namespace topicbridge::bench
