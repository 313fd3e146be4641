#include "bridge/store/recovery.h"

#include <algorithm>

namespace topicbridge {
namespace {

// A commit is begun only once the one before is synced, and only ever in one place. So no commit but the last
// can be torn, and any record proves that all earlier commits were whole.
class TailReader {
 public:
  TailReader(const std::filesystem::path& folder, LogTail& tail, bool skipsUnreadable)
      : reader_(folder, tail.end.salt, skipsUnreadable), tail_(tail) {
    for (const auto& [segment, size] : segmentsIn(folder)) {
      if (const auto first = reader_.recordAt({segment, 0})) {
        starts_[first->commit] = segment;
        noteCommitBefore(*first);
      } else {
        searchFrom({segment, 0});
      }
    }
  }

  void readAll() {
    while (readCommit()) {
    }
    searchFrom(tail_.end.next);
  }

 private:
  void noteCommitBefore(const LogRecord& record) {
    tail_.syncedCommits = std::max(tail_.syncedCommits, record.commit - 1);
  }

  void searchFrom(LogPosition from) {
    for (auto record = reader_.findRecord(from); record; record = reader_.findRecord(record->end()))
      noteCommitBefore(*record);
  }

  std::optional<LogRecord> recordOf(std::uint64_t commit, LogPosition at) {
    auto record = reader_.recordAt(at);
    return record && record->commit == commit ? record : std::nullopt;
  }

  bool readCommit() {
    const std::uint64_t commit = tail_.end.commits + 1;
    auto record = recordOf(commit, tail_.end.next);
    if (!record && starts_.contains(commit)) record = recordOf(commit, {starts_[commit], 0});
    tail_.isTorn = record.has_value();
    if (!record) return false;
    const LogPosition start = tail_.end.next = record->at;
    std::vector<LogRecord> rows;
    std::uint64_t rowsSum = 0;
    for (; record && record->row != 0; record = recordOf(commit, record->end()))
      rowsSum = rows.emplace_back(*record).addedTo(rowsSum);
    if (!record || record->dataSum != rowsSum) return false;
    auto changes = reader_.changesOf(*record);
    const bool isSynced = commit <= tail_.syncedCommits || recordOf(commit + 1, record->end());
    const auto isWhole = [this](const LogRecord& row) { return reader_.rowOf(row, withData) != nullptr; };
    if (!changes || !(isSynced || std::ranges::all_of(rows, isWhole))) return false;
    for (auto& [key, value] : *changes) tail_.changes[key] = std::move(value);
    tail_.end.commits = tail_.lastCommitIn[start.segment] = commit;
    tail_.end.next = record->end();
    tail_.unsynced = isSynced ? std::nullopt : std::optional(start);
    tail_.lastEnd = record->end().offset;
    return true;
  }

  SegmentReader reader_;
  LogTail& tail_;
  std::map<std::uint64_t, SegmentId> starts_;  // By the first commit that the segment has.
};

}  // namespace

LogTail readLogTail(const std::filesystem::path& folder, const LogEnd& checkpoint,
                    std::uint64_t syncedCommits, bool skipsUnreadable) {
  LogTail tail{.end = checkpoint, .syncedCommits = syncedCommits};
  // A store of format 3 has no log.
  if (checkpoint.salt != 0) TailReader(folder, tail, skipsUnreadable).readAll();
  return tail;
}

}  // namespace topicbridge
