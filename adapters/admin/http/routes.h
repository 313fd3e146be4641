#pragma once

#include <vector>

#include "adapters/admin/http/call.h"

// The routes of the HTTP API. docs/openapi.yaml describes them.
namespace topicbridge::http {

inline constexpr size_t maxLinesPerRequest = 10'000;
inline constexpr std::chrono::hours maxWait{1};

std::vector<ApiRoute> producerRoutes();
std::vector<ApiRoute> consumerRoutes();
// Users and their own subscriptions.
std::vector<ApiRoute> accountRoutes();
// Pausing, retiring and tracing.
std::vector<ApiRoute> operatorRoutes();
std::vector<ApiRoute> deadLetterRoutes();
// Finding copies, and replaying or purging those of a route.
std::vector<ApiRoute> backlogRoutes();
std::vector<ApiRoute> auditRoutes();

}  // namespace topicbridge::http
