#include "bridge/runtime/links.h"

#include <algorithm>
#include <utility>

namespace topicbridge {
namespace {

LinkContext contextOf(Loop& loop, const RoutingTable& table, size_t index, bool hasSource = false) {
  return {loop,
          std::make_shared<const LinkConfig>(table.plan().links[index]),
          table.settings().gateway,
          table.settings().storeMark,
          table.plan().group,
          hasSource};
}

}  // namespace

Links::Links(Loop& loop, AdapterOf adapterOf, Inbound::Collaborators receiving,
             Outbound::Collaborators sending)
    : loop_(loop),
      adapterOf_(std::move(adapterOf)),
      receiving_(std::move(receiving)),
      sending_(std::move(sending)),
      catchingUp_(loop) {}

template <typename Half>
void Links::dismiss(const std::string& link, std::unique_ptr<Half> half) {
  if (!half) return;
  Half& closing = *half;
  const auto at = leaving_.emplace(leaving_.end(), link, std::move(half));
  // A successor reads the state that this half has written, so that must be synced first.
  closing.close([this, at] {
    store_.whenStored([this, at] {
      leaving_.erase(at);
      fit();
      if (closed_ && leaving_.empty()) std::exchange(closed_, nullptr)();
      receiving_.changed();
    });
  });
}

void Links::dismissAll(Link& link) {
  dismiss(link.name, std::move(link.in));
  dismiss(link.name, std::move(link.out));
  dismiss(link.name, std::move(link.election));
}

void Links::start() {
  started_ = true;
  for (const Link& link : links_) {
    if (link.in) link.in->start();
    if (link.out) link.out->start();
    if (link.election) link.election->start();
  }
}

void Links::nameSubscriptions(Loop& loop, const AdapterOf& adapterOf, RoutingTable& table) {
  for (size_t link = 0; link < table.plan().bus(); ++link) {
    const Adapter adapter = adapterOf(table.plan().links[link]);
    if (!adapter.subscriptionNames || table.plan().isRetiring(link)) continue;
    table.nameSubscriptions(
        link, adapter.subscriptionNames(contextOf(loop, table, link), table.subscriptionsOf(link)));
  }
}

const std::set<std::string>& Links::subscriptionsOf(const RoutingTable& table, size_t link) {
  static const std::set<std::string> none;
  const auto& names = table.subscriptionsOf(link).names;
  return names ? *names : none;
}

void Links::setTable(RoutingTablePtr table) {
  table_ = std::move(table);
  waiting_.clear();
  std::vector<Link> old = std::exchange(links_, std::vector<Link>(plan().bus()));
  for (size_t index = 0; index < links_.size(); ++index) {
    const LinkConfig& config = plan().links[index];
    Link& link = links_[index];
    const auto same = std::ranges::find(old, config.name, &Link::name);
    if (same != old.end()) link.earlierFailures = same->status().failures;
    if (same != old.end() && same->digest == config.digest) link = std::move(*same);
    link.name = config.name;
    link.digest = config.digest;
    const std::set<std::string> had = std::exchange(link.wanted, subscriptionsOf(*table_, index));
    if (link.in && !std::ranges::includes(had, link.wanted)) link.in->postpone();
    if (link.in) link.in->routesChanged(index);
    if (link.out) link.out->setRoutes(table_, index);
  }
  for (Link& link : old) dismissAll(link);
  for (size_t index = 0; index < links_.size(); ++index) {
    const Link& link = links_[index];
    if (link.in && !(link.in->isPostponed() && awaitsUnmarked(index))) resubscribe(index);
  }
  adoptQueues();
}

bool Links::awaitsUnmarked(size_t link) const {
  return std::ranges::any_of(table_->link(link).sameDomain, [this](size_t other) {
    const Outbound* const out = other < links_.size() ? links_[other].out.get() : nullptr;
    return out != nullptr && out->echoes().sendsUnmarked() && out->isSending();
  });
}

// A link goes on sending exactly once for a removed mapping's backlog, and for copies that are in doubt.
bool Links::mustSendOnce(size_t index) const {
  const Link& link = links_[index];
  if (plan().links[index].capabilities.sendingOnce) return false;
  if (std::ranges::any_of(plan().routes,
                          [&](const Route& route) { return route.exactlyOnce && route.to == index; }))
    return true;
  if (!link.out) return Journal::wasExactlyOnce(store_, link.name) && !link.leavesOnce;
  return link.out->sendsExactlyOnce() &&
         (link.out->hasCopiesInDoubt() || std::ranges::any_of(sending_.routes.all(), [&](const Queue* queue) {
            return !queue->planned && queue != sending_.deadLetters.outlet() && queue->totalDepth > 0 &&
                   queue->definition.to == link.name;
          }));
}

void Links::resubscribe(size_t index) {
  if (!links_[index].in->resubscribe(index)) dropIn(links_[index]);
}

void Links::dropIn(Link& link) {
  if (link.in) link.earlierFailures += link.in->supervisor().history().failures;
  dismiss(link.name, std::move(link.in));
}

void Links::dropOut(Link& link) {
  if (link.out) link.earlierFailures += link.out->supervisor().history().failures;
  dismiss(link.name, std::move(link.out));
}

void Links::catchUp() {
  for (size_t index = 0; index < links_.size(); ++index) {
    const Link& link = links_[index];
    if (link.in && link.in->isPostponed() && !awaitsUnmarked(index)) resubscribe(index);
  }
  fit();
  receiving_.changed();
}

void Links::adoptQueues() {
  for (const Link& link : links_) {
    if (link.out) link.out->adoptQueues();
  }
  fit();
}

// A member that retires a link cannot do the whole group's work, so it leaves the election.
void Links::fitElection() {
  const auto index = plan().find(plan().group.standbyLink);
  if (!index) return;
  Link& link = links_[*index];
  if (!plan().retiring.empty()) dismiss(link.name, std::move(link.election));
  if (!plan().retiring.empty() || link.election || isClosing(link.name)) return;
  link.election =
      std::make_unique<Election>(contextOf(loop_, *table_, *index), adapterOf_(plan().links[*index]), [this] {
        fit();
        receiving_.changed();
      });
  if (started_) link.election->start();
}

bool Links::mayRead() const {
  return plan().group.standbyLink.empty() || std::ranges::any_of(links_, [](const Link& link) {
           return link.election && link.election->isWon();
         });
}

void Links::fit() {
  if (closing_) return;
  fitElection();
  std::vector<bool> reads(plan().links.size());
  std::set<std::string_view> targets;
  // In a group, a retiring link keeps its routes for what the sources that retire with it still hold.
  const bool draining = std::ranges::any_of(plan().retiring, [this](size_t index) {
    return links_[index].in || SourceState(store_, links_[index].name).any();
  });
  for (const Route& route : plan().routes) {
    reads[route.from] = true;
    if (draining || !plan().isRetiring(route.to)) targets.insert(plan().links[route.to].name);
  }
  if (const auto& outlet = plan().deadLetters) targets.insert(plan().links[outlet->link].name);
  for (const Queue* queue : sending_.routes.all()) {
    if (queue->totalDepth > 0 || queue->forwarders > 0) targets.insert(queue->definition.to);
  }
  for (size_t index = 0; index < links_.size(); ++index)
    fit(index, reads[index] && !plan().isRetiring(index), targets.contains(links_[index].name));
}

void Links::fit(size_t index, bool hasRoutes, bool hasWork) {
  Link& link = links_[index];
  const LinkConfig& config = plan().links[index];
  // A source that has state has something to remove at its broker.
  SourceState state(store_, link.name);
  const bool leaves = plan().isRetiring(index) && plan().leavesToGroup(index);
  const bool receives = !leaves && mayRead() && (hasRoutes || state.any());
  link.standsBy = hasRoutes && !receives;
  if (!receives) dropIn(link);
  if (leaves && state.any() && !isClosing(link.name)) state.clear();
  // A sink without a source has taken the client id that the source now needs.
  const bool inTheWay = link.out && receives && !link.out->knowsOfSource() && !config.clientId.empty() &&
                        plan().group.name.empty();
  const bool once = hasWork && mustSendOnce(index);
  if (link.out) link.leavesOnce = !once;
  if (!hasWork || inTheWay || (link.out && link.out->sendsExactlyOnce() != once)) dropOut(link);

  const bool lacksIn = receives && !link.in;
  const bool lacksOut = hasWork && !link.out;
  link.awaited = ((lacksIn || lacksOut) && isClosing(link.name)) || (lacksIn && awaitsUnmarked(index));
  if (link.awaited || (!lacksIn && !lacksOut)) return;
  LinkContext context = contextOf(loop_, *table_, index, receives);
  context.shared = link.shared;
  if (lacksIn) {
    link.in = std::make_unique<Inbound>(receiving_, index, context, adapterOf_(config));
    if (started_) link.in->start();
  }
  if (lacksOut) {
    link.out = std::make_unique<Outbound>(sending_, context, adapterOf_(config), once);
    link.out->setRoutes(table_, index);
    if (started_) link.out->start();
  }
}

bool Links::isClosing(const std::string& name) const {
  return std::ranges::any_of(leaving_, [&](const auto& half) { return half.first == name; });
}

void Links::close(Task closed) {
  closing_ = true;
  for (Link& link : links_) {
    link.awaited = true;
    dismissAll(link);
  }
  if (leaving_.empty()) {
    closed();
  } else {
    closed_ = std::move(closed);
  }
}

void Links::pump() {
  for (const Link& link : links_) {
    if (link.out) link.out->pump();
  }
}

void Links::coordinate(const Replay::Others& others) {
  waiting_.clear();
  for (size_t index = 0; index < links_.size(); ++index) {
    reviewSource(index, others);
    const Link& link = links_[index];
    if (link.in ? link.in->isWaiting() : link.awaited) waiting_.push_back(index);
  }
  for (size_t index = 0; index < links_.size(); ++index) reviewListeners(index);
}

void Links::reviewWaiting(const Replay::Others& others) {
  // A review can run coordinate(), which rebuilds the list.
  for (const size_t index : std::vector(waiting_)) {
    reviewSource(index, others);
    for (const size_t other : table_->link(index).sameDomain) reviewListeners(other);
  }
}

void Links::reviewSource(size_t index, const Replay::Others& others) {
  const Link& link = links_[index];
  const bool waits = link.in ? link.in->isPostponed() : link.awaited && !isClosing(link.name);
  if (waits && !catchingUp_.running() && !awaitsUnmarked(index))
    catchingUp_.start(std::chrono::milliseconds(0), [this] { catchUp(); });
  if (link.in) link.in->review(others);
}

void Links::reviewListeners(size_t index) {
  if (index == links_.size() || !links_[index].out) return;
  Outbound& out = *links_[index].out;
  const auto listens = [&](size_t other) {
    if (other == links_.size() || plan().isRetiring(other)) return true;
    const Link& reader = links_[other];
    // While this member stands by, the active one reads the echoes, and knows them by their markers.
    const bool isMissing = reader.awaited || (reader.standsBy && out.echoes().sendsUnmarked());
    return reader.in ? reader.in->isListening() : !isMissing;
  };
  out.setListening(!out.echoes().needsListener() ||
                   std::ranges::all_of(table_->link(index).sameDomain, listens));
}

void Links::tick() {
  for (const Link& link : links_) {
    if (link.in) link.in->tick();
    if (link.out) link.out->tick();
  }
  fit();
}

}  // namespace topicbridge
