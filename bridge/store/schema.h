#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "bridge/store/data_folder.h"
#include "bridge/store/recovery.h"
#include "bridge/store/sqlite.h"

// The store's format, its catalog and its commit count file. docs/formats.md describes them.
namespace topicbridge {

inline constexpr int storeFormat = 4;
inline constexpr int oldestStoreFormat = 3;
inline constexpr const char* storeFileName = "store.db";
inline constexpr const char* walFileName = "store.db-wal";
inline constexpr const char* commitCountFileName = "store.witness";
inline constexpr std::string_view progressKey = "progress";
// A backup has this file until it has been verified.
inline constexpr const char* unfinishedBackupName = "store.db.unfinished";
// Keys with this prefix have their own table, since SQLite reads a large value whole to search past it.
inline const std::string largePrefix = "large/";

// The count and the sum of a set of numbers.
struct Tally {
  std::uint64_t count = 0;
  std::uint64_t sum = 0;

  void add(std::uint64_t number) {
    ++count;
    sum += number;
  }
  void remove(std::uint64_t number) {
    --count;
    sum -= number;
  }
  bool operator==(const Tally&) const = default;
};

// A summary of the catalog's contents. Every change writes it, so that missing keys are detected.
struct Progress {
  LogEnd log;     // The catalog has the log's commits up to here.
  Tally batches;  // The ids of the rows that are still in the tables of format 3.
  // The hashes of the keys, except `progressKey`.
  Tally rows;
  Tally large;
  Tally state;

  Tally& tallyOf(std::string_view key);
  [[nodiscard]] std::string encoded() const;
  static Progress decoded(std::string_view value);
};

// Records how many commits the store has had, since a log whose end is missing or damaged looks like a
// shorter one. The file is written after each sync and never synced itself, so it may lag but is never ahead.
class CommitCountFile {
 public:
  explicit CommitCountFile(const std::filesystem::path& folder);
  ~CommitCountFile();
  CommitCountFile(const CommitCountFile&) = delete;
  CommitCountFile& operator=(const CommitCountFile&) = delete;

  void write(std::uint64_t commits) const;
  // Returns 0 if the file is missing or unreadable.
  static std::uint64_t commitsIn(const std::filesystem::path& folder);

 private:
  int file_;
};

std::uint64_t sumOf(std::string_view key, std::string_view value);
void requireSum(std::string_view key, std::string_view value, std::uint64_t sum);
// A retained value also starts with a checksum of the rest of it, in hex. In a store that the first release
// upgraded from format 2, only this checksum reveals damage from before the upgrade.
inline constexpr size_t innerSumDigits = 16;
bool hasInnerSum(std::string_view value);

Progress readProgress(sqlite::Connection& connection);
std::uint64_t newSalt();

// The names of those of the store's files that the folder has.
std::vector<std::string> storeFilesIn(const std::filesystem::path& folder);
inline bool showsAStore(const std::filesystem::path& folder) { return !storeFilesIn(folder).empty(); }
// The next two functions change nothing. This process must not have the store open.
// Throws Problem for a store of a newer or an obsolete format, and for another program's file.
void requireKnownFormat(const std::filesystem::path& folder);
// As requireKnownFormat(), and also throws StoreFailure if store.db is missing or is no store.
sqlite::Connection openToInspect(const std::filesystem::path& folder);

void createStore(const DataFolder& folder);

}  // namespace topicbridge
