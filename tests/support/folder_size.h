#pragma once

#include <cstdint>
#include <filesystem>

namespace topicbridge::test {

// The size of the folder's files, which may come and go meanwhile.
inline std::uint64_t bytesIn(const std::filesystem::path& folder) {
  std::uint64_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    std::error_code gone;
    const std::uintmax_t size = file.file_size(gone);
    bytes += gone ? 0 : size;
  }
  return bytes;
}

}  // namespace topicbridge::test
