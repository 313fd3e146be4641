#include "bridge/store/database_reader.h"

#include <fmt/format.h>

#include "bridge/store/schema.h"

namespace topicbridge {
namespace {

size_t memoryOf(const StateChanges::value_type& change) {
  constexpr size_t bookkeeping = 128;
  return bookkeeping + change.first.size() + (change.second ? change.second->size() : 0);
}

// The query's columns must be a key, a value and their checksum.
std::string_view checkedValue(const sqlite::Query& query) {
  requireSum(query.bytes(0), query.bytes(1), query.number(2));
  return query.bytes(1);
}

}  // namespace

StoreFailure damagedRow(Sequence id) { return damage(fmt::format("row {} does not match its checksum", id)); }

DatabaseReader::DatabaseReader(sqlite::Connection catalog, StateChanges logged, SegmentReader segments)
    : catalog_(std::move(catalog)),
      get_(catalog_, "SELECT key, value, sum FROM state WHERE key = ?"),
      getLarge_(catalog_, "SELECT key, value, sum FROM large WHERE key = ?"),
      walk_(catalog_, "SELECT key, value, sum FROM state WHERE key >= ? AND key < ? ORDER BY key"),
      walkLarge_(catalog_, "SELECT key, value, sum FROM large WHERE key >= ? AND key < ? ORDER BY key"),
      logged_(std::move(logged)),
      segments_(std::move(segments)) {
  catalog_.execute("PRAGMA query_only = ON; PRAGMA cache_size = -512");
  for (const auto& change : logged_) loggedBytes_ += memoryOf(change);
}

// The lock is held until the row is read, so that its segment cannot be reused meanwhile.
RowPtr DatabaseReader::rowAfter(Sequence sequence, const std::function<bool(const Row&)>& needsData) {
  const std::scoped_lock lock(mutex_);
  Sequence id = 0;
  LogPosition at;
  walkLocked(rowKey(sequence) + '\0', rowsEnd, [&](std::string_view key, std::string_view value) {
    id = rowIdOf(key);
    at = RowPlace::decoded(value).at;
    return false;
  });
  if (id == 0) return nullptr;
  RowPtr row = segments_.rowAt(id, at, needsData);
  if (!row) throw damagedRow(id);
  return row;
}

std::optional<RowPlace> DatabaseReader::placeOf(Sequence row) {
  const auto value = get(rowKey(row));
  return value ? std::optional(RowPlace::decoded(*value)) : std::nullopt;
}

std::optional<std::string> DatabaseReader::get(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = logged_.find(key); found != logged_.end()) return found->second;
  sqlite::Query query = (key.starts_with(largePrefix) ? getLarge_ : get_).query(key);
  return query.step() ? std::optional(std::string(checkedValue(query))) : std::nullopt;
}

void DatabaseReader::walk(std::string_view from, std::string_view end, const Visit& visit) {
  const std::scoped_lock lock(mutex_);
  walkLocked(from, end, visit);
}

void DatabaseReader::walkLocked(std::string_view from, std::string_view end, const Visit& visit) {
  // A step in SQLite takes about this many times as long as one in memory.
  constexpr size_t costOfStep = 16;
  sqlite::Query stored = (from.starts_with(largePrefix) ? walkLarge_ : walk_).query(from, end);
  bool hasStored = stored.step();
  size_t skipped = 0;
  for (auto change = logged_.lower_bound(from);;) {
    const bool hasChange = change != logged_.end() && change->first < end;
    if (hasStored && (!hasChange || stored.bytes(0) < change->first)) {
      if (!visit(stored.bytes(0), checkedValue(stored))) break;
      hasStored = stored.step();
      continue;
    }
    if (!hasChange) break;
    const auto& [key, value] = *change++;
    if (value && !visit(key, *value)) break;
    const bool replaces = hasStored && stored.bytes(0) == key;
    if (replaces) hasStored = stored.step();
    if (!value) skipped += replaces ? costOfStep : 1;
  }
  skippedKeys_ += skipped;
}

StateEntries DatabaseReader::scan(const std::string& prefix, const std::string& after, std::uint64_t limit) {
  std::string end = prefix;
  ++end.back();
  StateEntries entries;
  walk(std::max(prefix, after) + '\0', end, [&](std::string_view key, std::string_view value) {
    entries.emplace_hint(entries.end(), key, value);
    return entries.size() < limit;
  });
  return entries;
}

std::optional<StateEntry> DatabaseReader::first(std::string_view from, std::string_view end) {
  std::optional<StateEntry> found;
  walk(from, end, [&](std::string_view key, std::string_view value) {
    found = {std::string(key), std::string(value)};
    return false;
  });
  return found;
}

void DatabaseReader::committed(const StateChanges& state, const StateChanges& index) {
  const std::scoped_lock lock(mutex_);
  for (const StateChanges* changes : {&state, &index}) {
    for (const auto& change : *changes) {
      const auto [at, isNew] = logged_.insert(change);
      if (!isNew) {
        loggedBytes_ -= memoryOf(*at);
        // Assigning a copy would keep the capacity of a larger value.
        std::optional<std::string>(change.second).swap(at->second);
      }
      loggedBytes_ += memoryOf(change);
    }
  }
}

void DatabaseReader::checkpointed() {
  StateChanges old;  // It is freed after the lock.
  const std::scoped_lock lock(mutex_);
  old.swap(logged_);
  loggedBytes_ = 0;
  skippedKeys_ = 0;
}

void DatabaseReader::closeSegments() {
  const std::scoped_lock lock(mutex_);
  segments_.closeFiles();
}

}  // namespace topicbridge
