#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace topicbridge {

// The folder that one gateway owns while it runs. Throws Problem if another process has it.
class DataFolder {
 public:
  explicit DataFolder(std::filesystem::path path);
  ~DataFolder();
  DataFolder(const DataFolder&) = delete;
  DataFolder& operator=(const DataFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // Creates or replaces a file atomically and durably. Only its owner may read it.
  void writePrivateFile(const std::string& name, std::string_view contents) const;
  // Renames a synced file to a name in the folder, durably.
  void adopt(const std::filesystem::path& file, const std::string& name) const;

  // Sets disk space aside, so that a store of `storeBytes` can start and drain on a full disk. Returns
  // whether there was room for a reserve.
  [[nodiscard]] bool keepReserve(std::uint64_t storeBytes) const;
  void releaseReserve() const;
  // On an error, each figure is the highest number.
  [[nodiscard]] std::filesystem::space_info space() const;
  [[nodiscard]] std::uintmax_t freeBytes() const { return space().available; }

  // Whether some process owns the folder now.
  static bool inUse(const std::filesystem::path& path);

 private:
  std::filesystem::path path_;
  int lock_ = -1;
};

}  // namespace topicbridge
