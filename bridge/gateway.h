#pragma once

#include <functional>
#include <vector>

#include "bridge/bus/logins.h"
#include "bridge/bus_feed.h"
#include "bridge/bus_producer.h"
#include "bridge/core.h"
#include "bridge/intake.h"
#include "bridge/link.h"
#include "bridge/status.h"

namespace topicbridge {

// A running bridge: the core, and a link for each domain.
//
// Threading: use only on the loop, and destroy it only when the loop will not run again.
class Gateway {
 public:
  using AdapterOf = std::function<Adapter(const LinkConfig&)>;

  // Starts to connect once the loop runs. Throws Problem if the store cannot be opened.
  Gateway(Loop& loop, const DataFolder& folder, const Config& config, AdapterOf adapterOf);

  // Closes the links, keeping their subscriptions, and syncs. Waits a few seconds at most for brokers.
  void stop(Task stopped);

  [[nodiscard]] bool ready() const;
  [[nodiscard]] Status status() const;
  [[nodiscard]] const std::string& name() const { return core_.gateway; }
  [[nodiscard]] const Plan& plan() const { return core_.plan; }
  [[nodiscard]] std::uint64_t depthOfRoute(size_t route) const {
    return core_.queueOfRoute[route]->totalDepth;
  }
  Bus& bus() { return core_.bus; }
  BusProducer producer(const std::string& user, BusProducer::To to, std::string name) {
    return {core_, intake_, user, to, std::move(name)};
  }
  BusProducer producer(const Application& application, BusProducer::To to, std::string name) {
    return {core_, intake_, application.user, to, std::move(name), &application};
  }
  // As Intake's.
  void atomically(const Task& sends) { intake_.atomically(sends); }
  [[nodiscard]] bool startedOnBus(const Stamp& stamp) const { return intake_.startedOnBus(stamp); }
  Logins& logins() { return logins_; }
  // Makes whenStored() wait for every change so far, and has them committed at once.
  void hurry() { core_.store.changed(true); }
  // Whether new messages should wait for a commit.
  [[nodiscard]] bool congested() const { return core_.store.congested(); }
  void whenStored(Task stored) { core_.store.whenStored(std::move(stored)); }

 private:
  void retireQueues();
  LinkContext contextOf(size_t link);
  void openOutbound(size_t link);
  void forwardThrough(Queue& queue);
  [[nodiscard]] const Replay& replayOf(size_t link) const;
  void start();
  void afterCommit();
  void coordinate();
  void tick();
  void finishStopping();

  Core core_;
  Intake intake_;
  Logins logins_{core_.loop, core_.bus.authority};
  AdapterOf adapterOf_;
  Task changed_ = [this] { coordinate(); };
  BusFeed busFeed_;
  std::vector<const Queue*> retired_;  // Of mappings that are gone, but whose backlog is not.
  std::vector<Link> links_;            // The bus is not among them.
  Replay::Others others_;
  Timer ticker_;
  std::optional<Clock::time_point> connectedSince_;
  bool started_ = false;
  bool settled_ = false;  // It has been ready, so replays no longer delay readiness.
  bool stopping_ = false;
  size_t halvesOpen_ = 0;
  Task stopped_;
};

}  // namespace topicbridge
