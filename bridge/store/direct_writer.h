#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "bridge/store/file.h"
#include "mappings/text/units.h"

namespace topicbridge {

// Fills files from their start in the way that direct I/O needs: whole blocks, from aligned memory. It
// remembers the bytes of the last, partly filled block, and writes them again with those that follow.
class DirectWriter {
 public:
  static constexpr size_t blockBytes = 4 * kibibyte;
  static constexpr size_t bufferBytes = 4 * mebibyte;  // The most that one system call writes.

  DirectWriter();

  // Writes `pieces` at `at`, and then zeros up to `paddedEnd`, which is a multiple of `blockBytes`. `at` is
  // 0, or the end of the last call's pieces, or their start in order to replace them. Throws DiskFailure.
  void write(const File& file, std::uint64_t at, std::span<const std::string_view> pieces,
             std::uint64_t paddedEnd);

 private:
  static constexpr size_t hugePageBytes = 2 * mebibyte;
  struct alignas(hugePageBytes) Buffer : std::array<char, bufferBytes> {};

  std::unique_ptr<Buffer> buffer_ = std::make_unique_for_overwrite<Buffer>();
  std::uint64_t end_ = 0;    // Of the last call's pieces.
  std::string beforeStart_;  // What precedes those pieces in their first block.
  std::string beforeEnd_;    // What precedes `end_` in its block.
};

}  // namespace topicbridge
