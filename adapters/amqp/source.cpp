#include "adapters/amqp/source.h"

#include <fmt/format.h>
#include <proton/connection.h>

#include <map>
#include <set>

#include "adapters/amqp/connection.h"
#include "adapters/amqp/receiver.h"
#include "bridge/filters.h"
#include "mappings/text.h"

namespace topicbridge::amqp {
namespace {

using namespace std::chrono_literals;

constexpr auto refusalRetry = 5s;
// An old subscription is taken for empty once two drains, this far apart, have each run dry.
constexpr auto drainPause = 250ms;
// For a broker that does not answer a drain.
constexpr auto drainSilence = 5s;

// A subscription is noted, with its pattern, before the broker hears of it, so that no crash can orphan it.
const std::string subscriptionPrefix = "subscription/";
const std::string clientIdNote = "client_id";

std::string spelt(const Pattern& filter, const Profile& profile, const Naming& naming) {
  std::string address;
  for (const Level& level : filter.levels()) {
    if (&level != filter.levels().data()) address += profile.separator;
    if (level.kind == Level::Kind::literal) {
      address += naming.spell(level.text);
    } else {
      address += level.kind == Level::Kind::one ? profile.oneLevel : profile.anyLevels;
    }
  }
  return address;
}

class AmqpSource : public Source, private Connection {
 public:
  AmqpSource(const LinkContext& context, Observer& observer, Inlet& inlet)
      : Connection(context),
        observer_(observer),
        inlet_(inlet),
        decoder_(profile(), naming()),
        timer_(context.loop) {
    std::vector<Pattern> patterns;
    for (const size_t id : context.plan.routesFrom(context.link)) {
      const Route& route = context.plan.routes[id];
      if (route.readAddress.empty()) {
        patterns.push_back(asSpelt(route.renaming.from()));
      } else {
        feeds_[{true, route.readAddress}];
      }
    }
    std::vector<Pattern> filters;
    for (const std::string& text : filtersFor(patterns, "")) {
      const Pattern& filter = filters.emplace_back(Pattern::parse(text, Syntax::mq));
      feeds_[{false, spelt(filter, profile(), naming())}].filter = text;
    }
    auto notes = inlet.recall();
    for (const auto& [key, text] : notes) {
      const Node node{false, key.substr(std::min(key.size(), subscriptionPrefix.size()))};
      if (!key.starts_with(subscriptionPrefix) || feeds_.contains(node)) continue;
      const Pattern old = Pattern::parse(text, Syntax::mq);
      const bool stillRead =
          std::ranges::any_of(filters, [&](const Pattern& filter) { return filter.overlaps(old); });
      feeds_[node].role = stillRead ? Role::draining : Role::ending;
    }
    chooseClientId(notes[clientIdNote]);
  }

  void connect() override {
    inlet_.remember(clientIdNote, ownId_);
    for (const auto& [node, feed] : feeds_) {
      if (!feed.filter.empty()) inlet_.remember(subscriptionPrefix + node.address, feed.filter);
    }
    inlet_.whenStored([this] {
      if (!closing_) dial(ownId_);
    });
  }

  void heldChanged() override { flush(); }

  // What has been handed over is acknowledged first, so that a clean stop repeats nothing.
  void close(Task closed) override {
    closing_ = true;
    closed_ = std::move(closed);
    inlet_.whenStored([this] {
      for (auto& [node, feed] : feeds_) {
        if (session() != nullptr && feed.receiver && !feed.leaving) pn_link_detach(feed.receiver->link());
      }
      hangUp();
    });
  }

 private:
  // A changed pattern is a new subscription. The old one is emptied, and removed, before the new one is read.
  enum class Role : std::uint8_t { wanted, draining, ending };
  struct Feed {
    Role role = Role::wanted;
    std::string filter;  // Of a subscription that is wanted.
    std::shared_ptr<Receiver> receiver;
    bool leaving = false;       // Its link is being closed or detached.
    Clock::time_point retryAt;  // Without a receiver; else when to drain again.
    bool refused = false;
    bool drainAsked = false;
    size_t drained = 0;
    int dryDrains = 0;
  };

  [[nodiscard]] const Naming& naming() const { return context().config().capabilities.naming; }

