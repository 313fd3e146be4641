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

  bool hasItsRows(const StateChanges& changes, std::uint64_t commit) {
    return std::all_of(changes.lower_bound(rowPrefix), changes.lower_bound(rowsEnd), [&](const auto& change) {
      if (!change.second) return true;
      const RowPlace place = RowPlace::decoded(*change.second);
      const auto record = recordOf(commit, place.at);
      return record && record->row == rowIdOf(change.first) && record->recordBytes() == place.bytes &&
             reader_.rowOf(*record, withData);
    });
  }

  bool readCommit() {
    const std::uint64_t commit = tail_.end.commits + 1;
    auto record = recordOf(commit, tail_.end.next);
    if (!record && starts_.contains(commit)) record = recordOf(commit, {starts_[commit], 0});
    tail_.isTorn = record.has_value();
    if (!record) return false;
    const LogPosition start = tail_.end.next = record->at;
    while (record && record->row != 0) record = recordOf(commit, record->end());
    auto changes = record ? reader_.changesOf(*record) : std::nullopt;
    if (!record || !changes) return false;
    const bool isSynced = commit <= tail_.syncedCommits || recordOf(commit + 1, record->end());
    if (!isSynced && !hasItsRows(*changes, commit)) return false;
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
