#pragma once

#include <string>
#include <vector>

#include "adapters/admin/http/browser_guard.h"
#include "adapters/admin/http/call.h"
#include "adapters/admin/http/sessions.h"

namespace topicbridge::http {

// The admin port. Every route but the health checks and the pages needs the admin token or a user's login.
class Admin {
 public:
  // `moreRoutes` are served beside the built-in routes. Throws Problem.
  Admin(Loop& loop, const Config& config, const DataFolder& folder, Gateway& gateway,
        const std::vector<ApiRoute>& moreRoutes, std::vector<Page> pages);

  // Applies new certificates and host names, but no new address. If it throws Problem, nothing has changed.
  void renew(const Config& config);

  [[nodiscard]] Endpoint address() const { return server_.listener().address(); }

 private:
  void handle(const std::shared_ptr<Exchange>& exchange);
  void logIn(const std::shared_ptr<Exchange>& exchange, std::string_view credentials);
  void admitToken(const std::shared_ptr<Exchange>& exchange, std::string_view token);
  void startSession(Call& call) const;
  void serve(const std::shared_ptr<Exchange>& exchange, const std::string& user);
  [[nodiscard]] const Page* pageOf(const Exchange& exchange) const;

  const DataFolder& folder_;
  Gateway& gateway_;
  std::string token_;
  Sessions sessions_;
  std::vector<ApiRoute> routes_;
  std::vector<Page> pages_;
  BrowserGuard guard_;
  Server server_;
};

}  // namespace topicbridge::http
