#include "bridge/store/store.h"

#include <algorithm>
#include <array>
#include <utility>

#include "bridge/base/log.h"
#include "bridge/base/time_slice.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

using namespace std::chrono_literals;

// Queue positions alone are not worth a sync each. After a crash, deliveries of this period are repeated.
constexpr auto lazyDelay = 20ms;
// The commit thread wakes several times for each commit, works briefly, and holds up every message meanwhile.
constexpr auto commitTimeSlice = 300us;
constexpr Clock::duration firstRetry = 50ms;
constexpr Clock::duration slowestRetry = 1s;
constexpr size_t maxRecentBytes = 8 * mebibyte;
constexpr std::uint64_t maxPendingBytes = 16 * mebibyte;
// Room for the largest message, which is written twice if it is retained.
constexpr std::uint64_t maxDiskReserve = 256 * mebibyte;
constexpr std::uint64_t expectedBytesStep = 32 * kibibyte;
// A store that has added less than this since it was last tidied keeps no space for reuse.
constexpr std::uint64_t idleBytes = 64 * kibibyte;

// A level is entered when less room than `enter` is left, and lasts until there is more than `leave`. The gap
// keeps sources from being held and released in quick succession.
struct Margin {
  std::uint64_t enter;
  std::uint64_t leave;
};
using Margins = std::array<Margin, 3>;  // For filling, nearlyFull and full.

// Once a store is nearly full, one more row like its largest must not make it full.
Fullness fullnessOf(std::uint64_t used, std::uint64_t limit, Margins margins, std::uint64_t largestRow,
                    Fullness before) {
  auto& [filling, nearlyFull, full] = margins;
  const std::uint64_t forLargest = std::min(full.leave + largestRow, limit / 2);
  nearlyFull = {std::max(nearlyFull.enter, forLargest), std::max(nearlyFull.leave, forLargest)};
  const std::uint64_t left = limit - std::min(limit, used);
  for (const auto& [level, margin] :
       {std::pair(Fullness::full, full), std::pair(Fullness::nearlyFull, nearlyFull),
        std::pair(Fullness::filling, filling)}) {
    if (left <= (before >= level ? margin.leave : margin.enter)) return level;
  }
  return Fullness::roomy;
}

template <typename Items>
void prepend(Items& items, Items earlier) {
  std::ranges::move(items, std::back_inserter(earlier));
  items = std::move(earlier);
}

}  // namespace

Store::Store(Loop& loop, const DataFolder& folder, std::uint64_t maxBytes)
    : loop_(loop),
      folder_(folder),
      maxBytes_(maxBytes),
      database_(folder, maxBytes),
      lazyCommit_(loop),
      retry_(loop),
      lastRowId_(database_.lastRowId()),
      recentFloor_(lastRowId_),
      use_(database_.diskUse()) {
  committer_.post([] { requestTimeSlice(commitTimeSlice); });
  measureDisk();
}

void Store::onCommit(Task before, Task after) {
  before_ = std::move(before);
  after_ = std::move(after);
}

void Store::changed(bool urgent) {
  if (open_.urgent || (open_.dirty && !urgent)) return;
  open_.dirty = true;
  open_.urgent = urgent;
  schedule();
}

void Store::schedule() {
  if (busy_ || scheduled_ || !open_.dirty) return;
  if (open_.urgent) {
    scheduled_ = true;
    lazyCommit_.cancel();
    loop_.post([this] { commit(); });
  } else if (!lazyCommit_.running()) {
    lazyCommit_.start(lazyDelay, [this] { commit(); });
  }
}

Store::Transaction* Store::lastUrgent() {
  if (open_.urgent) return &open_;
  return committing_.urgent ? &committing_ : nullptr;
}

void Store::whenStored(Task stored) {
  if (Transaction* const transaction = lastUrgent()) {
    transaction->waiting.push_back(std::move(stored));
  } else {
    loop_.post(std::move(stored));
  }
}

void Store::whenTried(Task tried) {
  if (Transaction* const transaction = lastUrgent()) {
    transaction->awaitingTry.push_back(std::move(tried));
  } else {
    loop_.post(std::move(tried));
  }
}

void Store::ifCommitFails(std::function<void(const Problem&)> failed) {
  if (Transaction* const transaction = lastUrgent()) transaction->onFailure.push_back(std::move(failed));
}

