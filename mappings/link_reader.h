#pragma once

#include "mappings/config_reader.h"

namespace topicbridge {

// Reads one entry of `links`. If its kind cannot be told, the link has no endpoints.
LinkConfig readLink(const Field& field, const std::vector<LinkKind>& kinds);

}  // namespace topicbridge
