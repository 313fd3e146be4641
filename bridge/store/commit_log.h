#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "bridge/store/direct_writer.h"
#include "bridge/store/recovery.h"

namespace topicbridge {

// For each segment, the bytes of the rows in it that the store still has.
using LiveBytes = std::map<SegmentId, std::uint64_t>;

// Appends commits to segment files, and reuses or deletes the files that nothing needs any more. A segment is
// needed while it has a live row, or a commit that is later than the last checkpoint.
//
// Threading: one thread at a time.
class CommitLog {
 public:
  // A segment ends with the commit that takes it past `segmentBytes`. New ones are numbered from `firstId`.
  CommitLog(std::filesystem::path folder, const LogTail& tail, const LiveBytes& live,
            std::uint64_t segmentBytes, SegmentId firstId);

  // Syncs what an earlier run may have left unsynced. Call it before anything else that writes.
  void secure();
  struct Hints {
    bool isSparing = false;  // Nothing is preallocated.
    bool isSeldomRead = false;
  };
  // Writes one commit with one sync, and adds its rows' places to `index`. After a DiskFailure, the commit
  // may or may not survive a crash, and the next one must include it.
  void append(const std::map<Sequence, RowPtr>& rows, const StateChanges& state, StateChanges& index,
              Hints hints);
  // A synced commit has removed or replaced the row that was there.
  void forget(const RowPlace& place);
  // The catalog has all commits so far.
  void checkpointed();
  // Frees the segments that are not needed, and keeps up to `spareBytes` of them for reuse. Returns whether
  // it has deleted any.
  bool release(std::uint64_t spareBytes);

  // Ends the current segment if it is mostly dead, so that it can be freed.
  void endSparseSegment();
  // The segments that are less than half live, or three quarters if space is short, and have hardly drained
  // since the last call.
  std::set<SegmentId> takeSparse(bool isShortOfSpace);
  [[nodiscard]] bool isSparse(SegmentId id) const;
  // Whether a checkpoint would free a segment.
  [[nodiscard]] bool awaitsCheckpoint() const;

  [[nodiscard]] LogEnd end() const { return {salt_, commits_, next_}; }
  // Whether the next commit's place may hold an earlier try at it.
  [[nodiscard]] bool isInDoubt() const { return inDoubt_; }
  [[nodiscard]] std::uint64_t bytesSinceCheckpoint() const { return bytesSinceCheckpoint_; }
  // What the live rows keep from being reused, and what all files take.
  [[nodiscard]] std::uint64_t usedBytes() const;
  [[nodiscard]] std::uint64_t fileBytes() const { return fileBytes_; }
  // How much of each segment a copy of the store needs.
  [[nodiscard]] std::map<SegmentId, std::uint64_t> contents() const;

 private:
  struct Segment {
    std::uint64_t fileBytes = 0;
    std::uint64_t writtenBytes = 0;  // What follows is preallocated, or left from an earlier use.
    std::uint64_t liveBytes = 0;
    std::uint64_t liveBefore = UINT64_MAX;  // At the last takeSparse().
    std::uint64_t lastCommit = 0;
    bool isReusable = true;
  };

  void openSegment(bool isSeldomRead);
  void endSegment();
  [[nodiscard]] std::uint64_t padded(std::uint64_t end, bool sparing) const;
  void write(std::vector<std::string_view> pieces, std::uint64_t end, bool sparing);

  std::filesystem::path folder_;
  std::uint64_t segmentBytes_;
  SegmentId firstId_;
  std::uint64_t salt_;
  std::uint64_t commits_;
  std::uint64_t checkpointedCommits_ = 0;
  std::uint64_t bytesSinceCheckpoint_ = 0;
  LogPosition next_;
  std::optional<File> current_;
  std::optional<DirectWriter> direct_;  // Set if the current segment bypasses the kernel's cache.
  std::uint64_t commitsInSegment_ = 0;
  bool hadLargeCommits_ = false;  // In the segment that ended last.
  std::optional<LogPosition> unsynced_;
  std::uint64_t unsyncedEnd_;
  bool inDoubt_;
  bool isShortOfSpace_ = false;
  bool folderIsSynced_ = false;

  std::map<SegmentId, Segment> segments_;
  std::set<SegmentId> dead_;   // Ended, and without a live row.
  std::set<SegmentId> spare_;  // Free for reuse.
  std::uint64_t fileBytes_ = 0;
  std::uint64_t keptBytes_ = 0;  // The files that have ended and have a live row.
};

}  // namespace topicbridge
