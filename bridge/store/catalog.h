#pragma once

#include <functional>
#include <mutex>

#include "bridge/store/data_folder.h"
#include "bridge/store/schema.h"
#include "bridge/store/sqlite.h"

namespace topicbridge {

struct DiskUse {
  std::uint64_t used = 0;
  std::uint64_t reusable = 0;  // What the files take beyond that.
};

// Writes store.db, which has the store's state as it was at the last checkpoint. Each change is synced when
// it returns. After a DiskFailure, it may or may not have been made.
//
// Threading: one thread at a time, except for lockForCopy().
class Catalog {
 public:
  // The folder's store must have been checked. SQLite's write-ahead log is kept near `walBytes`.
  Catalog(const DataFolder& folder, std::uint64_t walBytes);

  // Syncs what an earlier run, or a failed change, may have left unsynced.
  void secure();
  void checkpoint(const StateChanges& changes, const LogEnd& log);
  // Runs `work` in a transaction, and stores the progress as `work` leaves it.
  void change(const std::function<void(sqlite::Connection&, Progress&)>& work);
  // Gives up to that much free space back to the file system.
  void shrink(std::uint64_t bytes);

  [[nodiscard]] DiskUse diskUse() const { return use_; }
  [[nodiscard]] bool hasLongWal() const;
  sqlite::Connection& connection() { return connection_; }
  // Hold this during a long read of store.db.
  [[nodiscard]] std::unique_lock<std::mutex> lockForCopy() { return std::unique_lock(copying_); }

 private:
  // The prepared statements of a key-value table.
  struct Keys {
    Keys(sqlite::Connection& connection, const char* table);
    sqlite::Statement update, insert, erase;
  };

  void put(std::string_view key, const std::optional<std::string>& value, Tally& tally);
  void emptyWal(const char* mode);
  void emptyWalUnlessCopying(const char* mode);
  void measure();

  const DataFolder& folder_;
  sqlite::Connection connection_;
  std::uint64_t pageSize_;
  std::uint64_t maxWalBytes_;
  std::uint64_t walPages_ = 0;
  bool isSecure_ = false;
  DiskUse use_;
  std::mutex copying_;
  Keys state_, large_;
};

}  // namespace topicbridge