void Store::commit() {
  scheduled_ = false;
  busy_ = true;
  if (before_) before_();
  committing_ = std::exchange(open_, {});
  committing_.changes.areSeldomRead = historyBytes_ > liveBytes();
  onCommitThread([this] {
    bool tookReserve = false;
    try {
      tookReserve = database_.commit(committing_.changes);
    } catch (const DiskFailure& failure) {
      if (failure.kind() == DiskFailure::Kind::damage) throw;
      // A plain copy would share the text through a reference count that ThreadSanitizer cannot see.
      const auto copy = std::make_shared<DiskFailure>(failure.what(), failure.kind());
      loop_.post([this, copy] { failCommit(*copy); });
      return;
    }
    reportUse([this, tookReserve] { finishCommit(tookReserve); });
    database_.maintain();
  });
}

void Store::onCommitThread(Task work) {
  loop_.offload(committer_, [this, work = std::move(work)] {
    try {
      work();
    } catch (...) {
      loop_.post([failure = std::current_exception()] { std::rethrow_exception(failure); });
    }
  });
}

// Runs on the commit thread, and `then` on the loop.
void Store::reportUse(Task then) {
  loop_.post(
      [this, use = database_.diskUse(), isCompacting = database_.isCompacting(), then = std::move(then)] {
        use_ = use;
        if (isCompacting) changed(false);
        then();
      });
}

void Store::failCommit(const DiskFailure& failure) {
  for (const auto& failed : committing_.onFailure) failed(failure);
  const std::vector<Task> tried = std::exchange(committing_.awaitingTry, {});
  reopen(std::exchange(committing_, {}));
  const bool isFirstFailure = failure_.empty();
  retryDelay_ = isFirstFailure ? firstRetry : std::min(2 * retryDelay_, slowestRetry);
  retry_.start(retryDelay_, [this] { commit(); });
  failure_ = failure.what();
  fullness_ = Fullness::full;
  shortage_ = failure.kind() == DiskFailure::Kind::full
                  ? "the store cannot be written: its disk is full"
                  : "the store cannot be written: its disk reports errors";
  if (isFirstFailure) {
    addedBeforeFailure_ = open_.addedBytes;
    log::error(
        "{}. Nothing more is acknowledged until it can be written; what it holds is still delivered. Fix: "
        "{}.",
        failure_, failure.fix());
    if (onFailure_) onFailure_();
  }
  for (const Task& task : tried) task();
}

// Puts a failed commit's changes back into the open transaction, ahead of the newer ones.
void Store::reopen(Transaction failed) {
  prepend(open_.changes.added, std::move(failed.changes.added));
  prepend(open_.changes.rewritten, std::move(failed.changes.rewritten));
  prepend(open_.changes.removed, std::move(failed.changes.removed));
  prepend(open_.waiting, std::move(failed.waiting));
  open_.changes.state.merge(failed.changes.state);
  open_.addedBytes += failed.addedBytes;
  open_.dirty = true;
  open_.urgent = open_.urgent || failed.urgent;
}

void Store::finishCommit(bool tookReserve) {
  const Transaction done = std::exchange(committing_, {});
  const bool hadFailed = !std::exchange(failure_, {}).empty();
  if (hadFailed) log::info("the store can be written again");
  if (hadFailed || tookReserve) measureDisk();
  judgeFullness();
  // A row that is too large for the cache lives until this function returns. The links have read it by then.
  for (const RowPtr& row : done.changes.added) {
    lastRowId_ = row->id();
    cache(row);
  }
  // Sources are told first, so that they receive again while the copies go out.
  for (const Task& stored : done.waiting) stored();
  for (const Task& tried : done.awaitingTry) tried();
  if (after_) after_();
  busy_ = false;
  schedule();
}

void Store::expectRow(std::uint64_t bytes) {
  if (bytes < expectedBytes_ + expectedBytesStep) return;
  expectedBytes_ = bytes;
  largestRowBytes_ = std::max(largestRowBytes_, bytes);
  judgeFullness();
}

void Store::addRow(RowPtr row) {
  expectedBytes_ = 0;
  open_.addedBytes += row->memory();
  addedSinceTidy_ += row->memory();
  open_.changes.added.push_back(std::move(row));
  judgeFullness();
  changed(true);
}

