#include "bridge/store/history_sweeper.h"

#include <algorithm>
#include <set>

#include "bridge/base/log.h"

namespace topicbridge {
namespace {

constexpr size_t maxRecordsPerCommit = 500;
// A fast stream's history expires in steps of this size. The store can then reuse the files that each step
// frees, which is much faster than making new ones.
constexpr std::uint64_t expiryStepBytes = 8 * mebibyte;
constexpr std::uint64_t smallRowBytes = 48 * kibibyte;
constexpr std::uint64_t mergedRowBytes = 128 * kibibyte;
constexpr size_t maxRowsMerged = 200;
// By then, no link still holds a row that it has finished with.
constexpr std::int64_t mergeAfterMs = 5000;

// When the newest of each route's removed copies had finished.
using LastFinishes = std::map<KeptRouteId, std::int64_t>;

void noteRemoved(LastFinishes& removed, const HistoryRecord::Run& run) {
  removed[run.route] = std::max(removed[run.route], run.finishedAt);
}

void shortenReach(History& history, const LastFinishes& removed) {
  for (const auto& [id, time] : removed) {
    const KeptRoute* const known = history.find(id);
    if (known == nullptr || known->since > time) continue;
    KeptRoute route = *known;
    route.since = time + 1;
    history.update(id, std::move(route));
  }
}

}  // namespace

void HistorySweeper::tick() {
  if (history_.bytes() == 0 && history_.routes().empty()) return;
  isDue_ = true;
  queues_.store().changed(false);
}

void HistorySweeper::afterCommit() {
  const bool mustGiveWay = history_.bytes() > 0 && queues_.store().excessOfHistory() > 0;
  if (history_.bytes() >= bytesAtSweep_ + expiryStepBytes) {
    isDue_ = true;
    for (auto& [keep, expiry] : expiries_) {
      if (keep > 0 && expiry.wasShort) expiry.nextPass = {};
    }
  }
  if (!isDue_ && !mustGiveWay) return;
  history_.flush();
  work_ = 0;
  drainedThrough_.reset();
  if (mustGiveWay) giveWay();
  if (!isDue_) return;
  const std::int64_t now = queues_.clock().wallClockMs();
  reviewRoutes(now);
  if (const auto changed = history_.takeLowestChanged()) {
    mergedThrough_ = std::min(mergedThrough_, *changed - 1);
    for (auto& [keep, expiry] : expiries_) {
      expiry.hasLeftSome = expiry.hasLeftSome || *changed <= expiry.at.value_or(0);
      expiry.from = std::min(expiry.from, *changed - 1);
    }
  }
  isDue_ = false;
  for (auto& [keep, expiry] : expiries_) isDue_ = expire(keep, expiry, now) || isDue_;
  isDue_ = mergeSmallRows(now) || isDue_;
  bytesAtSweep_ = history_.bytes();
  if (isDue_) queues_.store().changed(false);
}

// Reviewing a row reads it from the disk, so one that is plainly not needed goes without that.
void HistorySweeper::shrink(Sequence row, const HistoryRecord& rest, std::uint64_t oldBytes) {
  history_.replace(row, rest, oldBytes);
  if (!drainedThrough_) drainedThrough_ = queues_.drainedThrough();
  rest.runs.empty() && row <= *drainedThrough_ ? queues_.removeRow(row) : queues_.reviewRow(row);
}

// A route that is no longer configured keeps its history for as long as it would have.
void HistorySweeper::reviewRoutes(std::int64_t now) {
  std::set<std::int64_t> keeps{0};
  std::vector<KeptRouteId> ended;
  for (const auto& [id, route] : history_.routes()) {
    keeps.insert(route.keep);
    if (route.endedAt != 0) ended.push_back(id);
  }
  for (const KeptRouteId id : ended) {
    KeptRoute route = *history_.find(id);
    Queue* const queue = queues_.find(route.name);
    if (queue != nullptr && queue->totalDepth > 0) {
      route.endedAt = now;
      history_.update(id, std::move(route));
    } else if (now > route.endedAt + route.keep) {
      if (queue != nullptr) queue->keptAs = 0;
      history_.update(id, std::nullopt);
    }
  }
  if (std::exchange(ruleChanges_, history_.ruleChanges()) != history_.ruleChanges()) expiries_.clear();
  for (const std::int64_t keep : keeps) expiries_.try_emplace(keep);
}

void HistorySweeper::giveWay() {
  LastFinishes removed;
  Sequence row = 0;
  for (std::uint64_t freed = 0, excess = queues_.store().excessOfHistory();
       freed < excess && work_ < maxRecordsPerCommit; ++work_) {
    const auto next = history_.recordAfter(row);
    if (!next || next->first > queues_.store().lastRowId()) break;
    const HistoryRecord& record = next->second;
    row = next->first;
    for (const HistoryRecord::Run& run : record.runs) noteRemoved(removed, run);
    freed += record.bytes();
    shrink(row, {}, record.bytes());
  }
  shortenReach(history_, removed);
  if (!throttle_.allows("room")) return;
  log::warning(
      "the oldest history is being removed to make room in the store, so it does not reach back as far as "
      "`keep` says. Fix: give the store more room, or lower `keep`.");
}

// Rows are in the order of their arrival. One that finished long after that is passed over, and so makes the
// next passes longer, which is why those are rare beside `keep`.
bool HistorySweeper::expire(std::int64_t keep, Expiry& expiry, std::int64_t now) {
  const Clock::time_point steadyNow = queues_.clock().now();
  if (!expiry.at && steadyNow < expiry.nextPass) return false;
  for (Sequence at = expiry.at.value_or(expiry.from);; ++work_) {
    expiry.at = at;
    if (work_ >= maxRecordsPerCommit) return true;
    auto next = history_.recordAfter(at);
    if (!next) break;
    HistoryRecord& record = next->second;
    // A record from a time when the clock was ahead must not keep the later ones from expiring.
    const bool isFromFuture = record.arrivedAt > now + 1000;
    if (!isFromFuture && keep > 0 && record.arrivedAt > now - keep) break;
    at = next->first;
    LastFinishes removed;
    const std::uint64_t oldBytes = record.bytes();
    const size_t expired = std::erase_if(record.runs, [&](const HistoryRecord::Run& run) {
      const KeptRoute* const route = history_.find(run.route);
      const bool isOver = route == nullptr || run.finishedAt < now - route->keep;
      expiry.hasLeftSome = expiry.hasLeftSome || (!isOver && route->keep == keep);
      if (isOver) noteRemoved(removed, run);
      return isOver;
    });
    if (expiry.hasLeftSome) {
      ++expiry.passedOver;
    } else {
      expiry.from = at;
    }
    if (expired == 0) continue;
    shortenReach(history_, removed);
    shrink(at, record, oldBytes);
  }
  const Clock::time_point nextPass =
      steadyNow + std::chrono::milliseconds(std::min<std::int64_t>(keep / 100, 60'000));
  expiry = {.from = expiry.from,
            .nextPass = keep == 0 ? Clock::time_point::max() : nextPass,
            .wasShort = expiry.passedOver < maxRecordsPerCommit};
  return false;
}

bool HistorySweeper::mergeSmallRows(std::int64_t now) {
  std::vector<RowPtr> rows;
  HistoryRecord merged;
  const auto mergeThrough = [&](Sequence row) {
    if (rows.size() > 1) queues_.mergeRows(rows, merged);
    rows.clear();
    merged = {};
    mergedThrough_ = row;
  };
  const auto isRecent = [&](const HistoryRecord::Run& run) {
    return std::abs(now - run.finishedAt) < mergeAfterMs;
  };
  const auto isSmall = [](const HistoryRecord& record) { return record.bytes() < smallRowBytes; };
  const auto precedesLargeRow = [&](Sequence row) {
    const auto next = history_.recordAfter(row);
    return next && !isSmall(next->second);
  };
  for (Sequence at = mergedThrough_; work_ < maxRecordsPerCommit || !rows.empty(); ++work_) {
    auto next = history_.recordAfter(at);
    if (!next || std::ranges::any_of(next->second.runs, isRecent)) return false;
    at = next->first;
    const bool mayMerge = isSmall(next->second) && (!rows.empty() || !precedesLargeRow(at));
    RowPtr row = mayMerge ? queues_.smallFinishedRow(at, 2 * smallRowBytes) : nullptr;
    // A reader finds an entry in the first row at or after its sequence, so no other row may lie between.
    if (row && !rows.empty() && !queues_.areNeighbours(rows.back()->id(), at)) mergeThrough(at - 1);
    if (!row) {
      mergeThrough(at);
      continue;
    }
    rows.push_back(std::move(row));
    merged.append(std::move(next->second));
    if (rows.size() == maxRowsMerged || merged.bytes() >= mergedRowBytes) mergeThrough(at);
  }
  return true;
}

}  // namespace topicbridge
