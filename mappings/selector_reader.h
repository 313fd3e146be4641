#pragma once

#include <vector>

#include "mappings/config.h"
#include "mappings/settings.h"

namespace topicbridge {

// Reads a mapping's `selector` and `types`, and warns of what could never match a message from `sources`.
void readSelection(Section& section, const std::vector<const LinkConfig*>& sources, MappingConfig& mapping);

}  // namespace topicbridge
