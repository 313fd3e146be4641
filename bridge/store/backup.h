#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "bridge/store/database.h"

// Consistent copies of the store. Everything here blocks, and throws Problem.
namespace topicbridge {

// Writes what has been committed so far to private files in another folder, and syncs them. `running` is the
// open store, if it is open. The copy is abandoned once `wanted` returns false, or its disk has less than
// `spareBytes` free.
//
// Threading: any thread, while others use the store. The store frees no segment until it returns.
void copyStore(const DataFolder& folder, Database* running, const std::filesystem::path& target,
               std::uint64_t spareBytes, const std::function<bool()>& wanted);

// A new data folder that receives a backup. Destroying it before finish() removes what it has created.
class Backup {
 public:
  // Refuses a folder that holds anything.
  explicit Backup(std::filesystem::path folder);
  ~Backup();
  Backup(const Backup&) = delete;
  Backup& operator=(const Backup&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return folder_.path(); }
  // Moves or copies the files that copyStore() wrote to another folder.
  void take(const std::filesystem::path& copy) const;
  // Writes a small private file into the backup's folder.
  void add(const std::string& name, std::string_view contents);
  // Verifies the copy, after which a gateway may start on it. Returns the store's size.
  std::uint64_t finish();

 private:
  bool isNew_;
  DataFolder folder_;
  std::vector<std::string> made_{"lock"};  // Beside the files of the store.
  bool finished_ = false;
};

}  // namespace topicbridge
