#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace topicbridge {

// Makes the names in a folder durable.
void syncFolder(const std::filesystem::path& path);

// The folder that one gateway owns while it runs. Throws Problem if another process has it.
class DataFolder {
 public:
  explicit DataFolder(std::filesystem::path path);
  ~DataFolder();
  DataFolder(const DataFolder&) = delete;
  DataFolder& operator=(const DataFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // Replaces a file in one step. Only its owner may read it.
  void writePrivateFile(const std::string& name, std::string_view contents) const;
  // Renames a synced file to a name in the folder, durably.
  void adopt(const std::filesystem::path& file, const std::string& name) const;

  // A little disk space that is set aside, so that a store can start and drain on a disk that has filled.
  // Returns whether there was room for it.
  [[nodiscard]] bool keepReserve() const;
  void releaseReserve() const;
  [[nodiscard]] std::uintmax_t freeBytes() const;

  // Whether some process owns the folder now.
  static bool inUse(const std::filesystem::path& path);

 private:
  std::filesystem::path path_;
  int lock_ = -1;
};

}  // namespace topicbridge
