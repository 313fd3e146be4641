#include "tests/store/faulty_disk.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <random>
#include <set>
#include <span>
#include <string>
#include <thread>

// NOLINTBEGIN(cppcoreguidelines-pro-type-vararg): syscall() is the way past the functions defined here.
namespace topicbridge::test {
namespace {

constexpr off_t blockBytes = 4096;
constexpr off_t sectorBytes = 512;

struct Block {
  std::array<char, blockBytes> bytes{};
  bool dirty = true;
};

using FileId = std::pair<dev_t, ino_t>;

struct Cache {
  std::map<off_t, Block> blocks;  // By where they start.
  off_t size = 0;
  off_t valid = 0;  // The real file has been truncated here, but may not know it yet.
  int real = -1;    // A descriptor of its own, which can also read.
  std::set<int> writers;
};

struct Disk {
  DiskFaults faults;
  std::mt19937_64 random;
  std::mutex mutex;
  std::map<FileId, Cache> caches;
  bool keepsCache = false;
  off_t capacity = 0;
  std::atomic<size_t> directWrites = 0;

  bool chance(double share) { return std::bernoulli_distribution(share)(random); }
};

std::atomic<Disk*> installed = nullptr;
Disk& disk() { return *installed; }

int failWith(int error) {
  errno = error;
  return -1;
}

struct stat realStatus(int file) {
  struct stat status{};
  syscall(SYS_fstat, file, &status);
  return status;
}

FileId idOf(const struct stat& status) { return {status.st_dev, status.st_ino}; }

std::string linkOf(int file) { return "/proc/self/fd/" + std::to_string(file); }

std::filesystem::path pathOf(int file) {
  std::error_code unknown;
  return std::filesystem::read_symlink(linkOf(file), unknown);
}

// The commit count file is never synced, and reaches the disk at once here.
bool isCached(int file) {
  if (installed == nullptr) return false;
  const std::string name = pathOf(file).filename();
  return name.starts_with("store.db") || name.starts_with("store.segment.");
}

bool isDirect(int file) { return (fcntl(file, F_GETFL) & O_DIRECT) != 0; }

DiskHealth healthAt(DiskStep step, int file) {
  return disk().faults.health ? disk().faults.health(step, pathOf(file).c_str()) : DiskHealth::healthy;
}

// The caller of the next six functions holds the lock.
Cache& cacheOf(int file) {
  const struct stat status = realStatus(file);
  const auto [found, isNew] = disk().caches.try_emplace(idOf(status));
  Cache& cache = found->second;
  if (isNew) cache = {{}, status.st_size, status.st_size, open(linkOf(file).c_str(), O_RDWR | O_CLOEXEC)};
  cache.writers.insert(file);
  return cache;
}

off_t freeBytesIn(const std::filesystem::path& folder) {
  off_t left = disk().capacity;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    struct stat status{};
    if (stat(file.path().c_str(), &status) != 0) continue;
    const auto cached = disk().caches.find(idOf(status));
    if (file.path().filename() == "store.reserve") left -= status.st_blocks * S_BLKSIZE;
    left -= cached == disk().caches.end() ? status.st_size : cached->second.size;
  }
  return std::max<off_t>(left, 0);
}

bool hasRoom(int file, const Cache& cache, off_t end, DiskHealth health) {
  if (health == DiskHealth::fullCopyOnWrite || (health == DiskHealth::full && end > cache.size)) return false;
  return disk().capacity == 0 || end - cache.size <= freeBytesIn(pathOf(file).parent_path());
}

void readReal(const Cache& cache, char* bytes, off_t size, off_t at) {
  std::memset(bytes, 0, size);
  size = std::min(size, cache.valid - at);
  if (size > 0) syscall(SYS_pread64, cache.real, bytes, size, at);
}

// The range lies in one cached block.
bool writeBack(const Cache& cache, off_t at, off_t size) {
  size = std::min(size, cache.size - at);
  if (size <= 0) return true;
  const char* const bytes = cache.blocks.at(at - (at % blockBytes)).bytes.data() + (at % blockBytes);
  return syscall(SYS_pwrite64, cache.real, bytes, size, at) == size;
}

// Writes back about that share of the dirty blocks.
bool flush(Cache& cache, double share) {
  const off_t realSize = realStatus(cache.real).st_size;
  bool succeeded = realSize <= cache.size || syscall(SYS_ftruncate, cache.real, cache.size) == 0;
  for (auto at = cache.blocks.begin(); at != cache.blocks.end() && succeeded;) {
    const bool chosen = at->second.dirty && disk().chance(share);
    if (chosen) succeeded = writeBack(cache, at->first, blockBytes);
    at = chosen && succeeded && share == 1 ? cache.blocks.erase(at) : std::next(at);
  }
  if (!succeeded || share < 1) return succeeded;
  cache.valid = cache.size;
  return realSize >= cache.size || syscall(SYS_ftruncate, cache.real, cache.size) == 0;
}

ssize_t readFile(int file, void* target, size_t count, off_t at) {
  if (installed == nullptr) return syscall(SYS_pread64, file, target, count, at);
  const std::scoped_lock lock(disk().mutex);
  const auto found = disk().caches.find(idOf(realStatus(file)));
  if (found == disk().caches.end()) return syscall(SYS_pread64, file, target, count, at);
  const Cache& cache = found->second;
  const off_t size = std::clamp<off_t>(cache.size - at, 0, static_cast<off_t>(count));
  auto* const bytes = static_cast<char*>(target);
  readReal(cache, bytes, size, at);
  for (auto block = cache.blocks.lower_bound(at - (at % blockBytes));
       size > 0 && block != cache.blocks.end() && block->first < at + size; ++block) {
    const off_t from = std::max(at, block->first);
    const off_t end = std::min(at + size, block->first + blockBytes);
    std::memcpy(bytes + (from - at), block->second.bytes.data() + (from - block->first), end - from);
  }
  return size;
}

ssize_t writeFile(int file, std::string_view bytes, off_t at) {
  const DiskHealth health = healthAt(DiskStep::write, file);
  const std::scoped_lock lock(disk().mutex);
  Cache& cache = cacheOf(file);
  const off_t end = at + std::ssize(bytes);
  if (health == DiskHealth::ioError) return failWith(EIO);
  if (!hasRoom(file, cache, end, health)) return failWith(ENOSPC);
  if (isDirect(file)) {
    if (health == DiskHealth::noDirectWrites || at % blockBytes != 0 || end % blockBytes != 0)
      return failWith(EINVAL);
    ++disk().directWrites;
  }
  for (off_t start = at - (at % blockBytes); start < end; start += blockBytes) {
    const auto [found, isNew] = cache.blocks.try_emplace(start);
    Block& block = found->second;
    if (isNew) readReal(cache, block.bytes.data(), blockBytes, start);
    const off_t from = std::max(at, start);
    bytes.copy(block.bytes.data() + (from - start), std::min(end, start + blockBytes) - from, from - at);
    block.dirty = true;
  }
  cache.size = std::max(cache.size, end);
  if (!disk().chance(disk().faults.earlyWrites)) return end - at;
  const double share = disk().chance(0.5) ? 1 : 0.5;
  for (off_t sector = at - (at % sectorBytes); sector < end; sector += sectorBytes) {
    if (disk().chance(share)) writeBack(cache, sector, sectorBytes);
  }
  return end - at;
}

ssize_t writePieces(int file, std::span<const iovec> pieces, off_t at) {
  if (!isCached(file)) return syscall(SYS_pwritev, file, pieces.data(), pieces.size(), at, 0L);
  std::string bytes;
  for (const iovec& piece : pieces) bytes.append(static_cast<const char*>(piece.iov_base), piece.iov_len);
  return writeFile(file, bytes, at);
}

int truncateFile(int file, off_t size) {
  if (!isCached(file)) return static_cast<int>(syscall(SYS_ftruncate, file, size));
  const DiskHealth health = healthAt(DiskStep::write, file);
  if (health == DiskHealth::ioError) return failWith(EIO);
  const std::scoped_lock lock(disk().mutex);
  Cache& cache = cacheOf(file);
  // This disk has no holes, so a file takes its room when it is made longer.
  if (size > cache.size && !hasRoom(file, cache, size, health)) return failWith(ENOSPC);
  cache.blocks.erase(cache.blocks.lower_bound(size), cache.blocks.end());
  if (const auto last = cache.blocks.find(size - (size % blockBytes)); last != cache.blocks.end())
    std::memset(last->second.bytes.data() + (size % blockBytes), 0, blockBytes - (size % blockBytes));
  cache.size = size;
  cache.valid = std::min(cache.valid, size);
  return disk().chance(disk().faults.earlyWrites) ? static_cast<int>(syscall(SYS_ftruncate, file, size)) : 0;
}

int syncFile(int file, long call) {
  if (!isCached(file)) {
    if (installed != nullptr && S_ISDIR(realStatus(file).st_mode)) healthAt(DiskStep::folderSync, file);
    return installed == nullptr || disk().faults.realSyncs ? static_cast<int>(syscall(call, file)) : 0;
  }
  const DiskHealth health = healthAt(DiskStep::sync, file);
  if (health == DiskHealth::slow) std::this_thread::sleep_for(std::chrono::milliseconds(30));
  std::unique_lock lock(disk().mutex);
  Cache& cache = cacheOf(file);
  // A torn sync needs no more than this: the writes that it has not come to are still missing.
  if (!flush(cache, disk().faults.earlyWrites)) return -1;
  if (health == DiskHealth::ioError || health == DiskHealth::syncError) {
    for (auto& [start, block] : cache.blocks) block.dirty = false;
    return failWith(EIO);
  }
  lock.unlock();
  healthAt(DiskStep::midSync, file);
  if (disk().faults.realSyncs && syscall(call, file) != 0) return -1;
  lock.lock();
  return flush(cache, 1) ? 0 : -1;
}

int statusOf(int file, struct stat* status) {
  if (syscall(SYS_fstat, file, status) != 0) return -1;
  if (installed == nullptr || !S_ISREG(status->st_mode)) return 0;
  const std::scoped_lock lock(disk().mutex);
  if (const auto found = disk().caches.find(idOf(*status)); found != disk().caches.end())
    status->st_size = found->second.size;
  return 0;
}

int spaceOf(const char* folder, struct statvfs* space) {
  static const auto real = reinterpret_cast<decltype(&statvfs)>(dlsym(RTLD_NEXT, "statvfs"));
  if (real(folder, space) != 0) return -1;
  if (installed == nullptr) return 0;
  const std::scoped_lock lock(disk().mutex);
  if (disk().capacity == 0) return 0;
  space->f_frsize = 1;
  space->f_blocks = disk().capacity;
  space->f_bavail = space->f_bfree = freeBytesIn(folder);
  return 0;
}

// Other code may go on with a file that the store has closed, so it must be whole then.
int closeFile(int file) {
  if (installed != nullptr && S_ISREG(realStatus(file).st_mode) && isCached(file)) {
    const std::scoped_lock lock(disk().mutex);
    const auto found = disk().caches.find(idOf(realStatus(file)));
    if (found != disk().caches.end() && found->second.writers.erase(file) > 0 &&
        found->second.writers.empty()) {
      flush(found->second, 1);
      if (!disk().keepsCache || found->second.blocks.empty()) {
        syscall(SYS_close, found->second.real);
        disk().caches.erase(found);
      }
    }
  }
  return static_cast<int>(syscall(SYS_close, file));
}

}  // namespace

