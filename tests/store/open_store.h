#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "bridge/store/queues.h"
#include "tests/support/folder_size.h"

namespace topicbridge::test {

// Maps a queue's name to the hashes of its bodies in order, and a state key to the hash of its value.
using Contents = std::map<std::string, std::vector<std::uint64_t>>;
// Maps a file's name to its bytes.
using Files = std::map<std::string, std::string>;

// A store with its queues, on a loop of its own.
struct OpenStore {
  // The small limit makes segments short, so that they are checkpointed and reused often.
  explicit OpenStore(const std::filesystem::path& path);

  void sync();
  std::vector<Item> itemsOf(const Queue& queue);
  // Also checks each queue's depth and size.
  Contents contents();

  Loop loop;
  DataFolder folder;
  Store store;
  Queues queues{store};
};

std::uint64_t hashOfBody(const Item& item);
// Bytes that differ from those of any other seed.
std::string noise(std::uint64_t seed, size_t bytes);

// On a FaultyDisk, this is what a loss of power would leave now.
Files filesIn(const std::filesystem::path& folder);
void replaceFolder(const std::filesystem::path& folder, const Files& files);

// Writes a store of format 3 with the same contents, in a new folder.
void writeAsFormat3(Database& from, const std::filesystem::path& folder);

}  // namespace topicbridge::test
