#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "bridge/store/segment.h"

namespace topicbridge {

// Every record that can be found in a store's segments, in spite of damage, and whether or not the store
// still needs it.
struct LogScan {
  // With a salt of 0, that of the first record is taken.
  LogScan(const std::filesystem::path& folder, std::uint64_t knownSalt);

  std::uint64_t salt;
  std::map<std::uint64_t, LogRecord> changes;       // By commit.
  std::map<Sequence, std::vector<LogRecord>> rows;  // Each row's versions, the latest first.

  // The first commit of the unbroken run that ends the log, or 0 if the log is empty.
  [[nodiscard]] std::uint64_t startOfLastRun() const;
};

}  // namespace topicbridge
