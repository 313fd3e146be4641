#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bridge/store/data_folder.h"
#include "bridge/store/row.h"
#include "bridge/store/sqlite.h"

// The store's tables, as one connection that writes and one that reads. docs/formats.md describes them.
namespace topicbridge {

inline constexpr const char* storeFileName = "store.db";

// State under this prefix has a table of its own, since SQLite reads a large value whole to search past it.
inline const std::string largePrefix = "large/";

using StateEntries = std::map<std::string, std::string>;
struct StateEntry {
  std::string key;
  std::string value;
};

// What one commit changes, all or nothing.
struct Changes {
  std::vector<RowPtr> added;
  std::vector<RowPtr> rewritten;
  std::vector<Sequence> removed;
  std::map<std::string, std::optional<std::string>, std::less<>> state;  // Nothing erases the key.
  bool shrink = false;  // Also give some free space back to the file system.
};

struct DiskUse {
  std::uint64_t used = 0;
  std::uint64_t reusable = 0;  // Free space inside the file.
};

// Threading: one thread at a time.
class DatabaseWriter {
 public:
  static constexpr int formatVersion = 2;

  // Creates the store if there is none, and upgrades an older one. Throws Problem for a file that this
  // version must not touch.
  DatabaseWriter(const DataFolder& folder, std::uint64_t logBytes);

  // Returns once the changes are synced.
  void commit(const Changes& changes);
  DiskUse diskUse();

 private:
  void add(const Row& row);
  void checkpoint(const char* mode);

  sqlite::Connection connection_;
  std::uint64_t pageSize_;
  std::uint64_t maxLogBytes_;
  std::uint64_t logPages_ = 0;
  std::uint64_t commitsInLog_ = 0;
  bool hasParts_;
  sqlite::Statement begin_, commit_, addRow_, addPart_, rewriteRow_, removeRow_, removeParts_;
  sqlite::Statement put_, erase_, putLarge_, eraseLarge_;
};

// Sees what has been committed. Threading: one thread at a time.
class DatabaseReader {
 public:
  explicit DatabaseReader(const DataFolder& folder);

  // The first row with a higher id. Its data is loaded only if `needsData` says so.
  // Throws Problem if the row is damaged.
  RowPtr rowAfter(Sequence sequence, const std::function<bool(const Row&)>& needsData);
  Sequence lastRowId();

  std::optional<std::string> get(std::string_view key);
  // Up to `limit` entries whose keys start with `prefix` and sort after `after`.
  StateEntries scan(const std::string& prefix, const std::string& after, std::uint64_t limit);
  // The entry with the lowest key from `from` and below `end`.
  std::optional<StateEntry> first(std::string_view from, std::string_view end);

 private:
  sqlite::Connection connection_;
  sqlite::Statement directory_, data_, parts_, get_, scan_, first_, getLarge_, firstLarge_;
};

}  // namespace topicbridge
