#include "bridge/ingress/replay.h"

#include <fmt/format.h>

#include <utility>

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"

namespace topicbridge {
namespace {

constexpr size_t maxSeenLive = 200'000;
const std::string subject = "replay";

std::string replayKeyOf(const std::string& link) { return "replayed/" + link; }
std::string incompleteKeyOf(const std::string& link) { return "replay_incomplete/" + link; }

// They are sorted.
std::vector<std::uint64_t> fingerprintsAt(Store& store, const std::string& key) {
  const std::string saved = store.get(key).value_or("");
  std::vector<std::uint64_t> fingerprints;
  for (ByteReader reader(saved); !reader.done();) fingerprints.push_back(reader.number());
  std::ranges::sort(fingerprints);
  return fingerprints;
}

// The forward route of a two-way mapping, which stands just before its returning route in the plan.
const Route* forwardOf(const Route& route) { return route.twoWay && route.returning ? &route - 1 : nullptr; }

}  // namespace

void Replay::forget(Store& store, const std::string& link) {
  store.put(replayKeyOf(link), std::nullopt);
  store.put(incompleteKeyOf(link), std::nullopt);
}

void Replay::setRoutes(RoutingTablePtr table, size_t link) {
  table_ = std::move(table);
  link_ = link;
  const Plan& plan = table_->plan();
  own_.clear();
  waitingRoutes_.clear();
  pending_ = incomplete_ = latest_ = {};
  if (!plan.links[link].capabilities.retained) return;
  const auto replayed = fingerprintsAt(queues_.store(), replayKeyOf(name_));
  const auto incomplete = fingerprintsAt(queues_.store(), incompleteKeyOf(name_));
  // In a group that shares the link, each member would copy the values anew, over values that may be later.
  const bool replays = !plan.isRetiring(link) && (!plan.group.shares() || link == plan.bus());
  for (const size_t index : table_->link(link).routes) {
    const Route& route = plan.routes[index];
    ofLiveValue_.set(route.id);
    if (!replays) continue;
    own_.push_back(&route);
    const std::uint64_t fingerprint = hashOf(route.fingerprint);
    pending_.set(route.id, !std::ranges::binary_search(replayed, fingerprint));
    incomplete_.set(route.id, std::ranges::binary_search(incomplete, fingerprint));
    latest_.set(route.id, latestFingerprints_.contains(route.fingerprint) && (isPending(route) || !running_));
  }
  save();
}

void Replay::save() {
  std::string replayed;
  std::string incomplete;
  pendingCount_ = 0;
  for (const Route* route : own_) {
    const std::uint64_t fingerprint = hashOf(route->fingerprint);
    if (!isPending(*route)) putNumber(replayed, fingerprint);
    if (mayBeIncomplete(*route)) putNumber(incomplete, fingerprint);
    ofLiveValue_.set(route->id, !isPending(*route) || latest_.contains(route->id));
    pendingCount_ += isPending(*route) ? 1 : 0;
  }
  if (!pending()) seenLive_ = {};
  queues_.store().put(replayKeyOf(name_), std::move(replayed));
  queues_.store().put(incompleteKeyOf(name_), incomplete.empty() ? std::nullopt : std::optional(incomplete));
}

void Replay::startOver() {
  for (const Route* route : own_) pending_.set(route->id);
  if (!running_) {
    latest_ = {};
    latestFingerprints_.clear();
  }
  save();
}

std::vector<const Route*> Replay::dueRoutes(const CanReplay& canReplay, const Others& others) const {
  std::vector<const Route*> due;
  for (const Route* route : own_) {
    const Route* const forward = forwardOf(*route);
    if (isPending(*route) && (forward == nullptr || !others.isPending(*forward)) && canReplay(*route))
      due.push_back(route);
  }
  // A replay waits only for earlier mappings, so the waiting cannot go round in a circle.
  for (const Route* feeder = table_->plan().routes.data(); !due.empty() && feeder != due.front(); ++feeder) {
    if (feeder->to == link_ && feeder->twoWay && !feeder->returning && others.isPending(*feeder) &&
        !others.isDown(feeder->from))
      return {};
  }
  return due;
}

// A value on this side may be stale, and would overwrite a value that the `from` side has not shown.
void Replay::skipReturnsOfIncomplete(const Others& others) {
  for (const Route* route : own_) {
    const Route* const forward = forwardOf(*route);
    if (!isPending(*route) || forward == nullptr || others.isPending(*forward) ||
        !others.mayBeIncomplete(*forward))
      continue;
    pending_.set(route->id, false);
    save();
    observer_.notice(subject + "/" + route->mapping,
                     Notice{Notice::Weight::remark,
                            fmt::format("mapping \"{}\" does not copy this side's retained values back, "
                                        "since they could overwrite values that link \"{}\" may not have "
                                        "sent yet; values that are published from now on are copied",
                                        route->mapping, table_->plan().links[route->to].name)});
  }
}

void Replay::advance(const Starter& start, const CanReplay& canReplay, const Others& others) {
  if (!pending() || running_ || retry_.running()) return;
  skipReturnsOfIncomplete(others);
  const std::vector<const Route*> due = dueRoutes(canReplay, others);
  if (due != waitingRoutes_) {
    waitingRoutes_ = due;
    mustBeSent_ = queues_.lastSequence();
  }
  const bool twoWay = std::ranges::any_of(due, &Route::twoWay);
  if (due.empty() || (twoWay && !others.hasSentThrough(link_, mustBeSent_))) return;

  waitingRoutes_.clear();
  running_ = true;
  latest_ = {};
  latestFingerprints_.clear();
  for (const Route* route : due) {
    latest_.set(route->id);
    ofLiveValue_.set(route->id);
    latestFingerprints_.insert(route->fingerprint);
  }
  start(due, [this](const ReplayResult& result) { finish(result); });
}

void Replay::finish(const ReplayResult& result) {
  running_ = false;
  if (!result.failure.empty()) {
    observer_.notice(
        subject, Notice{Notice::Weight::degraded, "retained values are not copied yet: " + result.failure});
    retry_.start(backoff_.next(queues_.clock()), changed_);
    return;
  }
  std::optional<Notice> notice;
  if (!result.whyIncomplete.empty())
    notice = {Notice::Weight::remark,
              "the copy of its retained values may be incomplete: " + result.whyIncomplete};
  observer_.notice(subject, notice);
  backoff_.reset();
  for (const Route* route : own_) {
    if (!latest_.contains(route->id)) continue;
    pending_.set(route->id, false);
    incomplete_.set(route->id, !result.whyIncomplete.empty());
  }
  save();
  changed_();
}

void Replay::noteLive(std::string_view address) {
  if (pending() && seenLive_.size() < maxSeenLive) seenLive_.insert(hashOf(address));
}

bool Replay::isSuperseded(std::string_view address) const { return seenLive_.contains(hashOf(address)); }

}  // namespace topicbridge
