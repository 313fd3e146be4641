#pragma once

#include <memory>
#include <optional>

#include "adapters/admin/http/message.h"
#include "adapters/net/transport.h"

namespace topicbridge::http {

// Makes blocking requests to a gateway. Requests that follow each other closely share a connection.
class Client {
 public:
  explicit Client(Endpoint endpoint, std::optional<TlsConfig> tls = std::nullopt)
      : endpoint_(std::move(endpoint)), tls_(std::move(tls)) {}

  // Throws Problem if the gateway is silent for a minute more than `wait`.
  Response call(const Request& request, Clock::duration wait = {});
  // Makes the next call use this connection however late it comes, for state that is tied to it.
  void stay() { staleAt_ = Clock::time_point::max(); }
  // Makes any call that is still unanswered at `time` throw then.
  void giveUpAt(Clock::time_point time) { giveUpAt_ = time; }

 private:
  // Runs one operation to its end, and returns the bytes that it moved.
  size_t await(Clock::duration wait, const std::function<void(Transport::Moved)>& start);

  Endpoint endpoint_;
  std::optional<TlsConfig> tls_;
  Loop loop_;
  std::unique_ptr<Transport> transport_;
  Clock::time_point staleAt_;
  Clock::time_point giveUpAt_ = Clock::time_point::max();
};

}  // namespace topicbridge::http
