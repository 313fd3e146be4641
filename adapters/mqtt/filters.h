#pragma once

#include <set>
#include <string>
#include <vector>

#include "mappings/pattern.h"

namespace topicbridge::mqtt {

// MQTT filters that cover every pattern, and of which no two match one topic: a broker may send a copy per
// matching subscription, and such copies cannot be told from real repeats. Where MQTT cannot express a
// pattern, or two overlap, the filter is wider than asked, and the router drops the excess.
std::set<std::string> filtersFor(const std::vector<Pattern>& patterns);

}  // namespace topicbridge::mqtt
