#include "bridge/store/sqlite.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include "mappings/text/text.h"

namespace topicbridge::sqlite {
namespace {

[[noreturn]] void fail(sqlite3* handle) {
  const int code = sqlite3_errcode(handle);
  const char* const file = sqlite3_db_filename(handle, "main");
  const std::string cause =
      fmt::format("the store {} failed: {}", file == nullptr ? "" : file, printable(sqlite3_errmsg(handle)));
  if (code == SQLITE_FULL) throw DiskFailure(cause, DiskFailure::Kind::full);
  // The statements are valid for every sound store, so even an SQL error means damage.
  const bool isDamage =
      code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR || code == SQLITE_CONSTRAINT;
  throw DiskFailure(cause, isDamage ? DiskFailure::Kind::damage : DiskFailure::Kind::disk);
}

}  // namespace

Connection::Connection(const std::string& name, int flags, const char* vfs)
    : handle_(nullptr, &sqlite3_close_v2) {
  sqlite3* handle = nullptr;
  const int result = sqlite3_open_v2(name.c_str(), &handle, flags | SQLITE_OPEN_NOMUTEX, vfs);
  handle_.reset(handle);
  if (result != SQLITE_OK) fail(handle);
  sqlite3_busy_timeout(handle, 10'000);
}

// One process owns the store, so this VFS can keep its locks in memory and save several calls a commit.
Connection::Connection(const std::filesystem::path& file)
    : Connection(file.string(), SQLITE_OPEN_READWRITE, "unix-excl") {}

Connection Connection::readOnly(const std::filesystem::path& file) {
  // Unless it is told that the file is immutable, SQLite makes a log where there is none.
  const bool hasLog = std::filesystem::exists(file.string() + "-wal");
  Connection connection(
      fmt::format("file://{}{}", percentEncoded(std::filesystem::absolute(file).string(), "?#"),
                  hasLog ? "" : "?immutable=1"),
      SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, "unix-none");
  sqlite3_db_config(connection.handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  // Exclusive mode keeps the log's index in memory, so that no file is created for it.
  connection.execute("PRAGMA locking_mode = EXCLUSIVE");
  return connection;
}

bool Connection::changedAny() const { return sqlite3_changes(handle_.get()) > 0; }

void Connection::rollBack() {
  if (sqlite3_get_autocommit(handle_.get()) == 0) execute("ROLLBACK");
}

void Connection::execute(const std::string& sql) {
  if (sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail(handle_.get());
}

std::int64_t Connection::number(const std::string& sql) {
  Statement statement(*this, sql);
  Query query = statement.query();
  return query.step() ? static_cast<std::int64_t>(query.number(0)) : 0;
}

void Connection::watchLog(std::uint64_t& pages) {
  const auto hook = [](void* target, sqlite3* /*handle*/, const char* /*name*/, int count) {
    *static_cast<std::uint64_t*>(target) = static_cast<std::uint64_t>(count);
    return SQLITE_OK;
  };
  sqlite3_wal_hook(handle_.get(), hook, &pages);
}

Statement::Statement(Connection& connection, const std::string& sql) : handle_(nullptr, &sqlite3_finalize) {
  sqlite3_stmt* handle = nullptr;
  const int result = sqlite3_prepare_v2(connection.handle_.get(), sql.c_str(), -1, &handle, nullptr);
  handle_.reset(handle);
  if (result != SQLITE_OK) fail(connection.handle_.get());
}

Query::~Query() {
  sqlite3_reset(statement_);
  sqlite3_clear_bindings(statement_);
}

void Query::bind(std::uint64_t number) {
  sqlite3_bind_int64(statement_, ++bound_, static_cast<sqlite3_int64>(number));
}

void Query::bind(std::string_view bytes) {
  sqlite3_bind_blob64(statement_, ++bound_, bytes.empty() ? "" : bytes.data(), bytes.size(), SQLITE_STATIC);
}

bool Query::step() {
  const int result = sqlite3_step(statement_);
  if (result != SQLITE_ROW && result != SQLITE_DONE) fail(sqlite3_db_handle(statement_));
  return result == SQLITE_ROW;
}

std::uint64_t Query::number(int column) const {
  return static_cast<std::uint64_t>(sqlite3_column_int64(statement_, column));
}

std::string_view Query::bytes(int column) const {
  const auto* const data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

}  // namespace topicbridge::sqlite
