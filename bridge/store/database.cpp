#include "bridge/store/database.h"

#include <fmt/format.h>

#include <tuple>

#include "bridge/store/upgrade.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

// Dead rows and spare files count as free space, so each of these is also kept to a small share of
// `max_store`.
constexpr std::uint64_t sharesOfStore = 256;
constexpr std::uint64_t maxSegmentBytes = 8 * mebibyte;
constexpr std::uint64_t maxCheckpointBytes = 32 * mebibyte;
constexpr std::uint64_t maxSpareSegmentBytes = 64 * mebibyte;
constexpr std::uint64_t maxWalBytes = 256 * kibibyte;

// A checkpoint that would free no segment waits until the log is this many times as long.
constexpr std::uint64_t mostPostponed = 4;
constexpr size_t maxLoggedBytes = mebibyte;
// Passing over this many erased keys takes about as long as a checkpoint, which removes them.
constexpr size_t maxSkippedKeys = 50'000;
// A commit moves about this much out of sparse segments, or as much as it adds.
constexpr std::uint64_t movedPerCommit = 2 * mebibyte;
constexpr std::uint64_t catalogWorthShrinking = 256 * kibibyte;

Inspection createOrInspect(const DataFolder& folder) {
  if (std::filesystem::exists(folder.path() / unfinishedBackupName)) {
    throw Problem(fmt::format("{} is a backup that was not finished", folder.path().string()),
                  "restore another backup");
  }
  if (!showsAStore(folder.path())) createStore(folder);
  Inspection found = inspectStore(folder.path());
  // The upgrade from format 3 stores the new salt before the log uses it.
  if (found.tail.end.salt == 0) found.tail.end.salt = newSalt();
  return found;
}

// Runs `work`, and returns whether the disk has let it succeed.
bool attempt(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const DiskFailure& failure) {
    if (failure.kind() == DiskFailure::Kind::damage) throw;
    return false;
  }
}

}  // namespace

Database::Database(const DataFolder& folder, std::uint64_t maxBytes, SegmentId firstSegment)
    : Database(folder, std::min<std::uint64_t>(maxBytes, folder.space().capacity), firstSegment,
               createOrInspect(folder)) {}

Database::Database(const DataFolder& folder, std::uint64_t maxBytes, SegmentId firstSegment, Inspection found)
    : folder_(folder),
      checkpointBytes_(std::min(maxCheckpointBytes, maxBytes / sharesOfStore)),
      spareBytes_(std::min(maxSpareSegmentBytes, maxBytes / sharesOfStore * 2)),
      catalog_(folder, std::min(maxWalBytes, maxBytes / sharesOfStore)),
      log_(folder.path(), found.tail, found.live, std::min(maxSegmentBytes, maxBytes / sharesOfStore),
           firstSegment),
      reader_(sqlite::Connection(folder.path() / storeFileName), std::move(found.tail.changes),
              {folder.path(), found.tail.end.salt}),
      commitCount_(folder.path()),
      lastRowId_(found.lastRowId),
      hasReserve_(folder.keepReserve(log_.usedBytes())) {
  if (!hasReserve_) folder.releaseReserve();
  upgradeStore(folder, catalog_, found.tail.end.salt, [this](std::vector<RowPtr> rows) {
    // A crash may have left some of them in both places.
    std::erase_if(rows, [this](const RowPtr& row) { return reader_.placeOf(row->id()).has_value(); });
    commit({.added = std::move(rows)});
    maintain();
  });
}

Sequence Database::lastRowId() {
  const std::scoped_lock lock(mutex_);
  return lastRowId_;
}

void Database::secure() {
  if (isSecure_) return;
  log_.secure();
  catalog_.secure();
  isSecure_ = true;
}

bool Database::commit(const Changes& changes) {
  const std::scoped_lock lock(mutex_);
  bool ranOutOfSpace = false;
  try {
    secure();
    if (isCheckpointDue()) checkpoint();
    write(changes, log_.isInDoubt());
  } catch (const DiskFailure& failure) {
    if (failure.kind() != DiskFailure::Kind::full) throw;
    ranOutOfSpace = true;
    giveUpReserves();
    secure();
    catalog_.secure();
    // A commit that adds no row needs no checkpoint first, and may be the one that makes room for it.
    if (!changes.added.empty() && !attempt([this] { checkpoint(); })) {
      if (isCheckpointDue()) throw;
      catalog_.secure();
    }
    release(0);
    write(changes, true);
  }
  release(hasReserve_ ? spareBytes_ : 0);
  if (!hasReserve_) hasReserve_ = folder_.keepReserve(log_.usedBytes());
  return ranOutOfSpace;
}

void Database::giveUpReserves() {
  folder_.releaseReserve();
  hasReserve_ = false;
  release(0);
}

