#include "mappings/lint/plan_review.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "mappings/model/bus_link.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

// Whether `twin` may make some of the same copies as `route`.
bool mayBeTwins(const Plan& plan, const Route& twin, const Route& route) {
  const Pattern& excludable = twin.returning ? route.renaming.to() : route.renaming.from();
  return plan.domainOf[twin.from] == plan.domainOf[route.from] &&
         plan.domainOf[twin.to] == plan.domainOf[route.to] && twin.readAddress == route.readAddress &&
         twin.writeAddress == route.writeAddress && twin.renaming.from().overlaps(route.renaming.from()) &&
         twin.written().overlaps(route.written()) && std::ranges::count(twin.exclude, excludable) == 0;
}

class Review {
 public:
  Review(const Config& config, Diagnostics& diagnostics)
      : plan_(config), diagnostics_(diagnostics), readers_(plan_.links.size()), writers_(plan_.links.size()) {
    for (const Route& route : plan_.routes) {
      readers_[route.from].push_back(&route);
      writers_[route.to].push_back(&route);
    }
  }

  void run() {
    reviewGroup(plan_, diagnostics_);
    reviewRates(plan_, diagnostics_);
    for (const Route& route : plan_.routes) {
      checkLeavesDomain(route);
      checkQueues(route);
      checkSubscription(route);
      checkNames(route);
      if (!route.returning) warnOfUris(route);
      warnOfLosses(route);
      warnOfManyTopics(route);
      if (route.exactlyOnce) checkExactlyOnce(route);
      if (route.exactlyOnce || route.unbuffered) warnOfWeakerTwin(route);
      if (route.shaping.editsMessage()) warnOfUnshapedTwin(route);
    }
    for (size_t link = 0; link < plan_.links.size(); ++link) {
      warnOfMissingMarkers(link);
      for (size_t other = 0; other < plan_.links.size(); ++other) {
        if (other != link) checkPair(link, other);
      }
    }
  }

 private:
  [[nodiscard]] std::string nameOf(size_t link) const { return inQuotes(plan_.links[link].name); }
  [[nodiscard]] const Capabilities& capabilitiesOf(size_t link) const {
    return plan_.links[link].capabilities;
  }

  void error(const Route& route, const std::string& cause, const std::string& fix) {
    diagnostics_.error(route.at, fmt::format("mapping {}: {}", inQuotes(route.mapping), cause), fix);
  }
  void warning(const Route& route, const std::string& cause, const std::string& fix) {
    diagnostics_.warning(route.at, fmt::format("mapping {}: {}", inQuotes(route.mapping), cause), fix);
  }

  void checkLeavesDomain(const Route& route) {
    if (plan_.domainOf[route.from] != plan_.domainOf[route.to]) return;
    if (route.writeAddress.empty()) {
      if (route.returning && route.readAddress.empty()) return;  // The partner route has reported it.
      error(route,
            fmt::format("it leads from {} back into the same domain, which a copy never re-enters",
                        nameOf(route.from)),
            "name another link; only a one-way copy to a `to_address` may stay on its link");
    } else if (route.writeAddress == route.readAddress && !route.returning) {
      error(route, "it writes to the address that it reads", "change `to_address`");
    }
  }

