#include "bridge/ingress/inbound.h"

#include <algorithm>
#include <utility>

#include "bridge/base/fault_point.h"
#include "bridge/base/log.h"

namespace topicbridge {
namespace {

// A broker with a backlog does not leave its subscriber waiting this long.
constexpr std::chrono::milliseconds idleAfter{100};

// Whether a source that cannot resubscribe may stay.
bool readAlike(const RouteSubscriptions& one, const RouteSubscriptions& other) {
  const auto outlineOf = [](const RouteSubscriptions& subscriptions) {
    std::set<std::tuple<RouteId, std::string_view, bool, Moment>> outline;
    for (const RouteSubscription& each : subscriptions)
      outline.emplace(each.route, each.fingerprint, each.unbuffered, each.start.time);
    return outline;
  };
  return outlineOf(one) == outlineOf(other);
}

}  // namespace

Inbound::Inbound(const Collaborators& with, size_t link, const LinkContext& context, const Adapter& adapter)
    : loop_(context.loop),
      table_(with.table),
      intake_(with.intake),
      queues_(with.queues),
      routes_(with.routes),
      backlogs_(with.backlogs),
      name_(context.config().name),
      id_(table_->link(link).id),
      ledger_(with.ledgers.of(id_)),
      brokerKeepsHistory_(context.config().capabilities.history),
      retiring_(table_->plan().isRetiring(link)),
      wanted_(table_, &table_->subscriptionsOf(link)),
      state_(queues_.store(), name_),
      supervisor_(loop_, fmt::format("link \"{}\" (receiving)", name_), with.changed,
                  context.config().capabilities.exclusiveIds),
      replay_(loop_, queues_, name_, supervisor_, with.changed),
      acks_(loop_, table_, queues_, routes_, with.deadLetters, name_) {
  state_.claimFor(context.config().capabilities.family());
  subscriptions_ = state_.subscriptions();
  routesChanged(link);
  // Until the source has delivered something, its own routes are all that it is known to feed.
  for (const size_t route : table_->link(link).routes) fed_.add(routes_.of(table_->plan().routes[route]).id);
  source_ = adapter.makeSource(context, *wanted_, supervisor_, *this);
  if (retiring_) source_->retire();
  // A copy that was sent while the source had no session will not come back.
  if (!state_.any()) ledger_.forgetAll();
}

void Inbound::start() {
  reviewHold();
  supervisor_.start([this] { source_->connect(); });
}

void Inbound::routesChanged(size_t link) {
  replay_.setRoutes(table_, link);
  std::erase_if(filled_, [](const Queue* queue) { return queue->limits.dropOldest; });
  for (const size_t route : table_->link(link).routes) {
    const Queue* const queue = &routes_.of(table_->plan().routes[route]);
    if (queue->full() && !queue->limits.dropOldest && std::ranges::count(filled_, queue) == 0)
      filled_.push_back(queue);
  }
}

bool Inbound::resubscribe(size_t link) {
  postponed_ = false;
  const auto before = std::exchange(wanted_, {table_, &table_->subscriptionsOf(link)});
  if (table_->plan().isRetiring(link)) {
    if (table_->plan().leavesToGroup(link)) return false;
    if (!std::exchange(retiring_, true)) source_->retire();
    return true;
  }
  if (retiring_) return false;
  return source_->resubscribe(*wanted_) || readAlike(*before, *wanted_);
}

void Inbound::close(Task closed) {
  supervisor_.stop();
  source_->close(std::move(closed));
}

void Inbound::accept(const Message& message, Provenance provenance) {
  using Kind = Provenance::Kind;
  const auto link = table_->indexOf(id_);
  if (!link) {
    intake_.takeUnreadable(message, name_,
                           fmt::format("it arrived while link \"{}\" was being deleted", name_));
    return;
  }
  if (provenance.kind == Kind::live) {
    if (message.retain) replay_.noteLive(message.address);
  } else if (provenance.kind == Kind::replayed && replay_.isSuperseded(message.address)) {
    intake_.drop(Drop::superseded);
    return;
  } else {
    provenance.onlyRoutes =
        provenance.kind == Kind::replayed ? &replay_.routes() : &replay_.routesOfLiveValue();
  }
  const Intake::Origin origin{*link, provenance.onlyRoutes, provenance.kind != Kind::live};
  queues_.addFrom(fed_, [&] { intake_.take(message, origin, filled_); });
  if (!held() && (!filled_.empty() || backlogs_.isActive())) reviewHold();
}

void Inbound::acceptUnreadable(const Message& message, const std::string& reason) {
  queues_.addFrom(fed_, [&] { intake_.takeUnreadable(message, name_, reason); });
  if (!held() && backlogs_.isActive()) reviewHold();
}

void Inbound::reviewHold() {
  std::erase_if(filled_, [](const Queue* queue) { return queue->halfEmpty(); });
  std::string reason = backlogs_.objectionTo(fed_, held());
  if (reason.empty() && !filled_.empty())
    reason = fmt::format("the queue of mapping \"{}\" is full", filled_.front()->definition.mapping);
  const bool wasHeld = held();
  holdReason_ = std::move(reason);
  if (held() == wasHeld) return;

  if (wasHeld) {
    if (holdLogged_) log::info("{} is no longer held", supervisor_.label());
  } else {
    // A source that is faster than its target is held many times a minute.
    holdLogged_ = throttle_.allows(holdReason_);
    if (holdLogged_) {
      log::warning(
          "{} is held, because {}. Its broker keeps new messages for now, and may drop them past its own {}",
          supervisor_.label(), holdReason_, brokerKeepsHistory_ ? "retention" : "queue limit");
    }
  }
  source_->heldChanged();
}

void Inbound::review(const Replay::Others& others) {
  reviewHold();
  acks_.review();
  pacer_.review();
  if (!replay_.pending() || !supervisor_.isUp() || held() || !isInStep()) return;
  auto& source = dynamic_cast<RetainedSource&>(*source_);
  const auto start = [&](const std::vector<const Route*>& routes, const RetainedSource::Done& done) {
    std::vector<Pattern> patterns;
    patterns.reserve(routes.size());
    for (const Route* route : routes) patterns.push_back(route->renaming.from());
    source.replay(patterns, guard_(done));
  };
  replay_.advance(start, [&](const Route& route) { return source.canReplay(route.renaming.from()); }, others);
}

Task Inbound::busyUntil(Task task) {
  if (awaited_++ == 0 && loop_.now() - idleSince_ >= idleAfter) wasIdle_ = true;
  return guard_([this, task = std::move(task)] {
    if (--awaited_ == 0) idleSince_ = loop_.now();
    task();
  });
}

void Inbound::whenStored(Task stored) {
  Task task = busyUntil(std::move(stored));
  injectedFault == FaultPoint::earlyAck ? loop_.post(std::move(task))
                                        : queues_.store().whenStored(std::move(task));
}

// A deferred acknowledgement waits for the store again, since its message may have become a dead letter.
void Inbound::whenSafe(Task acknowledge) {
  if (acks_.needed()) {
    acks_.defer([this, acknowledge = std::move(acknowledge)] { whenStored(acknowledge); });
  } else if (brokerKeepsHistory_) {
    whenStored([this, acknowledge = std::move(acknowledge)] { pacer_.pace(busyUntil(acknowledge)); });
  } else {
    whenStored(std::move(acknowledge));
  }
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a moved std::function.
}

void Inbound::tick() {
  const bool isReading = supervisor_.isUp() && !held();
  const bool wasIdle =
      std::exchange(wasIdle_, false) || (awaited_ == 0 && loop_.now() - idleSince_ >= idleAfter);
  if (isReading) {
    fed_.age();
    ledger_.age(wasIdle);
  } else {
    idleSince_ = loop_.now();
  }
}

void Inbound::putState(const std::string& key, std::optional<std::string> value) {
  if (auto subscription = SourceState::subscriptionIn(key)) {
    if (value) {
      subscriptions_.insert(std::move(*subscription));
    } else {
      subscriptions_.erase(*subscription);
    }
  }
  state_.put(key, std::move(value));
}

void Inbound::sessionLost() {
  log::warning("{}: the broker has lost the session, and any messages that it kept for it; subscribing again",
               supervisor_.label());
  ledger_.forgetAll();
  replay_.startOver();
}

}  // namespace topicbridge
