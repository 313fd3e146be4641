#include <fmt/format.h>

#include "mappings/lint/plan_review.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

class GroupReview {
 public:
  GroupReview(const Plan& plan, Diagnostics& diagnostics) : plan_(plan), diagnostics_(diagnostics) {}

  void run() {
    for (const Route& route : plan_.routes) {
      route_ = &route;
      if (route.unbuffered) checkUnbuffered(route);
      if (!plan_.group.name.empty()) checkMember(route);
      if (plan_.group.shares() && route.from != plan_.bus()) checkShared(route);
    }
  }

 private:
  [[nodiscard]] std::string nameOf(size_t link) const { return inQuotes(plan_.links[link].name); }
  [[nodiscard]] std::string about(const std::string& cause) const {
    return fmt::format("mapping {}: {}", inQuotes(route_->mapping), cause);
  }
  // A warning is given once, at the first mapping that it applies to. An error is given once per mapping.
  void refuse(const std::string& cause, const std::string& fix) {
    if (said_.insert(about(cause)).second) diagnostics_.error(route_->at, about(cause), fix);
  }
  void warn(const std::string& cause, const std::string& fix) {
    if (said_.insert(cause).second) diagnostics_.warning(route_->at, about(cause), fix);
  }

  void checkUnbuffered(const Route& route) {
    const std::string otherwise = "remove `buffer`";
    if (route.from == plan_.bus() || route.to == plan_.bus()) {
      refuse("`buffer: none` leaves all state with the brokers, but the bus is on this gateway's disk",
             otherwise);
      return;
    }
    if (const Obstacle& obstacle = plan_.links[route.from].capabilities.delayingAcknowledgement) {
      refuse(fmt::format("`buffer: none` cannot read link {}: {}", nameOf(route.from), obstacle.cause),
             obstacle.fix + "; or " + otherwise);
    }
    if (route.limits.dropOldest)
      refuse("`drop_oldest` would acknowledge what no target has confirmed",
             "remove `when_full`, or `buffer`");
    if (route.exactlyOnce)
      refuse("exactly-once delivery depends on this gateway's disk, which `buffer: none` does not use",
             otherwise + ", or `delivery`");
    if (!plan_.deadLetters) {
      warn("its dead letters would stay on this gateway's disk, and be lost with it",
           "add `dead_letters: {to: LINK, address: NAME}` at the top of the config");
    }
    for (const Route& next : plan_.routes) {
      const bool goesOn = plan_.domainOf[next.from] == plan_.domainOf[route.to] &&
                          plan_.domainOf[next.to] != plan_.domainOf[route.from];
      if (next.unbuffered || !goesOn || !next.renaming.from().overlaps(route.written())) continue;
      warn(fmt::format(
               "its messages are forwarded by mapping {}, whose copies wait on this gateway's disk only",
               inQuotes(next.mapping)),
           "give that mapping `buffer: none` too");
    }
  }

  void checkMember(const Route& route) {
    if (route.exactlyOnce && route.from != plan_.bus()) {
      refuse("a member of a group cannot know what another has stored, so a handover may repeat messages",
             "remove `delivery`, or run this mapping on a gateway without `group`");
    }
    if (route.to == plan_.bus()) {
      warn(
          "each member has a bus of its own, which gets only the messages that this member reads",
          "for every bus to get them all, remove `group`; docs/operations/scaling.md shows clustered topics");
    }
  }

  void checkShared(const Route& route) {
    const Capabilities& source = plan_.links[route.from].capabilities;
    const std::string standBy =
        "add `standby: LINK`, naming a Kafka link, so that one member reads at a time";
    if (source.sharing) {
      refuse(fmt::format("a group cannot share link {}: {}", nameOf(route.from), source.sharing.cause),
             fmt::format("{}; or {}", source.sharing.fix, standBy));
    } else if (!source.costOfSharing.empty()) {
      warn(fmt::format("the group shares link {}, so {}", nameOf(route.from), source.costOfSharing),
           "if that matters, " + standBy);
    } else if (!route.unbuffered) {
      warn(fmt::format("when a partition of link {} moves to another member, its later messages may overtake "
                       "those on this member's disk",
                       nameOf(route.from)),
           "add `buffer: none`, which keeps their order");
    }
    // An echo would reach a member that does not expect it.
    for (const Route& writer : plan_.routes) {
      if (plan_.domainOf[writer.to] != plan_.domainOf[route.from] || plan_.carriesMarker(writer) ||
          !plan_.bringsBack(writer, route))
        continue;
      refuse(fmt::format("it reads its own copies back from link {}, and they carry no marker, so the "
                         "members of a group would pass them round in a loop",
                         nameOf(route.from)),
             "give them markers, with the `native` format on MQTT 5 or with `format: rfh2`; or " + standBy);
    }
  }

  const Plan& plan_;
  Diagnostics& diagnostics_;
  const Route* route_ = nullptr;
  std::set<std::string> said_;
};

}  // namespace

void reviewGroup(const Plan& plan, Diagnostics& diagnostics) { GroupReview(plan, diagnostics).run(); }

}  // namespace topicbridge
