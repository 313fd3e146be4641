#pragma once

#include <set>
#include <string>

#include "bridge/routing/router.h"
#include "bridge/store/store.h"

namespace topicbridge {

// The addresses that each route's templates have given, which `max_addresses` limits. The store keeps them,
// so that a restart does not let a sender make more. They are forgotten with the route's fingerprint.
class ComputedAddresses : public Router::AddressLimit {
 public:
  explicit ComputedAddresses(Store& store);

  // Call first, and after each reload.
  void setPlan(const Plan& plan);
  [[nodiscard]] bool admits(const Route& route, std::string_view address) const override;
  // Call in the task that queues the copy. The route must have a `max_addresses`.
  void remember(const Route& route, std::string_view address);

 private:
  // By the start of their keys in the store.
  using ByPrefix = std::map<std::string, std::set<std::string, std::less<>>>;

  Store& store_;
  ByPrefix byPrefix_;
  std::map<RouteId, ByPrefix::iterator> ofRoute_;
};

}  // namespace topicbridge