  // Two patterns that differ may be spelt alike, and must not each have a subscription.
  [[nodiscard]] Pattern asSpelt(const Pattern& pattern) const {
    std::vector<Level> levels = pattern.levels();
    for (Level& level : levels) level.text = naming().spell(level.text);
    return Pattern(std::move(levels));
  }

  // Subscriptions live under the client id, so a default one outlasts a renaming of the gateway.
  void chooseClientId(const std::string& earlier) {
    const std::string& given = context().config().clientId;
    const bool onlyEnds =
        std::ranges::none_of(feeds_, [](const auto& entry) { return entry.second.role == Role::wanted; });
    ownId_ = given.empty() || onlyEnds ? earlier : given;
    if (ownId_.empty()) ownId_ = clientIdOf(profile(), context().defaultClientId(), "");
    if (earlier.empty() || earlier == ownId_) return;
    observer_.notice(
        "client id",
        Notice{Notice::Weight::remark,
               fmt::format(
                   "the client id has changed; the broker may still keep subscriptions and messages for {}",
                   inQuotes(earlier))});
  }

  void connected() override { needsAdvance_ = true; }

  void disconnected(const std::string& cause) override {
    timer_.cancel();
    reportedUp_ = false;
    for (auto& [node, feed] : feeds_) feed = {feed.role, feed.filter};
    if (closed_ && cause.empty()) {
      std::exchange(closed_, nullptr)();
    } else if (!closing_) {
      observer_.down(cause);
    }
  }

  void handle(pn_event_t* event) override {
    const pn_event_type_t type = pn_event_type(event);
    pn_link_t* const link = pn_event_link(event);
    auto* const entry = static_cast<Entry*>(pn_link_get_context(link));
    if (entry == nullptr) return;
    Feed& feed = entry->second;
    if (type == PN_DELIVERY) {
      arrived_.insert(entry->first);
    } else if (type == PN_LINK_REMOTE_CLOSE || type == PN_LINK_REMOTE_DETACH) {
      detached(entry->first, feed, textOf(pn_link_remote_condition(link)));
    }
    needsAdvance_ = needsAdvance_ || type != PN_DELIVERY;
  }

  void detached(const Node& node, Feed& feed, const std::string& error) {
    pn_link_t* const link = feed.receiver->link();
    const bool removed =
        feed.role == Role::ending && ((feed.leaving && error.empty()) || error.starts_with("amqp:not-found"));
    const bool moved = feed.leaving && error.empty();
    pn_link_set_context(link, nullptr);
    // Closing it in answer would remove a subscription that the broker has only detached.
    if (!feed.leaving)
      (pn_link_state(link) & PN_REMOTE_CLOSED) != 0 ? pn_link_close(link) : pn_link_detach(link);
    pn_link_free(link);
    feed = {moved ? Role::ending : feed.role, feed.filter};
    if (removed) {
      inlet_.remember(subscriptionPrefix + node.address, std::nullopt);
      observer_.notice(node.address, std::nullopt);
      feeds_.erase(Node(node));
    } else if (!moved) {
      feed.refused = true;
      feed.retryAt = Clock::now() + refusalRetry;
      observer_.notice(
          node.address,
          Notice{
              feed.role == Role::wanted ? Notice::Weight::unready : Notice::Weight::degraded,
              fmt::format("the broker refused {} {}: {}", node.isQueue ? "the queue" : "the subscription to",
                          inQuotes(node.address), error.empty() ? "it gave no reason" : error)});
    }
  }

  void handled() override {
    if (closing_) return;
    for (auto at = arrived_.begin(); at != arrived_.end() && !inlet_.held();) {
      const auto feed = feeds_.find(*at);
      if (feed != feeds_.end() && feed->second.receiver && !feed->second.leaving) deliver(feed->second);
      at = inlet_.held() ? at : arrived_.erase(at);
    }
    if (!needsAdvance_ && wasHeld_ == inlet_.held()) return;
    wasHeld_ = inlet_.held();
    advance();
  }

  void deliver(Feed& feed) {
    const size_t count = feed.receiver->deliver(decoder_, inlet_);
    if (count == 0) return;
    feed.drained += count;
    feed.retryAt = Clock::now() + drainSilence;
    inlet_.whenStored([this, weak = std::weak_ptr(feed.receiver), count, wanted = feed.role == Role::wanted] {
      const auto receiver = weak.lock();
      if (!receiver || session() == nullptr) return;
      receiver->acknowledge(count);
      if (wanted && flowing_ && !closing_ && !inlet_.held()) receiver->topUp();
      flush();
    });
  }

