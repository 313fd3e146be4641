#pragma once

#include <filesystem>
#include <map>

#include "bridge/store/segment.h"

namespace topicbridge {

// How far the log goes.
struct LogEnd {
  std::uint64_t salt = 0;
  std::uint64_t commits = 0;
  LogPosition next;  // The next commit is either here, or at the start of a segment.
};

// The commits that the log has after a checkpoint.
struct LogTail {
  LogEnd end;
  StateChanges changes;
  std::map<SegmentId, std::uint64_t> lastCommitIn;
  // Where the last commit starts, if it is not known to have been synced. It ends at `lastEnd`.
  std::optional<LogPosition> unsynced;
  std::uint64_t lastEnd = 0;
  bool isTorn = false;  // A commit has been begun at `end.next`.
  // The commits that were certainly synced. If those are more than `end.commits`, the log is damaged.
  std::uint64_t syncedCommits = 0;
};

// Reads the log from a checkpoint up to its last whole commit, and changes nothing. `syncedCommits` is what
// the commit count file says.
LogTail readLogTail(const std::filesystem::path& folder, const LogEnd& checkpoint,
                    std::uint64_t syncedCommits, bool skipsUnreadable = false);

}  // namespace topicbridge
