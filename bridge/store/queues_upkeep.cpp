// The part of Queues that removes, merges and compacts rows as their entries go.

#include <algorithm>
#include <ranges>

#include "bridge/store/queues.h"

namespace topicbridge {
namespace {

constexpr size_t maxSparseRows = 100'000;
constexpr size_t maxCompactedBytes = 256 * mebibyte;

}  // namespace

QueueIndex::Filter Queues::neededIn(const Row& row, const std::optional<HistoryRecord>& kept) {
  if (!kept) return liveIn(row);
  return [&kept = *kept, live = liveIn(row)](const Row::Entry& entry) {
    return kept.runOf(entry) != nullptr || live(entry);
  };
}

RowPtr Queues::smallFinishedRow(Sequence id, size_t maxBytes) {
  const auto fits = [&](const Row& row) {
    return row.id() == id && row.dataSize() <= maxBytes && std::ranges::none_of(row.entries(), liveIn(row));
  };
  const RowPtr row = store_.rowAfter(id - 1, [&](const Row& found) { return found.dataSize() <= maxBytes; });
  return row && fits(*row) ? row : nullptr;
}

bool Queues::areNeighbours(Sequence row, Sequence later) {
  const RowPtr next = store_.rowAfter(row, [](const Row&) { return false; });
  return next && next->id() == later;
}

// No review or compaction may follow, since until the commit it would read the last row as it was.
void Queues::mergeRows(const std::vector<RowPtr>& rows, const HistoryRecord& merged) {
  Row whole;
  for (const RowPtr& row : rows) {
    whole.append(*row, [&](const Row::Entry& entry) { return merged.runOf(entry) != nullptr; });
    sparseSince_.erase(row->id());
    touchedIds_.erase(row->id());
    if (row == rows.back()) break;
    history_.replace(row->id(), {}, 0);
    store_.removeRow(row->id());
  }
  history_.replace(whole.id(), merged, merged.bytes());
  store_.rewriteRow(std::make_shared<const Row>(whole.take()));
}

Sequence Queues::drainedThrough() const {
  Sequence through = store_.lastRowId();
  for (const auto& queue : queues_) {
    if (queue && queue->depth > 0) through = std::min(through, queue->head);
  }
  return through;
}

void Queues::removeRow(Sequence id) {
  store_.removeRow(id);
  sparseSince_.erase(id);
}

void Queues::review(const Row& row) {
  const auto kept = history_.recordOf(row.id());
  if (kept) {
    const auto isQueued = [this](const Row::Entry& entry) { return isLive(entry); };
    if (std::ranges::none_of(row.entries() | std::views::reverse, isQueued)) store_.retireRow(row.id());
    // Most often one run covers the row, and no entry need be looked up.
    const size_t whole = row.dataSize() + row.directory().size();
    if (std::ranges::any_of(kept->runs, [&](const auto& run) { return run.bytes >= whole; })) return;
  }
  const QueueIndex::Filter live = neededIn(row, kept);
  size_t liveBytes = 0;
  const Row::Entry* counted = nullptr;
  for (const Row::Entry& entry : row.entries()) {
    if ((counted != nullptr && counted->messageAt == entry.messageAt) || !live(entry)) continue;
    counted = &entry;
    liveBytes += entry.messageSize;
  }
  if (counted == nullptr) {
    removeRow(row.id());
  } else if (liveBytes < row.dataSize() / 2 && sparseSince_.size() < maxSparseRows) {
    sparseSince_.emplace(row.id(), clock().now());
  }
}

void Queues::compact(Clock::time_point cutoff) {
  size_t bytesRead = 0;
  size_t bytesKept = 0;
  for (auto at = sparseSince_.begin(); at != sparseSince_.end();) {
    if (bytesRead > maxCompactedBytes || bytesKept > maxCompactedBytes / 16) return;
    if (at->second > cutoff) {
      ++at;
      continue;
    }
    const RowPtr row =
        store_.rowAfter(at->first - 1, [&](const Row& found) { return found.id() == at->first; });
    if (row && row->id() == at->first) {
      const auto record = history_.recordOf(row->id());
      auto kept = std::make_shared<const Row>(row->filtered(neededIn(*row, record)));
      bytesRead += row->dataSize();
      bytesKept += kept->dataSize();
      store_.rewriteRow(std::move(kept));
    }
    at = sparseSince_.erase(at);
  }
}

}  // namespace topicbridge
