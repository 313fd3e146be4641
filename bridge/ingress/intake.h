#pragma once

#include <string>
#include <vector>

#include "bridge/bus/bus.h"
#include "bridge/ingress/backlog_guard.h"
#include "bridge/ingress/computed_addresses.h"
#include "bridge/ingress/dedup_window.h"
#include "bridge/ingress/echo_ledger.h"
#include "bridge/ingress/recent_copies.h"
#include "bridge/ingress/stored_reply_aliases.h"
#include "bridge/ingress/trace_entry.h"
#include "bridge/message/incoming.h"

namespace topicbridge {

// Takes a message that has arrived: drops an echo, routes the rest, and queues the copies with their marker.
class Intake {
 public:
  struct Origin {
    size_t link = 0;
    const RouteSet* onlyRoutes = nullptr;
    bool replayed = false;
    const Marker* marker = nullptr;  // Set for a message that the bus has kept, which is never an echo.
    const Application* publisher = nullptr;
    bool mayRepeat = false;     // The sender may have sent this message before.
    Queue* parkedBy = nullptr;  // The route in which it has waited to be published on the bus.
    bool isRouted = false;      // The mappings from the bus have had their copies of it.
  };

  Intake(Queues& queues, RouteQueues& routes, Trimmer& trimmer, BacklogGuard& backlogs, EchoLedgers& ledgers,
         Bus& bus, DeadLetters& deadLetters, Counters& counters, Tracer& tracer);
  // Call first, and after each reload, once RouteQueues has the table.
  void setTable(RoutingTablePtr table);

  // Adds to `filled` each queue that has reached its limit, and for which the source must be held.
  void take(const Message& message, const Origin& origin, std::vector<const Queue*>& filled);
  void takeUnreadable(const Message& message, const std::string& link, const std::string& reason);
  // Counts and logs a message that is too large.
  void dropTooLarge(const std::string& link, std::string_view address, size_t bytes);
  // Counts a message as received and dropped.
  void drop(Drop reason);
  // Routes a dead letter anew, by `only` or by any route. Returns the reason if it would fail again.
  std::string takeAgain(const Message& message, const Stamp& stamp, std::string_view topic, size_t link,
                        const Route* only);
  // Queues a copy from the history on its route again. It gets a new id, so that no target takes it for a
  // duplicate.
  void replay(const Item& item, Queue& route);
  [[nodiscard]] const Router::AddressLimit& addressLimit() const { return addresses_; }
  // Puts the oldest entry of a route onto the bus. Such a route has entries only if it has a rate or has been
  // paused, or if it must stay behind a route that has.
  void placeOnBus(const Item& item);
  // Whether any running route into the bus has entries: of the order group of `route`, if that is given.
  [[nodiscard]] bool isBehindOnBus(const Queue* route = nullptr) const;
  // Publishes a copy that has left that route or its side queue, and routes it on from the bus.
  void publishParked(const Item& item, Queue& route, std::string_view topic, bool isRouted = false);

  // Which subscribers must be able to take their copy: MQ's ALLAVAIL, ALLDUR and ALL.
  enum class Needs : std::uint8_t { none, durable, all };
  // For an application on the bus: to a topic, or to a queue. If either throws Refusal, nobody has the
  // message.
  void publish(const Message& message, Needs needs, const Application* publisher);
  void put(const Message& message);
  // Runs `sends` twice. The first run is a trial that changes nothing and may throw Refusal. The second
  // stores.
  void atomically(const Task& sends);

  // Whether an application on the bus made the message, and it has come through no link.
  [[nodiscard]] bool startedOnBus(const Stamp& stamp) const { return stamp.trail.starts_with(trailFromBus_); }

 private:
  using Step = FanOut::Step;
  static constexpr std::string_view echoReason = "it is an echo: this gateway's own copy has come back";

