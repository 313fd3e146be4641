#pragma once

#include <string>
#include <vector>

#include "bridge/status.h"
#include "bridge/store/queues.h"

// The JSON of the admin API. Its field names are a released interface.
namespace topicbridge::http {

std::string statusJson(const Status& status);
std::string deadLettersJson(const std::vector<Item>& items);
std::string errorJson(const std::string& error);

}  // namespace topicbridge::http
