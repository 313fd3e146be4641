#include "tests/bench/ledger.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace topicbridge::bench {
namespace {

struct Stamp {
  std::uint64_t number;
  Clock::rep sentAt;
};
static_assert(sizeof(Stamp) == smallestBody);

constexpr std::string_view readingStart = R"({"sequence":1)";
constexpr size_t readingDigits = 10;

}  // namespace

void stamp(char* body, std::uint64_t number) {
  const Stamp value{number, Clock::now().time_since_epoch().count()};
  std::memcpy(body, &value, sizeof value);
}

void Ledger::useReadings() {
  reading_ =
      std::string(readingStart) + std::string(readingDigits, '0') +
      R"(,"time":"2026-03-01T12:00:00Z","celsius":91.5,"humidity":40.2,"battery":3.61,"rssi":-71,"ok":true,)"
      R"("order":{"id":"A-7","line":3,"batch":"B-2291"},"tags":["oven","north"],"firmware":"4.2.1","note":")";
  reading_.resize(bodyBytes_ - 2, 'x');
  reading_ += "\"}";
}

void Ledger::appendBody(std::uint64_t number, std::string& out) const {
  const size_t start = out.size();
  if (reading_.empty()) {
    stamp(&out.append(bodyBytes_, 'x')[start], number);
  } else {
    fmt::format_to(&out.append(reading_)[start + readingStart.size()], "{:0{}}", number, readingDigits);
  }
}

void Ledger::record(std::string_view body) {
  constexpr std::uint64_t mostMessages = 1'000'000'000;
  Stamp value{mostMessages, 0};
  if (body.size() == bodyBytes_ && reading_.empty()) {
    std::memcpy(&value, body.data(), sizeof value);
  } else if (body.size() == bodyBytes_) {
    std::from_chars(&body[readingStart.size()], &body[readingStart.size() + readingDigits], value.number);
  }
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
