#pragma once

#include <boost/json.hpp>

#include <string>

#include "bridge/bus/consumers.h"
#include "bridge/runtime/search.h"
#include "bridge/runtime/status.h"

// The admin port's JSON and metrics. Their field names and labels are a released interface.
namespace topicbridge::http {

namespace json = boost::json;

std::string isoTime(std::int64_t milliseconds);
json::object messageOf(const Consumers::Found& found);
// As messageOf(), with the copy's way.
json::object foundCopyOf(const Search::Found& found);
std::string statusJson(const Status& status);
std::string messagesJson(const Consumers::Got& got);
// In Prometheus's text format.
std::string metricsOf(const Status& status);

}  // namespace topicbridge::http
