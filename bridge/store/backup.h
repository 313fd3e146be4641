#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "bridge/store/data_folder.h"

// Consistent copies of the store. Everything here blocks, and throws Problem.
namespace topicbridge {

// What a backup's store is called until it has been verified.
inline constexpr const char* unfinishedBackupName = "store.db.unfinished";

// Writes what has been committed so far to a private file, synced. On failure there is no such file.
// It gives up once `wanted` says no, or its disk has less than `spareBytes` free.
//
// Threading: any thread, while others use the store. Their log cannot be written over until it returns.
void copyStore(const DataFolder& folder, const std::filesystem::path& copy, std::uint64_t spareBytes,
               const std::function<bool()>& wanted);

// A new data folder in the making. Unless it is finished, destroying it removes what it made.
class Backup {
 public:
  // Refuses a folder that holds anything.
  explicit Backup(std::filesystem::path folder);
  ~Backup();
  Backup(const Backup&) = delete;
  Backup& operator=(const Backup&) = delete;

  // Where the copy of the store must be put.
  [[nodiscard]] std::filesystem::path draft() const { return folder_.path() / unfinishedBackupName; }
  // Makes a file that copyStore() wrote elsewhere the draft.
  void take(const std::filesystem::path& copy) const;
  // Puts a small private file beside it.
  void add(const std::string& name, std::string_view contents);
  // Verifies the draft, and makes it the folder's store. Returns its size once that is synced.
  std::uint64_t finish();

 private:
  bool isNew_;
  DataFolder folder_;
  std::vector<std::string> made_{"lock"};
  bool finished_ = false;
};

}  // namespace topicbridge
