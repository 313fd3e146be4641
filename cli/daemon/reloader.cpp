#include "cli/daemon/reloader.h"

#include <boost/json.hpp>
#include <fmt/format.h>

#include "bridge/base/hash.h"
#include "bridge/base/log.h"
#include "cli/daemon/daemon.h"
#include "cli/daemon/mqsc_service.h"
#include "mappings/text/text.h"
#include "mappings/text/text_file.h"

namespace topicbridge::cli {
namespace {

namespace json = boost::json;
using namespace std::chrono_literals;

constexpr auto catchUpTimeout = 10s;
constexpr size_t maxChangesLogged = 100;

std::uint64_t hashOfFile(const std::string& file) { return hashOf(readFile(file, 16 * mebibyte)); }

std::string lineOf(const ConfigChanges::Change& change) {
  const bool plain = change.kind == "subscription";
  const char* const separator = plain ? " " : ": ";
  return fmt::format("{} {}{}{}{}", change.action, plain ? "" : change.kind + " ", change.name,
                     change.detail.empty() ? "" : separator, change.detail);
}

void logApplied(const ConfigChanges& changes) {
  log::info("the config is reloaded, with {}", counted(changes.list.size(), "change"));
  for (const auto& change : std::span(changes.list).first(std::min(changes.list.size(), maxChangesLogged)))
    log::info("reload: {}", lineOf(change));
  for (const std::string& note : changes.notes) log::warning("reload: {}", note);
}

std::string auditedPlanOf(const ConfigChanges& changes) {
  std::string plan = counted(changes.list.size(), "change");
  for (const auto& change : changes.list) {
    if (plan.size() > AuditTrail::maxDetailBytes) break;
    plan += "\n" + lineOf(change);
  }
  return plan;
}

std::string stateOf(const LinkStatus& link) {
  return printable(
      fmt::format("link {} is {}{}{}", link.name, link.state, link.error.empty() ? "" : ": ", link.error));
}

std::string failureOf(const LinkStatus& link) {
  return fmt::format(
      "the reload is applied, but {}. Fix: correct the config and reload again, or fix the broker; the link "
      "keeps trying.",
      stateOf(link));
}

// Lists what is not yet in effect, so that the operator does not take it for done.
json::array pendingIn(const Status& status) {
  json::array pending;
  for (const LinkStatus& link : status.links) {
    if (link.state != "up" && link.state != "unused" && link.state != "standby" && link.state != "retired")
      pending.emplace_back(stateOf(link));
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
  applyScripts(gateway.config().mqscFiles);
}

void Reloader::serve(amqp::Server& clients, http::Admin& admin) {
  clients_ = &clients;
  admin_ = &admin;
}

void Reloader::applyScripts(const std::vector<std::string>& files) {
  std::map<std::string, std::uint64_t> hashes;
  for (const std::string& file : files) hashes[file] = hashOfFile(file);
  mqsc::applyAtStart(gateway_, files);
  for (const auto& [file, hash] : hashes) appliedScripts_[file] = hash;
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
                    "restore its old value, or restart the gateway");
  }
}

// A file that is emptied or cut short would end every subscription, and what is published meanwhile is lost.
void Reloader::requireMappings(const Config& next) const {
  const std::vector<MappingConfig>& old = gateway_.config().mappings;
  const auto isRetired = [&plan = gateway_.plan()](const MappingConfig& mapping) {
    return plan.isRetiring(mapping.from) || plan.isRetiring(mapping.to);
  };
  if (!next.mappings.empty() || std::ranges::all_of(old, isRetired)) return;
  throw Problem(
      fmt::format("the config has no mappings left, and the gateway runs {}", old.size()),
      "restore them if the file was cut short; to remove them all, run `topicbridge reload --force`");
}

void Reloader::reload(Request request, Done done) {
  auto outcome = std::make_shared<Outcome>(Outcome{request.candidate.empty() ? file_ : request.candidate});
  jobs_.push_back(std::make_shared<Job>(Job{std::move(request), std::move(done), std::move(outcome)}));
  if (jobs_.size() == 1) startFirst();
}

void Reloader::startFirst() {
  Job& job = *jobs_.front();
  if (job.request.isBySignal) signalIsWaiting_ = false;
  reader_.post([this, &job, makeTable = gateway_.tableMaker()] {
    try {
      read(job, makeTable);
    } catch (const Problem& problem) {
      job.outcome->refusal.emplace(problem.what(), problem.fix());
    } catch (const std::exception& error) {
      job.outcome->refusal.emplace(error.what(), "check the config and the files that it names");
    }
    loop_.post([this] { finishFirst(); });
  });
}

// Runs on the reader's thread.
void Reloader::read(Job& job, const std::function<Gateway::NextTable(const Config&)>& makeTable) const {
  if (!job.request.candidate.empty() && !job.request.dryRun) {
    throw Problem(
        fmt::format("the gateway was started with {}, and {} is another file", file_, job.request.candidate),
        "copy it over the file that the gateway was started with, and reload; --dry-run shows "
        "beforehand what it would change");
  }
  Outcome& outcome = *job.outcome;
  Diagnostics diagnostics(outcome.file);
  job.config = verifiedConfig(outcome.file, true, diagnostics, outcome.report, nullptr, file_);
  if (!job.config) throw Problem("the config has errors", "correct them, and reload again");
  outcome.report = diagnostics.report();
  job.table = makeTable(*job.config);
}

void Reloader::finishFirst() {
  Job& job = *jobs_.front();
  const std::shared_ptr<Outcome> outcome = std::move(job.outcome);
  if (isStopping_)
    outcome->refusal.emplace("the gateway is stopping", "start it again, which reads the config");
  try {
    if (job.config && !outcome->refusal) attempt(*outcome, job.request, *job.config, job.table);
  } catch (const StoreFailure&) {
    throw;
  } catch (const Problem& problem) {
    outcome->refusal = problem;
  }
  if (!job.request.dryRun && job.request.candidate.empty() && !isStopping_) logOutcome(*outcome);
  if (const auto& refusal = outcome->refusal; refusal && !job.request.dryRun)
    gateway_.audit().add({job.request.actor, "reload", outcome->file, refusal->what(), true});
  const Done done = std::exchange(job.done, nullptr);
  // The job now has the old config and table, which the reader frees.
  reader_.post([finished = std::move(jobs_.front())] {});
  jobs_.pop_front();
  if (!jobs_.empty()) startFirst();
  done(outcome);
}

// Leaves the old config in `next`, if it applies that.
void Reloader::attempt(Outcome& outcome, const Request& request, Config& next,
                       const Gateway::NextTable& table) {
  requireNoRestart(next);
  outcome.changes = gateway_.review(next, request.force, table);
  std::vector<std::string> scripts;
  for (const std::string& script : next.mqscFiles) {
    const auto known = appliedScripts_.find(script);
    if (known != appliedScripts_.end() && known->second == hashOfFile(script)) continue;
    scripts.push_back(script);
    outcome.changes.list.push_back({"apply", "script", script});
  }
  const Task renewListener = clients_->prepare(next.listener);
  if (!request.force) requireMappings(next);
  if (const auto folder = std::filesystem::path(file_).parent_path();
      std::filesystem::path(outcome.file).parent_path() != folder) {
    outcome.changes.notes.push_back(fmt::format(
        "relative paths are read from {}, as they will be once the file is in place", folder.string()));
  }
  if (request.dryRun) return;

  admin_->renew(next);
  // Nothing is refused from here on.
  outcome.effect = ReloadEffect(gateway_.statusOfLinks(), next, outcome.changes);
  renewListener();
  log::configure(next.gateway, next.log.level, next.log.json);
  next = gateway_.reconfigure(std::move(next), table);
  logApplied(outcome.changes);
  gateway_.audit().add({request.actor, "reload", outcome.file, auditedPlanOf(outcome.changes)});
  for (const std::string& script : scripts) {
    try {
      applyScripts({script});
    } catch (const StoreFailure&) {
      throw;
    } catch (const Problem& problem) {
      log::error("{}", outcome.failures.emplace_back(
                           printable(fmt::format("{}. Fix: {}.", problem.what(), problem.fix()))));
    }
  }
}

void Reloader::logOutcome(const Outcome& outcome) {
  gateway_.setReloadRefused(outcome.refusal.has_value());
  for (const std::string_view line : split(outcome.report, '\n')) {
    if (!line.empty()) log::warning("{}", line);
  }
  if (const auto& refusal = outcome.refusal)
    log::error("the reload is refused, and nothing has changed: {}. Fix: {}.", refusal->what(),
               refusal->fix());
}

std::string Reloader::jsonOf(const Outcome& outcome, bool applied) const {
  json::object answer{{"file", printable(outcome.file)}, {"applied", applied}, {"report", outcome.report}};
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
  json::array failedLinks;
  for (const LinkStatus& link : outcome.failedLinks) {
    failedLinks.push_back(json::object{{"name", link.name},
                                       {"state", link.state},
                                       {"error", printable(link.error)},
                                       {"report", failureOf(link)}});
  }
  answer.insert({{"changes", std::move(changes)},
                 {"queued", outcome.changes.queued},
                 {"notes", json::value_from(outcome.changes.notes)},
                 {"failures", json::value_from(outcome.failures)},
                 {"failed_links", std::move(failedLinks)},
                 {"pending", applied ? pendingIn(gateway_.statusOfLinks()) : json::array()}});
  return json::serialize(answer);
}

// The answer waits, so that a message published after `reload` has returned finds its subscription.
void Reloader::awaitLinks(const std::shared_ptr<Outcome>& outcome, Clock::time_point since,
                          const Task& done) {
  const Clock::duration waited = Clock::now() - since;
  Clock::duration pause = 10ms;
  if (gateway_.isInStep() || waited >= catchUpTimeout) {
    const Status status = gateway_.statusOfLinks();
    if (!outcome->effect.isUndecided(status) || waited >= connectTimeout) {
      outcome->failedLinks = outcome->effect.failedLinks(status);
      for (const LinkStatus& link : outcome->failedLinks) log::error("{}", failureOf(link));
      done();
      return;
    }
    pause = 100ms;
  }
  const auto timer = std::make_shared<Timer>(loop_);
  timer->start(pause, [this, timer, outcome, since, done] { awaitLinks(outcome, since, done); });
}

// A reload that has not read the file yet serves for any number of signals.
void Reloader::reloadOnSignal() {
  if (std::exchange(signalIsWaiting_, true)) return;
  reload({.isBySignal = true}, [this](const std::shared_ptr<Outcome>& outcome) {
    if (!outcome->refusal) awaitLinks(outcome, Clock::now(), [] {});
  });
}

void Reloader::answer(const std::shared_ptr<http::Call>& call, const std::shared_ptr<Outcome>& outcome,
                      bool dryRun) {
  if (outcome->refusal || dryRun) {
    call->exchange->respond({outcome->refusal ? 409U : 200U, jsonOf(*outcome, false)});
    return;
  }
  awaitLinks(outcome, Clock::now(),
             [this, outcome, call] { call->answerWhenStored(jsonOf(*outcome, true)); });
}

// Only an admin may reload, since `file` makes the gateway read any file and quote from it.
http::ApiRoute Reloader::route() {
  return {"POST", "/api/reload", Role::admin,
          [this](http::Call& call) {
            Request request{call.flag("dry_run") == true, call.flag("force") == true,
                            call.text("file").value_or(file_)};
            request.actor = http::actorOf(call.user, *call.exchange);
            call.finishQuery();
            std::error_code missing;
            if (request.candidate == file_ || std::filesystem::equivalent(request.candidate, file_, missing))
              request.candidate.clear();
            reload(request, [this, call = call.shared_from_this(), dryRun = request.dryRun](
                                const auto& outcome) { answer(call, outcome, dryRun); });
          },
          "reload"};
}

}  // namespace topicbridge::cli
