#pragma once

#include <cstdint>
#include <functional>

// Plays the kernel's page cache for the files of a store, by standing in for the C library's calls: a write
// stays in the process until it is synced. So the real files are at every moment what a loss of power could
// leave.
namespace topicbridge::test {

enum class DiskHealth : std::uint8_t {
  healthy,
  full,             // A write that makes a file longer fails.
  fullCopyOnWrite,  // Every write fails for want of space, as on a file system that copies on write.
  ioError,          // Writes and syncs fail.
  syncError,  // Syncs fail. As on Linux, what they covered can still be read, but never reaches the disk.
  slow,       // Each sync takes some tens of milliseconds.
  noDirectWrites,  // As where direct I/O needs larger blocks.
};

enum class DiskStep : std::uint8_t { write, sync, midSync, folderSync };

struct DiskFaults {
  std::uint64_t seed = 0;
  // The share of writes that reach the disk before their sync. Half of those are torn at sectors.
  double earlyWrites = 0;
  bool realSyncs = false;  // Real syncs only make the test slower.
  // Asked before each step, on the calling thread. It may use other stores. A folder's sync never fails.
  std::function<DiskHealth(DiskStep step, const char* path)> health;
};

// Is in effect until it is destroyed. No store may be open at either time.
class FaultyDisk {
 public:
  explicit FaultyDisk(DiskFaults faults);
  ~FaultyDisk();
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;

  // While set, closing a file is like the end of a process: what a failed sync has left stays readable.
  static void keepCacheOnClose(bool keeps);
  // Puts each folder on a disk of that size, or with 0 on the real one.
  static void setCapacity(std::uint64_t bytes);
  // How many writes have used direct I/O. One that is not aligned fails, as on a real disk.
  static size_t directWrites();
};

}  // namespace topicbridge::test
