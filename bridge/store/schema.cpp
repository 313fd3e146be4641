#include "bridge/store/schema.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <tuple>

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"
#include "bridge/store/backup.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

constexpr std::int64_t applicationId = 0x54425247;  // "TBRG"
constexpr const char* draftName = "store.db.draft";

constexpr const char* tables = R"(
  CREATE TABLE batches (id INTEGER PRIMARY KEY, directory_sum INTEGER NOT NULL, data_sum INTEGER NOT NULL,
                        directory BLOB NOT NULL, data BLOB NOT NULL);
  CREATE TABLE parts (batch INTEGER NOT NULL, part INTEGER NOT NULL, data BLOB NOT NULL,
                      PRIMARY KEY (batch, part));
  CREATE TABLE state (key BLOB PRIMARY KEY, value BLOB NOT NULL, sum INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
  CREATE TABLE large (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL, sum INTEGER NOT NULL DEFAULT 0);
)";

// Finds rows by seeking, as a reader does, so that rows which a damaged inner page hides count as missing.
Progress countContents(sqlite::Connection& connection) {
  Progress found;
  sqlite::Statement rowAfter(connection, "SELECT id FROM batches WHERE id > ? ORDER BY id LIMIT 1");
  for (std::uint64_t last = 0;; found.rows.add(last)) {
    sqlite::Query row = rowAfter.query(last);
    if (!row.step() || row.number(0) <= last || row.number(0) > INT64_MAX) break;
    last = row.number(0);
  }
  sqlite::Statement state(connection, "SELECT key, value, sum FROM state");
  for (sqlite::Query entry = state.query(); entry.step();) {
    requireSum(entry.bytes(0), entry.bytes(1), entry.number(2));
    if (entry.bytes(0) != progressKey) found.state.add(hashOf(entry.bytes(0)));
  }
  sqlite::Statement large(connection, "SELECT key FROM large ORDER BY key");
  for (sqlite::Query entry = large.query(); entry.step();) found.large.add(hashOf(entry.bytes(0)));
  return found;
}

// The file gets its final name only once it is complete, so an empty store.db always means damage.
void createStore(const DataFolder& folder) {
  folder.writePrivateFile(draftName, "");
  {
    sqlite::Connection connection(folder.path() / draftName);
    // Smaller pages slow a large commit, and larger ones a lone message.
    connection.execute("PRAGMA page_size = 8192; PRAGMA journal_mode = MEMORY; PRAGMA synchronous = FULL");
    connection.execute("PRAGMA auto_vacuum = INCREMENTAL; BEGIN");
    connection.execute(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {}", tables,
                                   applicationId, storeFormat));
    const std::string progress = Progress{}.encoded();
    sqlite::Statement(connection, "INSERT INTO state VALUES (?, ?, ?)")
        .run(progressKey, progress, sumOf(progressKey, progress));
    connection.execute("COMMIT");
  }
  folder.adopt(folder.path() / draftName, storeFileName);
}

// SQLite deletes the log of an empty database file, so an empty file must never be opened.
bool hasStoreFile(const std::filesystem::path& folder) {
  std::error_code missing;
  return std::filesystem::file_size(folder / storeFileName, missing) > 0 && !missing;
}

}  // namespace

CommitCountFile::CommitCountFile(const std::filesystem::path& folder)
    : file_(open((folder / commitCountFileName).c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                 S_IRUSR | S_IWUSR)) {}

CommitCountFile::~CommitCountFile() { close(file_); }

// A failed write is ignored, since the file may lag.
void CommitCountFile::write(std::uint64_t commits) const {
  std::string line = hex(commits);
  line += ' ' + hex(hashOf(line)) + '\n';
  std::ignore = pwrite(file_, line.data(), line.size(), 0);
}

std::uint64_t CommitCountFile::commitsIn(const std::filesystem::path& folder) {
  std::uint64_t commits = 0;
  std::uint64_t sum = 0;
  std::ifstream(folder / commitCountFileName) >> std::hex >> commits >> sum;
  return sum == hashOf(hex(commits)) ? commits : 0;
}

std::string Progress::encoded() const {
  std::string value;
  for (const std::uint64_t number :
       {commits, rows.count, rows.sum, state.count, state.sum, large.count, large.sum})
    putNumber(value, number);
  return value;
}

Progress Progress::decoded(std::string_view value) {
  ByteReader reader(value);
  return {reader.number(),
          {reader.number(), reader.number()},
          {reader.number(), reader.number()},
          {reader.number(), reader.number()}};
}

std::uint64_t sumOf(std::string_view key, std::string_view value) { return hashOf(value, hashOf(key)); }

void requireSum(std::string_view key, std::string_view value, std::uint64_t sum) {
  if (sumOf(key, value) != sum)
    throw damage(fmt::format("the value of {} does not match its checksum", inQuotes(key)));
}

