#include <algorithm>
#include <utility>

#include "bridge/store/queues.h"

namespace topicbridge {

QueueReader::QueueReader(Queues& queues, const Filter& filter, Sequence after, bool needsData)
    : QueueReader(
          queues, [&queues, filter](const Row::Entry& entry) { return filter(*queues.find(entry.queue)); },
          after, needsData) {}

QueueReader::QueueReader(Queues& queues, EntryFilter filter, Sequence after, bool needsData)
    : queues_(queues), filter_(std::move(filter)), maxDataBytes_(needsData ? SIZE_MAX : 0), after_(after) {}

QueueReader::QueueReader(Queues& queues, const Queue& queue, bool needsData)
    : QueueReader(
          queues, [id = queue.id](const Row::Entry& entry) { return entry.queue == id; },
          queue.depth == 0 ? queues.lastSequence() : queue.head, needsData) {}

void QueueReader::seek(Sequence after) {
  after_ = after;
  row_.reset();
}

bool QueueReader::wants(const Row::Entry& entry) const {
  return entry.sequence > after_ && queues_.isLive(entry) && filter_(entry);
}

std::optional<Item> QueueReader::next(size_t maxRows) {
  for (size_t rows = 0;; ++rows) {
    for (; row_ && index_ < row_->entries().size(); ++index_) {
      const Row::Entry& entry = row_->entries()[index_];
      if (!wants(entry)) continue;
      after_ = entry.sequence;
      return Item{row_, &entry};
    }
    if (row_) seek(row_->id());
    if (rows == maxRows || atEnd()) return std::nullopt;
    index_ = 0;
    row_ = queues_.store().rowAfter(after_, [this](const Row& row) {
      return row.dataSize() <= maxDataBytes_ &&
             std::ranges::any_of(row.entries(), [this](const auto& entry) { return wants(entry); });
    });
    if (!row_) after_ = queues_.store().lastRowId();
  }
}

}  // namespace topicbridge
