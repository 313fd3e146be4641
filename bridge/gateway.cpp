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

Gateway::Gateway(Loop& loop, const DataFolder& folder, const Config& config, const AdapterOf& adapterOf)
    : core_(loop, folder, config), intake_(core_), ticker_(loop) {
  core_.store.onCommit([this] { core_.queues.flush(); }, [this] { afterCommit(); });
  retireQueues();
  for (size_t index = 0; index < core_.plan.links.size(); ++index) {
    links_.push_back(makeLink(index, adapterOf(core_.plan.links[index])));
  }
  others_ = {
      [this](size_t route) { return links_[core_.plan.routes[route].from].in->replay().isPending(route); },
      [this](size_t link) { return links_[link].in->supervisor().state() == Supervisor::State::down; },
      [this](size_t link, Sequence sequence) { return links_[link].out->hasSentThrough(sequence); }};
  // Client ids come from the mark, so no broker may see one before the mark is durable.
  core_.store.whenStored([this] { start(); });
}

void Gateway::retireQueues() {
  const std::set<const Queue*> inUse(core_.queueOfRoute.begin(), core_.queueOfRoute.end());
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

Link Gateway::makeLink(size_t index, const Adapter& adapter) {
  const std::string& name = core_.plan.links[index].name;
  const auto& routes = core_.plan.routes;
  const bool receives =
      std::ranges::count(routes, index, &Route::from) > 0 || Inbound::hasNotes(core_.store, name);
  const bool sends =
      std::ranges::count(routes, index, &Route::to) > 0 ||
      std::ranges::any_of(retired_, [&](const Queue* queue) { return queue->definition.to == name; });
  const LinkContext context{core_.loop, core_.plan, index, core_.gateway, core_.mark, receives};
  const Task changed = [this] { coordinate(); };
  Link link;
  if (receives) link.in = std::make_unique<Inbound>(core_, intake_, context, adapter, changed);
  if (sends) link.out = std::make_unique<Outbound>(core_, context, adapter, changed);
  return link;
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
  core_.trimmer.dropExcess();
  for (const Link& link : links_) {
    if (link.out) link.out->pump();
  }
  coordinate();
}

// Lets each link act on what the others and the store have done.
void Gateway::coordinate() {
  if (!started_ || stopping_) return;
  const auto& domainOf = core_.plan.domainOf;
  for (size_t index = 0; index < links_.size(); ++index) {
    const Link& link = links_[index];
    if (link.in) {
      link.in->reviewHold();
      if (link.in->supervisor().isUp() && !link.in->held())
        link.in->replay().advance(link.in->source(), others_);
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
  for (const Queue* queue : core_.queueOfRoute) addRoute(*queue, queue->full() ? "full" : "");
  for (const Queue* queue : retired_) {
    if (queue->totalDepth > 0) addRoute(*queue, "no longer configured");
  }
  const Queue& deadLetters = core_.deadLetters.queue();
  status.queues.push_back({deadLetters.definition.name, deadLetters.depth});
  return status;
}

}  // namespace topicbridge
