#include "bridge/store/backup.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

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

  // Leaves out the free pages, which still hold deleted values. `check` runs often, and may throw.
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

std::uint64_t bytesOfStoreIn(const fs::path& folder) {
  std::uint64_t bytes = 0;
  for (const std::string& name : storeFilesIn(folder)) bytes += fs::file_size(folder / name);
  return bytes;
}

// `check` is told of each step, and may throw.
void copyFile(const fs::path& source, const fs::path& target, std::uint64_t bytes,
              const std::function<void(std::uint64_t)>& check) {
  const File from(source, O_RDONLY | O_NOFOLLOW);
  const File to(target, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  for (std::uint64_t at = 0; at < bytes; at += syncStepBytes) {
    const std::string step = from.read(at, std::min(syncStepBytes, bytes - at));
    to.write(at, step);
    to.sync();
    check(step.size());
  }
}

void copyCatalog(Snapshot& snapshot, const fs::path& target,
                 const std::function<void(std::uint64_t)>& check) {
  const File file(target, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  snapshot.writeTo(target, [&, synced = std::uint64_t{0}]() mutable {
    const std::uint64_t written = fs::file_size(target);
    if (written < synced + syncStepBytes) return;
    file.sync();
    check(written - std::exchange(synced, written));
  });
  file.sync();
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
  syncFolder(folder.parent_path());
  return folder;
}

}  // namespace

// The catalog is copied first. The log then has every commit since that copy's checkpoint, as after a crash.
void copyStore(const DataFolder& folder, Database* running, const fs::path& target, std::uint64_t spareBytes,
               const std::function<bool()>& wanted) {
  std::optional<Database::Hold> hold;
  if (running != nullptr) hold.emplace(*running);
  const auto log = [&] {
    return hold ? hold->log()
                : std::pair(CommitCountFile::commitsIn(folder.path()), segmentsIn(folder.path()));
  };
  std::uint64_t left = 0;
  // The store grows during the copy, so the room is checked at each step.
  const auto check = [&](std::uint64_t copied) {
    if (!wanted()) throw Problem("the backup was abandoned", "run it again");
    left -= std::min(left, copied);
    requireRoom(target, left, spareBytes);
  };
  for (const auto& [id, bytes] : log().second) left += bytes;
  const auto copyWholeCatalog = [&] {
    Snapshot snapshot(folder.path() / storeFileName);
    left += snapshot.usedBytes();
    check(0);
    copyCatalog(snapshot, target / storeFileName, check);
  };
  hold ? hold->copyCatalog(copyWholeCatalog) : copyWholeCatalog();
  const auto [commits, segments] = log();
  for (const auto& [id, bytes] : segments)
    copyFile(folder.path() / segmentName(id), target / segmentName(id), bytes, check);
  CommitCountFile(target).write(commits);
}

Backup::Backup(fs::path folder)
    : isNew_(access(folder.c_str(), F_OK) != 0), folder_(prepareEmptyFolder(std::move(folder))) {
  // Another backup may have come and gone before the lock was taken.
  if (fs::exists(folder_.path() / storeFileName)) prepareEmptyFolder(folder_.path());
  // If this process is killed, this file keeps a gateway from starting on part of a store.
  folder_.writePrivateFile(unfinishedBackupName, "");
}

// The mark of an unfinished backup goes last.
Backup::~Backup() {
  if (finished_) return;
  std::error_code ignored;
  for (fs::directory_iterator file(path(), ignored); file != fs::directory_iterator();
       file.increment(ignored)) {
    const std::string name = file->path().filename();
    if (name.starts_with("store.") && name != unfinishedBackupName) unlink(file->path().c_str());
  }
  for (const std::string& name : made_) unlink((path() / name).c_str());
  unlink((path() / unfinishedBackupName).c_str());
  if (isNew_) rmdir(path().c_str());
}

void Backup::add(const std::string& name, std::string_view contents) {
  made_.push_back(name);
  folder_.writePrivateFile(name, contents);
}

void Backup::take(const fs::path& copy) const {
  std::uint64_t left = bytesOfStoreIn(copy);
  for (const std::string& name : storeFilesIn(copy)) {
    const fs::path target = path() / name;
    if (rename((copy / name).c_str(), target.c_str()) == 0) {
      // A backup that root makes belongs to root, whether its files were moved or copied.
      if (geteuid() == 0 && lchown(target.c_str(), 0, getegid()) != 0)
        throw failureTo("change the owner of", target);
      continue;
    }
    if (errno != EXDEV) throw failureTo("move", copy / name);
    requireRoom(path(), left, 0);
    copyFile(copy / name, target, fs::file_size(copy / name), [&](std::uint64_t bytes) { left -= bytes; });
  }
}

std::uint64_t Backup::finish() {
  try {
    checkWholeStore(path());
  } catch (const StoreFailure& failure) {
    throw Problem(fmt::format("the copy of the store is not sound: {}", failure.what()),
                  "check the disks of both folders, and keep the earlier backups");
  }
  syncFolder(path());
  fs::remove(path() / unfinishedBackupName);
  finished_ = true;
  syncFolder(path());
  return bytesOfStoreIn(path());
}

}  // namespace topicbridge
