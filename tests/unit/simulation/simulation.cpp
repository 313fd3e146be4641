#include "tests/unit/simulation/simulation.h"

#include <numeric>

#include "bridge/base/hash.h"
#include "bridge/base/log.h"
#include "bridge/runtime/gateway.h"
#include "tests/support/process.h"
#include "tests/unit/simulation/simulated_broker.h"

namespace topicbridge::simulation {
namespace {

using namespace std::chrono_literals;

// Link d carries no properties, so its echoes are counted instead of marked.
enum LinkName : std::uint8_t { a, b, c, d, linkCount };

// A mapping that reloads rename, limit, narrow, remove and add again. It has the topics under its `root`.
struct Flow {
  std::string root;
  size_t from;
  size_t to;
  bool twoWay = false;
  bool removable = false;
  bool present = true;
  unsigned variant = 0;  // Its bits choose the name, the pattern, the limits and the buffering.
  unsigned removals = 0;
};

// What the ledger knows of one published message. Its body is its index in the ledger.
struct Entry {
  std::string topic;
  size_t origin;
  size_t flow;
  unsigned removals;  // Of its flow, when it was published.
  bool malformed;
  bool owed = false;       // Its source had subscribed when it was published.
  bool required = false;   // Its flow was also still there when the gateway acknowledged it.
  bool mayReturn = false;  // An echo without a marker has come twice, which no gateway can recognise.
  std::array<size_t, linkCount> firstArrival{};  // Counts deliveries; 0 if it has not arrived there.
};

class Simulation {
 public:
  explicit Simulation(std::uint64_t seed) : loop_(seed) {
    for (size_t link = 0; link < linkCount; ++link) {
      brokers_.emplace_back(
          loop_, SimulatedBroker::Events{[this, link](const Publication& copy) { delivered(link, copy); },
                                         [this](const Publication& one) { acknowledged(one); },
                                         [this, link](const Publication& one) {
                                           if (link == d && one.fromGateway)
                                             entryOf(one.body).mayReturn = true;
                                         }});
    }
  }

  Report run(size_t steps) {
    start();
    runUntil([this] { return gateway_->ready(); });
    for (; steps > 0 && report_.violations.empty(); --steps) {
      step();
      const auto until = loop_.now() + loop_.jitter(loop_.below(10) == 0 ? 3s : 60ms);
      while (loop_.now() < until) loop_.runOne(until - loop_.now());
      const auto links = gateway_->status().links;
      report_.holds += std::ranges::count(links, "held", &LinkStatus::state) > 0 ? 1 : 0;
    }
    if (report_.violations.empty()) {
      recover();
      judge();
    }
    crash();
    return report_;
  }

 private:
  static std::string nameOf(size_t link) { return {static_cast<char>('a' + link)}; }
  Entry& entryOf(const std::string& body) { return ledger_.at(std::stoul(body)); }
  template <typename Range>
  auto& pick(Range& range) {
    return range[loop_.below(range.size())];
  }

  [[nodiscard]] Config config() const {
    Config config;
    for (size_t link = 0; link < linkCount; ++link) {
      config.links.push_back({.name = nameOf(link),
                              .capabilities = {.protocol = "simulated", .properties = link != d},
                              .digest = linkVersions_.at(link)});
    }
    // Indexes of links and routes then differ from one table to the next.
    std::ranges::rotate(config.links, config.links.begin() + static_cast<int>(rotation_));
    const auto indexOf = [this](size_t link) { return (link + linkCount - rotation_) % linkCount; };
    for (const Flow& flow : flows_) {
      if (!flow.present) continue;
      const Pattern pattern =
          Pattern::parse(flow.root + ((flow.variant & 2U) != 0 ? "/+" : "/#"), Syntax::mq);
      config.mappings.push_back(
          {.name = fmt::format("{}-{}{}", flow.root, nameOf(flow.to), flow.variant & 1U),
           .from = indexOf(flow.from),
           .to = indexOf(flow.to),
           .renaming = {pattern, pattern},
           .bidirectional = flow.twoWay,
           .unbuffered = (flow.variant & 24U) == 24U,
           .limits = {.maxDepth = (flow.variant & 4U) != 0 ? 4 : unlimited,
                      .maxRate = {(flow.variant & 96U) == 96U ? 10.0 : 0.0},
                      .keep = std::chrono::seconds((flow.variant & 3U) == 1U ? 0 : 8)}});
    }
    return config;
  }

  void crash() {
    gateway_.reset();
    folder_.reset();
    loop_.dropTasks();
  }

  void start() {
    crash();
    gateway_.emplace(loop_, folder_.emplace(directory_.path()), config(),
                     [this](const LinkConfig& link) { return brokers_.at(link.name[0] - 'a').adapter(); });
  }

  bool runUntil(const std::function<bool()>& condition) {
    for (const auto deadline = loop_.now() + 10min; !condition(); loop_.runOne(1s)) {
      if (loop_.now() > deadline) return false;
    }
    return true;
  }

  void step() {
    for (size_t count = loop_.below(6); count > 0; --count) publish();
    SimulatedBroker& broker = pick(brokers_);
    const std::uint64_t choice = loop_.below(100);
    if (choice < 25) {
      reload();
    } else if (choice < 35) {
      ++report_.outages;
      broker.setOnline(false);
      broker.setOnline(choice < 32);
    } else if (choice < 55) {
      broker.setOnline(true);
    } else if (choice < 60) {
      broker.refusedTopics.insert(randomTopic(pick(flows_)));
    } else if (choice < 70) {
      broker.refusedTopics.clear();
    } else if (choice < 92) {
      const auto routes = gateway_->status().routes;
      gateway_->pause(pick(routes).name, choice < 73);
    } else if (choice < 98) {
      ++report_.crashes;
      start();
    } else {
      bool stopped = false;
      gateway_->stop([&] { stopped = true; });
      if (!runUntil([&] { return stopped; }))
        report_.violations.emplace_back("stuck: the gateway does not stop");
      start();
    }
  }

