#include "bridge/store/schema.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <tuple>

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

constexpr std::int64_t applicationId = 0x54425247;  // "TBRG"
constexpr const char* draftName = "store.db.draft";

constexpr const char* tables = R"(
  CREATE TABLE state (key BLOB PRIMARY KEY, value BLOB NOT NULL, sum INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
  CREATE TABLE large (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL, sum INTEGER NOT NULL DEFAULT 0);
)";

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

Tally& Progress::tallyOf(std::string_view key) {
  if (key.starts_with(rowPrefix)) return rows;
  return key.starts_with(largePrefix) ? large : state;
}

std::string Progress::encoded() const {
  std::string value;
  for (const std::uint64_t number :
       {log.commits, batches.count, batches.sum, state.count, state.sum, large.count, large.sum, rows.count,
        rows.sum, log.salt, std::uint64_t{log.next.segment}, log.next.offset})
    putNumber(value, number);
  return value;
}

Progress Progress::decoded(std::string_view value) {
  ByteReader reader(value);
  Progress progress{.log = {.commits = reader.number()}};
  for (Tally* tally : {&progress.batches, &progress.state, &progress.large})
    *tally = {reader.number(), reader.number()};
  // Format 3 ends here.
  if (reader.done()) return progress;
  progress.rows = {reader.number(), reader.number()};
  progress.log.salt = reader.number();
  progress.log.next = {static_cast<SegmentId>(reader.number()), reader.number()};
  return progress;
}

std::uint64_t sumOf(std::string_view key, std::string_view value) { return hashOf(value, hashOf(key)); }

void requireSum(std::string_view key, std::string_view value, std::uint64_t sum) {
  if (sumOf(key, value) != sum)
    throw damage(fmt::format("the value of {} does not match its checksum", inQuotes(key)));
}

bool hasInnerSum(std::string_view value) {
  return value.size() >= innerSumDigits && value.starts_with(hex(hashOf(value.substr(innerSumDigits))));
}

Progress readProgress(sqlite::Connection& connection) {
  sqlite::Statement statement(connection, "SELECT value, sum FROM state WHERE key = ?");
  sqlite::Query found = statement.query(progressKey);
  if (!found.step()) throw damage("its record of its own contents is missing");
  requireSum(progressKey, found.bytes(0), found.number(1));
  return Progress::decoded(found.bytes(0));
}

std::uint64_t newSalt() { return randomNumber() | 1U; }

std::vector<std::string> storeFilesIn(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const char* name : {storeFileName, walFileName, commitCountFileName}) {
    if (std::filesystem::exists(folder / name)) names.emplace_back(name);
  }
  for (const auto& [id, size] : segmentsIn(folder)) names.push_back(segmentName(id));
  return names;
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
  } catch (const DiskFailure& failure) {
    if (failure.kind() == DiskFailure::Kind::damage) return;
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
      CommitCountFile::commitsIn(folder) == 0) {
    throw Problem(
        fmt::format("{} has store format {}, which this version no longer reads", file.string(), version),
        "run topicbridge's first release on it once, which upgrades it, or move the data folder away to "
        "start afresh; the store has not been changed");
  }
}

sqlite::Connection openToInspect(const std::filesystem::path& folder) {
  requireKnownFormat(folder);
  const std::filesystem::path file = folder / storeFileName;
  if (!hasStoreFile(folder))
    throw damage(fmt::format("{} is {}", file.string(), std::filesystem::exists(file) ? "empty" : "missing"));
  sqlite::Connection connection = sqlite::Connection::readOnly(file);
  const std::int64_t version = connection.number("PRAGMA user_version");
  if (connection.number("PRAGMA application_id") != applicationId || version < 1)
    throw damage(fmt::format("{} is not a topicbridge store", file.string()));
  if (version < oldestStoreFormat) throw damage(fmt::format("its format number has become {}", version));
  return connection;
}

// The file gets its final name only once it is complete, so an empty store.db always means damage.
void createStore(const DataFolder& folder) {
  folder.writePrivateFile(draftName, "");
  {
    sqlite::Connection connection(folder.path() / draftName);
    // A salvage assumes this page size if the header is damaged.
    connection.execute("PRAGMA page_size = 8192; PRAGMA journal_mode = MEMORY; PRAGMA synchronous = FULL");
    connection.execute("PRAGMA auto_vacuum = INCREMENTAL; BEGIN");
    connection.execute(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {}", tables,
                                   applicationId, storeFormat));
    const std::string progress = Progress{.log = {.salt = newSalt()}}.encoded();
    sqlite::Statement(connection, "INSERT INTO state VALUES (?, ?, ?)")
        .run(progressKey, progress, sumOf(progressKey, progress));
    connection.execute("COMMIT");
  }
  folder.adopt(folder.path() / draftName, storeFileName);
}

}  // namespace topicbridge
