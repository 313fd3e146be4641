#pragma once

#include "bridge/store/row.h"
#include "bridge/store/schema.h"

// Store format 3 kept its rows in the SQLite tables `batches` and `parts`. A store that is being upgraded has
// those tables beside its log.
namespace topicbridge {

bool hasBatches(sqlite::Connection& connection);
// The ids of the rows that can be found. Empty if there is no such table.
Tally tallyOfBatches(sqlite::Connection& connection);
// The last row whose id is below `id`, or null. Throws StoreFailure if it is damaged.
RowPtr batchBefore(sqlite::Connection& connection, Sequence id);
void removeBatch(sqlite::Connection& connection, Sequence id, Progress& progress);

}  // namespace topicbridge
