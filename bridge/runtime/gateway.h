#pragma once

#include <functional>
#include <vector>

#include "bridge/bus/logins.h"
#include "bridge/ingress/bus_feed.h"
#include "bridge/ingress/bus_producer.h"
#include "bridge/ingress/intake.h"
#include "bridge/runtime/backlogs.h"
#include "bridge/runtime/changes.h"
#include "bridge/runtime/dead_letter_browser.h"
#include "bridge/runtime/deleted_links.h"
#include "bridge/runtime/links.h"
#include "bridge/runtime/status.h"
#include "bridge/runtime/store_forecast.h"
#include "bridge/store/history_sweeper.h"

namespace topicbridge {

// A running bridge. It makes every part of the core, hands each its collaborators, and takes the operators'
// commands.
//
// Threading: use only on the loop, and destroy it only when the loop will not run again.
class Gateway {
 public:
  using AdapterOf = Links::AdapterOf;

  // Starts to connect once the loop runs. Throws Problem if the store cannot be opened, or, without `force`,
  // if it has subscriptions or a backlog of a link that is not declared.
  Gateway(Loop& loop, const DataFolder& folder, Config config, AdapterOf adapterOf, bool force = false);

  // Closes the links, keeping their subscriptions, and syncs. Waits a few seconds at most for brokers,
  // and not for a disk that fails.
  void stop(Task stopped);

  // A routing table that has been made ahead of a reload, and the one that it is to replace.
  struct NextTable {
    RoutingTablePtr table;
    RoutingTablePtr basis;
  };
  // The function may run on any thread. Without its result, the next two functions make the table themselves.
  [[nodiscard]] std::function<NextTable(const Config&)> tableMaker();
  // What reconfigure() would do. Throws Problem if that would be refused. `force` is as for the constructor.
  ConfigChanges review(const Config& next, bool force, const NextTable& made = {});
  // The messages of later tasks go by the new mappings. Links follow as their brokers allow. Returns the old
  // config, which takes a while to free if it is large.
  Config reconfigure(Config next, const NextTable& made = {});
  // For the status: the config file differs from the running config.
  void setReloadRefused(bool refused) { reloadRefused_ = refused; }
  // Whether every link that is not down has followed the last reload.
  [[nodiscard]] bool isInStep() const;
  // Stops making copies for a link and removes its subscriptions, or undoes that. Throws
  // Problem.
  void retire(const std::string& link, bool retiring);
  // Pauses or resumes a route, or every route of a mapping. Returns the routes' names. Throws Problem.
  std::vector<std::string> pause(const std::string& name, bool paused);

  // Every link is connected and subscribed, and the store takes messages.
  [[nodiscard]] bool ready();
  [[nodiscard]] Status status();
  // Only readiness and the links, without their backlogs. This is quick however many mappings there are.
  [[nodiscard]] Status statusOfLinks();
  [[nodiscard]] const std::string& name() const { return config_.gateway; }
  // A reload replaces both, so keep neither beyond the present task.
  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] const Plan& plan() const { return table_->plan(); }
  [[nodiscard]] const RoutingTable& table() const { return *table_; }
  [[nodiscard]] Queue& queueOf(const Route& route) const { return routes_.of(route); }
  [[nodiscard]] const Router::AddressLimit& addressLimit() const { return intake_.addressLimit(); }
  Bus& bus() { return bus_; }
  Logins& logins() { return logins_; }
  AuditTrail& audit() { return audit_; }
  Backlogs& backlogs() { return backlogs_; }
  Tracer& tracer() { return tracer_; }
  DeadLetterBrowser& deadLetters() { return browser_; }

  BusProducer producer(const std::string& user, BusProducer::To to, std::string name) {
    return {loop_, bus_, intake_, user, to, std::move(name)};
  }
  BusProducer producer(const Application& application, BusProducer::To to, std::string name) {
    return {loop_, bus_, intake_, application.user, to, std::move(name), &application};
  }
  // Intake describes these two.
  void atomically(const Task& sends) { intake_.atomically(sends); }
  [[nodiscard]] bool startedOnBus(const Stamp& stamp) const { return intake_.startedOnBus(stamp); }

