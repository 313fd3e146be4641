#pragma once

#include "adapters/net/transport.h"

namespace topicbridge::mqtt {

// Binary WebSocket frames over `lower`, with the subprotocol "mqtt".
std::unique_ptr<Transport> makeWebSocketTransport(Loop& loop, const Endpoint& endpoint,
                                                  std::unique_ptr<Transport> lower);

}  // namespace topicbridge::mqtt
