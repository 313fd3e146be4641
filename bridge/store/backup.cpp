#include "bridge/store/backup.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "bridge/base/hash.h"
#include "bridge/store/schema.h"
#include "mappings/text/problem.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

namespace fs = std::filesystem;

// A commit's sync may wait for all unsynced data on its disk, so the copy is synced in small steps.
constexpr std::uint64_t syncStepBytes = 4 * mebibyte;
// Instructions of SQLite's virtual machine, which copy about ten rows.
constexpr int instructionsPerCheck = 50;

Problem failureTo(std::string_view verb, const fs::path& path) {
  return {fmt::format("cannot {} {}: {}", verb, path.string(), std::generic_category().message(errno)),
          "check that this user may write there, and that the disk has room"};
}

// Never open the store itself with this: closing any descriptor of a file drops the process's locks on it.
class OpenFile {
 public:
  OpenFile(fs::path path, int flags)
      : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
    if (descriptor_ < 0) throw failureTo("open", path_);
  }
  ~OpenFile() { close(descriptor_); }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  [[nodiscard]] int descriptor() const { return descriptor_; }
  void sync() const {
    if (fsync(descriptor_) != 0) throw failureTo("sync", path_);
  }

 private:
  fs::path path_;
  int descriptor_;
};

void requireRoom(const fs::path& folder, std::uint64_t bytes, std::uint64_t spareBytes) {
  std::error_code unknown;
  const std::uint64_t available = fs::space(folder, unknown).available;
  if (unknown || available >= bytes + spareBytes) return;
  const auto shown = [](std::uint64_t size) {
    return fmt::format("{} MiB", (size + mebibyte - 1) / mebibyte);
  };
  throw Problem(fmt::format("the disk of {} has no room for the backup: {} MiB are free, and it needs {}{}",
                            folder.string(), available / mebibyte, shown(bytes),
                            spareBytes > 0 ? fmt::format(" in addition to {} reserved for new messages",
                                                         shown(spareBytes))
                                           : ""),
                spareBytes > 0 ? "free some space there, or stop the gateway and back up to another disk"
                               : "free some space there, or name a folder on another disk");
}

