#include "bridge/store/upgrade.h"

#include <fmt/format.h>

#include "bridge/base/log.h"
#include "bridge/store/format_3.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

// A step needs room for its rows in the log, and then for as many moved pages in the write-ahead log.
std::uint64_t upgradeStepBytes(const DataFolder& folder) {
  return std::min<std::uint64_t>(8 * mebibyte, folder.freeBytes() / 4);
}

// The last rows tend to be at the end of the file, so taking them first moves the fewest pages.
std::vector<RowPtr> lastBatches(sqlite::Connection& connection, std::uint64_t maxBytes) {
  std::vector<RowPtr> rows;
  for (std::uint64_t bytes = 0;
       RowPtr row = batchBefore(connection, rows.empty() ? INT64_MAX : rows.back()->id());) {
    bytes += row->memory();
    if (bytes > maxBytes && !rows.empty()) break;
    rows.push_back(std::move(row));
  }
  return rows;
}

void giveBackFreePages(const DataFolder& folder, Catalog& catalog) {
  for (std::uint64_t before = UINT64_MAX; catalog.diskUse().reusable < before;) {
    before = catalog.diskUse().reusable;
    catalog.shrink(upgradeStepBytes(folder));
  }
}

}  // namespace

void upgradeStore(const DataFolder& folder, Catalog& catalog, std::uint64_t salt,
                  const std::function<void(std::vector<RowPtr>)>& commit) {
  if (!hasBatches(catalog.connection())) return;
  log::info("upgrading the store of {} to format {}; this may be interrupted at any time",
            formatSize(catalog.diskUse().used), storeFormat);
  try {
    catalog.change([&](sqlite::Connection& connection, Progress& progress) {
      connection.execute(fmt::format("PRAGMA user_version = {}", storeFormat));
      progress.log.salt = salt;
    });
    for (;;) {
      giveBackFreePages(folder, catalog);
      const std::vector<RowPtr> rows = lastBatches(catalog.connection(), upgradeStepBytes(folder));
      if (rows.empty()) break;
      commit(rows);
      catalog.change([&](sqlite::Connection& connection, Progress& progress) {
        for (const RowPtr& row : rows) removeBatch(connection, row->id(), progress);
      });
    }
    catalog.change([](sqlite::Connection& connection, Progress& progress) {
      if (progress.batches.count != 0) throw damage("its rows of messages cannot all be found");
      connection.execute("DROP TABLE batches; DROP TABLE parts");
    });
    giveBackFreePages(folder, catalog);
  } catch (const DiskFailure& failure) {
    if (failure.kind() != DiskFailure::Kind::full) throw;
    throw Problem(fmt::format("the disk has no room to upgrade the store: {}", failure.what()),
                  "free as much space as the largest queued message takes, and 2 MiB more, and start again; "
                  "nothing is lost");
  }
}

}  // namespace topicbridge
