#pragma once

#include <map>
#include <string>
#include <vector>

#include "adapters/amqp/listener/server.h"
#include "adapters/http/admin.h"

namespace topicbridge::cli {

// The running gateway's side of `reload`: validates its file, compares, and then applies all of it or none.
class Reloader {
 public:
  // Applies the config's MQSC files. Throws Problem.
  Reloader(Loop& loop, const std::string& file, Gateway& gateway);

  // Call before the loop runs.
  void serve(amqp::Server& clients, http::Admin& admin);
  http::ApiRoute route();
  // The outcome goes to the log.
  void reloadOnSignal() { reload(false, false); }

 private:
  struct Outcome {
    std::optional<Problem> refusal;
    std::string report;  // As `check` would print it.
    ConfigChanges changes;
    std::vector<std::string> failures;  // Of MQSC files, which are applied after the rest.
  };

  Outcome reload(bool dryRun, bool force);
  void attempt(Outcome& outcome, bool dryRun, bool force);
  void requireNoRestart(const Config& next) const;
  void verifyCertificates(const Config& next) const;
  void applyScript(const std::string& file);
  void answerWhenInStep(const std::shared_ptr<http::Call>& call, const Outcome& outcome,
                        Clock::time_point until);
  [[nodiscard]] std::string jsonOf(const Outcome& outcome, bool applied) const;

  Loop& loop_;
  std::string file_;
  Gateway& gateway_;
  amqp::Server* clients_ = nullptr;
  http::Admin* admin_ = nullptr;
  std::map<std::string, std::uint64_t> appliedScripts_;  // A hash of each, as it was applied.
};

}  // namespace topicbridge::cli
