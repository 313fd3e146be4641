#include "bridge/store/data_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "bridge/store/file.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

constexpr const char* lockName = "lock";
constexpr const char* reserveName = "store.reserve";
constexpr std::uint64_t leastReserveBytes = mebibyte;
// Space is freed only by a commit, which also has all the messages that wait to be stored. This is room for
// the commit that has met a full disk, and for the next.
constexpr std::uint64_t mostReserveBytes = 32 * mebibyte;

Problem cannot(std::string_view verb, const std::filesystem::path& path) {
  const int error = errno;
  return {fmt::format("cannot {} {}: {}", verb, path.string(), std::generic_category().message(error)),
          error == ENOSPC ? "free some space on that disk"
                          : "let this user write there, or point `data` at another folder"};
}

// For an open file description lock, which ends with its process and can be tested without taking it.
struct flock wholeFile() {
  struct flock lock{};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  return lock;
}

// A file that root leaves in the folder must not shut out the gateway's own user.
void giveToOwnerOf(const std::filesystem::path& folder, int file) {
  struct stat status{};
  if (geteuid() == 0 && stat(folder.c_str(), &status) == 0)
    std::ignore = fchown(file, status.st_uid, status.st_gid);
}

}  // namespace

DataFolder::DataFolder(std::filesystem::path path) : path_(std::move(path)) {
  if (!path_.has_filename()) path_ = path_.parent_path();
  std::error_code ignored;
  std::filesystem::create_directories(path_.parent_path(), ignored);
  if (mkdir(path_.c_str(), S_IRWXU) == 0) {
    // A user may be allowed to create the folder, but not to read its parent.
    if (access(path_.parent_path().c_str(), R_OK) == 0) syncFolder(path_.parent_path());
  } else if (errno != EEXIST) {
    throw cannot("create the data folder", path_);
  }
  lock_ = open((path_ / lockName).c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (lock_ < 0) throw cannot("write to the data folder", path_);
  giveToOwnerOf(path_, lock_);
  struct flock lock = wholeFile();
  if (fcntl(lock_, F_OFD_SETLK, &lock) == 0) return;
  const int error = errno;
  close(lock_);
  errno = error;
  if (error != EAGAIN && error != EACCES) throw cannot("lock the data folder", path_);
  throw Problem(
      fmt::format("the data folder {} is in use: another gateway is already running on it", path_.string()),
      "stop that gateway, or give this one its own `data` folder");
}

DataFolder::~DataFolder() { close(lock_); }

void DataFolder::writePrivateFile(const std::string& name, std::string_view contents) const {
  const std::filesystem::path draft = path_ / (name + ".new");
  unlink(draft.c_str());
  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) throw cannot("create", draft);
  const bool written =
      write(file, contents.data(), contents.size()) == static_cast<ssize_t>(contents.size()) &&
      fsync(file) == 0;
  close(file);
  if (!written || rename(draft.c_str(), (path_ / name).c_str()) != 0) throw cannot("write", path_ / name);
  syncFolder(path_);
}

void DataFolder::adopt(const std::filesystem::path& file, const std::string& name) const {
  if (const int opened = open(file.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC); opened >= 0) {
    giveToOwnerOf(path_, opened);
    close(opened);
  }
  if (rename(file.c_str(), (path_ / name).c_str()) != 0) throw cannot("write", path_ / name);
  syncFolder(path_);
}

bool DataFolder::keepReserve(std::uint64_t storeBytes) const {
  const auto reserveFor = [](std::uint64_t bytes) {
    return std::clamp(bytes / 4 / mebibyte * mebibyte, leastReserveBytes, mostReserveBytes);
  };
  const std::uint64_t free = freeBytes();
  if (free < 4 * leastReserveBytes) return false;
  struct stat status{};
  const std::uint64_t held =
      lstat((path_ / reserveName).c_str(), &status) == 0 ? status.st_blocks * S_BLKSIZE : 0;
  const std::uint64_t wanted = reserveFor(std::min(storeBytes, free));
  if (held > 2 * reserveFor(storeBytes)) {
    releaseReserve();
  } else if (held >= wanted) {
    return true;
  }
  const int file =
      open((path_ / reserveName).c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
  // If the file system lacks fallocate, there is no reserve. The file stays empty, so copying it is free.
  if (file >= 0) {
    fallocate(file, FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(wanted));
    close(file);
  }
  return true;
}

void DataFolder::releaseReserve() const { unlink((path_ / reserveName).c_str()); }

std::filesystem::space_info DataFolder::space() const {
  std::error_code unknown;
  return std::filesystem::space(path_, unknown);
}

bool DataFolder::inUse(const std::filesystem::path& path) {
  const int file = open((path / lockName).c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0 && errno == EACCES) {
    throw Problem(fmt::format("this user may not read the data folder {}", path.string()),
                  "run the command as the gateway's user");
  }
  if (file < 0) return false;
  struct flock lock = wholeFile();
  const bool locked = fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  close(file);
  return locked;
}

}  // namespace topicbridge
