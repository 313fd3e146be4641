#include "bridge/store/log_scan.h"

#include <algorithm>
#include <ranges>

namespace topicbridge {

LogScan::LogScan(const std::filesystem::path& folder, std::uint64_t knownSalt) : salt(knownSalt) {
  const std::map<SegmentId, std::uint64_t> segments = segmentsIn(folder);
  for (const auto& [id, size] : segments) {
    if (salt != 0) break;
    // No message lies at the start of a segment, so the record there is the store's own.
    if (const auto first = SegmentReader(folder, 0, true).recordAt({id, 0})) salt = first->salt;
  }
  if (salt == 0) return;
  SegmentReader reader(folder, salt, true);
  for (const auto& [id, size] : segments) {
    for (auto record = reader.findRecord({id, 0}); record; record = reader.findRecord(record->end())) {
      if (record->row == 0) {
        // What a failed try at a commit has left is at a higher offset than the commit itself.
        changes.try_emplace(record->commit, *record);
      } else {
        rows[record->row].push_back(*record);
      }
    }
  }
  for (auto& [id, versions] : rows) std::ranges::stable_sort(versions, std::greater(), &LogRecord::commit);
}

std::uint64_t LogScan::startOfLastRun() const {
  std::uint64_t start = 0;
  for (const std::uint64_t commit : changes | std::views::keys | std::views::reverse) {
    if (start != 0 && commit != start - 1) break;
    start = commit;
  }
  return start;
}

}  // namespace topicbridge
