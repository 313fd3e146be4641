#pragma once

#include "mappings/model/plan.h"

namespace topicbridge {

// Reports what shows only once mappings and links are seen together: routes that cannot work, loops that
// nothing would stop, and what a link cannot carry.
void reviewPlan(const Config& config, Diagnostics& diagnostics);

// Part of reviewPlan(): warns of what a group or `buffer: none` gives up, and refuses what they cannot do.
void reviewGroup(const Plan& plan, Diagnostics& diagnostics);

// Part of reviewPlan(): warns where one mapping's `max_rate` holds back another mapping.
void reviewRates(const Plan& plan, Diagnostics& diagnostics);

}  // namespace topicbridge
