#include "bridge/inbound.h"

#include <utility>

#include "bridge/log.h"

namespace topicbridge {
namespace {

// A broker with a backlog does not leave its subscriber waiting this long.
constexpr std::chrono::milliseconds pause{100};

std::string notePrefixOf(const std::string& link) { return "source/" + link + "/"; }

}  // namespace

Inbound::Inbound(Core& core, Intake& intake, const LinkContext& context, const Adapter& adapter,
                 const Task& changed)
    : core_(core),
      intake_(intake),
      link_(context.link),
      notePrefix_(notePrefixOf(context.config().name)),
      supervisor_(core.loop, fmt::format("link \"{}\" (receiving)", context.config().name), changed),
      replay_(core, link_, supervisor_, changed),
      source_(adapter.makeSource(context, supervisor_, *this)) {}

bool Inbound::hasNotes(Store& store, const std::string& link) {
  return !store.scanSynced(notePrefixOf(link), "", 1).empty();
}

void Inbound::start() {
  for (const size_t route : core_.plan.routesFrom(link_)) {
    const Queue* queue = core_.queueOfRoute[route];
    if (queue->full() && !queue->limits.dropOldest) filled_.push_back(queue);
  }
  reviewHold();
  supervisor_.start([this] { source_->connect(); });
}

void Inbound::close(Task closed) {
  supervisor_.stop();
  source_->close(std::move(closed));
}

void Inbound::accept(const Message& message, const RouteSet* onlyRoutes) {
  if (message.retain) replay_.noteLive(message.address);
  take(message, {link_, onlyRoutes, false});
}

void Inbound::acceptReplayed(const Message& message) {
  if (!replay_.isSuperseded(message.address)) {
    take(message, {link_, &replay_.routes(), true});
    return;
  }
  ++core_.counters.received;
  core_.counters.drop(Drop::superseded);
}

void Inbound::take(const Message& message, const Intake::Origin& origin) {
  intake_.take(message, origin, filled_);
  if (!held() && (!filled_.empty() || core_.store.fullness() != nullptr)) reviewHold();
}

void Inbound::reviewHold() {
  std::erase_if(filled_, [](const Queue* queue) { return queue->halfEmpty(); });
  const char* const fullness = core_.store.fullness();
  if (held() == (fullness != nullptr || !filled_.empty())) return;

  if (held()) {
    holdReason_.clear();
    if (holdLogged_) log::info("{} is no longer held", supervisor_.label());
  } else {
    holdReason_ = fullness != nullptr ? fullness
                                      : fmt::format("the queue of mapping \"{}\" is full",
                                                    filled_.front()->definition.mapping);
    // A source that is faster than its target is held many times a minute.
    holdLogged_ = throttle_.allows(holdReason_);
    if (holdLogged_) {
      log::warning(
          "{} is held, because {}. Its broker keeps new messages for now, and may drop them past its own {}",
          supervisor_.label(), holdReason_,
          core_.plan.links[link_].capabilities.history ? "retention" : "queue limit");
    }
  }
  source_->heldChanged();
}

void Inbound::advanceReplay(const Replay::Others& others) {
  if (!supervisor_.isUp() || held()) return;
  replay_.advance([this](const auto& routes, const auto& done) { source_->replay(routes, done); }, others);
}

void Inbound::whenStored(Task stored) {
  if (awaitingStore_++ == 0 && Clock::now() - idleSince_ >= pause) paused_ = true;
  core_.store.whenStored([this, stored = std::move(stored)] {
    if (--awaitingStore_ == 0) idleSince_ = Clock::now();
    stored();
  });
}

void Inbound::tick() {
  const bool paused =
      std::exchange(paused_, false) || (awaitingStore_ == 0 && Clock::now() - idleSince_ >= pause);
  if (supervisor_.isUp() && !held()) {
    core_.ledgerOfLink[link_].age(paused);
  } else {
    idleSince_ = Clock::now();
  }
}

void Inbound::remember(const std::string& key, std::optional<std::string> value) {
  core_.store.put(notePrefix_ + key, std::move(value));
}

std::map<std::string, std::string> Inbound::recall() {
  std::map<std::string, std::string> notes;
  for (auto& [key, value] : core_.store.scan(notePrefix_))
    notes[key.substr(notePrefix_.size())] = std::move(value);
  return notes;
}

void Inbound::sessionLost() {
  log::warning("{}: the broker has lost the session, and any messages that it kept for it; subscribing again",
               supervisor_.label());
  core_.ledgerOfLink[link_].forgetAll();
  replay_.startOver();
}

}  // namespace topicbridge