void Database::write(const Changes& changes, bool sparing) {
  std::map<Sequence, RowPtr> rows;
  if (sparing || !hasReserve_) sparse_.clear();
  std::uint64_t addedBytes = 0;
  for (const RowPtr& row : changes.added) addedBytes += row->dataSize();
  addRowsToMove(std::max(movedPerCommit, addedBytes), rows);
  for (const RowPtr& row : changes.rewritten) {
    if (reader_.placeOf(row->id())) rows[row->id()] = row;
  }
  StateChanges index;
  std::map<Sequence, RowPlace> replaced;
  for (const Sequence id : changes.removed) {
    rows.erase(id);
    if (const auto place = reader_.placeOf(id)) {
      replaced[id] = *place;
      index[rowKey(id)] = std::nullopt;
    }
  }
  for (const RowPtr& row : changes.added) rows[row->id()] = row;
  for (const auto& [id, row] : rows) {
    if (const auto place = id <= lastRowId_ ? reader_.placeOf(id) : std::nullopt) replaced[id] = *place;
  }
  if (rows.empty() && index.empty() && changes.state.empty() && !log_.isInDoubt()) return;

  log_.append(rows, changes.state, index,
              {.isSparing = sparing || !hasReserve_, .isSeldomRead = changes.areSeldomRead});
  commitCount_.write(log_.end().commits);
  reader_.committed(changes.state, index);
  for (const auto& [id, place] : replaced) log_.forget(place);
  if (!rows.empty()) lastRowId_ = std::max(lastRowId_, rows.rbegin()->first);
}

void Database::addRowsToMove(std::uint64_t budget, std::map<Sequence, RowPtr>& rows) {
  // Looking at a record takes about as long as moving this many bytes.
  constexpr std::uint64_t costOfRecord = 2 * kibibyte;
  if (sparse_.empty()) return;
  // A bad sector matters only if a live row has it.
  SegmentReader segments(folder_.path(), log_.end().salt, true);
  for (std::uint64_t work = 0; !sparse_.empty() && work < budget; work += costOfRecord) {
    if (!sparse_.contains(moveFrom_.segment)) moveFrom_ = {*sparse_.begin(), 0};
    const auto record = log_.isSparse(moveFrom_.segment) ? segments.findRecord(moveFrom_) : std::nullopt;
    if (!record) {
      sparse_.erase(std::exchange(moveFrom_, {}).segment);
      continue;
    }
    moveFrom_ = record->end();
    const auto place = record->row == 0 ? std::nullopt : reader_.placeOf(record->row);
    if (!place || place->at != record->at) continue;
    RowPtr row = segments.rowOf(*record, withData);
    if (!row) throw damagedRow(record->row);
    rows[record->row] = std::move(row);
    work += place->bytes;
  }
}

bool Database::isCheckpointDue() const {
  const std::uint64_t bytes = log_.bytesSinceCheckpoint();
  const bool isLogLong =
      bytes >= checkpointBytes_ && (log_.awaitsCheckpoint() || bytes >= mostPostponed * checkpointBytes_);
  return isLogLong || reader_.loggedBytes() >= maxLoggedBytes || reader_.skippedKeys() >= maxSkippedKeys;
}

void Database::checkpoint() {
  secure();
  catalog_.checkpoint(reader_.logged(), log_.end());
  reader_.checkpointed();
  log_.checkpointed();
  release(spareBytes_);
}

// Until the store is secure, a crash could undo the commit or the checkpoint that has freed a segment.
void Database::release(std::uint64_t spareBytes) {
  if (isSecure_ && holds_ == 0 && log_.release(spareBytes)) reader_.closeSegments();
}

void Database::maintain() {
  const std::scoped_lock lock(mutex_);
  if (isCheckpointDue()) attempt([this] { checkpoint(); });
}

void Database::tidy(Conditions conditions) {
  const bool isIdle = conditions.isIdle;
  const std::scoped_lock lock(mutex_);
  if (isIdle) log_.endSparseSegment();
  if (hasReserve_) std::ignore = folder_.keepReserve(log_.usedBytes());
  sparse_ = log_.takeSparse(conditions.isShortOfSpace);
  attempt([&] {
    secure();
    if (isIdle && log_.awaitsCheckpoint()) checkpoint();
    release(isIdle ? 0 : spareBytes_);
    const DiskUse use = catalog_.diskUse();
    // Shrinking moves used pages, by way of the write-ahead log.
    if (use.reusable >= use.used + catalogWorthShrinking || (isIdle && catalog_.hasLongWal()))
      catalog_.shrink(std::min<std::uint64_t>(16 * mebibyte, folder_.freeBytes() / 4));
  });
}

bool Database::isCompacting() {
  const std::scoped_lock lock(mutex_);
  return !sparse_.empty() && hasReserve_;
}

DiskUse Database::diskUse() {
  const std::scoped_lock lock(mutex_);
  const DiskUse catalog = catalog_.diskUse();
  return {catalog.used + log_.usedBytes(), catalog.reusable + log_.fileBytes() - log_.usedBytes()};
}

Database::Hold::Hold(Database& database) : database_(database) {
  const std::scoped_lock lock(database_.mutex_);
  ++database_.holds_;
}

Database::Hold::~Hold() {
  const std::scoped_lock lock(database_.mutex_);
  --database_.holds_;
}

void Database::Hold::copyCatalog(const std::function<void()>& copy) const {
  const auto lock = database_.catalog_.lockForCopy();
  copy();
}

std::pair<std::uint64_t, std::map<SegmentId, std::uint64_t>> Database::Hold::log() const {
  const std::scoped_lock lock(database_.mutex_);
  return {database_.log_.end().commits, database_.log_.contents()};
}

}  // namespace topicbridge
