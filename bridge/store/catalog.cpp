#include "bridge/store/catalog.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "bridge/base/hash.h"

namespace topicbridge {
namespace {

sqlite::Connection openForWriting(const DataFolder& folder, std::uint64_t walBytes) {
  sqlite::Connection connection(folder.path() / storeFileName);
  // Debian builds SQLite to overwrite what is deleted.
  connection.execute(
      fmt::format("PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL; PRAGMA secure_delete = OFF; "
                  "PRAGMA journal_size_limit = {}",
                  walBytes + (walBytes / 4)));
  // SQLite syncs store.db only after it has copied all of the write-ahead log, and never copies a page twice.
  // So a later sync that fails would lose what an unfinished copy has written. The copy therefore waits for
  // readers however long they take, and is not begun during a backup's long read.
  connection.execute(fmt::format("PRAGMA busy_timeout = {}", INT32_MAX));
  return connection;
}

}  // namespace

Catalog::Keys::Keys(sqlite::Connection& connection, const char* table)
    : update(connection, fmt::format("UPDATE {} SET value = ?2, sum = ?3 WHERE key = ?1", table)),
      insert(connection, fmt::format("INSERT INTO {} VALUES (?, ?, ?)", table)),
      erase(connection, fmt::format("DELETE FROM {} WHERE key = ?", table)) {}

Catalog::Catalog(const DataFolder& folder, std::uint64_t walBytes)
    : folder_(folder),
      connection_(openForWriting(folder, walBytes)),
      pageSize_(static_cast<std::uint64_t>(connection_.number("PRAGMA page_size"))),
      maxWalBytes_(walBytes),
      state_(connection_, "state"),
      large_(connection_, "large") {
  connection_.watchLog(walPages_);
  measure();
}

// This waits for a backup's copy of the catalog, but is needed only at the start and after a failure.
void Catalog::secure() {
  if (isSecure_) return;
  const std::scoped_lock lock(copying_);
  if (std::filesystem::exists(folder_.path() / walFileName)) {
    const File wal(folder_.path() / walFileName, O_RDWR | O_NOFOLLOW);
    wal.rewrite(0, wal.size());
  }
  // Truncating also gives back the space that a failed change has taken.
  emptyWal("TRUNCATE");
  isSecure_ = true;
}

void Catalog::put(std::string_view key, const std::optional<std::string>& value, Tally& tally) {
  Keys& keys = key.starts_with(largePrefix) ? large_ : state_;
  if (!value) {
    keys.erase.run(key);
    if (connection_.changedAny()) tally.remove(hashOf(key));
    return;
  }
  const std::uint64_t sum = sumOf(key, *value);
  keys.update.run(key, *value, sum);
  if (connection_.changedAny()) return;
  keys.insert.run(key, *value, sum);
  tally.add(hashOf(key));
}

void Catalog::checkpoint(const StateChanges& changes, const LogEnd& log) {
  change([&](sqlite::Connection& /*connection*/, Progress& progress) {
    for (const auto& [key, value] : changes) put(key, value, progress.tallyOf(key));
    progress.log = log;
  });
}

void Catalog::change(const std::function<void(sqlite::Connection&, Progress&)>& work) {
  secure();
  try {
    connection_.execute("BEGIN IMMEDIATE");
    Progress progress = readProgress(connection_);
    work(connection_, progress);
    const std::string encoded = progress.encoded();
    state_.update.run(progressKey, encoded, sumOf(progressKey, encoded));
    connection_.execute("COMMIT");
  } catch (const StoreFailure&) {
    isSecure_ = false;
    connection_.rollBack();
    throw;
  }
  measure();
  if (walPages_ * pageSize_ >= maxWalBytes_) emptyWalUnlessCopying("FULL");
}

void Catalog::shrink(std::uint64_t bytes) {
  if (use_.reusable > 0) {
    change([&](sqlite::Connection& connection, Progress& /*progress*/) {
      connection.execute(fmt::format("PRAGMA incremental_vacuum({})", 1 + (bytes / pageSize_)));
    });
  }
  emptyWalUnlessCopying("TRUNCATE");
}

void Catalog::emptyWalUnlessCopying(const char* mode) {
  if (const std::unique_lock lock(copying_, std::try_to_lock); lock) emptyWal(mode);
}

// Does nothing if the disk has no room for the copy, since changes may still fit in the write-ahead log.
void Catalog::emptyWal(const char* mode) {
  std::error_code unknown;
  const std::uintmax_t has = std::filesystem::file_size(folder_.path() / storeFileName, unknown);
  const std::uint64_t needs = use_.used + use_.reusable;
  if (needs > has && needs - has > folder_.freeBytes()) return;
  try {
    connection_.execute(fmt::format("PRAGMA wal_checkpoint({})", mode));
    walPages_ = 0;
  } catch (const DiskFailure& failure) {
    if (failure.kind() == DiskFailure::Kind::full) return;
    isSecure_ = false;
    throw;
  }
}

bool Catalog::hasLongWal() const {
  std::error_code none;
  const std::uintmax_t size = std::filesystem::file_size(folder_.path() / walFileName, none);
  return !none && size > maxWalBytes_ + (maxWalBytes_ / 4);
}

void Catalog::measure() {
  const auto pages = static_cast<std::uint64_t>(connection_.number("PRAGMA page_count"));
  const auto freePages = static_cast<std::uint64_t>(connection_.number("PRAGMA freelist_count"));
  use_ = {(pages - freePages) * pageSize_, freePages * pageSize_};
}

}  // namespace topicbridge
