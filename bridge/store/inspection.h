#pragma once

#include <filesystem>

#include "bridge/store/commit_log.h"

// Checks a store that this process does not have open, and changes nothing.
namespace topicbridge {

// What a store must know to go on from where it was.
struct Inspection {
  LogTail tail;
  LiveBytes live;
  Sequence lastRowId = 0;
};

// Throws Problem for a store of an unknown format, and StoreFailure for damage that shows without reading
// messages.
Inspection inspectStore(const std::filesystem::path& folder);
// As inspectStore(), and also reads every page and every message.
void checkWholeStore(const std::filesystem::path& folder);
// Throws StoreFailure if SQLite finds fault with the structure of store.db.
void checkPages(const std::filesystem::path& folder);

}  // namespace topicbridge
