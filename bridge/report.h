#pragma once

#include "bridge/bus_feed.h"
#include "bridge/links.h"
#include "bridge/status.h"

namespace topicbridge {

// All of the status but whether the gateway is ready.
Status reportOn(Core& core, const Links& links, const BusFeed& busFeed);
// Call about once a second.
void sampleRates(Core& core, Clock::duration sinceLast);

}  // namespace topicbridge
