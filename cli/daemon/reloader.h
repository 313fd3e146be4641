#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "adapters/admin/http/admin.h"
#include "adapters/amqp/listener/server.h"
#include "bridge/base/worker.h"
#include "cli/daemon/reload_effect.h"

namespace topicbridge::cli {

// The running gateway's side of `reload`: validates its file, compares, and then applies all of it or none.
// The file is read on another thread, so that messages flow meanwhile. Reloads take turns.
class Reloader {
 public:
  // How long the answer waits for a link that the reload has made connect. The link's own timeout is shorter.
  static constexpr std::chrono::seconds connectTimeout{20};

  // Applies the config's MQSC files. Throws Problem.
  Reloader(Loop& loop, const std::string& file, Gateway& gateway);

  // Call before the loop runs.
  void serve(amqp::Server& clients, http::Admin& admin);
  http::ApiRoute route();
  // The outcome goes to the log.
  void reloadOnSignal();
  // No reload is applied from now on.
  void stop() { isStopping_ = true; }

 private:
  struct Request {
    bool dryRun = false;
    bool force = false;
    std::string candidate;  // A file other than the gateway's own, or empty.
    bool isBySignal = false;
    AuditTrail::Actor actor{"(signal)", "SIGHUP"};
  };
  struct Outcome {
    std::string file;
    std::optional<Problem> refusal;
    std::string report;  // As `check` would print it.
    ConfigChanges changes;
    std::vector<std::string> failures;  // From MQSC files, which are applied after the rest of the config.
    ReloadEffect effect;
    std::vector<LinkStatus> failedLinks;
  };

  using Done = std::function<void(const std::shared_ptr<Outcome>&)>;
  struct Job {
    Request request;
    Done done;
    std::shared_ptr<Outcome> outcome;
    std::optional<Config> config;
    Gateway::NextTable table;
  };

  void reload(Request request, Done done);
  void startFirst();
  void read(Job& job, const std::function<Gateway::NextTable(const Config&)>& makeTable) const;
  void finishFirst();
  void attempt(Outcome& outcome, const Request& request, Config& next, const Gateway::NextTable& table);
  void answer(const std::shared_ptr<http::Call>& call, const std::shared_ptr<Outcome>& outcome, bool dryRun);
  void logOutcome(const Outcome& outcome);
  void requireNoRestart(const Config& next) const;
  void requireMappings(const Config& next) const;
  void applyScripts(const std::vector<std::string>& files);
  // Runs `done` once the links have caught up with the reload, or the timeout has passed.
  void awaitLinks(const std::shared_ptr<Outcome>& outcome, Clock::time_point since, const Task& done);
  [[nodiscard]] std::string jsonOf(const Outcome& outcome, bool applied) const;

  Loop& loop_;
  std::string file_;
  Gateway& gateway_;
  amqp::Server* clients_ = nullptr;
  http::Admin* admin_ = nullptr;
  std::map<std::string, std::uint64_t> appliedScripts_;  // The hash of each file when it was applied.
  std::deque<std::shared_ptr<Job>> jobs_;                // The first is under way.
  bool signalIsWaiting_ = false;
  bool isStopping_ = false;
  Worker reader_{"reload"};  // Last, so that its thread ends first.
};

}  // namespace topicbridge::cli
