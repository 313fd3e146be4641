#pragma once

#include <functional>
#include <memory>

#include "adapters/http/message.h"
#include "bridge/loop.h"
#include "mappings/endpoint.h"

namespace topicbridge::http {

// A small HTTP/1.1 server on the loop, with limits on connections, request size and idle time.
class Server {
 public:
  using Respond = std::function<void(Response)>;
  // Must run `respond` once, now or later.
  using Handler = std::function<void(const Request&, Respond)>;

  // Throws Problem if it cannot listen there.
  Server(Loop& loop, const Endpoint& endpoint, Handler handler);
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  // Where a client on this machine reaches it.
  [[nodiscard]] Endpoint address() const;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace topicbridge::http