  void checkQueues(const Route& route) {
    const bool readsQueue = capabilitiesOf(route.from).queues && !route.readAddress.empty();
    if (route.from == plan_.bus() && route.readAddress == deadLetterQueue) {
      error(route, "it would dead-letter again, for ever, whatever it cannot deliver",
            "export dead letters with `topicbridge get --json`");
    } else if (readsQueue && route.twoWay && route.from != plan_.bus()) {
      warning(route,
              fmt::format("it competes with the consumers of the queue {} for its own copies, and drops as "
                          "echoes those that it gets",
                          inQuotes(route.readAddress)),
              "use two one-way mappings, each with a queue of its own; `from_format` sets the format that a "
              "mapping reads");
    } else if (readsQueue && route.twoWay) {
      error(route,
            fmt::format("it would take its own copies back out of the queue {}", inQuotes(route.readAddress)),
            "use two one-way mappings, each with a queue of its own");
    } else if (readsQueue && route.from == plan_.bus() && route.to == plan_.bus()) {
      error(route, "it would move messages between two queues of the bus",
            "put to an alias of the second queue instead");
    }
    const bool limited = route.limits.maxDepth != unlimited || route.limits.maxBytes != unlimited;
    if (limited && route.to == plan_.bus() && !route.twoWay) {
      warning(route, "its limits do nothing, since copies go straight to the queues of the bus",
              "set MAXDEPTH on those queues");
    } else if (const Obstacle& obstacle = capabilitiesOf(route.from).holding;
               limited && !route.limits.dropOldest && obstacle) {
      warning(route,
              fmt::format("a full queue holds link {}, whose broker may then drop messages: {}",
                          nameOf(route.from), obstacle.cause),
              obstacle.fix + "; or remove the mapping's limits");
    }
  }

  void checkSubscription(const Route& route) {
    const Capabilities& source = capabilitiesOf(route.from);
    const Obstacle& obstacle =
        source.subscribing || route.renaming.from().isLiteral() ? source.subscribing : source.wildcards;
    if (!obstacle || !route.readAddress.empty()) return;
    error(route,
          fmt::format("link {} cannot subscribe to {}: {}", nameOf(route.from),
                      inQuotes(route.renaming.from().text()), obstacle.cause),
          obstacle.fix);
  }

  void checkNames(const Route& route) {
    const Capabilities& target = capabilitiesOf(route.to);
    if (route.writeAddress.empty() && !route.shaping.topic) {
      std::vector<Level> sample = route.renaming.to().levels();
      for (Level& level : sample) {
        if (level.kind != Level::Kind::literal) level = {Level::Kind::literal, "x"};
      }
      const std::string fault = target.addressFault(target.naming.spell(Pattern(sample).text()));
      if (!fault.empty()) {
        error(route, fmt::format("every copy would be dead-lettered, since {}", fault),
              route.returning ? "correct `topic`, or remove `bidirectional`" : "rename it with `as`");
      }
    }
    const Naming& naming = capabilitiesOf(route.from).naming;
    const auto unspellable = [&](const Level& level) {
      return !naming.readsAs(naming.spell(level.text), level.text);
    };
    if (route.readAddress.empty() && std::ranges::any_of(route.renaming.from().levels(), unspellable)) {
      warning(
          route,
          fmt::format("link {} has no name for {} on its broker, so only copies from a gateway will match",
                      nameOf(route.from), inQuotes(route.renaming.from().text())),
          fmt::format("write / for each {} of the broker's name: a{}b is the topic a/b", naming.separator,
                      naming.separator));
    }
  }

  // IBM's tools show a topic as a URI, which here would be the name of some other topic.
  void warnOfUris(const Route& route) {
    for (const auto& [link, pattern] :
         {std::pair{route.from, &route.renaming.from()}, {route.to, &route.renaming.to()}}) {
      const std::string text = pattern->text();
      const bool isIbms = capabilitiesOf(link).messageDescriptor || !capabilitiesOf(link).topicSpace.empty();
      if (!isIbms || (!text.starts_with("topic://") && text.find("?topicSpace=") == std::string::npos))
        continue;
      warning(route, fmt::format("all of {} is taken for the topic's name", inQuotes(text)),
              "write the name alone; a topic space goes in the link's `topic_space`");
      return;
    }
  }

