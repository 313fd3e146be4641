#include "bridge/runtime/gateway.h"

#include <fmt/ranges.h>

#include <utility>

#include "bridge/base/hash.h"
#include "bridge/base/log.h"
#include "bridge/runtime/report.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

using namespace std::chrono_literals;

const std::string retiringPrefix = "retiring/";
constexpr auto stopTimeout = 4s;
// Readiness waits this long for retained values, which may be stuck behind a backlog.
constexpr auto replayWait = 5s;
// A row that is sparse for less than this is probably about to be drained.
constexpr auto stragglerAge = 1s;

// The stored value, which is made at the first start from that many random 64-bit words.
std::string randomSetting(Store& store, const char* key, int words) {
  if (auto known = store.get(key)) return *known;
  std::string value;
  for (; words > 0; --words) appendHex(value, randomNumber());
  store.put(key, value);
  return value;
}

}  // namespace

Gateway::Gateway(Loop& loop, const DataFolder& folder, Config config, AdapterOf adapterOf, bool force)
    : loop_(loop),
      config_(std::move(config)),
      adapterOf_(std::move(adapterOf)),
      store_(loop, folder, config_.maxStore),
      links_(loop, adapterOf_,
             {table_, intake_, queues_, routes_, deadLetters_, backlogGuard_, ledgers_, changed_},
             {queues_, routes_, trimmer_, memory_, ledgers_, deadLetters_, counters_, latency_, changed_,
              [this] { afterBatch(); }}) {
  for (const Queue* queue : queues_.all()) {
    if (queue->definition.name != deadLetterQueue && !Queues::isDiscarded(*queue))
      counters_.recovered += queue->depth;
  }
  bus_.temporaries.collect();
  useTable();
  if (const auto objection = force ? std::nullopt : deleted_.objectionTo(plan(), "run"))
    throw Problem(*objection);
  deleted_.abandon(plan());
  store_.onCommit([this] { queues_.flush(); }, [this] { afterCommit(); });
  // A subscription may send to a link that no mapping writes to.
  bus_.subscriptions.onForwarding = [this](const Queue& queue) {
    routes_.open(queue.definition);
    links_.adoptQueues();
  };
  // Client ids come from the mark, so no broker may see one before the mark is durable.
  store_.whenStored([this] { start(); });
  store_.onFailure([this] {
    if (store_.hasSynced("mark")) start();
    if (started_ && !stopping_) links_.pump();
    coordinate();
  });
}

Replay::Others Gateway::others() {
  const auto isPending = [this](const Route& route) {
    if (route.from == plan().bus()) return busFeed_.replay().isPending(route);
    const Link& link = links_[route.from];
    return link.in ? link.in->replay().isPending(route) : link.awaited;
  };
  const auto mayBeIncomplete = [this](const Route& route) {
    return route.from != plan().bus() && links_[route.from].in &&
           links_[route.from].in->replay().mayBeIncomplete(route);
  };
  const auto isDown = [this](size_t link) {
    return link != plan().bus() && links_[link].in &&
           links_[link].in->supervisor().state() == Supervisor::State::down;
  };
  const auto hasSentThrough = [this](size_t link, Sequence sequence) {
    return link == plan().bus() || (links_[link].out && links_[link].out->hasSentThrough(sequence));
  };
  return {isPending, mayBeIncomplete, isDown, hasSentThrough};
}

void Gateway::start() {
  if (started_ || stopping_) return;
  links_.start();
  started_ = true;
  tick();
}

ConfigChanges Gateway::review(const Config& next, bool force, const NextTable& made) {
  if (stopping_) throw Problem("the gateway is stopping", "start it again, which reads the config");
  const RoutingTablePtr table = tableOf(next, made);
  if (const auto objection = force ? std::nullopt : deleted_.objectionTo(table->plan(), "reload"))
    throw Problem(*objection);
  return compare(queues_, routes_, links_, config_, plan(), next, *table);
}

Config Gateway::reconfigure(Config next, const NextTable& made) {
  std::swap(config_, next);
  applyConfig(made);
  deleted_.abandon(plan());
  return next;
}

