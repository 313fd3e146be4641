// With LD_PRELOAD=libfaulty_disk.so, any SIGKILL of a program is a loss of power for its store.
//
// FAULTY_DISK_SEED     decides which unsynced writes are lost, kept or torn. With 0 or none, all are lost.
// FAULTY_DISK_CONTROL  names a file that is read before each write and sync. It may hold `full`, `cowfull`,
//                      `ioerr`, `syncerr` or `slow`. If it is empty or missing, the disk is healthy.
#include <array>
#include <cstdlib>
#include <fstream>
#include <random>
#include <string>

#include "tests/store/faulty_disk.h"

namespace topicbridge::test {
namespace {

DiskHealth healthIn(const std::string& control) {
  std::string word;
  std::ifstream(control) >> word;
  if (word == "full") return DiskHealth::full;
  if (word == "cowfull") return DiskHealth::fullCopyOnWrite;
  if (word == "ioerr") return DiskHealth::ioError;
  if (word == "syncerr") return DiskHealth::syncError;
  return word == "slow" ? DiskHealth::slow : DiskHealth::healthy;
}

[[gnu::constructor]] void installFaultyDisk() {
  DiskFaults faults{.realSyncs = true};
  if (const char* const seed = secure_getenv("FAULTY_DISK_SEED"))
    faults.seed = std::strtoull(seed, nullptr, 10);
  constexpr std::array shares{0.0, 0.1, 0.5, 0.9};
  if (faults.seed != 0) faults.earlyWrites = shares.at(std::mt19937_64(faults.seed)() % shares.size());
  if (const char* const control = secure_getenv("FAULTY_DISK_CONTROL"))
    faults.health = [file = std::string(control)](DiskStep, const char*) { return healthIn(file); };
  // Never destroyed, since a store may be open until the process ends.
  [[maybe_unused]] static const FaultyDisk* const installed = new FaultyDisk(std::move(faults));
}

}  // namespace
}  // namespace topicbridge::test