// A connection for one long read that can be abandoned. Its failures are not the gateway's StoreFailure.
class Snapshot {
 public:
  explicit Snapshot(const fs::path& store) {
    sqlite3* handle = nullptr;
    // Locks are shared only among connections that use the same VFS.
    const int result =
        sqlite3_open_v2(store.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, "unix-excl");
    handle_.reset(handle);
    if (result != SQLITE_OK) fail();
    sqlite3_busy_timeout(handle, 10'000);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  }

  std::uint64_t usedBytes() {
    const Prepared size = prepare(
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size");
    if (sqlite3_step(size.get()) != SQLITE_ROW) fail();
    return static_cast<std::uint64_t>(sqlite3_column_int64(size.get(), 0));
  }

  // Leaves out the free pages, which still hold delivered messages. `check` runs often, and may throw.
  void writeTo(const fs::path& emptyFile, std::function<void()> check) {
    check_ = std::move(check);
    const Prepared vacuum = prepare("VACUUM INTO ?");
    // An absolute path is never taken for a URI.
    const std::string name = fs::absolute(emptyFile).string();
    sqlite3_bind_text(vacuum.get(), 1, name.c_str(), -1, SQLITE_STATIC);
    sqlite3_progress_handler(handle_.get(), instructionsPerCheck, &Snapshot::onProgress, this);
    const int result = sqlite3_step(vacuum.get());
    if (interruption_) std::rethrow_exception(interruption_);
    if (result != SQLITE_DONE) fail();
  }

 private:
  using Prepared = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  static int onProgress(void* self) {
    auto& snapshot = *static_cast<Snapshot*>(self);
    try {
      snapshot.check_();
      return 0;
    } catch (...) {
      snapshot.interruption_ = std::current_exception();
      return 1;
    }
  }

  Prepared prepare(const char* sql) {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(handle_.get(), sql, -1, &statement, nullptr) != SQLITE_OK) fail();
    return {statement, &sqlite3_finalize};
  }

  [[noreturn]] void fail() const {
    throw Problem(fmt::format("the store cannot be copied: {}", sqlite3_errmsg(handle_.get())),
                  "check the disks, and keep the earlier backups");
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, &sqlite3_close_v2};
  std::function<void()> check_;
  std::exception_ptr interruption_;
};

Problem unsound(std::string_view detail) {
  return {fmt::format("the copy of the store is damaged: {}", detail),
          "check the disks of both folders, and keep the earlier backups"};
}

void verify(const fs::path& copy) {
  sqlite::Connection connection(copy);
  const std::int64_t version = connection.number("PRAGMA user_version");
  if (version > storeFormat)
    throw Problem("a newer topicbridge wrote the store", "back it up with that version");
  if (version < oldestStoreFormat) throw obsoleteFormat("the store", version);
  sqlite::Statement check(connection, "PRAGMA integrity_check(1)");
  if (sqlite::Query verdict = check.query(); verdict.step() && verdict.bytes(0) != "ok")
    throw unsound(verdict.bytes(0));
  checkContents(connection);

  sqlite::Statement rows(connection, "SELECT id, directory_sum, data_sum, directory, data FROM batches");
  sqlite::Statement parts(connection, "SELECT data FROM parts WHERE batch = ? ORDER BY part");
  for (sqlite::Query row = rows.query(); row.step();) {
    const std::uint64_t id = row.number(0);
    std::string data(row.bytes(4));
    for (sqlite::Query part = parts.query(id); part.step();) data += part.bytes(0);
    if (hashOf(row.bytes(3), id) != row.number(1) || hashOf(data, id) != row.number(2))
      throw unsound(fmt::format("row {} does not match its checksum", id));
  }
}

fs::path prepareEmptyFolder(fs::path folder) {
  std::error_code absent;
  if (fs::exists(folder / unfinishedBackupName, absent)) {
    throw Problem(fmt::format("{} holds a backup that is not finished", folder.string()),
                  "if no backup is running, delete that folder");
  }
  if (fs::exists(folder, absent) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    throw Problem(fmt::format("{} is not an empty folder, and a backup overwrites nothing", folder.string()),
                  "name a new folder");
  }
  folder = fs::absolute(folder);
  if (!folder.has_filename()) folder = folder.parent_path();
  fs::create_directories(folder.parent_path(), absent);
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw failureTo("create", folder);
  if (access(folder.c_str(), W_OK) != 0) throw failureTo("write to", folder);
  OpenFile(folder.parent_path(), O_RDONLY | O_DIRECTORY).sync();
  return folder;
}

}  // namespace

void copyStore(const DataFolder& folder, const fs::path& copy, std::uint64_t spareBytes,
               const std::function<bool()>& wanted) {
  Snapshot snapshot(folder.path() / storeFileName);
  const std::uint64_t expected = snapshot.usedBytes();
  requireRoom(copy.parent_path(), expected, spareBytes);
  const OpenFile file(copy, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  try {
    snapshot.writeTo(copy, [&, synced = std::uint64_t{0}]() mutable {
      if (!wanted()) throw Problem("the backup was abandoned", "run it again");
      const std::uint64_t written = fs::file_size(copy);
      if (written < synced + syncStepBytes) return;
      file.sync();
      synced = written;
      // The store's log grows during the copy, so the room is checked again.
      requireRoom(copy.parent_path(), expected - std::min(expected, written), spareBytes);
    });
    file.sync();
  } catch (...) {
    unlink(copy.c_str());
    unlink((copy.string() + "-journal").c_str());
    throw;
  }
}

Backup::Backup(fs::path folder)
    : isNew_(access(folder.c_str(), F_OK) != 0), folder_(prepareEmptyFolder(std::move(folder))) {
  // Another backup may have come and gone before the lock was taken.
  if (fs::exists(folder_.path() / storeFileName)) prepareEmptyFolder(folder_.path());
  // If this process is killed, the draft keeps a gateway from starting here with an empty store.
  folder_.writePrivateFile(unfinishedBackupName, "");
}

Backup::~Backup() {
  if (finished_) return;
  unlink(draft().c_str());
  for (const std::string& name : made_) unlink((folder_.path() / name).c_str());
  if (isNew_) rmdir(folder_.path().c_str());
}

void Backup::add(const std::string& name, std::string_view contents) {
  made_.push_back(name);
  folder_.writePrivateFile(name, contents);
}

void Backup::take(const fs::path& copy) const {
  if (rename(copy.c_str(), draft().c_str()) == 0) {
    // A backup that root makes belongs to root, whether the file was moved or copied.
    if (geteuid() == 0 && lchown(draft().c_str(), 0, getegid()) != 0)
      throw failureTo("change the owner of", draft());
    return;
  }
  if (errno != EXDEV) throw failureTo("move", copy);
  const OpenFile from(copy, O_RDONLY | O_NOFOLLOW);
  requireRoom(folder_.path(), fs::file_size(copy), 0);
  const OpenFile to(draft(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  while (const ssize_t sent = sendfile(to.descriptor(), from.descriptor(), nullptr, syncStepBytes)) {
    if (sent < 0) throw failureTo("write", draft());
    to.sync();
  }
}

std::uint64_t Backup::finish() {
  OpenFile(draft(), O_RDONLY | O_NOFOLLOW).sync();
  try {
    verify(draft());
  } catch (const StoreFailure& failure) {
    throw unsound(failure.what());
  }
  const fs::path store = folder_.path() / storeFileName;
  if (rename(draft().c_str(), store.c_str()) != 0) throw failureTo("create", store);
  finished_ = true;
  OpenFile(folder_.path(), O_RDONLY | O_DIRECTORY).sync();
  return fs::file_size(store);
}

}  // namespace topicbridge
