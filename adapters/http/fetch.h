#pragma once

#include "adapters/http/message.h"
#include "mappings/endpoint.h"

namespace topicbridge::http {

// One request to an IP address, blocking. Throws Problem if there is no answer within 30 seconds.
Response fetch(const Endpoint& endpoint, const Request& request);

}  // namespace topicbridge::http
