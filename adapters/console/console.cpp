#include "adapters/console/console.h"

namespace topicbridge::console {

std::vector<http::Page> pages() { return {}; }
std::vector<http::ApiRoute> apiRoutes() { return {}; }

}  // namespace topicbridge::console
