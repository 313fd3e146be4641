#include "bridge/store/inspection.h"

#include <fmt/format.h>

#include "bridge/base/hash.h"
#include "bridge/store/database_reader.h"
#include "bridge/store/format_3.h"
#include "bridge/store/schema.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

// Throws StoreFailure if a key is missing, or a small value is damaged.
void checkTallies(sqlite::Connection& connection, const Progress& expected) {
  Progress found{.batches = tallyOfBatches(connection)};
  sqlite::Statement state(connection, "SELECT key, value, sum FROM state");
  for (sqlite::Query entry = state.query(); entry.step();) {
    requireSum(entry.bytes(0), entry.bytes(1), entry.number(2));
    if (entry.bytes(0) != progressKey) found.tallyOf(entry.bytes(0)).add(hashOf(entry.bytes(0)));
  }
  sqlite::Statement large(connection, "SELECT key FROM large ORDER BY key");
  for (sqlite::Query entry = large.query(); entry.step();) found.large.add(hashOf(entry.bytes(0)));
  if (found.rows != expected.rows || found.batches != expected.batches)
    throw damage("its rows of messages are not those that were written");
  if (found.state != expected.state)
    throw damage("its positions and settings are not those that were written");
  if (found.large != expected.large)
    throw damage("its retained values, history or audit trail are not those that were written");
}

// Finds rows by seeking, as delivery does, so that rows which a damaged inner page hides are noticed.
void checkRowsCanBeFound(sqlite::Connection& connection, const Tally& expected) {
  sqlite::Statement rowAfter(connection,
                             "SELECT key FROM state WHERE key > ? AND key < ? ORDER BY key LIMIT 1");
  Tally found;
  for (std::string last = rowPrefix;; found.add(hashOf(last))) {
    const std::string after = last;
    sqlite::Query row = rowAfter.query(after, rowsEnd);
    if (!row.step() || row.bytes(0) <= after) break;
    last = row.bytes(0);
  }
  if (found != expected) throw damage("its rows of messages cannot all be found");
}

DatabaseReader readerOf(const std::filesystem::path& folder, const LogTail& tail) {
  return {sqlite::Connection::readOnly(folder / storeFileName), tail.changes, {folder, tail.end.salt}};
}

void countLiveBytes(const std::filesystem::path& folder, Inspection& inspection) {
  const std::map<SegmentId, std::uint64_t> sizes = segmentsIn(folder);
  readerOf(folder, inspection.tail)
      .walk(rowPrefix, rowsEnd, [&](std::string_view key, std::string_view value) {
        const auto [at, bytes] = RowPlace::decoded(value);
        const auto size = sizes.find(at.segment);
        if (size == sizes.end() || size->second < at.offset + bytes) {
          throw damage(fmt::format("{} is {}", (folder / segmentName(at.segment)).string(),
                                   size == sizes.end() ? "missing" : "too short"));
        }
        inspection.live[at.segment] += bytes;
        inspection.lastRowId = rowIdOf(key);
        return true;
      });
}

}  // namespace

Inspection inspectStore(const std::filesystem::path& folder) {
  sqlite::Connection connection = openToInspect(folder);
  const Progress progress = readProgress(connection);
  Inspection inspection{readLogTail(folder, progress.log, CommitCountFile::commitsIn(folder))};
  if (const LogTail& tail = inspection.tail; tail.end.commits < tail.syncedCommits) {
    throw damage(
        fmt::format("it lacks its last {}: a segment or {} is missing or damaged, or {} is an older copy",
                    counted(tail.syncedCommits - tail.end.commits, "commit"), walFileName, storeFileName));
  }
  checkTallies(connection, progress);
  checkRowsCanBeFound(connection, progress.rows);
  countLiveBytes(folder, inspection);
  return inspection;
}

void checkPages(const std::filesystem::path& folder) {
  sqlite::Connection connection = sqlite::Connection::readOnly(folder / storeFileName);
  sqlite::Statement check(connection, "PRAGMA integrity_check(1)");
  if (sqlite::Query verdict = check.query(); verdict.step() && verdict.bytes(0) != "ok") {
    const std::string_view text = verdict.bytes(0);
    throw damage(fmt::format("SQLite finds fault with {}: {}", storeFileName,
                             printable(text.substr(text.rfind('\n') + 1))));
  }
}

void checkWholeStore(const std::filesystem::path& folder) {
  const Inspection inspection = inspectStore(folder);
  checkPages(folder);
  DatabaseReader reader = readerOf(folder, inspection.tail);
  for (Sequence last = 0; const RowPtr row = reader.rowAfter(last, withData);) last = row->id();
  reader.walk(largePrefix, largePrefix + '\xFF', [](std::string_view, std::string_view) { return true; });
  sqlite::Connection connection = sqlite::Connection::readOnly(folder / storeFileName);
  if (!hasBatches(connection)) return;
  for (Sequence last = INT64_MAX; const RowPtr row = batchBefore(connection, last);) last = row->id();
}

}  // namespace topicbridge
