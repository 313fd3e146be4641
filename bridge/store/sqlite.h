#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "bridge/store/file.h"

struct sqlite3;
struct sqlite3_stmt;

// Owning handles for SQLite. Every failure throws DiskFailure.
namespace topicbridge::sqlite {

class Connection {
 public:
  explicit Connection(const std::filesystem::path& file);
  // Opens the file without changing, creating or locking anything. This process must not have it open.
  static Connection readOnly(const std::filesystem::path& file);

  void execute(const std::string& sql);
  // Runs a query, and returns the first column of its first row.
  std::int64_t number(const std::string& sql);
  // Replaces automatic checkpoints: after each commit, `pages` is set to the length of the write-ahead log.
  void watchLog(std::uint64_t& pages);
  // Whether the last statement changed a row.
  [[nodiscard]] bool changedAny() const;
  // Undoes the open transaction, if there is one.
  void rollBack();

 private:
  Connection(const std::string& name, int flags, const char* vfs);

  friend class Statement;
  friend class Query;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

// One execution of a statement. Its views last until the next step. Destroying it ends the read.
class Query {
 public:
  explicit Query(sqlite3_stmt* statement) : statement_(statement) {}
  ~Query();
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;

  template <typename... Values>
  Query(sqlite3_stmt* statement, const Values&... values) : Query(statement) {
    (bind(values), ...);
  }

  // Whether there is another row.
  bool step();
  [[nodiscard]] std::uint64_t number(int column) const;
  [[nodiscard]] std::string_view bytes(int column) const;

 private:
  void bind(std::uint64_t number);
  void bind(std::string_view bytes);

  sqlite3_stmt* statement_;
  int bound_ = 0;
};

class Statement {
 public:
  Statement(Connection& connection, const std::string& sql);

  // The values are not copied, so they must outlive the query.
  template <typename... Values>
  Query query(const Values&... values) {
    return Query(handle_.get(), values...);
  }
  template <typename... Values>
  void run(const Values&... values) {
    query(values...).step();
  }

 private:
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace topicbridge::sqlite