std::function<RoutingTablePtr(const Config&)> Gateway::tableMakerAfter(RoutingTablePtr previous) {
  return [&loop = loop_, adapterOf = adapterOf_, previous = std::move(previous),
          retiring = store_.scan(retiringPrefix), mark = randomSetting(store_, "mark", 1),
          replySecret = randomSetting(store_, "reply_secret", 4)](const Config& config) {
    Plan plan(config);
    for (const auto& [key, value] : retiring) {
      if (const auto link = plan.find(key.substr(retiringPrefix.size()))) plan.retire(*link);
    }
    const RoutingTable::Settings settings{config.gateway, mark, replySecret, config.maxHops};
    auto table = std::make_shared<RoutingTable>(std::move(plan), settings, previous.get());
    Links::nameSubscriptions(loop, adapterOf, *table);
    return table;
  };
}

std::function<Gateway::NextTable(const Config&)> Gateway::tableMaker() {
  return [make = tableMakerAfter(table_), basis = table_](const Config& config) {
    return NextTable{make(config), basis};
  };
}

// A link may have been retired while the table was being made.
RoutingTablePtr Gateway::tableOf(const Config& config, const NextTable& made) {
  return made.basis == table_ ? made.table : tableMakerAfter(table_)(config);
}

void Gateway::useTable() {
  for (const auto& [key, value] : store_.scan(retiringPrefix)) {
    if (!plan().find(key.substr(retiringPrefix.size()))) store_.put(key, std::nullopt);
  }
  intake_.setTable(table_);
  busFeed_.setTable(table_);
  links_.setTable(table_);
}

void Gateway::applyConfig(const NextTable& made) {
  reloading_ = true;
  table_ = tableOf(config_, made);
  store_.setMaxBytes(config_.maxStore);
  routes_.setTable(table_);
  useTable();
  reloading_ = false;
  requestCommit();
  coordinate();
}

bool Gateway::isInStep() const { return std::ranges::all_of(links_.all(), &Link::isInStepOrDown); }

void Gateway::retire(const std::string& link, bool retiring) {
  const auto index = plan().find(link);
  if (!index || index == plan().bus()) {
    std::vector<std::string> names;
    names.reserve(config_.links.size());
    for (const LinkConfig& one : config_.links) names.push_back(one.name);
    throw Problem(fmt::format("the running gateway has no link {}", inQuotes(link)), adviceOn(link, names));
  }
  if (stopping_ || (!retiring && !plan().isRetiring(*index))) return;
  const bool forwarded = std::ranges::any_of(routes_.all(), [&](const Queue* queue) {
    return queue->forwarders > 0 && queue->definition.to == link;
  });
  if (retiring && forwarded) {
    throw Problem(
        fmt::format("subscriptions of the bus send to link \"{}\"", link),
        fmt::format("delete the subscriptions shown by DISPLAY SUB(*) SUBTYPE(ADMIN) WHERE(DESTQMGR EQ '{}')",
                    link));
  }
  const std::set<size_t> before = plan().retiring;
  store_.put(retiringPrefix + link, retiring ? std::optional<std::string>("") : std::nullopt);
  applyConfig({});
  for (size_t at = 0; at < plan().links.size(); ++at) {
    if (plan().isRetiring(at) == before.contains(at)) continue;
    log::info("link \"{}\" is {}", plan().links[at].name, retiring ? "being retired" : "back in use");
  }
  if (plan().isRetiring(*index) != retiring) {
    throw Problem(fmt::format("link \"{}\" stays retired, since its messages go to a retired link", link),
                  "cancel the retirement of that link too; `topicbridge status` names it");
  }
}

std::vector<std::string> Gateway::pause(const std::string& name, bool paused) {
  std::vector<std::string> names;
  for (Queue* queue : backlogs_.named(name)) {
    const QueueDefinition& route = queue->definition;
    if (queue->paused != paused) log::info("route {} is {}", route.name, paused ? "paused" : "resumed");
    routes_.setPaused(*queue, paused);
    names.push_back(route.name);
  }
  links_.adoptQueues();
  busFeed_.adoptQueues();
  requestCommit();
  return names;
}