  // Makes whenStored() wait for every change so far, and has them committed at once.
  void requestCommit() { store_.changed(true); }
  // For a backup.
  Database& database() { return store_.database(); }
  // Whether new messages should wait for a commit.
  [[nodiscard]] bool congested() const { return store_.congested(); }
  void whenStored(Task stored) { store_.whenStored(std::move(stored)); }
  // As whenStored(), but it also runs if the commit fails.
  void whenTried(Task tried) { store_.whenTried(std::move(tried)); }
  // Runs the next step of a long job once the loop has served what is waiting.
  void later(Task step) { loop_.post(std::move(step)); }
  // Why the store cannot be written, or nothing.
  [[nodiscard]] const std::string& storeError() const { return store_.failure(); }

 private:
  // The table also has the stored marks of links that are being retired.
  [[nodiscard]] std::function<RoutingTablePtr(const Config&)> tableMakerAfter(RoutingTablePtr previous);
  [[nodiscard]] RoutingTablePtr tableOf(const Config& config, const NextTable& made);
  void applyConfig(const NextTable& made);
  void useTable();
  [[nodiscard]] Replay::Others others();
  void start();
  void afterCommit();
  [[nodiscard]] bool isRunning() const { return started_ && !stopping_ && !reloading_; }
  void coordinate();
  void afterBatch();
  [[nodiscard]] bool isServing();
  void announceReady();
  void tick();
  void finishStopping();

  Loop& loop_;
  Config config_;
  AdapterOf adapterOf_;
  Task changed_ = [this] { coordinate(); };
  Counters counters_;
  Latency latency_;
  Store store_;
  RoutingTablePtr table_ = tableMakerAfter(nullptr)(config_);
  Queues queues_{store_};
  Trimmer trimmer_{queues_, counters_};
  DeadLetters deadLetters_{queues_, counters_};
  Bus bus_{loop_, table_, queues_, deadLetters_, counters_};
  AuditTrail audit_{store_};
  Logins logins_{loop_, bus_.authority, audit_};

  RouteQueues routes_{queues_, trimmer_, deadLetters_, table_};
  BacklogGuard backlogGuard_{queues_};
  EchoLedgers ledgers_;
  Tracer tracer_{loop_};
  Intake intake_{queues_, routes_, trimmer_, backlogGuard_, ledgers_, bus_, deadLetters_, counters_, tracer_};
  Supervisor busNotices_{loop_, "the bus", changed_};
  ParkedFeed parkedFeed_{bus_, intake_, queues_, trimmer_, deadLetters_, counters_, busNotices_};
  BusFeed busFeed_{loop_, bus_, intake_, queues_, routes_, backlogGuard_, parkedFeed_, busNotices_, changed_};

  MemoryBudget memory_{loop_};
  Links links_;
  DeletedLinks deleted_{queues_, routes_, deadLetters_};
  DeadLetterBrowser browser_{
      table_, queues_, routes_, bus_, intake_, counters_, [this] { links_.adoptQueues(); }};
  Backlogs backlogs_{table_, queues_, routes_, trimmer_, intake_};
  HistorySweeper sweeper_{queues_};
  StoreForecast forecast_;
  Replay::Others others_ = others();
  Timer ticker_{loop_};
  Clock::time_point startedAt_ = loop_.now();
  Clock::time_point tickedAt_ = startedAt_;
  std::optional<Clock::time_point> connectedSince_;
  bool started_ = false;
  bool reloadRefused_ = false;
  bool reloading_ = false;
  bool settled_ = false;  // The gateway has been ready, so replays no longer delay readiness.
  bool stopping_ = false;
  Task stopped_;
};

}  // namespace topicbridge
