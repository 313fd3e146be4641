#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace topicbridge::faults {

// Of a process, at one moment.
struct Usage {
  std::uint64_t memory;
  std::uint64_t descriptors;
  std::uint64_t threads;
  std::uint64_t disk;
};

struct Flatness {
  std::string table;
  std::string complaint;  // Empty if nothing grows.
};
Flatness judgeFlatness(const std::vector<Usage>& usage);

}  // namespace topicbridge::faults
