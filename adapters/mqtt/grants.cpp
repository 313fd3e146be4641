#include "adapters/mqtt/grants.h"

#include <fmt/format.h>

namespace topicbridge::mqtt {
namespace {

using Weight = Notice::Weight;

std::optional<Notice> noticeOnQos(int granted, int asked, const Needs& needs) {
  if (granted >= asked) return std::nullopt;
  const std::string fact = fmt::format("the broker grants only QoS {}", granted);
  if (!needs.exactlyOnce.empty()) {
    return Notice{
        Weight::unready,
        fmt::format("{}, and `delivery: exactly-once` of mapping \"{}\" needs 2, so messages may come "
                    "twice; allow QoS 2 on the broker, or remove `delivery`",
                    fact, needs.exactlyOnce)};
  }
  if (granted > 0) return Notice{Weight::remark, fact};
  return Notice{needs.acknowledgements.empty() ? Weight::degraded : Weight::unready,
                fact +
                    ", so it keeps nothing while the gateway is away; allow QoS 1 on the broker, or accept "
                    "that with `qos: 0`"};
}

std::optional<Notice> noticeOnExpiry(std::optional<std::chrono::seconds> granted,
                                     std::chrono::seconds asked) {
  // Paho asks for 68 years in place of "never".
  if (!granted || *granted >= std::min(asked, std::chrono::seconds(INT32_MAX))) return std::nullopt;
  if (granted->count() == 0) {
    return Notice{Weight::degraded,
                  "the broker grants a session expiry of 0 s, so it keeps nothing while the gateway is away; "
                  "allow persistent sessions on the broker"};
  }
  return Notice{
      Weight::remark,
      fmt::format("the broker grants a session expiry of only {0} s, so messages are lost if the gateway is "
                  "away for longer; raise the broker's limit, or accept it with `session_expiry: {0}s`",
                  granted->count())};
}

}  // namespace

Needs needsOf(const RouteSubscriptions& subscriptions) {
  Needs needs;
  for (const RouteSubscription& one : subscriptions) {
    if (one.exactlyOnce) needs.exactlyOnce = one.mapping;
    if (one.unbuffered) needs.acknowledgements = one.mapping;
    if (one.keepsRetainFlag) needs.retainFlag = one.mapping;
  }
  return needs;
}

void report(const Grants& grants, const Options& asked, const Needs& needs, Observer& observer) {
  observer.notice("qos", noticeOnQos(grants.qos, asked.qos, needs));
  observer.notice("session expiry",
                  noticeOnExpiry(grants.sessionExpiry, std::chrono::seconds(asked.sessionExpiry)));
  std::optional<Notice> flag;
  if (asked.bridgeMode && !grants.keepsRetainFlag && !needs.retainFlag.empty()) {
    flag = {Weight::remark,
            "this session is not in Mosquitto's bridge mode, so the copies of live retained messages are not "
            "retained; use `version: 5` if the broker has it"};
  }
  observer.notice("retain flag", flag);
}

}  // namespace topicbridge::mqtt
