#include "bridge/store/salvage.h"

#include <fmt/format.h>

#include <utility>

#include "bridge/base/bytes.h"
#include "mappings/model/bus_link.h"

namespace topicbridge {
namespace {

namespace fs = std::filesystem;

constexpr const char* draftFolderName = "salvaging";
constexpr std::uint64_t bytesPerCommit = 8 * mebibyte;
// Sequences must never be reused, so the new store skips more than any lost commits can have used.
constexpr Sequence sequencesSkipped = Sequence{1} << 32U;

class Copier {
 public:
  Copier(const DataFolder& folder, SegmentId firstSegment) : database_(folder, UINT64_MAX, firstSegment) {}

  void add(Row row) {
    const size_t bytes = row.memory();
    changes_.added.push_back(std::make_shared<const Row>(std::move(row)));
    grow(bytes);
  }
  void put(std::string key, std::string value) {
    const size_t bytes = key.size() + value.size();
    changes_.state.insert_or_assign(std::move(key), std::move(value));
    grow(bytes);
  }
  void commit() {
    database_.commit(std::exchange(changes_, {}));
    bytes_ = 0;
  }

 private:
  void grow(size_t bytes) {
    bytes_ += bytes;
    if (bytes_ >= bytesPerCommit) commit();
  }

  Database database_;
  Changes changes_;
  std::uint64_t bytes_ = 0;
};

bool isDropped(const SurveyedQueue& queue) {
  return queue.definition && queue.definition->name.starts_with(discardedPrefix);
}

// The new rows hold only live entries, so every head is 0. The bus rebuilds its indexes when it starts.
void copyQueues(const Survey& survey, Copier& copier) {
  std::map<size_t, std::string> pages;
  size_t next = 0;
  for (const auto& [id, queue] : survey.queues()) {
    if (isDropped(queue)) continue;
    QueueDefinition definition = queue.definition.value_or(QueueDefinition{.name = salvagedQueueName(id)});
    // A lone 0 defines a local queue with default attributes. Only built-in queues need no definition.
    const std::string object = "bus/queue/" + definition.name;
    if (definition.to.empty() && definition.parentName.empty() && !survey.state().contains(object) &&
        queue.sound > 0 && definition.name != deadLetterQueue)
      copier.put(object, std::string(1, '\0'));
    definition.indexed = false;
    copier.put(definitionPrefix + std::to_string(id), encodeDefinition(definition));

    std::string& page = pages[id / queuesPerPage];
    for (next = std::max(next, id / queuesPerPage * queuesPerPage); next <= id; ++next) {
      putNumber(page, 0);
      putNumber(page, next == id ? queue.sound : 0);
      putNumber(page, next == id ? queue.soundBytes : 0);
    }
  }
  for (auto& [number, page] : pages) copier.put(positionsPrefix + std::to_string(number), std::move(page));
}

void build(const DataFolder& draftFolder, SegmentId firstSegment, Survey& survey) {
  Copier copier(draftFolder, firstSegment);
  for (const auto& [key, value] : survey.state()) {
    if (!QueueIndex::owns(key) && !key.starts_with(definitionPrefix) && !key.starts_with(positionsPrefix) &&
        !key.starts_with(History::prefix))
      copier.put(key, value);
  }
  // The new rows have no history.
  survey.forEachLarge([&](std::string key, std::string value) {
    if (!key.starts_with(HistoryRecord::prefix)) copier.put(std::move(key), std::move(value));
  });
  survey.forEachRow([&](const Row& row) {
    Row kept =
        row.filtered([&](const Row::Entry& entry) { return !isDropped(survey.queues().at(entry.queue)); });
    if (!kept.entries().empty()) copier.add(std::move(kept));
  });
  copyQueues(survey, copier);
  std::string last;
  putNumber(last, survey.lastSequence() + sequencesSkipped);
  copier.put(lastSequenceKey, std::move(last));
  copier.commit();
}

// Links or copies the files instead of moving them, so that the folder never appears to have no store.
fs::path keepOriginal(const fs::path& folder) {
  fs::path kept;
  for (int number = 1; kept.empty() || !fs::create_directory(kept, folder); ++number)
    kept = folder / fmt::format("damaged-{}", number);
  for (const std::string& name : storeFilesIn(folder)) {
    std::error_code unsupported;
    fs::create_hard_link(folder / name, kept / name, unsupported);
    if (unsupported) fs::copy_file(folder / name, kept / name);
  }
  syncFolder(kept);
  syncFolder(folder);
  return kept;
}

}  // namespace

std::string salvagedQueueName(QueueId id) { return fmt::format("SALVAGED.{}", id); }

fs::path salvage(const DataFolder& folder, Survey& survey) {
  const fs::path draftFolder = folder.path() / draftFolderName;
  fs::remove_all(draftFolder);
  // The new segments get other names than the old, so that the folder has one whole store at every moment.
  const std::map<SegmentId, std::uint64_t> oldSegments = segmentsIn(folder.path());
  try {
    build(DataFolder(draftFolder), oldSegments.empty() ? 1 : oldSegments.rbegin()->first + 1, survey);
    // Closing has emptied the write-ahead log into the file, unless the disk refused.
    if (fs::exists(draftFolder / walFileName))
      throw Problem("the salvaged store could not be written",
                    "its disk needs room for a second copy of the store");
    inspectStore(draftFolder);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(draftFolder, ignored);
    throw;
  }
  fs::path kept = keepOriginal(folder.path());
  for (const auto& [id, size] : segmentsIn(draftFolder))
    folder.adopt(draftFolder / segmentName(id), segmentName(id));
  // SQLite must never apply the old write-ahead log to the new file.
  fs::remove(folder.path() / walFileName);
  syncFolder(folder.path());
  folder.adopt(draftFolder / storeFileName, storeFileName);
  folder.adopt(draftFolder / commitCountFileName, commitCountFileName);
  for (const auto& [id, size] : oldSegments) fs::remove(folder.path() / segmentName(id));
  fs::remove_all(draftFolder);
  return kept;
}

}  // namespace topicbridge
