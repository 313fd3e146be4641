#pragma once

#include <functional>
#include <vector>

#include "bridge/store/catalog.h"

namespace topicbridge {

// Moves the rows of a store of format 3 out of the catalog, and does nothing to any other store. `commit`
// must add them to the log, which has that salt. Throws Problem.
//
// It works in place and in steps, each of which gives back the space that it has taken. A row is deleted only
// once the log has it, so after a crash or a refusal the next call goes on.
void upgradeStore(const DataFolder& folder, Catalog& catalog, std::uint64_t salt,
                  const std::function<void(std::vector<RowPtr>)>& commit);

}  // namespace topicbridge
