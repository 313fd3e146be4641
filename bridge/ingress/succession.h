#pragma once

#include <string>
#include <vector>

#include "bridge/store/queues.h"
#include "mappings/model/plan.h"

// Which routes take over from one that is no longer configured, as when a mapping is renamed. Their messages
// must not overtake its backlog.
namespace topicbridge {

// Notes in the store what each route reads and writes, for when the config no longer says.
// `recorded` is the plan of the last call in this run, if there has been one.
void recordRoutes(Store& store, const Plan& plan, const Plan* recorded);
void forgetRoute(Store& store, const std::string& name);

// The routes of `plan` that lead some of the same topics to the same place as `old` did. Empty if the plan
// still has `old`.
std::vector<const Route*> successorsOf(Store& store, const Plan& plan, const QueueDefinition& old);
// Whether two routes that are no longer configured led some of the same topics to the same place.
bool shareTopics(Store& store, const QueueDefinition& one, const QueueDefinition& other);

}  // namespace topicbridge
