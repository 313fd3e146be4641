#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "bridge/base/loop.h"
#include "bridge/base/worker.h"
#include "bridge/store/database.h"

namespace topicbridge {

// How close the store is to `max_store`, or to the end of its disk.
enum class Fullness : std::uint8_t {
  roomy,
  filling,     // Worth a warning.
  nearlyFull,  // Large backlogs must stop growing.
  full,        // Nothing may be added, or writes fail. The remaining room is for draining.
};

// Rows and keyed state, made durable by group commit: whatever changes while one commit is being synced goes
// into the next. Changes made in one task of the loop are in one transaction.
//
// A commit that the disk refuses is retried, with all later changes, until it succeeds. Callbacks that wait
// for it keep waiting. Damage throws Problem out of Loop::run().
//
// Threading: call only on the loop.
class Store {
 public:
  Store(Loop& loop, const DataFolder& folder, std::uint64_t maxBytes);

  // `before` runs just before a commit takes the changes, and `after` just after it is synced.
  void onCommit(Task before, Task after);
  // Runs when commits begin to fail.
  void onFailure(Task failing) { onFailure_ = std::move(failing); }

  // Schedules a commit: at once if `urgent`, and otherwise shortly or with the next urgent change.
  void changed(bool urgent);
  // Runs `stored` once every urgent change so far is synced; never from inside this call.
  void whenStored(Task stored);
  // As whenStored(), but `tried` also runs if that commit fails.
  void whenTried(Task tried);
  // Runs `failed` if the commit of the urgent changes so far fails. What it throws leaves Loop::run().
  void ifCommitFails(std::function<void(const Problem&)> failed);
  // Why commits are failing. Empty while they succeed.
  [[nodiscard]] const std::string& failure() const { return failure_; }

  // Reports the size of the row that is being filled, which counts as used space from now on.
  void expectRow(std::uint64_t bytes);
  void addRow(RowPtr row);
  void rewriteRow(RowPtr row);
  void removeRow(Sequence id);
  // The row stays, but is unlikely to be read soon, so it need not be cached.
  void retireRow(Sequence id);
  // The first synced row whose id is above `sequence`. It may lack its data unless `needsData` returns true.
  // Readers share one copy of a row's data for as long as any of them holds it.
  RowPtr rowAfter(Sequence sequence, const std::function<bool(const Row&)>& needsData);
  [[nodiscard]] Sequence lastRowId() const { return lastRowId_; }

  // get(), scan() and first() also see changes that are not synced yet.
  void put(std::string key, std::optional<std::string> value, bool urgent = true);
  std::optional<std::string> get(std::string_view key);
  bool hasSynced(std::string_view key) { return reader_.get(key).has_value(); }
  StateEntries scan(const std::string& prefix);
  // The entry with the lowest key in the range [from, end). It is the only way to walk `largePrefix`.
  std::optional<StateEntry> first(std::string from, const std::string& end);
  // Up to `limit` synced entries after the key `after`, for ranges that are too large for memory.
  StateEntries scanSynced(const std::string& prefix, const std::string& after, std::uint64_t limit) {
    return reader_.scan(prefix, after, limit);
  }

  [[nodiscard]] Fullness fullness() const { return fullness_; }
  // What is running out, in words, unless the store is roomy.
  [[nodiscard]] const char* shortage() const { return shortage_; }
  // How much the small backlogs may take together while the store is nearly full.
  [[nodiscard]] std::uint64_t spareBytes() const;
  // What the store may hold: `max_store`, or what the disk has room for.
  [[nodiscard]] std::uint64_t capacity() const;
  // Whether so much waits for a commit that copying a large message should wait too.
  [[nodiscard]] bool hasLargeCommitPending() const;
  // Whether the disk has fallen behind, so that more changes should wait for a commit.
  [[nodiscard]] bool congested() const;
  void setMaxBytes(std::uint64_t bytes);
  // History gives way to other messages, so it counts as free space for all but usedBytes().
  void setHistoryBytes(std::uint64_t bytes);
  // How much history must go to make room. It goes well before the store is nearly full.
  [[nodiscard]] std::uint64_t excessOfHistory(std::uint64_t comingBytes = 0) const;
  // What the store holds beside its history.
  [[nodiscard]] std::uint64_t liveBytes() const { return use_.used - std::min(use_.used, historyBytes_); }
  // Whether `bytes` more would fit, within `max_store` and on the disk.
  [[nodiscard]] bool hasRoomFor(std::uint64_t bytes) const;
  [[nodiscard]] std::uint64_t maxBytes() const { return maxBytes_; }
  [[nodiscard]] std::uint64_t usedBytes() const { return use_.used; }

  [[nodiscard]] const TimeSource& clock() const { return loop_; }

  // Returns free space to the file system, and measures the disk. Call about once a second.
  void tidy();
  // For a backup. Its calls may wait for the disk.
  Database& database() { return database_; }

 private:
  struct Transaction {
    Changes changes;
    std::vector<Task> waiting;
    std::vector<Task> awaitingTry;
    std::vector<std::function<void(const Problem&)>> onFailure;
    std::uint64_t addedBytes = 0;
    bool dirty = false;
    bool urgent = false;
  };

  Transaction* lastUrgent();
  void schedule();
  void commit();
  void onCommitThread(Task work);
  void reportUse(Task then);
  void finishCommit(bool tookReserve);
  void failCommit(const DiskFailure& failure);
  void reopen(Transaction failed);
  void cache(RowPtr row);
  void uncache(Sequence id);
  void trimCache();
  void share(const RowPtr& row);
  RowPtr readRowAfter(Sequence sequence, const std::function<bool(const Row&)>& needsData);
  [[nodiscard]] std::uint64_t pendingBytes() const;
  void measureDisk();
  void judgeFullness();

  Loop& loop_;
  const DataFolder& folder_;
  std::uint64_t maxBytes_;
  Database database_;  // Only `committer_` writes to it.
  DatabaseReader& reader_ = database_.reader();
  Task before_;
  Task after_;
  Task onFailure_;

  Transaction open_;
  Transaction committing_;
  bool busy_ = false;
  bool scheduled_ = false;
  Timer lazyCommit_;

  std::string failure_;
  Timer retry_;
  Clock::duration retryDelay_{};
  std::uint64_t addedBeforeFailure_ = 0;

  // `recent_` caches every synced row above `recentFloor_`, so live traffic is never read back from disk.
  std::map<Sequence, RowPtr> recent_;
  std::set<Sequence> retired_;  // Those of them that leave as soon as they are the oldest.
  Sequence lastRowId_;
  Sequence recentFloor_;
  size_t recentBytes_ = 0;
  std::map<Sequence, std::weak_ptr<const Row>> inUse_;  // Loaded rows that a reader may still hold.
  size_t pruneInUseAt_ = 0;

  DiskUse use_;
  std::uint64_t historyBytes_ = 0;
  bool isTidying_ = false;
  std::uint64_t addedSinceTidy_ = 0;
  std::uint64_t diskRoom_ = 0;  // What the store could grow to, as last measured.
  std::uint64_t diskReserve_ = 0;
  std::uint64_t expectedBytes_ = 0;
  std::uint64_t largestRowBytes_ = 0;  // Since the store was last nearly empty.
  Fullness storeFullness_ = Fullness::roomy;
  Fullness diskFullness_ = Fullness::roomy;
  Fullness fullness_ = Fullness::roomy;  // The worse of the store's and the disk's.
  const char* shortage_ = "";

  Worker committer_{"commit"};  // Last, so that it ends first.
};

}  // namespace topicbridge
