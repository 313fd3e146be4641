#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace topicbridge::bench {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// A body starts with its number and the time at which it was sent.
inline constexpr size_t smallestBody = 16;
void stamp(char* body, std::uint64_t number);

// Judges what arrives. Numbers that are equal modulo `streams` must arrive in order.
// Threading: one thread records; arrived() may be read from another.
class Ledger {
 public:
  Ledger(size_t bodyBytes, size_t streams) : bodyBytes_(bodyBytes), highest_(streams) {}

  // Makes each body a JSON reading, whose first field has the number.
  void useReadings();
  void appendBody(std::uint64_t number, std::string& out) const;
  void record(std::string_view body);
  void keepLatencies() { keepsLatencies_ = true; }

  [[nodiscard]] std::uint64_t arrived() const { return arrived_; }  // Without duplicates.
  [[nodiscard]] std::uint64_t duplicated() const { return duplicated_; }
  [[nodiscard]] std::uint64_t reordered() const { return reordered_; }
  [[nodiscard]] const std::vector<double>& latencies() const { return latencies_; }
  // Empty if each of `sent` messages came once, whole and in order.
  [[nodiscard]] std::string faults(std::uint64_t sent) const;

 private:
  size_t bodyBytes_;
  std::string reading_;
  std::vector<std::uint64_t> highest_;
  std::vector<bool> seen_;
  std::atomic<std::uint64_t> arrived_ = 0;
  std::uint64_t duplicated_ = 0;
  std::uint64_t reordered_ = 0;
  std::uint64_t garbled_ = 0;
  bool keepsLatencies_ = false;
  std::vector<double> latencies_;
};

double percentile(std::vector<double> values, double fraction);

}  // namespace topicbridge::bench