void Store::rewriteRow(RowPtr row) {
  inUse_.erase(row->id());
  if (recent_.contains(row->id())) {
    uncache(row->id());
    cache(row);
  }
  open_.changes.rewritten.push_back(std::move(row));
  changed(false);
}

void Store::removeRow(Sequence id) {
  uncache(id);
  open_.changes.removed.push_back(id);
  changed(false);
}

// Its memory is then reused while the processor still has it cached.
void Store::retireRow(Sequence id) {
  if (recent_.contains(id)) retired_.insert(id);
  trimCache();
}

void Store::cache(RowPtr row) {
  recentBytes_ += row->memory();
  recent_.emplace(row->id(), std::move(row));
  trimCache();
}

void Store::trimCache() {
  while (recentBytes_ > maxRecentBytes || (!recent_.empty() && retired_.contains(recent_.begin()->first))) {
    recentFloor_ = recent_.begin()->first;
    if (const RowPtr& oldest = recent_.begin()->second; oldest.use_count() > 1) share(oldest);
    uncache(recentFloor_);
  }
}

void Store::uncache(Sequence id) {
  const auto found = recent_.find(id);
  if (found == recent_.end()) return;
  recentBytes_ -= found->second->memory();
  recent_.erase(found);
  retired_.erase(id);
}

void Store::share(const RowPtr& row) {
  constexpr size_t fewRows = 64;
  if (inUse_.size() >= pruneInUseAt_) {
    std::erase_if(inUse_, [](const auto& entry) { return entry.second.expired(); });
    pruneInUseAt_ = fewRows + (2 * inUse_.size());
  }
  inUse_[row->id()] = row;
}

RowPtr Store::readRowAfter(Sequence sequence, const std::function<bool(const Row&)>& needsData) {
  RowPtr shared;
  RowPtr row = reader_.rowAfter(sequence, [&](const Row& found) {
    if (!needsData(found)) return false;
    if (const auto known = inUse_.find(found.id()); known != inUse_.end()) shared = known->second.lock();
    // The shared row is stale if it was read before a rewrite was committed.
    if (shared && shared->entries().size() != found.entries().size()) shared.reset();
    return !shared;
  });
  if (shared) return shared;
  if (row && !row->data().empty()) share(row);
  return row;
}

RowPtr Store::rowAfter(Sequence sequence, const std::function<bool(const Row&)>& needsData) {
  if (sequence < recentFloor_) {
    const auto older = [&](const Row& row) { return row.id() <= recentFloor_; };
    RowPtr row = readRowAfter(sequence, [&](const Row& found) { return older(found) && needsData(found); });
    if (row && older(*row)) return row;
  }
  const auto found = recent_.upper_bound(sequence);
  return found == recent_.end() ? nullptr : found->second;
}

void Store::put(std::string key, std::optional<std::string> value, bool urgent) {
  if (value && key.starts_with(largePrefix)) open_.addedBytes += value->size();
  open_.changes.state.insert_or_assign(std::move(key), std::move(value));
  changed(urgent);
}

std::optional<std::string> Store::get(std::string_view key) {
  for (const Transaction* transaction : {&open_, &committing_}) {
    const auto& state = transaction->changes.state;
    if (const auto found = state.find(key); found != state.end()) return found->second;
  }
  return reader_.get(key);
}

StateEntries Store::scan(const std::string& prefix) {
  StateEntries entries = reader_.scan(prefix, "", INT64_MAX);
  for (const Transaction* transaction : {&committing_, &open_}) {
    const auto& state = transaction->changes.state;
    for (auto at = state.lower_bound(prefix); at != state.end() && at->first.starts_with(prefix); ++at) {
      if (const auto& value = at->second) {
        entries[at->first] = *value;
      } else {
        entries.erase(at->first);
      }
    }
  }
  return entries;
}

std::optional<StateEntry> Store::first(std::string from, const std::string& end) {
  for (;;) {
    std::optional<StateEntry> found = reader_.first(from, end);
    bool erased = false;
    for (const Transaction* transaction : {&committing_, &open_}) {
      const auto& state = transaction->changes.state;
      const auto at = state.lower_bound(from);
      if (at == state.end() || at->first >= end || (found && at->first > found->key)) continue;
      erased = !at->second;
      found = {at->first, at->second.value_or("")};
    }
    if (!found || !erased) return found;
    from = found->key + '\0';
  }
}