FaultyDisk::FaultyDisk(DiskFaults faults) {
  const std::mt19937_64 random(faults.seed);
  installed = new Disk{std::move(faults), random};
}

FaultyDisk::~FaultyDisk() {
  for (const auto& [id, cache] : disk().caches) syscall(SYS_close, cache.real);
  delete installed.exchange(nullptr);
}

void FaultyDisk::keepCacheOnClose(bool keeps) {
  const std::scoped_lock lock(disk().mutex);
  disk().keepsCache = keeps;
}

size_t FaultyDisk::directWrites() { return disk().directWrites; }

void FaultyDisk::setCapacity(std::uint64_t bytes) {
  const std::scoped_lock lock(disk().mutex);
  disk().capacity = static_cast<off_t>(bytes);
}

}  // namespace topicbridge::test

// The store calls the plain names, and SQLite those that end in 64.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
namespace faulty = topicbridge::test;

ssize_t pread(int file, void* bytes, size_t size, off_t at) {
  return faulty::readFile(file, bytes, size, at);
}
ssize_t pread64(int file, void* bytes, size_t size, off64_t at) {
  return faulty::readFile(file, bytes, size, at);
}
ssize_t pwritev(int file, const iovec* pieces, int count, off_t at) {
  return faulty::writePieces(file, {pieces, static_cast<size_t>(count)}, at);
}
ssize_t pwrite64(int file, const void* bytes, size_t size, off64_t at) {
  return faulty::isCached(file) ? faulty::writeFile(file, {static_cast<const char*>(bytes), size}, at)
                                : syscall(SYS_pwrite64, file, bytes, size, at);
}
int ftruncate(int file, off_t size) noexcept { return faulty::truncateFile(file, size); }
int ftruncate64(int file, off64_t size) noexcept { return faulty::truncateFile(file, size); }
int fsync(int file) { return faulty::syncFile(file, SYS_fsync); }
int fdatasync(int file) { return faulty::syncFile(file, SYS_fdatasync); }
int fstat(int file, struct stat* status) noexcept { return faulty::statusOf(file, status); }
int fstat64(int file, struct stat64* status) noexcept {
  return faulty::statusOf(file, reinterpret_cast<struct stat*>(status));
}
int statvfs(const char* folder, struct statvfs* space) noexcept { return faulty::spaceOf(folder, space); }
int statvfs64(const char* folder, struct statvfs64* space) noexcept {
  return faulty::spaceOf(folder, reinterpret_cast<struct statvfs*>(space));
}
int close(int file) { return faulty::closeFile(file); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// NOLINTEND(cppcoreguidelines-pro-type-vararg)