bool hasInnerSum(std::string_view value) {
  return value.size() >= innerSumDigits && value.starts_with(hex(hashOf(value.substr(innerSumDigits))));
}

StoreFailure damage(const std::string& detail) {
  return {"the store is damaged: " + detail, sqlite::adviceOnDamage};
}

Problem obsoleteFormat(std::string_view store, std::int64_t format) {
  return {fmt::format("{} has store format {}, which this version no longer reads", store, format),
          "run topicbridge's first release on it once, which upgrades it, or move the data folder away to "
          "start afresh; "
          "the store has not been changed"};
}

Progress readProgress(sqlite::Connection& connection) {
  sqlite::Statement statement(connection, "SELECT value, sum FROM state WHERE key = ?");
  sqlite::Query found = statement.query(progressKey);
  if (!found.step()) throw damage("its record of its own contents is missing");
  requireSum(progressKey, found.bytes(0), found.number(1));
  return Progress::decoded(found.bytes(0));
}

void checkContents(sqlite::Connection& connection) {
  connection.execute("BEGIN");
  const Progress expected = readProgress(connection);
  const Progress found = countContents(connection);
  connection.execute("COMMIT");
  if (found.rows != expected.rows) throw damage("its rows of messages are not those that were written");
  if (found.state != expected.state)
    throw damage("its positions and settings are not those that were written");
  if (found.large != expected.large) throw damage("its retained values are not those that were written");
}

bool showsAStore(const std::filesystem::path& folder) {
  return std::filesystem::exists(folder / storeFileName) || std::filesystem::exists(folder / logFileName) ||
         std::filesystem::exists(folder / commitCountFileName);
}

void requireKnownFormat(const std::filesystem::path& folder) {
  if (!hasStoreFile(folder)) return;
  const std::filesystem::path file = folder / storeFileName;
  std::int64_t owner = 0;
  std::int64_t version = 0;
  try {
    sqlite::Connection connection = sqlite::Connection::readOnly(file);
    owner = connection.number("PRAGMA application_id");
    version = connection.number("PRAGMA user_version");
  } catch (const sqlite::Failure& failure) {
    if (failure.kind() == sqlite::Failure::Kind::damage) return;
    throw;
  }
  if (owner != applicationId && !std::filesystem::exists(folder / commitCountFileName))
    throw Problem(fmt::format("{} is not a topicbridge store", file.string()),
                  "point `data` at another folder");
  if (owner == applicationId && version > storeFormat) {
    throw Problem(fmt::format("{} has store format {}, and this version reads up to format {}", file.string(),
                              version, storeFormat),
                  "run the newer topicbridge that wrote it; the store has not been changed");
  }
  // Formats 1 and 2 had no commit count file. Beside one, an old format number means damage.
  if (owner == applicationId && version > 0 && version < oldestStoreFormat &&
      CommitCountFile::commitsIn(folder) == 0)
    throw obsoleteFormat(file.string(), version);
}

void checkStore(const std::filesystem::path& folder) {
  requireKnownFormat(folder);
  const std::filesystem::path file = folder / storeFileName;
  if (!hasStoreFile(folder))
    throw damage(fmt::format("{} is {}", file.string(), std::filesystem::exists(file) ? "empty" : "missing"));
  sqlite::Connection connection = sqlite::Connection::readOnly(file);
  const std::int64_t version = connection.number("PRAGMA user_version");
  if (connection.number("PRAGMA application_id") != applicationId || version < 1)
    throw damage(fmt::format("{} is not a topicbridge store", file.string()));
  const std::uint64_t commits = version >= oldestStoreFormat ? readProgress(connection).commits : 0;
  if (const std::uint64_t recordedCommits = CommitCountFile::commitsIn(folder); commits < recordedCommits) {
    throw damage(fmt::format("it lacks its last {}: {} is missing or damaged, or {} is an older copy",
                             counted(recordedCommits - commits, "commit"), logFileName, storeFileName));
  }
  checkContents(connection);
}

sqlite::Connection openStore(const DataFolder& folder) {
  if (std::filesystem::exists(folder.path() / unfinishedBackupName)) {
    throw Problem(fmt::format("{} is a backup that was not finished", folder.path().string()),
                  "restore another backup");
  }
  if (showsAStore(folder.path())) {
    checkStore(folder.path());
  } else {
    createStore(folder);
  }
  sqlite::Connection connection(folder.path() / storeFileName);
  // Debian builds SQLite to overwrite what is deleted, which would write every message twice.
  connection.execute("PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL; PRAGMA secure_delete = OFF");
  if (connection.number("PRAGMA user_version") == oldestStoreFormat)
    connection.execute(fmt::format("PRAGMA user_version = {}", storeFormat));
  return connection;
}

}  // namespace topicbridge