bool Store::congested() const {
  if (failure_.empty()) return open_.addedBytes > maxPendingBytes;
  // While commits fail, sources are held. Deliveries go on until their dead letters and other changes add
  // another `maxPendingBytes`.
  return committing_.addedBytes + open_.addedBytes > addedBeforeFailure_ + maxPendingBytes;
}

void Store::setMaxBytes(std::uint64_t bytes) {
  maxBytes_ = bytes;
  judgeFullness();
}

void Store::setHistoryBytes(std::uint64_t bytes) {
  historyBytes_ = bytes;
  judgeFullness();
}

std::uint64_t Store::excessOfHistory(std::uint64_t comingBytes) const {
  const std::uint64_t needed = use_.used + pendingBytes() + comingBytes;
  return needed - std::min(needed, capacity() / 10 * 7);
}

void Store::measureDisk() {
  const std::filesystem::space_info disk = folder_.space();
  diskRoom_ = disk.available == UINTMAX_MAX ? UINT64_MAX : disk.available + use_.used + use_.reusable;
  diskReserve_ = std::min<std::uint64_t>(maxDiskReserve, disk.capacity / 4);
  judgeFullness();
}

std::uint64_t Store::pendingBytes() const {
  return committing_.addedBytes + open_.addedBytes + expectedBytes_;
}

bool Store::hasLargeCommitPending() const { return pendingBytes() > maxPendingBytes; }

void Store::judgeFullness() {
  if (!failure_.empty()) return;
  const std::uint64_t needed = liveBytes() + pendingBytes();
  const std::uint64_t part = maxBytes_ / 32;
  storeFullness_ =
      fullnessOf(needed, maxBytes_, {{{16 * part, 18 * part}, {4 * part, 8 * part}, {2 * part, 3 * part}}},
                 largestRowBytes_, storeFullness_);
  const std::uint64_t reserve = diskReserve_;
  const std::uint64_t early = std::max(2 * reserve, diskRoom_ / 2);
  diskFullness_ = fullnessOf(needed, diskRoom_,
                             {{{early, early + (early / 8)},
                               {reserve + (reserve / 4), reserve + (reserve / 2)},
                               {reserve, reserve + (reserve / 8)}}},
                             largestRowBytes_, diskFullness_);
  // Another program may fill the disk faster than the history can go.
  if (use_.used + pendingBytes() + (reserve / 2) > diskRoom_) diskFullness_ = Fullness::full;
  fullness_ = std::max(storeFullness_, diskFullness_);
  constexpr std::array storeWords{"", "the store is filling up towards `max_store`",
                                  "the store is close to `max_store`", "the store has reached `max_store`"};
  constexpr std::array diskWords{"", "the disk of the data folder is filling up",
                                 "the disk of the data folder is nearly full",
                                 "the disk of the data folder is nearly full, and has only its reserve left"};
  shortage_ = (storeFullness_ == fullness_ ? storeWords : diskWords).at(static_cast<size_t>(fullness_));
}

std::uint64_t Store::spareBytes() const {
  return diskFullness_ >= Fullness::nearlyFull ? std::min(maxBytes_ / 64, diskReserve_ / 16) : maxBytes_ / 64;
}

std::uint64_t Store::capacity() const {
  return std::min(maxBytes_, diskRoom_ - std::min(diskRoom_, diskReserve_));
}

bool Store::hasRoomFor(std::uint64_t bytes) const {
  const std::uint64_t coming = pendingBytes() + bytes;
  // The bytes count twice on the disk, since a retained value goes through the log into the catalog.
  return liveBytes() + coming < maxBytes_ && use_.used + coming + bytes < diskRoom_;
}

void Store::tidy() {
  if (liveBytes() + pendingBytes() < largestRowBytes_) largestRowBytes_ = 0;
  if (std::exchange(isTidying_, true)) return;
  const Database::Conditions conditions{std::exchange(addedSinceTidy_, 0) < idleBytes,
                                        fullness_ >= Fullness::nearlyFull};
  onCommitThread([this, conditions] {
    database_.tidy(conditions);
    reportUse([this] {
      isTidying_ = false;
      measureDisk();
    });
  });
}

}  // namespace topicbridge