  [[nodiscard]] const Plan& plan() const { return table_->plan(); }
  [[nodiscard]] const Route& routeOf(const Delivery& delivery) const { return plan().routes[delivery.route]; }
  [[nodiscard]] Queue& queueOf(const Delivery& delivery) const { return routes_.of(routeOf(delivery)); }
  [[nodiscard]] const std::string& tokenOf(size_t link) const { return table_->link(link).pathToken; }
  bool admits(const Message& message, std::span<const Delivery> deliveries);
  void requireRoomInStore(std::span<const Delivery> deliveries);
  bool dropsAsEcho(bool isEcho, TraceEntry& trace);
  bool dropsAsRepeat(const Marker& marker, const Message& message, TraceEntry& trace);
  void countRepeat(TraceEntry& trace);
  [[nodiscard]] std::uint64_t targetOf(const Delivery& delivery) const;
  [[nodiscard]] std::uint64_t recentTargetOf(const Delivery& delivery) const;
  bool isRepeat(const Delivery& delivery);
  void rememberCopies(std::span<const Delivery> deliveries);
  void warnIfNotFromGateway(std::span<const Delivery> deliveries);
  bool isEcho(const Message& wire, const Incoming& incoming, size_t link);
  void deadLetter(const Message& message, const Marker& marker, size_t link, const std::string& reason);
  void leaveUnrouted(const Message& message, const Marker& marker, size_t link, TraceEntry& trace);
  // The link that the target's subscription sends to, if any.
  [[nodiscard]] std::optional<size_t> forwardedTo(const FanOut::Target& target) const;
  [[nodiscard]] bool isRead(size_t link, std::string_view address) const;
  void countCopies(size_t copies);
  void countUndecided();
  std::string_view idOf(const Marker& marker);
  std::span<const Delivery> planCopies(const Message& message, const Marker& marker, const Origin& origin,
                                       bool local, TraceEntry& trace, std::string_view fault = "");
  void requireRoom(std::span<const Delivery> deliveries, Needs needs) const;
  void queue(const Message& message, const Marker& marker, size_t link, std::span<const Delivery> deliveries,
             std::vector<const Queue*>& filled, TraceEntry& trace);
  void deadLetterCopy(const Message& message, const Marker& marker, std::span<const Delivery> deliveries,
                      const Delivery& failed);
  void queueCopy(const Message& message, const Delivery& delivery, std::vector<const Queue*>& filled);
  void addToRoute(Queue& route, const Copy& copy);
  void noteIfFull(const Queue& route, std::vector<const Queue*>& filled);
  [[nodiscard]] bool endsOnBus(const Delivery& delivery) const;
  Stamp stampOf(const Marker& marker, size_t link, std::span<const Delivery> deliveries);

  Queues& queues_;
  RouteQueues& routes_;
  Trimmer& trimmer_;
  BacklogGuard& backlogs_;
  EchoLedgers& ledgers_;
  Bus& bus_;
  FanOut& fanOut_;
  DeadLetters& deadLetters_;
  Counters& counters_;
  Tracer& tracer_;
  RoutingTablePtr table_;
  std::unique_ptr<Router> router_;
  std::vector<const Queue*> busBacklogs_;  // Has every route into the bus that has entries.
  std::string newId_;                      // A random half for this run, then a count.
  std::uint64_t idCount_ = 0;
  std::string trailFromBus_;
  Step step_ = Step::single;
  size_t triedCopies_ = 0;
  std::uint64_t triedBytes_ = 0;
  Throttle throttle_;
  DedupWindow dedup_;    // For exactly-once routes.
  RecentCopies recent_;  // For the other routes.
  StoredReplyAliases replyAliases_;
  ComputedAddresses addresses_;
  bool anyExactlyOnce_ = false;

  // The rest describes the message in hand.
  std::string_view id_;
  std::optional<RecentCopies::Time>
      checkedAt_;                           // Set if it is another gateway's copy, which may be a repeat.
  std::string_view failedMapping_;          // Tells apart the dead letters of one message, which share an id.
  bool wasRepeat_ = false;                  // Some copy was made when the message came before.
  std::vector<std::uint64_t> firstCopies_;  // The targets to skip if the message comes again.
  std::vector<bool> endsOnBus_;             // For each delivery, as it was before any of them was queued.
  std::vector<size_t> covered_;
  std::vector<Skipped> skipped_;
  std::string gateways_;
  std::string domains_;
  std::string trail_;
  // The source link and the target link, if `trail_` is that of an unmarked message with one copy.
  std::optional<std::pair<size_t, size_t>> wayOfTrail_;
};

}  // namespace topicbridge