  void checkExactlyOnce(const Route& route) {
    const auto refuse = [&](const char* way, size_t link, const Obstacle& obstacle) {
      error(route,
            fmt::format("it cannot deliver exactly once {} link {}: {}", way, nameOf(link), obstacle.cause),
            obstacle.fix + "; or remove `delivery`");
    };
    const Capabilities& source = capabilitiesOf(route.from);
    const Capabilities& target = capabilitiesOf(route.to);
    const bool seesMarkers = source.properties || route.reads.format == Format::rfh2;
    if (source.receivingOnce && !route.fromGateway) {
      const char* const orGateway =
          seesMarkers ? "; or add `from_gateway: true` if only other gateways publish to its source" : "";
      refuse("from", route.from, {source.receivingOnce.cause, source.receivingOnce.fix + orGateway});
    } else if (source.receivingOnce && !seesMarkers) {
      refuse("from", route.from,
             {fmt::format("{} carries no tb_id by which to detect a duplicate from another gateway",
                          source.protocol),
              "use `version: 5`, or RFH2 on both gateways"});
    }
    if (target.sendingOnce) {
      refuse("to", route.to, target.sendingOnce);
    } else if (target.deduplicatesById && route.writes.format != Format::native) {
      refuse("to", route.to,
             {"its broker detects duplicates by a property, which only the `native` format has",
              "use the `native` format"});
    }
  }

  // When two routes lead a message to one place, the first carries it. The second also carries a repeat that
  // `from_gateway` has turned away.
  void warnOfWeakerTwin(const Route& route) {
    const auto isWeakerTwin = [&](const Route& other) {
      const bool weaker = route.exactlyOnce
                              ? !other.exactlyOnce && (route.fromGateway || other.to != route.to)
                              : !other.unbuffered;
      return weaker && (&other < &route || route.fromGateway) && mayBeTwins(plan_, other, route);
    };
    const auto twin = std::ranges::find_if(plan_.routes, isWeakerTwin);
    if (twin == plan_.routes.end()) return;
    const char* const promise = route.exactlyOnce ? "`delivery: exactly-once`" : "`buffer: none`";
    warning(route,
            fmt::format("mapping {} takes some of its messages to the same place, without {}",
                        inQuotes(twin->mapping), promise),
            fmt::format("give that mapping {} too, or `exclude` {} there", promise,
                        inQuotes((twin->returning ? route.renaming.to() : route.renaming.from()).text())));
  }

  void warnOfUnshapedTwin(const Route& route) {
    const auto twin = std::ranges::find_if(readers_[route.from], [&](const Route* other) {
      const bool isNarrower = !other->renaming.from().matches(route.renaming.from().text());
      const bool isSpecialCase = !other->selector.empty() || (other->shaping.editsMessage() && isNarrower);
      return other < &route && !isSpecialCase && mayBeTwins(plan_, *other, route);
    });
    if (twin == readers_[route.from].end()) return;
    warning(route,
            fmt::format("mapping {} comes first and takes some of its messages to the same place, so this "
                        "mapping does not shape those copies",
                        inQuotes((*twin)->mapping)),
            "move this mapping above that one, or `exclude` its topics there");
  }

  // Warns once per link, at the first mapping concerned.
  void warnOfLosses(const Route& route) {
    const Capabilities& source = capabilitiesOf(route.from);
    const Capabilities& target = capabilitiesOf(route.to);
    if (source.properties && !target.properties && route.writes.format == Format::native &&
        warnedOfProperties_.insert(route.to).second) {
      warning(
          route,
          fmt::format("link {} speaks {}, which cannot carry properties, correlation id, reply-to, content "
                      "type, expiry, key, timestamp or a null body",
                      nameOf(route.to), target.protocol),
          "use `version: 5` if the broker has it, `format: rfh2`, or `format: plain` to say that the body is "
          "enough");
    }
    if (source.hidesRetainFlag && target.retained && !route.shaping.retain &&
        warnedOfRetain_.insert(route.from).second) {
      warning(
          route,
          fmt::format("link {} speaks {}, which hides the retain flag of live messages, so their copies are "
                      "not retained unless the link connects in Mosquitto's bridge mode",
                      nameOf(route.from), source.protocol),
          "use `version: 5` if the copies must be retained too");
    }
  }

