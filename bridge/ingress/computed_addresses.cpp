#include "bridge/ingress/computed_addresses.h"

#include <utility>

#include "bridge/base/hash.h"

namespace topicbridge {
namespace {

const std::string addressesPrefix = "addresses/";

}  // namespace

ComputedAddresses::ComputedAddresses(Store& store) : store_(store) {
  for (const auto& [key, value] : store.scan(addressesPrefix)) {
    const size_t address = key.find('/', addressesPrefix.size()) + 1;
    byPrefix_[key.substr(0, address)].insert(key.substr(address));
  }
}

void ComputedAddresses::setPlan(const Plan& plan) {
  ByPrefix unused = std::exchange(byPrefix_, {});
  ofRoute_.clear();
  for (const Route& route : plan.routes) {
    if (!route.shaping.maxAddresses) continue;
    const std::string prefix = addressesPrefix + hex(hashOf(route.fingerprint)) + "/";
    byPrefix_.insert(unused.extract(prefix));
    ofRoute_[route.id] = byPrefix_.try_emplace(prefix).first;
  }
  for (const auto& [prefix, addresses] : unused) {
    for (const std::string& address : addresses) store_.put(prefix + address, std::nullopt, false);
  }
}

bool ComputedAddresses::admits(const Route& route, std::string_view address) const {
  const auto& known = ofRoute_.at(route.id)->second;
  return known.size() < route.shaping.maxAddresses || known.contains(address);
}

void ComputedAddresses::remember(const Route& route, std::string_view address) {
  auto& [prefix, known] = *ofRoute_.at(route.id);
  if (!known.contains(address)) store_.put(prefix + *known.emplace(address).first, "");
}

}  // namespace topicbridge
