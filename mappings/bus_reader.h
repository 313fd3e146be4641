#pragma once

#include "mappings/config.h"
#include "mappings/settings.h"

namespace topicbridge {

// The certificate and key of a port that the gateway listens on. The caller finishes the section.
TlsConfig readServerTls(Section& section);

void readBus(const Field& field, Config& config);

}  // namespace topicbridge
