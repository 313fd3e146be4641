#pragma once

#include "bridge/ingress/bus_feed.h"
#include "bridge/runtime/links.h"
#include "bridge/runtime/status.h"

namespace topicbridge {

// Each adds its part to the status. Call them in this order.
void addRoutes(Status& status, const Plan& plan, Queues& queues, const RouteQueues& routes,
               const DeadLetters& deadLetters, const BusFeed& busFeed);
void addLinks(Status& status, const Plan& plan, const Links& links);
void addBusQueues(Status& status, Queues& storage, const LocalQueues& queues);

}  // namespace topicbridge