  // Returns whether the broker has answered the attach.
  bool attach(std::pair<const Node, Feed>& entry, Clock::time_point now) {
    Feed& feed = entry.second;
    if (!feed.receiver && feed.retryAt <= now) {
      feed.receiver =
          std::make_shared<Receiver>(session(), profile(), entry.first, feed.role == Role::ending);
      pn_link_set_context(feed.receiver->link(), &entry);
    }
    if (!feed.receiver || !isAttached(feed.receiver->link())) return false;
    if (std::exchange(feed.refused, false) || !reportedUp_)
      observer_.notice(entry.first.address, std::nullopt);
    return true;
  }

  // Takes each feed a step towards its role.
  void advance() {
    const Clock::time_point now = Clock::now();
    bool subscribed = true;
    bool hasOld = false;
    bool hasWork = false;
    for (auto& entry : feeds_) {
      const Feed& feed = entry.second;
      const bool attached = attach(entry, now);
      if (feed.role == Role::wanted) subscribed = subscribed && (attached || feed.refused);
      hasOld = hasOld || (feed.role != Role::wanted && !feed.refused);
      hasWork = hasWork || feed.role != Role::wanted || !attached;
    }
    // An old subscription stays until every new one exists, so that nothing falls between them.
    const bool complete = std::ranges::all_of(feeds_, [](const auto& entry) {
      return entry.second.role != Role::wanted ||
             (entry.second.receiver && isAttached(entry.second.receiver->link()));
    });
    flowing_ = subscribed && (!hasOld || !complete);
    for (auto& [node, feed] : feeds_) {
      if (!feed.receiver || feed.leaving || !isAttached(feed.receiver->link())) continue;
      if (feed.role == Role::ending) {
        pn_link_close(feed.receiver->link());
        feed.leaving = true;
      } else if (feed.role == Role::draining && subscribed && !inlet_.held()) {
        drain(feed, now, complete);
      } else if (feed.role == Role::wanted && flowing_ && !inlet_.held()) {
        feed.receiver->topUp();
      }
    }
    needsAdvance_ = hasWork;
    if (hasWork) timer_.start(drainPause, [this] { flush(); });
    if (reportedUp_ || !subscribed || !(flowing_ || inlet_.held())) return;
    reportedUp_ = true;
    if (feeds_.empty()) inlet_.remember(clientIdNote, std::nullopt);
    observer_.up(fmt::format("{} as {}", where(), inQuotes(ownId_)));
  }

  static void drain(Feed& feed, Clock::time_point now, bool mayEnd) {
    pn_link_t* const link = feed.receiver->link();
    if (feed.receiver->hasUnacknowledged() || pn_link_queued(link) > 0) return;
    if (feed.drainAsked && (!pn_link_draining(link) || feed.retryAt <= now)) {
      feed.drainAsked = false;
      feed.dryDrains = feed.drained < Receiver::window ? feed.dryDrains + 1 : 0;
      feed.retryAt = now + (feed.dryDrains > 0 ? drainPause : 0ms);
    }
    if (feed.dryDrains >= 2 && mayEnd && !feed.drainAsked) {
      pn_link_detach(link);
      feed.leaving = true;
    } else if (!feed.drainAsked && feed.retryAt <= now) {
      pn_link_drain(link, Receiver::window - pn_link_credit(link));
      feed.drainAsked = true;
      feed.drained = 0;
      feed.retryAt = now + drainSilence;
    }
  }

  using Entry = std::pair<const Node, Feed>;

  Observer& observer_;
  Inlet& inlet_;
  Decoder decoder_;
  std::map<Node, Feed> feeds_;
  std::set<Node> arrived_;
  std::string ownId_;
  bool needsAdvance_ = true;  // Some feed is not yet as its role says, or has had news.
  bool flowing_ = false;      // The wanted feeds get credit.
  bool wasHeld_ = false;
  bool reportedUp_ = false;
  bool closing_ = false;
  Timer timer_;
  Task closed_;
};

}  // namespace

std::unique_ptr<Source> makeSource(const LinkContext& context, Observer& observer, Inlet& inlet) {
  return std::make_unique<AmqpSource>(context, observer, inlet);
}

}  // namespace topicbridge::amqp
