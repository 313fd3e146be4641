#include "bridge/gateway.h"

#include <set>
#include <utility>

#include "bridge/log.h"

namespace topicbridge {
namespace {

using namespace std::chrono_literals;

constexpr auto patienceWithBrokers = 4s;
// Readiness waits this long for retained values, which may be stuck behind a backlog.
constexpr auto patienceWithReplays = 5s;
// A row that is sparse for less than this is probably about to be drained.
constexpr auto stragglerAge = 1s;

}  // namespace

Gateway::Gateway(Loop& loop, const DataFolder& folder, const Config& config, AdapterOf adapterOf)
    : core_(loop, folder, config),
      intake_(core_),
      adapterOf_(std::move(adapterOf)),
      busFeed_(core_, intake_, changed_),
      links_(config.links.size()),
      ticker_(loop) {
  core_.store.onCommit([this] { core_.queues.flush(); }, [this] { afterCommit(); });
  retireQueues();
  std::set<std::string> targets;
  for (const Queue* queue : core_.queues.all()) targets.insert(queue->definition.to);
  for (size_t index = 0; index < links_.size(); ++index) {
    const LinkConfig& link = core_.plan.links[index];
    const LinkContext context = contextOf(index);
    if (context.hasSource)
      links_[index].in = std::make_unique<Inbound>(core_, intake_, context, adapterOf_(link), changed_);
    if (targets.contains(link.name)) openOutbound(index);
  }
  core_.bus.subscriptions.onForwarding = [this](Queue& queue) { forwardThrough(queue); };
  const size_t bus = core_.plan.bus();
  others_ = {[this](size_t route) { return replayOf(core_.plan.routes[route].from).isPending(route); },
             [this, bus](size_t link) {
               return link != bus && links_[link].in->supervisor().state() == Supervisor::State::down;
             },
             [this, bus](size_t link, Sequence sequence) {
               return link == bus || links_[link].out->hasSentThrough(sequence);
             }};
  // Client ids come from the mark, so no broker may see one before the mark is durable.
  core_.store.whenStored([this] { start(); });
}

void Gateway::retireQueues() {
  std::set<const Queue*> inUse = core_.bus.subscriptions.forwardingQueues();
  inUse.insert(core_.queueOfRoute.begin(), core_.queueOfRoute.end());
  for (Queue* queue : core_.queues.all()) {
    if (queue->parent != nullptr && queue->depth == 0) core_.queues.remove(*queue);
  }
  for (Queue* queue : core_.queues.all()) {
    const QueueDefinition& definition = queue->definition;
    if (queue->parent != nullptr || definition.to.empty() || inUse.contains(queue)) continue;
    if (queue->totalDepth == 0) {
      core_.queues.remove(*queue);
      continue;
    }
    retired_.push_back(queue);
    const bool deliverable = std::ranges::count(core_.plan.links, definition.to, &LinkConfig::name) > 0;
    log::warning(
        "mapping \"{}\" ({} to {}) is no longer configured; its {} queued messages {}", definition.mapping,
        definition.from, definition.to, queue->totalDepth,
        deliverable ? "will still be delivered" : "are kept until a link of that name is declared again");
  }
}

LinkContext Gateway::contextOf(size_t link) {
  const bool receives = std::ranges::count(core_.plan.routes, link, &Route::from) > 0 ||
                        Inbound::hasNotes(core_.store, core_.plan.links[link].name);
  return {core_.loop, core_.plan, link, core_.gateway, core_.mark, receives};
}

void Gateway::openOutbound(size_t link) {
  links_[link].out =
      std::make_unique<Outbound>(core_, contextOf(link), adapterOf_(core_.plan.links[link]), changed_);
}

// A subscription may send to a link that no mapping writes to.
void Gateway::forwardThrough(Queue& queue) {
  std::erase(retired_, &queue);
  const auto& links = core_.plan.links;
  const auto link =
      static_cast<size_t>(std::ranges::find(links, queue.definition.to, &LinkConfig::name) - links.begin());
  if (links_[link].out) {
    links_[link].out->adopt(queue);
  } else if (!stopping_) {
    openOutbound(link);
    if (started_) links_[link].out->start();
  }
}

const Replay& Gateway::replayOf(size_t link) const {
  return link == core_.plan.bus() ? busFeed_.replay() : links_[link].in->replay();
}

void Gateway::start() {
  if (stopping_) return;
  for (const Link& link : links_) {
    if (link.in) link.in->start();
    if (link.out) link.out->start();
  }
  started_ = true;
  tick();
}

void Gateway::afterCommit() {
  if (!stopping_) core_.bus.afterCommit();
  core_.trimmer.dropExcess();
  for (const Link& link : links_) {
    if (link.out) link.out->pump();
  }
  coordinate();
}

// Lets each link act on what the others and the store have done.
void Gateway::coordinate() {
  if (!started_ || stopping_) return;
  busFeed_.advance(others_);
  const auto& domainOf = core_.plan.domainOf;
  for (size_t index = 0; index < links_.size(); ++index) {
    const Link& link = links_[index];
    if (link.in) {
      link.in->reviewHold();
      link.in->advanceReplay(others_);
    }
    if (link.out && link.out->countsEchoes()) {
      bool listening = true;
      for (size_t other = 0; other < links_.size(); ++other) {
        const auto& in = links_[other].in;
        if (domainOf[other] == domainOf[index] && in && !in->supervisor().isUp()) listening = false;
      }
      link.out->allowSending(listening);
    }
  }
  if (settled_ || !std::ranges::all_of(links_, &Link::ready)) return;
  if (!connectedSince_) connectedSince_ = Clock::now();
  const bool replaying = std::ranges::any_of(
      links_, [](const Link& link) { return link.in && link.in->replay().pending() && !link.in->held(); });
  if (replaying && Clock::now() - *connectedSince_ < patienceWithReplays) return;
  settled_ = true;
  log::info("ready: every link is up and subscribed");
}

void Gateway::tick() {
  ticker_.start(1s, [this] { tick(); });
  for (const Link& link : links_) {
    if (link.in) link.in->tick();
    if (link.out) link.out->tick();
  }
  core_.trimmer.dropExcess();
  core_.bus.tick();
  core_.queues.compact(Clock::now() - stragglerAge);
  core_.store.tidy();
  coordinate();
}

void Gateway::stop(Task stopped) {
  if (std::exchange(stopping_, true)) return;
  stopped_ = std::move(stopped);
  ticker_.start(patienceWithBrokers, [this] { finishStopping(); });
  const Task closed = [this] {
    if (--halvesOpen_ == 0) finishStopping();
  };
  halvesOpen_ = 1;
  for (const Link& link : links_) {
    halvesOpen_ += (link.in ? 1 : 0) + (link.out ? 1 : 0);
    if (link.in) link.in->close(closed);
    if (link.out) link.out->close(closed);
  }
  closed();
}

void Gateway::finishStopping() {
  if (!stopped_) return;
  ticker_.cancel();
  core_.queues.flush();
  core_.queues.compact(Clock::now());
  core_.store.changed(true);
  core_.store.whenStored(std::exchange(stopped_, nullptr));
}

bool Gateway::ready() const { return settled_ && !stopping_ && std::ranges::all_of(links_, &Link::ready); }

Status Gateway::status() const {
  Status status{.gateway = core_.gateway, .ready = ready(), .counters = core_.counters};
  status.storeBytes = core_.store.usedBytes();
  for (size_t index = 0; index < links_.size(); ++index) {
    status.links.push_back(links_[index].status(core_.plan.links[index].name));
  }
  const auto addRoute = [&](const Queue& queue, std::string note) {
    const auto waiting =
        std::ranges::find_if(queue.children, [](const Queue* child) { return child->depth > 0; });
    if (waiting != queue.children.end()) note = "waiting for " + (*waiting)->definition.waitingFor;
    const QueueDefinition& route = queue.definition;
    status.routes.push_back(
        {route.mapping, route.from, route.to, queue.totalDepth, queue.totalBytes, std::move(note)});
    status.queued += queue.totalDepth;
  };
  for (size_t id = 0; id < core_.queueOfRoute.size(); ++id) {
    const Queue& queue = *core_.queueOfRoute[id];
    const Route& route = core_.plan.routes[id];
    const std::string trouble = route.from == core_.plan.bus() ? busFeed_.troubleOf(route.readAddress) : "";
    addRoute(queue, queue.full() ? "full" : trouble);
  }
  for (const Queue* queue : core_.bus.subscriptions.forwardingQueues()) addRoute(*queue, "");
  for (const Queue* queue : retired_) {
    if (queue->totalDepth > 0) addRoute(*queue, "no longer configured");
  }
  status.queues.push_back({std::string(deadLetterQueue)});
  for (const auto& [name, queue] : core_.bus.queues.all()) {
    if (queue.holdsDeadLetters()) {
      status.queues.front().depth = queue.storage->depth;
    } else if (queue.storage != nullptr && (queue.storage->depth > 0 || !isBuiltIn(queue.definition))) {
      status.queues.push_back({name, queue.storage->depth});
      status.queued += queue.storage->depth;
    }
  }
  return status;
}

}  // namespace topicbridge
