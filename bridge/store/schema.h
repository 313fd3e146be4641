#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "bridge/store/data_folder.h"
#include "bridge/store/sqlite.h"

// Creates and checks the store's files. docs/formats.md describes them.
namespace topicbridge {

inline constexpr int storeFormat = 4;
// Format 4 only adds to format 3, so opening such a store just raises its number.
inline constexpr int oldestStoreFormat = 3;
inline constexpr const char* storeFileName = "store.db";
inline constexpr const char* logFileName = "store.db-wal";
inline constexpr const char* commitCountFileName = "store.witness";
inline constexpr std::string_view progressKey = "progress";
inline constexpr size_t partBytes = size_t{1} << 20U;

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

// A summary of the store's contents. Every commit writes it, so that missing rows and keys are detected.
struct Progress {
  std::uint64_t commits = 0;
  Tally rows;   // The ids of the rows.
  Tally state;  // The hashes of the keys, except `progressKey`.
  Tally large;

  [[nodiscard]] std::string encoded() const;
  static Progress decoded(std::string_view value);
};

// Records how many commits the store has had, since SQLite mistakes a missing or damaged log for a short one.
// The file is written after each sync and never synced itself, so it may lag but is never ahead.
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

StoreFailure damage(const std::string& detail);
// The refusal of a store of format 1 or 2. `store` names it for the user.
Problem obsoleteFormat(std::string_view store, std::int64_t format);
Progress readProgress(sqlite::Connection& connection);
// Throws StoreFailure if a row or a value is missing, or a small value is damaged. It reads no message.
void checkContents(sqlite::Connection& connection);

// The next three functions change nothing. This process must not have the store open.
bool showsAStore(const std::filesystem::path& folder);
// Throws Problem for a store of a newer or an obsolete format, and for another program's file.
void requireKnownFormat(const std::filesystem::path& folder);
// As requireKnownFormat(), and also throws StoreFailure for damage that shows without reading messages.
void checkStore(const std::filesystem::path& folder);

// Checks the folder's store, or creates one if the folder never had one, and opens it for writing.
sqlite::Connection openStore(const DataFolder& folder);

}  // namespace topicbridge
