#include "tests/bench/ledger.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace topicbridge::bench {
namespace {

struct Stamp {
  std::uint64_t number;
  Clock::rep sentAt;
};
static_assert(sizeof(Stamp) == smallestBody);

}  // namespace

void stamp(char* body, std::uint64_t number) {
  const Stamp value{number, Clock::now().time_since_epoch().count()};
  std::memcpy(body, &value, sizeof value);
}

void Ledger::record(std::string_view body) {
  constexpr std::uint64_t mostMessages = 1'000'000'000;
  Stamp value{mostMessages, 0};
  if (body.size() == bodyBytes_) std::memcpy(&value, body.data(), sizeof value);
  if (value.number >= mostMessages) {
    ++garbled_;
    return;
  }
  if (value.number >= seen_.size()) seen_.resize((2 * value.number) + 1);
  if (seen_[value.number]) {
    ++duplicated_;
    return;
  }
  seen_[value.number] = true;
  std::uint64_t& highest = highest_[value.number % highest_.size()];
  if (value.number < highest) ++reordered_;
  highest = std::max(highest, value.number);
  if (keepsLatencies_)
    latencies_.push_back(Seconds(Clock::now().time_since_epoch() - Clock::duration(value.sentAt)).count());
  arrived_.store(arrived_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

std::string Ledger::faults(std::uint64_t sent) const {
  if (arrived_ == sent && duplicated_ + reordered_ + garbled_ == 0) return {};
  return fmt::format("of {}: {} lost, {} duplicated, {} reordered, {} garbled", sent, sent - arrived_,
                     duplicated_, reordered_, garbled_);
}

double percentile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  return values.at(
      std::min(values.size() - 1, static_cast<size_t>(fraction * static_cast<double>(values.size()))));
}

}  // namespace topicbridge::bench