  void reload() {
    ++report_.reloads;
    Flow& flow = pick(flows_);
    flow.variant = static_cast<unsigned>(loop_.below(128));
    if (flow.removable && loop_.below(2) == 0) {
      flow.present = !flow.present;
      ++flow.removals;
    }
    if (loop_.below(4) == 0) ++pick(linkVersions_);
    rotation_ = loop_.below(linkCount);
    gateway_->reconfigure(config());
  }

  std::string randomTopic(const Flow& flow) { return fmt::format("{}/{}", flow.root, loop_.below(2)); }

  void publish() {
    // The last flow only continues the first.
    const size_t index = loop_.below(flows_.size() - 1);
    const Flow& flow = flows_[index];
    const size_t origin = flow.twoWay && loop_.below(2) == 0 ? flow.to : flow.from;
    Entry entry{randomTopic(flow), origin, index, flow.removals, loop_.below(50) == 0};
    std::string body = std::to_string(ledger_.size());
    if (entry.malformed) body += SimulatedBroker::malformedSign;
    const bool taken = brokers_[origin].publish({entry.topic, body});
    if (!taken && !flow.removable) violate("lost, for want of a subscription", ledger_.size(), entry);
    entry.owed = taken && flow.present;
    ledger_.push_back(entry);
  }

  void acknowledged(const Publication& publication) {
    Entry& entry = entryOf(publication.body);
    if (!publication.fromGateway)
      entry.required = entry.owed && flows_[entry.flow].removals == entry.removals;
  }

  void delivered(size_t link, const Publication& copy) {
    Entry& entry = entryOf(copy.body);
    if (link == entry.origin && !entry.mayReturn) violate("looped", std::stoul(copy.body), entry);
    if (entry.firstArrival.at(link) == 0) entry.firstArrival.at(link) = ++deliveries_;
    report_.digest = hashOf(copy.body, report_.digest + loop_.now().time_since_epoch().count() + link);
  }

  void violate(const char* what, size_t number, const Entry& entry) {
    report_.violations.push_back(
        fmt::format("{}: message {} on {} from {}", what, number, entry.topic, nameOf(entry.origin)));
  }

  void recover() {
    for (SimulatedBroker& broker : brokers_) {
      broker.setOnline(true);
      broker.refusedTopics.clear();
    }
    for (const RouteStatus& route : gateway_->status().routes) gateway_->pause(route.name, false);
    const auto isEmpty = [](const SimulatedBroker& broker) { return broker.session.empty(); };
    if (!runUntil([&] {
          return gateway_->ready() && std::ranges::all_of(brokers_, isEmpty) &&
                 gateway_->status().queued == 0;
        }))
      report_.violations.emplace_back("stuck: messages still wait, ten minutes after the last fault");
    bool stored = false;
    gateway_->requestCommit();
    gateway_->whenStored([&] { stored = true; });
    runUntil([&] { return stored; });
  }

  void judge() {
    std::set<size_t> deadLetters;
    for (auto walk = gateway_->deadLetters().begin({}); !walk.done;) {
      gateway_->deadLetters().step(walk, [&](const DeadLetterBrowser::Letter& letter) {
        const Stored stored(letter.item.message(), letter.item.copy());
        deadLetters.insert(std::stoul(std::string(stored.message.body.value_or(""))));
        return true;
      });
    }
    std::map<std::tuple<std::string, size_t, size_t>, size_t> lastArrival;
    for (size_t number = 0; number < ledger_.size(); ++number) {
      const Entry& entry = ledger_[number];
      if (deadLetters.contains(number) && !entry.malformed) violate("dead-lettered", number, entry);
      if (entry.required && entry.malformed && !deadLetters.contains(number)) violate("lost", number, entry);
      for (const Flow& flow : flows_) {
        if (!entry.required || entry.malformed || flow.root != flows_[entry.flow].root) continue;
        ++report_.required;
        const size_t target = entry.origin == flow.to ? flow.from : flow.to;
        const size_t arrival = entry.firstArrival.at(target);
        if (arrival == 0) {
          violate("lost", number, entry);
        } else if (std::exchange(lastArrival[{entry.topic, entry.origin, target}], arrival) > arrival) {
          violate("reordered", number, entry);
        }
      }
    }
    const Status status = gateway_->status();
    const Counters& counted = status.counters;
    if (counted.recovered + counted.received + counted.extraCopies !=
        std::accumulate(counted.dropped.begin(), counted.dropped.end(),
                        counted.delivered + status.queued + counted.deadLettered))
      report_.violations.emplace_back("lost: the counters do not add up");
  }

  SimulatedLoop loop_;
  std::vector<Flow> flows_{{"chain", a, b},
                           {"both", a, b, true},
                           {"unmarked", c, d, true},
                           {"spare", b, c, false, true},
                           {"other", a, d, false, true},
                           {"chain", b, c}};
  std::array<std::uint64_t, linkCount> linkVersions_{};
  size_t rotation_ = 0;
  std::deque<SimulatedBroker> brokers_;
  std::vector<Entry> ledger_;
  size_t deliveries_ = 0;
  Report report_;
  test::TempDir directory_;
  std::optional<DataFolder> folder_;
  std::optional<Gateway> gateway_;
};

}  // namespace

Report simulate(std::uint64_t seed, size_t steps) {
  log::configure("simulation", "error", false);
  return Simulation(seed).run(steps);
}

}  // namespace topicbridge::simulation
