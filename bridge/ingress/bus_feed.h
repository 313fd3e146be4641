#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bridge/adapter/supervisor.h"
#include "bridge/ingress/intake.h"
#include "bridge/ingress/parked_feed.h"
#include "bridge/ingress/replay.h"
#include "bridge/store/scheduler.h"

namespace topicbridge {

// Feeds the routes from the bus with what the bus has kept: retained publications for a new route, and the
// messages of each queue that a mapping reads. A message leaves such a queue in the commit that routes it. It
// also delivers the backlog of routes into the bus, which builds up under a rate, a pause or a refusal.
class BusFeed {
 public:
  // `changed` runs after a change that links may be waiting for.
  BusFeed(Loop& loop, Bus& bus, Intake& intake, Queues& queues, const RouteQueues& routes,
          BacklogGuard& backlogs, ParkedFeed& parked, Supervisor& notices, const Task& changed)
      : bus_(bus),
        intake_(intake),
        queues_(queues),
        routes_(routes),
        backlogs_(backlogs),
        parked_(parked),
        notices_(notices),
        replay_(loop, queues, std::string(busName), notices, changed),
        changed_(changed),
        nextTurn_(loop) {}

  // Call first, and after each reload.
  void setTable(RoutingTablePtr table);
  // Some route into the bus has been paused or resumed, or has a new order group.
  void adoptQueues();
  // Takes a step if there is room. Call after each commit.
  void advance(const Replay::Others& others);
  // Call once a second.
  void tick();
  [[nodiscard]] const Replay& replay() const { return replay_; }
  [[nodiscard]] const ParkedFeed& parked() const { return parked_; }
  // Why a queue that a mapping reads is not being read, or nothing.
  [[nodiscard]] std::string troubleOf(const std::string& queue) const;

 private:
  struct Replaying {
    std::vector<const Route*> routes;  // The last is under way.
    std::string fingerprint;           // The route that `from` belongs to.
    std::string from;
    RetainedSource::Done done;
    std::set<std::string> finished;  // The fingerprints of routes.
    FedQueues fed;
  };
  // The state of one queue that a mapping reads.
  struct Reading {
    std::vector<const Queue*> filled;  // The routes' queues that it has filled.
    FedQueues fed;
    bool isHeld = false;  // For want of room in the store.
  };

  void replaySome(Replaying& replaying);
  // Returns when to go on, if no commit comes before that.
  std::optional<Clock::time_point> catchUp();
  void drain(const std::string& name, Reading& reading);
  void feed(const Stored& value, Message message, Intake::Origin origin, std::vector<const Queue*>& filled);

  Bus& bus_;
  Intake& intake_;
  Queues& queues_;
  const RouteQueues& routes_;
  BacklogGuard& backlogs_;
  ParkedFeed& parked_;
  Supervisor& notices_;
  RoutingTablePtr table_;
  Replay replay_;
  std::optional<Replaying> replaying_;
  std::map<std::string, Reading> readings_;
  Scheduler scheduler_{queues_};
  bool isBehind_ = false;  // Otherwise the scheduler has not followed the latest rows.
  Task changed_;
  Timer nextTurn_;
};

}  // namespace topicbridge
