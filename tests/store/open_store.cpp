#include "tests/store/open_store.h"

#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace topicbridge::test {

namespace fs = std::filesystem;

OpenStore::OpenStore(const fs::path& path) : folder(path), store(loop, folder, 16 * mebibyte) {
  store.onCommit([this] { queues.flush(); }, nullptr);
}

void OpenStore::sync() {
  bool stored = false;
  store.changed(true);
  store.whenStored([&] { stored = true; });
  while (!stored) loop.runOne(std::chrono::seconds(1));
}

std::vector<Item> OpenStore::itemsOf(const Queue& queue) {
  std::vector<Item> items;
  if (queue.definition.indexed) {
    for (IndexCursor cursor(store, queue.id, {}); const auto slot = cursor.next();)
      items.push_back(queues.read(*slot));
  } else {
    for (QueueReader reader(queues, queue); const auto item = reader.next();) items.push_back(*item);
  }
  return items;
}

Contents OpenStore::contents() {
  Contents found;
  for (const Queue* queue : queues.all()) {
    std::uint64_t bytes = 0;
    const std::vector<Item> items = itemsOf(*queue);
    for (const Item& item : items) {
      found[queue->definition.name].push_back(hashOfBody(item));
      bytes += item.entry->messageSize;
    }
    EXPECT_EQ(queue->depth, items.size());
    EXPECT_EQ(queue->bytes, bytes);
  }
  for (const char* key : {"note", "large/value"}) {
    if (const auto value = store.get(key)) found[key] = {hashOf(*value)};
  }
  return found;
}

std::uint64_t hashOfBody(const Item& item) {
  Message message;
  decodeMessage(item.message(), message);
  return hashOf(message.body.value_or(""));
}

std::string noise(std::uint64_t seed, size_t bytes) {
  std::mt19937_64 random(seed);
  std::string text;
  while (text.size() < bytes) appendHex(text, random());
  text.resize(bytes);
  return text;
}

Files filesIn(const fs::path& folder) {
  Files found;
  for (const auto& file : fs::directory_iterator(folder)) {
    if (file.is_regular_file()) found[file.path().filename()] = contentsOf(file);
  }
  return found;
}

void replaceFolder(const fs::path& folder, const Files& files) {
  fs::remove_all(folder);
  fs::create_directory(folder);
  for (const auto& [name, bytes] : files) std::ofstream(folder / name, std::ios::binary) << bytes;
}

// The tables are those of the store that the release of format 3 wrote.
void writeAsFormat3(Database& from, const fs::path& folder) {
  replaceFolder(folder, {{storeFileName, ""}});
  sqlite::Connection store(folder / storeFileName);
  store.execute(contentsOf(sourceFolder() + "/tests/store/store_format_3.sql"));
  store.execute("BEGIN; DELETE FROM batches; DELETE FROM state; DELETE FROM large");
  Progress progress;
  for (Sequence id = 0; const RowPtr row = from.reader().rowAfter(id, withData);) {
    id = row->id();
    const std::string_view data = row->data();
    sqlite::Statement(store, "INSERT INTO batches VALUES (?, ?, ?, ?, ?)")
        .run(id, hashOf(row->directory(), id), hashOf(data, id), row->directory(), data.substr(0, mebibyte));
    for (std::uint64_t part = 1; part * mebibyte < data.size(); ++part)
      sqlite::Statement(store, "INSERT INTO parts VALUES (?, ?, ?)")
          .run(id, part, data.substr(part * mebibyte, mebibyte));
    progress.batches.add(id);
  }
  const auto insert = [&](std::string_view key, std::string_view value) {
    const std::string table = key.starts_with(largePrefix) ? "large" : "state";
    sqlite::Statement(store, "INSERT INTO " + table + " VALUES (?, ?, ?)").run(key, value, sumOf(key, value));
  };
  for (const std::string& start : {std::string(), largePrefix}) {
    from.reader().walk(start, start + '\xFF', [&](std::string_view key, std::string_view value) {
      if (key == progressKey || key.starts_with(rowPrefix) || (start.empty() && key.starts_with(largePrefix)))
        return true;
      insert(key, value);
      progress.tallyOf(key).add(hashOf(key));
      return true;
    });
  }
  std::string encoded;
  putNumber(encoded, 1);
  for (const Tally& tally : {progress.batches, progress.state, progress.large}) {
    putNumber(encoded, tally.count);
    putNumber(encoded, tally.sum);
  }
  insert(progressKey, encoded);
  store.execute("COMMIT");
}

}  // namespace topicbridge::test
