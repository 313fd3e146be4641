#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace topicbridge {

using Sequence = std::uint64_t;  // Numbers the queue entries of a store from 1. None is reused.
using QueueId = std::uint32_t;
// The queue of an entry that is written only for the history.
inline constexpr QueueId noQueue = INT32_MAX;

// The messages of one commit, each stored once, and a directory of the queue entries that refer to them.
class Row {
 public:
  struct Entry {
    Sequence sequence;
    QueueId queue;
    std::uint32_t messageAt;  // In data().
    std::uint32_t messageSize;
    std::uint32_t copyAt;  // In directory().
    std::uint32_t copySize;
  };

  Row() = default;
  // Parses a stored row's directory. The caller loads data() if it needs it. Throws MalformedBytes.
  Row(Sequence id, std::string directory);

  // Building: append a message to data(), then add an entry for each of its copies.
  std::string& data() { return data_; }
  void addEntry(Sequence sequence, QueueId queue, std::string_view copy);
  // Returns what has been built, and leaves this row empty. At most a third of its memory is spare.
  Row take();

  // The sequence of the last entry that the row was written with, even if that entry is gone.
  [[nodiscard]] Sequence id() const { return id_; }
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] const std::string& directory() const { return directory_; }
  [[nodiscard]] const std::string& data() const { return data_; }
  // The size of the data, which is known even if the data is not loaded.
  [[nodiscard]] size_t dataSize() const;
  [[nodiscard]] size_t memory() const;

  [[nodiscard]] std::string_view message(const Entry& entry) const;
  [[nodiscard]] std::string_view copy(const Entry& entry) const;

  // The same row with only some entries and their messages.
  [[nodiscard]] Row filtered(const std::function<bool(const Entry&)>& keep) const;
  // Adds some entries of a later row, and takes its id.
  void append(const Row& later, const std::function<bool(const Entry&)>& keep);

 private:
  Sequence id_ = 0;
  std::vector<Entry> entries_;
  std::string directory_;
  std::string data_;
};

using RowPtr = std::shared_ptr<const Row>;

}  // namespace topicbridge
