#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "mappings/text/problem.h"

namespace topicbridge {

inline constexpr const char* adviceOnDamage =
    "`topicbridge store verify` names the damage, and `topicbridge store salvage` saves the rest; or restore "
    "a backup";

// A read or a write of one of the store's files has failed.
class DiskFailure : public StoreFailure {
 public:
  enum class Kind : std::uint8_t { full, disk, damage };
  DiskFailure(const std::string& cause, Kind kind);
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

StoreFailure damage(const std::string& detail);

// An open file or folder. Every failure throws DiskFailure. A file that it creates is private.
//
// Never open store.db with this: closing any descriptor of a file drops the process's locks on it.
class File {
 public:
  // `flags` are those of open(2).
  File(std::filesystem::path path, int flags);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  [[nodiscard]] std::uint64_t size() const;
  // Returns fewer bytes only at the end of the file.
  [[nodiscard]] std::string read(std::uint64_t at, size_t bytes) const;
  void write(std::uint64_t at, std::span<const std::string_view> pieces) const;
  void write(std::uint64_t at, std::string_view bytes) const { write(at, {&bytes, 1}); }
  // After a failed sync, Linux keeps the pages readable but never writes them. This writes them again, and
  // syncs.
  void rewrite(std::uint64_t from, std::uint64_t end) const;
  // Turns direct I/O on or off, and returns whether that has changed anything. A file system that refuses it,
  // now or at a write, is written through the kernel's cache.
  bool setDirect(bool isDirect) const;  // NOLINT(modernize-use-nodiscard)
  void truncate(std::uint64_t size) const;
  // Makes a file's contents durable, or a folder's list of names.
  void sync() const;

 private:
  [[noreturn]] void fail(const char* verb) const;

  std::filesystem::path path_;
  int descriptor_;
  bool isFolder_;
};

// Makes it durable that files were created, renamed or removed in the folder.
void syncFolder(const std::filesystem::path& path);

}  // namespace topicbridge
