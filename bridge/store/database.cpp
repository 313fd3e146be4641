#include "bridge/store/database.h"

#include <fmt/format.h>

#include "bridge/hash.h"
#include "bridge/store/backup.h"
#include "mappings/problem.h"
#include "mappings/units.h"

namespace topicbridge {
namespace {

constexpr std::int64_t applicationId = 0x54425247;  // "TBRG"
constexpr size_t partBytes = mebibyte;
constexpr std::uint64_t shrinkStepBytes = 8 * mebibyte;
// Small commits sync fastest in a short log that is written over. Large ones want a long log, so that most of
// their pages have been used again before a checkpoint copies them.
constexpr std::uint64_t shortLogBytes = 4 * mebibyte;
constexpr std::uint64_t manyCommits = 200;

constexpr const char* tables = R"(
  CREATE TABLE batches (id INTEGER PRIMARY KEY, directory_sum INTEGER NOT NULL, data_sum INTEGER NOT NULL,
                        directory BLOB NOT NULL, data BLOB NOT NULL);
  CREATE TABLE parts (batch INTEGER NOT NULL, part INTEGER NOT NULL, data BLOB NOT NULL,
                      PRIMARY KEY (batch, part));
  CREATE TABLE state (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
)";

constexpr const char* upgradeTo2 = R"(
  BEGIN; CREATE TABLE large (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL); PRAGMA user_version = 2; COMMIT
)";

void checkOrCreate(sqlite::Connection& connection, const std::filesystem::path& file) {
  if (connection.number("PRAGMA page_count") == 0) {
    // Smaller pages slow a large commit, and larger ones a lone message.
    connection.execute("PRAGMA page_size = 8192");
    connection.execute(
        fmt::format("PRAGMA auto_vacuum = INCREMENTAL; BEGIN; {} PRAGMA application_id = {}; PRAGMA "
                    "user_version = 1; COMMIT",
                    tables, applicationId));
  }
  if (connection.number("PRAGMA application_id") != applicationId) {
    throw Problem(fmt::format("{} is not a topicbridge store", file.string()),
                  "point `data` at another folder");
  }
  const std::int64_t version = connection.number("PRAGMA user_version");
  if (version == 1) {
    connection.execute(upgradeTo2);
  } else if (version != DatabaseWriter::formatVersion) {
    throw Problem(fmt::format("{} has store format {}, and this version reads up to format {}", file.string(),
                              version, DatabaseWriter::formatVersion),
                  "run the newer topicbridge that wrote it; the store has not been changed");
  }
}

sqlite::Connection openForWriting(const DataFolder& folder, std::uint64_t logBytes) {
  const std::filesystem::path file = folder.path() / storeFileName;
  if (std::filesystem::exists(folder.path() / unfinishedBackupName)) {
    throw Problem(fmt::format("{} is a backup that was not finished", folder.path().string()),
                  "restore another backup");
  }
  if (!std::filesystem::exists(file)) folder.writePrivateFile(storeFileName, "");
  sqlite::Connection connection(file);
  checkOrCreate(connection, file);
  // Debian builds SQLite to overwrite what is deleted, which would write every message twice.
  connection.execute(
      fmt::format("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA "
                  "journal_size_limit = {}",
                  logBytes + (logBytes / 4)));
  // From here on, only emptying the log waits for readers. It must not wait for a backup's long read.
  connection.execute("PRAGMA busy_timeout = 100");
  return connection;
}

StoreFailure damaged(Sequence row) {
  return {fmt::format("the store is damaged: row {} does not match its checksum", row),
          "check the disk, and restore the data folder from a backup"};
}

}  // namespace

DatabaseWriter::DatabaseWriter(const DataFolder& folder, std::uint64_t logBytes)
    : connection_(openForWriting(folder, logBytes)),
      pageSize_(static_cast<std::uint64_t>(connection_.number("PRAGMA page_size"))),
      maxLogBytes_(logBytes),
      hasParts_(connection_.number("SELECT EXISTS (SELECT 1 FROM parts)") != 0),
      begin_(connection_, "BEGIN IMMEDIATE"),
      commit_(connection_, "COMMIT"),
      addRow_(connection_, "INSERT INTO batches VALUES (?, ?, ?, ?, ?)"),
      addPart_(connection_, "INSERT INTO parts VALUES (?, ?, ?)"),
      rewriteRow_(
          connection_,
          "UPDATE batches SET directory_sum = ?2, data_sum = ?3, directory = ?4, data = ?5 WHERE id = ?1"),
      removeRow_(connection_, "DELETE FROM batches WHERE id = ?"),
      removeParts_(connection_, "DELETE FROM parts WHERE batch = ?"),
      put_(connection_, "INSERT INTO state VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2"),
      erase_(connection_, "DELETE FROM state WHERE key = ?"),
      putLarge_(connection_, "INSERT INTO large VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2"),
      eraseLarge_(connection_, "DELETE FROM large WHERE key = ?") {
  connection_.watchLog(logPages_);
}

void DatabaseWriter::add(const Row& row) {
  const std::string_view data = row.data();
  addRow_.run(row.id(), hashOf(row.directory(), row.id()), hashOf(data, row.id()), row.directory(),
              data.substr(0, partBytes));
  for (std::uint64_t part = 1; part * partBytes < data.size(); ++part) {
    hasParts_ = true;
    addPart_.run(row.id(), part, data.substr(part * partBytes, partBytes));
  }
}