void Gateway::afterCommit() {
  if (!stopping_) {
    bus_.afterCommit();
    deleted_.sweep(links_);
    sweeper_.afterCommit();
  }
  trimmer_.dropExcess();
  links_.pump();
  coordinate();
}

void Gateway::coordinate() {
  if (!isRunning()) return;
  backlogGuard_.review();
  busFeed_.advance(others_);
  links_.coordinate(others_);
  if (settled_ || !isServing()) return;
  if (!connectedSince_) connectedSince_ = loop_.now();
  const bool replaying = std::ranges::any_of(links_.all(), &Link::isReplaying);
  if (replaying && loop_.now() - *connectedSince_ < replayWait) return;
  settled_ = true;
  announceReady();
}

void Gateway::afterBatch() {
  if (!isRunning()) return;
  busFeed_.advance(others_);
  links_.reviewWaiting(others_);
}

bool Gateway::isServing() {
  return storeError().empty() && std::ranges::all_of(links_.all(), &Link::ready) &&
         !backlogGuard_.holdsAnyone();
}

void Gateway::announceReady() {
  std::vector<std::string> troubles;
  for (const Link& link : links_.all()) {
    const LinkStatus status = link.status();
    if (!status.error.empty())
      troubles.push_back(fmt::format("link \"{}\" is {}: {}", status.name, status.state, status.error));
  }
  if (troubles.empty()) {
    log::info("ready: every link is up and subscribed");
  } else {
    log::info("ready: every link is connected and subscribed, but {}", fmt::join(troubles, "; "));
  }
}

void Gateway::tick() {
  ticker_.start(1s, [this] { tick(); });
  routes_.sampleRates(std::max<Clock::duration>(1s, loop_.now() - std::exchange(tickedAt_, loop_.now())));
  if (routes_.reviewOrder()) {
    links_.adoptQueues();
    busFeed_.adoptQueues();
  }
  tracer_.tick();
  links_.tick();
  busFeed_.tick();
  deleted_.sweep(links_);
  trimmer_.dropExcess();
  bus_.tick();
  // While commits fail, rewritten rows would pile up in memory.
  if (storeError().empty()) queues_.compact(loop_.now() - stragglerAge);
  sweeper_.tick();
  audit_.tick();
  forecast_.sample(loop_.now(), store_.liveBytes(), queues_.bytes());
  store_.tidy();
  coordinate();
}

void Gateway::stop(Task stopped) {
  if (std::exchange(stopping_, true)) return;
  stopped_ = std::move(stopped);
  ticker_.start(stopTimeout, [this] { finishStopping(); });
  links_.close([this] { finishStopping(); });
}

void Gateway::finishStopping() {
  if (!stopped_) return;
  ticker_.cancel();
  queues_.flush();
  if (storeError().empty()) queues_.compact(loop_.now());
  store_.changed(true);
  store_.whenTried(std::exchange(stopped_, nullptr));
}

bool Gateway::ready() { return settled_ && !stopping_ && isServing(); }

Status Gateway::statusOfLinks() {
  Status status{.ready = ready()};
  addLinks(status, plan(), links_);
  return status;
}

Status Gateway::status() {
  Status status{.gateway = name(), .ready = ready(), .counters = counters_, .latency = latency_};
  status.storeBytes = store_.usedBytes();
  status.storeError = store_.failure();
  status.storeFull = status.storeError.empty() && backlogGuard_.holdsAnyone();
  status.storeWarning = backlogGuard_.warning();
  status.storeCapacity = store_.capacity();
  // Sources are held from about here.
  status.storeFullInSeconds = forecast_.secondsUntil(status.storeCapacity / 8 * 7);
  status.historyBytes = store_.usedBytes() - store_.liveBytes();
  status.clients = bus_.clients;
  addRoutes(status, plan(), queues_, routes_, deadLetters_, busFeed_);
  addLinks(status, plan(), links_);
  addBusQueues(status, queues_, bus_.queues);
  status.reloadRefused = reloadRefused_;
  status.uptimeSeconds = std::chrono::floor<std::chrono::seconds>(loop_.now() - startedAt_).count();
  return status;
}

}  // namespace topicbridge
