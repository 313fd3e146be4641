#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "bridge/store/segment.h"
#include "bridge/store/sqlite.h"

namespace topicbridge {

using StateEntries = std::map<std::string, std::string>;
struct StateEntry {
  std::string key;
  std::string value;
};

// Reads what has been committed: the catalog, with the log's later changes laid over it, and the rows in the
// segments. Damage throws StoreFailure.
//
// Threading: any thread may read. Only the thread that commits may use the last group of functions.
class DatabaseReader {
 public:
  // Returns whether to go on. It must not use this reader.
  using Visit = std::function<bool(std::string_view key, std::string_view value)>;

  DatabaseReader(sqlite::Connection catalog, StateChanges logged, SegmentReader segments);

  // The first row whose id is above `sequence`, with its data only if `needsData` returns true.
  RowPtr rowAfter(Sequence sequence, const std::function<bool(const Row&)>& needsData);
  std::optional<RowPlace> placeOf(Sequence row);

  std::optional<std::string> get(std::string_view key);
  // Visits the entries in the range [from, end), in order.
  void walk(std::string_view from, std::string_view end, const Visit& visit);
  // Up to `limit` entries whose keys start with `prefix` and sort after `after`.
  StateEntries scan(const std::string& prefix, const std::string& after, std::uint64_t limit);
  // The entry with the lowest key in the range [from, end).
  std::optional<StateEntry> first(std::string_view from, std::string_view end);

  // The changes since the last checkpoint, and about how much memory they take.
  [[nodiscard]] const StateChanges& logged() const { return logged_; }
  [[nodiscard]] size_t loggedBytes() const { return loggedBytes_; }
  // How often walks have had to pass over an erased key since the last checkpoint.
  [[nodiscard]] size_t skippedKeys() const { return skippedKeys_; }
  void committed(const StateChanges& state, const StateChanges& index);
  void checkpointed();
  void closeSegments();

 private:
  void walkLocked(std::string_view from, std::string_view end, const Visit& visit);

  std::mutex mutex_;
  sqlite::Connection catalog_;
  sqlite::Statement get_, getLarge_, walk_, walkLarge_;
  StateChanges logged_;
  size_t loggedBytes_ = 0;
  std::atomic<size_t> skippedKeys_ = 0;
  SegmentReader segments_;
};

StoreFailure damagedRow(Sequence id);

}  // namespace topicbridge
