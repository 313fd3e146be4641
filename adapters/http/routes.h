#pragma once

#include <vector>

#include "adapters/http/call.h"
#include "bridge/bus/logins.h"

// The routes of the HTTP API. config/openapi.yaml describes them.
namespace topicbridge::http {

inline constexpr size_t maxLinesPerRequest = 10'000;
inline constexpr std::chrono::hours maxWait{1};

std::vector<ApiRoute> producerRoutes();
std::vector<ApiRoute> consumerRoutes();
// Users and their own subscriptions.
std::vector<ApiRoute> accountRoutes(Logins& logins);

}  // namespace topicbridge::http
