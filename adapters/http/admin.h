#pragma once

#include <string>

#include "adapters/http/server.h"
#include "bridge/gateway.h"

namespace topicbridge::http {

// In the data folder, for the commands to read.
inline constexpr const char* addressFile = "admin.address";
inline constexpr const char* tokenFile = "admin.token";

// The admin port. Every route but the health checks needs the token.
class Admin {
 public:
  // Throws Problem.
  Admin(Loop& loop, const Endpoint& listen, const DataFolder& folder, Gateway& gateway);

  [[nodiscard]] Endpoint address() const { return server_.address(); }

 private:
  void handle(const Request& request, const Server::Respond& respond);
  [[nodiscard]] bool authorised(const Request& request) const;

  Gateway& gateway_;
  std::string token_;
  Server server_;
};

}  // namespace topicbridge::http
