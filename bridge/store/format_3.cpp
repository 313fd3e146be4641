#include "bridge/store/format_3.h"

#include "bridge/base/hash.h"
#include "bridge/store/database_reader.h"

namespace topicbridge {

bool hasBatches(sqlite::Connection& connection) {
  return connection.number("SELECT count(*) FROM sqlite_schema WHERE name = 'batches'") != 0;
}

// Seeks as batchBefore() does, so that rows which a damaged inner page hides count as missing.
Tally tallyOfBatches(sqlite::Connection& connection) {
  Tally found;
  if (!hasBatches(connection)) return found;
  sqlite::Statement before(connection, "SELECT id FROM batches WHERE id < ? ORDER BY id DESC LIMIT 1");
  for (std::uint64_t last = INT64_MAX;; found.add(last)) {
    sqlite::Query row = before.query(last);
    if (!row.step() || row.number(0) >= last) break;
    last = row.number(0);
  }
  return found;
}

RowPtr batchBefore(sqlite::Connection& connection, Sequence id) {
  sqlite::Statement before(connection,
                           "SELECT id, directory_sum, data_sum, directory, data FROM batches WHERE id < ? "
                           "ORDER BY id DESC LIMIT 1");
  sqlite::Query found = before.query(id);
  if (!found.step()) return nullptr;
  id = found.number(0);
  if (hashOf(found.bytes(3), id) != found.number(1)) throw damagedRow(id);
  auto row = std::make_shared<Row>(id, std::string(found.bytes(3)));
  row->data().reserve(row->dataSize());
  row->data() = found.bytes(4);
  if (row->data().size() < row->dataSize()) {
    sqlite::Statement parts(connection, "SELECT data FROM parts WHERE batch = ? ORDER BY part");
    for (sqlite::Query part = parts.query(id); part.step();) row->data() += part.bytes(0);
  }
  if (row->data().size() != row->dataSize() || hashOf(row->data(), id) != found.number(2))
    throw damagedRow(id);
  return row;
}

void removeBatch(sqlite::Connection& connection, Sequence id, Progress& progress) {
  sqlite::Statement(connection, "DELETE FROM batches WHERE id = ?").run(id);
  if (connection.changedAny()) progress.batches.remove(id);
  sqlite::Statement(connection, "DELETE FROM parts WHERE batch = ?").run(id);
}

}  // namespace topicbridge
