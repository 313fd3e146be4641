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

  // Replaces a file in one step. Only its owner may read it.
  void writePrivateFile(const std::string& name, std::string_view contents) const;

  // Whether some process owns the folder now.
  static bool inUse(const std::filesystem::path& path);

 private:
  std::filesystem::path path_;
  int lock_ = -1;
};

}  // namespace topicbridge
