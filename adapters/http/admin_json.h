#pragma once

#include <string>
#include <vector>

#include "bridge/bus/consumers.h"
#include "bridge/status.h"

// The JSON of the admin API. Its field names are a released interface.
namespace topicbridge::http {

std::string statusJson(const Status& status);
// `unit` is left out if empty.
std::string messagesJson(const std::vector<Consumers::Found>& messages, const std::string& unit);

}  // namespace topicbridge::http