  // A one-level wildcard mostly stands for the name of a device, a customer or the like. On a two-way
  // mapping, the target's own applications already use those topics.
  void warnOfManyTopics(const Route& route) {
    const Capabilities& target = capabilitiesOf(route.to);
    const auto& levels = route.renaming.to().levels();
    const auto isOne = [](const Level& level) { return level.kind == Level::Kind::one; };
    if (!target.partitioned || capabilitiesOf(route.from).partitioned || route.twoWay ||
        !route.writeAddress.empty() || route.shaping.topic || std::ranges::none_of(levels, isOne))
      return;
    const bool startsWithName = levels.front().kind == Level::Kind::literal;
    warning(route,
            fmt::format("{} makes a {} topic for each value of its wildcard, and a cluster supports only a "
                        "few thousand topics",
                        inQuotes(route.renaming.to().text()), target.protocol),
            fmt::format("if there are many values, add `to_address: {}` for one topic, keyed by the name",
                        startsWithName ? target.naming.spell(levels.front().text) : "NAME"));
  }

  void warnOfMissingMarkers(size_t link) {
    if (readers_[link].empty()) return;
    // A copy on a queue reaches no subscription.
    const auto staysOnQueue = [&](const Route& route) {
      return capabilitiesOf(link).queues && !route.writeAddress.empty() &&
             std::ranges::none_of(readers_[link], [&](const Route* reader) {
               return !reader->readAddress.empty() && plan_.bringsBack(route, *reader);
             });
    };
    const auto unmarked = std::ranges::find_if(writers_[link], [&](const Route* route) {
      return !plan_.carriesMarker(*route) && !staysOnQueue(*route);
    });
    if (unmarked == writers_[link].end()) return;
    warning(**unmarked,
            fmt::format("copies to link {} carry no loop marker, so only one two-way gateway may use its "
                        "domain; a second would loop",
                        nameOf(link)),
            "make sure that no other bridge maps the same topics both ways");
  }

  void checkPair(size_t link, size_t other) {
    const LinkConfig& config = plan_.links[link];
    const bool sameDomain = plan_.domainOf[link] == plan_.domainOf[other];
    if (sameDomain && other < link && !readers_[link].empty() && !readers_[other].empty()) {
      diagnostics_.warning(config.at,
                           fmt::format("links {} and {} both read one domain, so a topic that both read is "
                                       "copied twice",
                                       nameOf(other), nameOf(link)),
                           "read the domain through one link, or keep their topics apart");
    }
    if (!shareBroker(config.endpoints, plan_.links[other].endpoints)) return;
    if (other < link && !config.clientId.empty() && config.clientId == plan_.links[other].clientId &&
        !config.capabilities.history) {
      diagnostics_.error(
          config.at,
          fmt::format("links {} and {} use one client id on one broker, and would disconnect each other",
                      nameOf(other), nameOf(link)),
          "give each its own `client_id`");
    }
    const bool sameSpace = config.capabilities.topicSpace == capabilitiesOf(other).topicSpace;
    if (!sameDomain && sameSpace) checkUnseenLoop(link, other);
    if (sameDomain && !sameSpace && other < link) {
      diagnostics_.error(
          config.at,
          fmt::format("links {} and {} are two topic spaces in one domain, so a message for both "
                      "would reach only one",
                      nameOf(other), nameOf(link)),
          "give each its own `domain`");
    }
  }

  // Echoes are counted per domain, so one broker behind two domains needs markers.
  void checkUnseenLoop(size_t link, size_t other) {
    for (const Route* writer : writers_[link]) {
      if (plan_.carriesMarker(*writer) &&
          (capabilitiesOf(other).properties || writer->writes.format == Format::rfh2))
        continue;
      if (std::ranges::any_of(readers_[other],
                              [&](const Route* reader) { return plan_.bringsBack(*writer, *reader); })) {
        error(
            *writer,
            fmt::format("links {} and {} reach the same broker, and copies would come back without a marker "
                        "and loop",
                        nameOf(link), nameOf(other)),
            "give both links the same `domain`, or use one link");
        return;
      }
    }
  }

  Plan plan_;
  Diagnostics& diagnostics_;
  std::vector<std::vector<const Route*>> readers_;  // Per link.
  std::vector<std::vector<const Route*>> writers_;
  std::set<size_t> warnedOfProperties_;
  std::set<size_t> warnedOfRetain_;
};

}  // namespace

void reviewPlan(const Config& config, Diagnostics& diagnostics) { Review(config, diagnostics).run(); }

}  // namespace topicbridge