void DatabaseWriter::commit(const Changes& changes) {
  begin_.run();
  // Removing first lets the new rows use the pages that it frees.
  for (const Sequence id : changes.removed) {
    removeRow_.run(id);
    if (hasParts_) removeParts_.run(id);
  }
  for (const RowPtr& row : changes.rewritten) {
    rewriteRow_.run(row->id(), hashOf(row->directory(), row->id()), hashOf(row->data(), row->id()),
                    row->directory(), row->data());
  }
  for (const RowPtr& row : changes.added) add(*row);
  for (const auto& [key, value] : changes.state) {
    const bool large = key.starts_with(largePrefix);
    if (value) {
      (large ? putLarge_ : put_).run(key, *value);
    } else {
      (large ? eraseLarge_ : erase_).run(key);
    }
  }
  if (changes.shrink)
    connection_.execute(fmt::format("PRAGMA incremental_vacuum({})", shrinkStepBytes / pageSize_));
  commit_.run();
  ++commitsInLog_;
  if (changes.shrink && diskUse().reusable == 0) {
    checkpoint("TRUNCATE");
  } else if (logPages_ * pageSize_ >=
             (commitsInLog_ >= manyCommits ? std::min(shortLogBytes, maxLogBytes_) : maxLogBytes_)) {
    checkpoint("PASSIVE");
  }
}

void DatabaseWriter::checkpoint(const char* mode) {
  connection_.execute(fmt::format("PRAGMA wal_checkpoint({})", mode));
  logPages_ = 0;
  commitsInLog_ = 0;
}

DiskUse DatabaseWriter::diskUse() {
  const auto pages = static_cast<std::uint64_t>(connection_.number("PRAGMA page_count"));
  const auto freePages = static_cast<std::uint64_t>(connection_.number("PRAGMA freelist_count"));
  return {(pages - freePages) * pageSize_, freePages * pageSize_};
}

DatabaseReader::DatabaseReader(const DataFolder& folder)
    : connection_(folder.path() / storeFileName),
      directory_(
          connection_,
          "SELECT id, directory_sum, data_sum, directory FROM batches WHERE id > ? ORDER BY id LIMIT 1"),
      data_(connection_, "SELECT data FROM batches WHERE id = ?"),
      parts_(connection_, "SELECT data FROM parts WHERE batch = ? ORDER BY part"),
      get_(connection_, "SELECT value FROM state WHERE key = ?"),
      scan_(connection_, "SELECT key, value FROM state WHERE key > ? AND key < ? ORDER BY key LIMIT ?"),
      first_(connection_, "SELECT key, value FROM state WHERE key >= ? AND key < ? ORDER BY key LIMIT 1"),
      getLarge_(connection_, "SELECT value FROM large WHERE key = ?"),
      firstLarge_(connection_,
                  "SELECT key, value FROM large WHERE key >= ? AND key < ? ORDER BY key LIMIT 1") {
  connection_.execute("PRAGMA query_only = ON; PRAGMA cache_size = -512");
}

RowPtr DatabaseReader::rowAfter(Sequence sequence, const std::function<bool(const Row&)>& needsData) {
  // While this query is open, the others see the same version of the row.
  sqlite::Query found = directory_.query(sequence);
  if (!found.step()) return nullptr;
  const Sequence id = found.number(0);
  if (hashOf(found.bytes(3), id) != found.number(1)) throw damaged(id);
  auto row = std::make_shared<Row>(id, std::string(found.bytes(3)));
  if (!needsData(*row)) return row;

  row->data().reserve(row->dataSize());
  for (sqlite::Statement* statement : {&data_, &parts_}) {
    if (row->data().size() >= row->dataSize()) break;
    for (sqlite::Query piece = statement->query(id); piece.step();) row->data() += piece.bytes(0);
  }
  if (row->data().size() != row->dataSize() || hashOf(row->data(), id) != found.number(2)) throw damaged(id);
  return row;
}

Sequence DatabaseReader::lastRowId() {
  return static_cast<Sequence>(connection_.number("SELECT max(id) FROM batches"));
}

std::optional<std::string> DatabaseReader::get(std::string_view key) {
  sqlite::Query query = (key.starts_with(largePrefix) ? getLarge_ : get_).query(key);
  return query.step() ? std::optional(std::string(query.bytes(0))) : std::nullopt;
}

std::optional<StateEntry> DatabaseReader::first(std::string_view from, std::string_view end) {
  sqlite::Query query = (from.starts_with(largePrefix) ? firstLarge_ : first_).query(from, end);
  if (!query.step()) return std::nullopt;
  return StateEntry{std::string(query.bytes(0)), std::string(query.bytes(1))};
}

StateEntries DatabaseReader::scan(const std::string& prefix, const std::string& after, std::uint64_t limit) {
  std::string end = prefix;
  ++end.back();
  StateEntries entries;
  for (sqlite::Query query = scan_.query(std::max(prefix, after), end, limit); query.step();) {
    entries.emplace(query.bytes(0), query.bytes(1));
  }
  return entries;
}

}  // namespace topicbridge
