#pragma once

#include <mutex>
#include <set>
#include <vector>

#include "bridge/store/catalog.h"
#include "bridge/store/commit_log.h"
#include "bridge/store/database_reader.h"
#include "bridge/store/inspection.h"

namespace topicbridge {

// The changes of one atomic commit.
struct Changes {
  std::vector<RowPtr> added;
  std::vector<RowPtr> rewritten;  // Ignored for a row that has been removed.
  std::vector<Sequence> removed;
  StateChanges state;
  bool areSeldomRead = false;  // The added rows will probably never be read from the disk.
};

// The store's files. A commit is appended to the log, where its rows stay. Its changes to the state wait in
// memory until a checkpoint writes those of many commits to the catalog.
//
// Threading: any thread. Each call but reader() waits for the one that is under way.
class Database {
 public:
  // While this exists, no segment is freed, so the store's files can be copied.
  class Hold {
   public:
    explicit Hold(Database& database);
    ~Hold();
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;

    // Runs `copy`, which may read store.db for a long time.
    void copyCatalog(const std::function<void()>& copy) const;
    // How many commits there are, and how much of each segment they take.
    [[nodiscard]] std::pair<std::uint64_t, std::map<SegmentId, std::uint64_t>> log() const;

   private:
    Database& database_;
  };

  // Creates the store if there is none, and upgrades one of format 3. Throws Problem if it is damaged or of
  // another format. Segments and spare files are kept small beside `maxBytes`, and beside the disk.
  Database(const DataFolder& folder, std::uint64_t maxBytes, SegmentId firstSegment = 1);

  DatabaseReader& reader() { return reader_; }
  // The highest id of any row so far.
  Sequence lastRowId();

  // Returns once the changes are synced, with whether that has taken the disk's reserve. After a DiskFailure,
  // they may or may not survive a crash, and the next call must include them again.
  bool commit(const Changes& changes);
  // Makes a checkpoint if one is due. If the disk refuses it, the next commit tries again, and fails with it.
  void maintain();
  struct Conditions {
    bool isIdle = false;  // No space is kept for reuse.
    bool isShortOfSpace = false;
  };
  // Finds sparse segments, and gives space back to the file system. Call about once a second.
  void tidy(Conditions conditions);
  // Whether rows wait to be moved out of sparse segments. Each commit moves some.
  bool isCompacting();
  DiskUse diskUse();

 private:
  Database(const DataFolder& folder, std::uint64_t maxBytes, SegmentId firstSegment, Inspection found);

  void secure();
  void write(const Changes& changes, bool sparing);
  void addRowsToMove(std::uint64_t budget, std::map<Sequence, RowPtr>& rows);
  [[nodiscard]] bool isCheckpointDue() const;
  void checkpoint();
  void release(std::uint64_t spareBytes);
  void giveUpReserves();

  const DataFolder& folder_;
  std::uint64_t checkpointBytes_;
  std::uint64_t spareBytes_;
  std::mutex mutex_;
  Catalog catalog_;
  CommitLog log_;
  DatabaseReader reader_;
  CommitCountFile commitCount_;
  Sequence lastRowId_;
  bool isSecure_ = false;
  bool hasReserve_;
  size_t holds_ = 0;
  std::set<SegmentId> sparse_;
  LogPosition moveFrom_;  // How far the first of `sparse_` has been searched for live rows.
};

}  // namespace topicbridge
