#include "bridge/store/row.h"

#include "bridge/base/bytes.h"

namespace topicbridge {
namespace {

constexpr size_t keptCapacity = size_t{256} << 10U;

std::uint32_t narrow(std::uint64_t number) {
  if (number > INT32_MAX) throw MalformedBytes();
  return static_cast<std::uint32_t>(number);
}

}  // namespace

// Each entry is: the step from the previous sequence, the queue, the size of its message (0 for the same
// message as the previous entry), and the copy.
Row::Row(Sequence id, std::string directory) : id_(id), directory_(std::move(directory)) {
  Entry entry{};
  for (ByteReader reader(directory_); !reader.done();) {
    const Sequence step = reader.number();
    if (step > id - entry.sequence) throw MalformedBytes();
    entry.sequence += step;
    entry.queue = narrow(reader.number());
    if (const std::uint32_t size = narrow(reader.number()); size != 0) {
      entry.messageAt = narrow(dataSize());
      entry.messageSize = size;
    }
    const std::string_view copy = reader.text();
    entry.copyAt = narrow(static_cast<size_t>(copy.data() - directory_.data()));
    entry.copySize = narrow(copy.size());
    if (entry.messageSize == 0) throw MalformedBytes();
    entries_.push_back(entry);
  }
}

void Row::addEntry(Sequence sequence, QueueId queue, std::string_view copy) {
  Entry entry = entries_.empty() ? Entry{} : entries_.back();
  const std::uint32_t added = narrow(data_.size() - dataSize());
  putNumber(directory_, sequence - entry.sequence);
  putNumber(directory_, queue);
  putNumber(directory_, added);
  putText(directory_, copy);
  if (added != 0) {
    entry.messageAt = narrow(dataSize());
    entry.messageSize = added;
  }
  entry.sequence = sequence;
  entry.queue = queue;
  entry.copyAt = narrow(directory_.size() - copy.size());
  entry.copySize = narrow(copy.size());
  entries_.push_back(entry);
  id_ = sequence;
}

Row Row::take() {
  Row row;
  row.id_ = id_;
  row.entries_ = entries_;
  row.directory_ = directory_;
  // A buffer that is mostly empty is kept for the next row.
  if (data_.size() >= data_.capacity() / 3 * 2) {
    row.data_.swap(data_);
  } else {
    row.data_ = data_;
    if (data_.capacity() > keptCapacity) std::string().swap(data_);
  }
  entries_.clear();
  directory_.clear();
  data_.clear();
  return row;
}

size_t Row::dataSize() const {
  return entries_.empty() ? 0 : size_t{entries_.back().messageAt} + entries_.back().messageSize;
}

size_t Row::memory() const {
  constexpr size_t bookkeeping = 256;
  return bookkeeping + data_.capacity() + directory_.capacity() + (entries_.capacity() * sizeof(Entry));
}

std::string_view Row::message(const Entry& entry) const {
  return std::string_view(data_).substr(entry.messageAt, entry.messageSize);
}

std::string_view Row::copy(const Entry& entry) const {
  return std::string_view(directory_).substr(entry.copyAt, entry.copySize);
}

Row Row::filtered(const std::function<bool(const Entry&)>& keep) const {
  Row row;
  row.append(*this, keep);
  return row;
}

void Row::append(const Row& later, const std::function<bool(const Entry&)>& keep) {
  const Entry* previous = nullptr;
  for (const Entry& entry : later.entries_) {
    if (!keep(entry)) continue;
    if (previous == nullptr || previous->messageAt != entry.messageAt) data_ += later.message(entry);
    addEntry(entry.sequence, entry.queue, later.copy(entry));
    previous = &entry;
  }
  id_ = later.id_;
}

}  // namespace topicbridge
