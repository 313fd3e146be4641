#include "bridge/replay.h"

#include "bridge/bytes.h"
#include "bridge/hash.h"

namespace topicbridge {
namespace {

constexpr size_t maxSeenLive = 200'000;
const std::string subject = "replay";

}  // namespace

Replay::Replay(Core& core, size_t link, Observer& observer, Task changed)
    : core_(core),
      link_(link),
      observer_(observer),
      changed_(std::move(changed)),
      key_("replayed/" + core.plan.links[link].name),
      pending_(core.plan.routes.size()),
      retry_(core.loop) {
  if (!core.plan.links[link].capabilities.retained) return;
  const std::string saved = core.store.get(key_).value_or("");
  std::unordered_set<std::uint64_t> replayed;
  for (ByteReader reader(saved); !reader.done();) replayed.insert(reader.number());
  own_ = core.plan.routesFrom(link);
  for (const size_t id : own_) {
    pending_[id] = !replayed.contains(hashOf(core.plan.routes[id].fingerprint));
    pendingCount_ += pending_[id] ? 1 : 0;
  }
  save();
}

void Replay::save() {
  std::string replayed;
  for (const size_t id : own_) {
    if (!pending_[id]) putNumber(replayed, hashOf(core_.plan.routes[id].fingerprint));
  }
  core_.store.put(key_, std::move(replayed));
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
    if (pending_[id] && !(routes[id].returning && others.isPending(id - 1))) due.push_back(id);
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
  if (!pending() || !running_.empty() || retry_.running()) return;
  std::vector<size_t> due = dueRoutes(others);
  if (due != waitingRoutes_) {
    waitingRoutes_ = due;
    mustBeSent_ = core_.queues.lastSequence();
  }
  const bool twoWay = std::ranges::any_of(due, [&](size_t id) { return core_.plan.routes[id].twoWay; });
  if (due.empty() || (twoWay && !others.hasSentThrough(link_, mustBeSent_))) return;

  waitingRoutes_.clear();
  running_.resize(pending_.size());
  for (const size_t id : due) running_[id] = true;
  start(due, [this, due](const std::optional<std::string>& failure) { finish(due, failure); });
}

void Replay::finish(const std::vector<size_t>& routes, const std::optional<std::string>& failure) {
  running_.clear();
  if (failure) {
    observer_.notice(subject,
                     Notice{Notice::Weight::degraded, "retained values are not copied yet: " + *failure});
    retry_.start(backoff_.next(), changed_);
    return;
  }
  observer_.notice(subject, std::nullopt);
  backoff_.reset();
  for (const size_t id : routes) pending_[id] = false;
  pendingCount_ -= routes.size();
  if (!pending()) seenLive_ = {};
  save();
  changed_();
}

void Replay::noteLive(std::string_view address) {
  if (pending() && seenLive_.size() < maxSeenLive) seenLive_.insert(hashOf(address));
}

bool Replay::isSuperseded(std::string_view address) const { return seenLive_.contains(hashOf(address)); }

}  // namespace topicbridge
