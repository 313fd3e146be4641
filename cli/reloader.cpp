#include "cli/reloader.h"

#include <boost/json.hpp>
#include <fmt/format.h>

#include "bridge/hash.h"
#include "bridge/log.h"
#include "cli/commands.h"
#include "cli/mqsc/service.h"
#include "mappings/text.h"
#include "mappings/text_file.h"

namespace topicbridge::cli {
namespace {

namespace json = boost::json;
using namespace std::chrono_literals;

constexpr auto patienceWithLinks = 10s;
constexpr size_t maxChangesLogged = 100;

std::uint64_t hashOfFile(const std::string& file) { return hashOf(readFile(file, 16 * mebibyte)); }

void logApplied(const ConfigChanges& changes) {
  log::info("the config is reloaded, with {}", counted(changes.list.size(), "change"));
  for (const auto& change : std::span(changes.list).first(std::min(changes.list.size(), maxChangesLogged))) {
    const bool plain = change.kind == "subscription";
    const char* const separator = plain ? " " : ": ";
    log::info("reload: {} {}{}{}{}", change.action, plain ? "" : change.kind + " ", change.name,
              change.detail.empty() ? "" : separator, change.detail);
  }
  for (const std::string& note : changes.notes) log::warning("reload: {}", note);
}

// What the operator should not take for done.
json::array pendingIn(const Status& status) {
  json::array pending;
  for (const LinkStatus& link : status.links) {
    if (link.state != "up" && link.state != "unused" && link.state != "standby" && link.state != "retired") {
      pending.emplace_back(printable(fmt::format("link {} is {}{}{}", link.name, link.state,
                                                 link.error.empty() ? "" : ": ", link.error)));
    }
    if (!link.pendingRemovals.empty()) {
      pending.emplace_back(
          fmt::format("link {} has yet to remove {}; `topicbridge status` shows them until it has", link.name,
                      counted(link.pendingRemovals.size(), "subscription")));
    }
  }
  return pending;
}

}  // namespace

Reloader::Reloader(Loop& loop, const std::string& file, Gateway& gateway)
    : loop_(loop), file_(std::filesystem::absolute(file).lexically_normal()), gateway_(gateway) {
  for (const std::string& script : gateway.config().mqscFiles) applyScript(script);
}

void Reloader::serve(amqp::Server& clients, http::Admin& admin) {
  clients_ = &clients;
  admin_ = &admin;
}

void Reloader::applyScript(const std::string& file) {
  const std::uint64_t hash = hashOfFile(file);
  mqsc::applyAtStart(gateway_, file);
  appliedScripts_[file] = hash;
}

void Reloader::requireNoRestart(const Config& next) const {
  const Config& old = gateway_.config();
  for (const auto& [key, differs] :
       {std::pair{"gateway", old.gateway != next.gateway},
        {"group", old.group.name != next.group.name},
        {"standby", old.group.standbyLink != next.group.standbyLink},
        {"data", old.data != next.data},
        {"admin.listen", old.adminListen.hostAndPort() != next.adminListen.hostAndPort()}}) {
    if (differs)
      throw Problem(fmt::format("`{}` cannot change while the gateway runs", key),
                    "put it back, or restart the gateway");
  }
}

// A link that works must not be given up for a certificate that cannot be loaded.
void Reloader::verifyCertificates(const Config& next) const {
  Listener::verify(next.adminTls);
  const std::vector<LinkConfig>& old = gateway_.config().links;
  for (const LinkConfig& link : next.links) {
    if (!link.tls || std::ranges::count(old, link.digest, &LinkConfig::digest) > 0) continue;
    if (const std::string fault = clientTlsFault(*link.tls); !fault.empty())
      throw Problem(fmt::format("link \"{}\": {}", link.name, fault), "correct `tls`");
  }
}

void Reloader::attempt(Outcome& outcome, bool dryRun, bool force) {
  Diagnostics diagnostics(file_);
  auto next = verifiedConfig(file_, true, diagnostics, outcome.report);
  if (!next) throw Problem("the config has errors", "correct them, and reload again");
  outcome.report = diagnostics.report();
  requireNoRestart(*next);
  verifyCertificates(*next);
  outcome.changes = gateway_.review(*next, force);
  std::vector<std::string> scripts;
  for (const std::string& script : next->mqscFiles) {
    const auto known = appliedScripts_.find(script);
    if (known != appliedScripts_.end() && known->second == hashOfFile(script)) continue;
    scripts.push_back(script);
    outcome.changes.list.push_back({"apply", "script", script});
  }
  const Task renewListener = clients_->prepare(next->listener);
  if (dryRun) return;

  admin_->renew(*next);
  // Nothing is refused from here on.
  renewListener();
  log::configure(next->gateway, next->log.level, next->log.json);
  gateway_.reconfigure(std::move(*next));
  logApplied(outcome.changes);
  for (const std::string& script : scripts) {
    try {
      applyScript(script);
    } catch (const StoreFailure&) {
      throw;
    } catch (const Problem& problem) {
      log::error("{}", outcome.failures.emplace_back(
                           printable(fmt::format("{}. Fix: {}.", problem.what(), problem.fix()))));
    }
  }
}

Reloader::Outcome Reloader::reload(bool dryRun, bool force) {
  Outcome outcome;
  try {
    attempt(outcome, dryRun, force);
  } catch (const StoreFailure&) {
    throw;
  } catch (const Problem& problem) {
    outcome.refusal = problem;
  }
  if (dryRun) return outcome;
  gateway_.setReloadRefused(outcome.refusal.has_value());
  for (const std::string_view line : split(outcome.report, '\n')) {
    if (!line.empty()) log::warning("{}", line);
  }
  if (const auto& refusal = outcome.refusal)
    log::error("the reload is refused, and nothing has changed: {}. Fix: {}.", refusal->what(),
               refusal->fix());
  return outcome;
}

std::string Reloader::jsonOf(const Outcome& outcome, bool applied) const {
  json::object answer{{"file", printable(file_)}, {"applied", applied}, {"report", outcome.report}};
  if (const auto& refusal = outcome.refusal) {
    answer.insert({{"error", printable(refusal->what())}, {"fix", printable(refusal->fix())}});
    return json::serialize(answer);
  }
  json::array changes;
  for (const auto& [action, kind, name, detail, queued] : outcome.changes.list) {
    changes.push_back(json::object{{"action", action},
                                   {"kind", kind},
                                   {"name", printable(name)},
                                   {"detail", printable(detail)},
                                   {"queued", queued}});
  }
  answer.insert({{"changes", std::move(changes)},
                 {"queued", outcome.changes.queued},
                 {"notes", json::value_from(outcome.changes.notes)},
                 {"failures", json::value_from(outcome.failures)},
                 {"pending", applied ? pendingIn(gateway_.status()) : json::array()}});
  return json::serialize(answer);
}

// So that what is published once `reload` has returned finds its subscription.
void Reloader::answerWhenInStep(const std::shared_ptr<http::Call>& call, const Outcome& outcome,
                                Clock::time_point until) {
  if (gateway_.isInStep() || Clock::now() >= until) {
    call->answerWhenStored(jsonOf(outcome, true));
    return;
  }
  const auto timer = std::make_shared<Timer>(loop_);
  timer->start(10ms, [this, timer, call, outcome, until] { answerWhenInStep(call, outcome, until); });
}

http::ApiRoute Reloader::route() {
  return {"POST", "/api/reload", true, [this](http::Call& call) {
            const bool dryRun = call.flag("dry_run") == true;
            const bool force = call.flag("force") == true;
            call.finishQuery();
            const Outcome outcome = reload(dryRun, force);
            if (outcome.refusal || dryRun) {
              call.exchange->respond({outcome.refusal ? 409U : 200U, jsonOf(outcome, false)});
            } else {
              answerWhenInStep(call.shared_from_this(), outcome, Clock::now() + patienceWithLinks);
            }
          }};
}

}  // namespace topicbridge::cli
