#include "bridge/replay.h"

#include <utility>

#include "bridge/bytes.h"
#include "bridge/hash.h"

namespace topicbridge {
namespace {

constexpr size_t maxSeenLive = 200'000;
const std::string subject = "replay";

std::string replayKeyOf(const std::string& link) { return "replayed/" + link; }

}  // namespace

Replay::Replay(Core& core, std::string link, Observer& observer, Task changed)
    : core_(core),
      name_(std::move(link)),
      observer_(observer),
      changed_(std::move(changed)),
      retry_(core.loop) {
  replan();
}

void Replay::forget(Store& store, const std::string& link) { store.put(replayKeyOf(link), std::nullopt); }

void Replay::replan() {
  const Plan& plan = core_.plan;
  const auto link = plan.find(name_);
  own_.clear();
  waitingRoutes_.clear();
  pending_.assign(plan.routes.size(), false);
  running_ = pending_;
  pendingCount_ = 0;
  if (!link || !plan.links[*link].capabilities.retained) return;
  link_ = *link;
  const std::string saved = core_.store.get(replayKeyOf(name_)).value_or("");
  std::unordered_set<std::uint64_t> replayed;
  for (ByteReader reader(saved); !reader.done();) replayed.insert(reader.number());
  // Each member of a group would copy them anew, over values that may be later.
  if (!plan.isRetiring(link_) && (!plan.shares() || link_ == plan.bus())) own_ = plan.routesFrom(link_);
  for (const size_t id : own_) {
    const std::string& fingerprint = plan.routes[id].fingerprint;
    pending_[id] = !replayed.contains(hashOf(fingerprint));
    running_[id] = pending_[id] && runningFingerprints_.contains(fingerprint);
    pendingCount_ += pending_[id] ? 1 : 0;
  }
  save();
}

void Replay::save() {
  std::string replayed;
  for (const size_t id : own_) {
    if (!pending_[id]) putNumber(replayed, hashOf(core_.plan.routes[id].fingerprint));
  }
  core_.store.put(replayKeyOf(name_), std::move(replayed));
}

void Replay::startOver() {
  for (const size_t id : own_) pending_[id] = true;
  pendingCount_ = own_.size();
  save();
}

std::vector<size_t> Replay::dueRoutes(const Others& others) const {
  const auto& routes = core_.plan.routes;
  std::vector<size_t> due;
  for (const size_t id : own_) {
    if (pending_[id] && !(routes[id].twoWay && routes[id].returning && others.isPending(id - 1)))
      due.push_back(id);
  }
  // Waiting only for earlier mappings cannot go round in a circle.
  for (size_t id = 0; !due.empty() && id < due.front(); ++id) {
    const Route& feeder = routes[id];
    if (feeder.to == link_ && feeder.twoWay && !feeder.returning && others.isPending(id) &&
        !others.isDown(feeder.from)) {
      return {};
    }
  }
  return due;
}

void Replay::advance(const Starter& start, const Others& others) {
  if (!pending() || !runningFingerprints_.empty() || retry_.running()) return;
  std::vector<size_t> due = dueRoutes(others);
  if (due != waitingRoutes_) {
    waitingRoutes_ = due;
    mustBeSent_ = core_.queues.lastSequence();
  }
  const bool twoWay = std::ranges::any_of(due, [&](size_t id) { return core_.plan.routes[id].twoWay; });
  if (due.empty() || (twoWay && !others.hasSentThrough(link_, mustBeSent_))) return;

  waitingRoutes_.clear();
  for (const size_t id : due) {
    running_[id] = true;
    runningFingerprints_.insert(core_.plan.routes[id].fingerprint);
  }
  start(due, [this](const std::optional<std::string>& failure) { finish(failure); });
}

void Replay::finish(const std::optional<std::string>& failure) {
  const RouteSet ran = std::exchange(running_, RouteSet(running_.size()));
  runningFingerprints_.clear();
  if (failure) {
    observer_.notice(subject,
                     Notice{Notice::Weight::degraded, "retained values are not copied yet: " + *failure});
    retry_.start(backoff_.next(), changed_);
    return;
  }
  observer_.notice(subject, std::nullopt);
  backoff_.reset();
  for (const size_t id : own_) {
    pendingCount_ -= ran[id] ? 1 : 0;
    pending_[id] = pending_[id] && !ran[id];
  }
  if (!pending()) seenLive_ = {};
  save();
  changed_();
}

void Replay::noteLive(std::string_view address) {
  if (pending() && seenLive_.size() < maxSeenLive) seenLive_.insert(hashOf(address));
}

bool Replay::isSuperseded(std::string_view address) const { return seenLive_.contains(hashOf(address)); }

}  // namespace topicbridge
