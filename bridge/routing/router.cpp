#include "bridge/routing/router.h"

#include <fmt/format.h>

#include <algorithm>

#include "bridge/message/edits.h"
#include "bridge/message/formats/jms.h"
#include "bridge/message/selection.h"
#include "bridge/routing/shaper.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

// The one topic that a pattern without + names when each # is left out.
std::optional<std::string> fixedPartOf(const Pattern& pattern) {
  std::vector<Level> levels = pattern.levels();
  std::erase(levels, Level::many());
  const Pattern fixed(std::move(levels));
  if (fixed.levels().empty() || !fixed.isLiteral()) return std::nullopt;
  return fixed.text();
}

const Pattern* exclusionOf(const Route& route, std::string_view topic, std::string_view renamed) {
  const std::string_view onFromSide = route.returning ? renamed : topic;
  const auto found =
      std::ranges::find_if(route.exclude, [&](const Pattern& one) { return one.matches(onFromSide); });
  return found == route.exclude.end() ? nullptr : &*found;
}

// Whether a computed address is the one at which the route has read the message. A queue is not a topic of
// its name.
bool leadsToItsSource(const Plan& plan, const Delivery& delivery, std::string_view source) {
  const Route& route = plan.routes[delivery.route];
  return route.shaping.address && delivery.address == source &&
         plan.domainOf[route.from] == plan.domainOf[route.to] &&
         (!plan.links[route.to].capabilities.queues || !route.readAddress.empty());
}

bool limitsReplyTo(const LinkConfig& link) { return static_cast<bool>(link.capabilities.replyToFits); }

}  // namespace

Router::Router(const RoutingTable& table, BusRules* busRules, ReplyAliases* aliases,
               const AddressLimit* addresses)
    : table_(table),
      plan_(table.plan()),
      busRules_(busRules),
      aliases_(std::ranges::any_of(plan_.links, limitsReplyTo) ? aliases : nullptr),
      addresses_(addresses) {
  deliveries_.reserve(maxCopies + 1);
}

std::span<const Delivery> Router::route(const Arrival& arrival, std::vector<Skipped>* skipped) {
  arrival_ = &arrival;
  skipped_ = skipped;
  count_ = 0;
  undecided_.clear();
  if (arrival.isRouted) return {};
  const Place entry{arrival.link, arrival.address, arrival.carriedTopic, std::nullopt};
  if (!arrival.atQueue) followTopic(entry);
  if (arrival.atQueue || !plan_.links[arrival.link].capabilities.queues) followAddress(entry);
  return spread(0);
}

std::span<const Delivery> Router::goOn(size_t link, std::string_view address, std::string_view topic,
                                       std::optional<size_t> after) {
  const size_t first = count_;
  for (const size_t reader : table_.link(link).sameDomain) {
    followAddress({reader, address, topic, after});
  }
  return spread(first);
}

std::span<const Delivery> Router::spread(size_t first) {
  for (size_t next = first; next < count_ && count_ <= maxCopies; ++next) {
    const Delivery& delivery = deliveries_[next];
    if (!delivery.fault.empty() || !delivery.parkedFor.empty()) continue;
    const Route& route = plan_.routes[delivery.route];
    const bool fixed = delivery.fixed;
    for (const size_t link : table_.link(route.to).sameDomain) {
      Place place{link, delivery.address, delivery.topic, next};
      if (!fixed) followTopic(place);
      // A mapping that reads a queue of the bus gets the copy from there.
      if (table_.link(link).addresses.empty() || link == plan_.bus()) continue;
      if (!fixed && plan_.links[link].capabilities.queues) continue;
      if (!fixed && plan_.links[link].capabilities.naming.readsAs(delivery.address, delivery.topic)) {
        place.carriedTopic.reset();
      }
      followAddress(place);
    }
  }
  if (count_ > maxCopies) {
    count_ = 1;
    deliveries_.front().fault = "the mappings would make more than 1000 copies of it";
  }
  return {deliveries_.data(), count_};
}

void Router::followTopic(const Place& place) {
  if (table_.link(place.link).topics.empty()) return;
  const Naming& naming = plan_.links[place.link].capabilities.naming;
  // A carried name counts only if the address is its spelling.
  if (place.carriedTopic) naming.spellInto(*place.carriedTopic, topic_);
  if (place.carriedTopic && topic_ == place.address) {
    topic_ = *place.carriedTopic;
  } else {
    naming.readInto(place.address, topic_);
  }
  table_.match(place.link, topic_, matches_);
  followMatches(topic_, place);
}

void Router::followAddress(const Place& place) {
  const auto& addresses = table_.link(place.link).addresses;
  if (addresses.empty()) return;
  const auto found = addresses.find(place.address);
  if (found == addresses.end()) return;
  if (!place.carriedTopic) {
    followUnnamed(found->second, place);
    return;
  }
  matches_.clear();
  found->second.tree.match(*place.carriedTopic, matches_);
  followMatches(*place.carriedTopic, place);
}

// A message at a fixed address that does not carry its topic takes the first name that a mapping accepts.
void Router::followUnnamed(const AddressReaders& readers, const Place& place) {
  if (place.delivery) present(place.delivery);
  const std::string_view key = (place.delivery ? presented_.key : arrival_->key).value_or("");
  matches_.clear();
  if (!key.empty() && isPlainText(key)) readers.tree.match(key, matches_);
  if (!matches_.empty()) {
    followMatches(key, place);
    return;
  }
  plan_.links[place.link].capabilities.naming.readInto(place.address, topic_);
  if (!topic_.empty() && isPlainText(topic_)) readers.tree.match(topic_, matches_);
  if (!matches_.empty()) {
    followByAddress(place);
    return;
  }
  bool named = false;
  for (const size_t id : readers.routes) {
    const auto topic = fixedPartOf(plan_.routes[id].renaming.from());
    if (topic) follow(id, *topic, place);
    named = named || topic;
  }
  const size_t first = readers.routes.front();
  if (named || !isAllowed(first, place) || count_ > maxCopies) return;
  draft(first, place).fault =
      "it has no tb_topic, and neither its key nor its address matches the mapping's topic";
  ++count_;
}

// The address is in topic_, and the routes that match it in matches_. It never fills a wildcard that a route
// puts into another name: "commands" is no device in devices/+/cmd.
void Router::followByAddress(const Place& place) {
  std::ranges::sort(matches_);
  for (const size_t id : matches_) {
    const Renaming& renaming = plan_.routes[id].renaming;
    if (renaming.from() == renaming.to() && !plan_.routes[id].shaping.usesWildcards) {
      follow(id, topic_, place);
    } else if (const auto topic = fixedPartOf(renaming.from())) {
      follow(id, *topic, place);
    } else {
      Place nameless = place;
      nameless.fault =
          "it has no tb_topic, and no key that matches the mapping's topic, so nothing fills the wildcards "
          "of the new name; give the message a key that matches";
      follow(id, topic_, nameless);
    }
  }
}

void Router::followMatches(std::string_view topic, const Place& place) {
  if (matches_.size() > 1) std::ranges::sort(matches_);
  for (const size_t id : matches_) follow(id, topic, place);
}

Delivery& Router::draft(size_t id, const Place& place) {
  if (count_ == deliveries_.size()) deliveries_.emplace_back();
  Delivery& delivery = deliveries_[count_];
  delivery.route = id;
  delivery.after = place.delivery;
  delivery.topic.clear();
  delivery.address.clear();
  delivery.replyTo.reset();
  delivery.fixed = !plan_.routes[id].writeAddress.empty();
  delivery.types.clear();
  delivery.edits.clear();
  delivery.values.clear();
  if (place.delivery) {
    delivery.types += deliveries_[*place.delivery].types;
    delivery.edits += deliveries_[*place.delivery].edits;
    delivery.values += deliveries_[*place.delivery].values;
  }
  delivery.fault.clear();
  delivery.parkedFor.clear();
  return delivery;
}

void Router::follow(size_t id, std::string_view topic, const Place& place) {
  const Route& route = plan_.routes[id];
  const LinkConfig& target = plan_.links[route.to];
  if (count_ > maxCopies || !isAllowed(id, place)) return;
  if (isOnPath(plan_.domainOf[route.to], place.delivery) && !mayStay(route, place)) {
    // That a two-way mapping does not send a copy straight back goes without saying.
    if (skipped_ == nullptr) return;
    if (place.delivery && plan_.routes[deliveries_[*place.delivery].route].mapping == route.mapping) return;
    skip(id, [&] { return fmt::format("it would loop: the message has been in {} already", target.name); });
    return;
  }

  if (route.from == plan_.bus() && route.readAddress.empty() && busRules_ != nullptr &&
      busRules_->hides(route.renaming.from(), topic)) {
    return;
  }

  Delivery& delivery = draft(id, place);
  route.renaming.applyInto(topic, delivery.topic);
  if (aliases_ != nullptr && !route.shaping.topic) expandAlias(delivery);
  if (const Pattern* const excluded = exclusionOf(route, topic, delivery.topic)) {
    skip(id, [&] { return "excluded by " + excluded->text(); });
    return;
  }
  const bool isShaped = route.shaping.computesPlace() || route.shaping.editsMessage();
  if (!arrival_->fault.empty()) {
    delivery.fault = arrival_->fault;
  } else if ((isShaped || !route.selector.empty() || !route.types.empty()) && !selects(id, delivery)) {
    return;
  }
  if (delivery.topic.empty()) delivery.fault = "renaming leaves it without a topic";
  if (place.fault.empty()) {
    address(delivery);
  } else {
    delivery.fault = place.fault;
    delivery.topic.clear();
  }
  if (!delivery.values.empty() && !delivery.fixed && !route.shaping.topic && delivery.fault.empty())
    delivery.fault = faultOfValues(delivery.values, delivery.topic, target.capabilities.naming);
  const bool isFilled = !isShaped || shape(topic, delivery);
  if (leadsToItsSource(plan_, delivery, place.address)) {
    skip(id, [&] { return fmt::format("it would loop: the message has come from {}", delivery.address); });
    return;
  }
  if (route.to == plan_.bus() && busRules_ != nullptr && delivery.fault.empty()) busRules_->admit(delivery);
  if (isDuplicate(delivery, isFilled)) return;
  if (!route.shaping.changes(Header::replyTo)) delivery.replyTo = replyToOf(id, place);
  ++count_;
}

bool Router::isDuplicate(const Delivery& delivery, bool mayHaveTwin) {
  const std::string& target = plan_.links[plan_.routes[delivery.route].to].name;
  if (const Delivery* twin = mayHaveTwin ? twinOf(delivery) : nullptr) {
    skip(delivery.route, [&] {
      return fmt::format("duplicate: mapping {} already delivers {} to {}", plan_.routes[twin->route].mapping,
                         delivery.topic, target);
    });
    return true;
  }
  if (arrival_->isRepeat == nullptr || !(*arrival_->isRepeat)(delivery)) return false;
  skip(delivery.route, [&] {
    return fmt::format("duplicate: {} has already been sent this tb_id on {}", target, delivery.topic);
  });
  return true;
}

// Call after selects(). Returns false for a dead letter, which has no address and none of this route's edits,
// so that a retry shapes it afresh.
bool Router::shape(std::string_view topic, Delivery& delivery) {
  const Route& route = plan_.routes[delivery.route];
  const Shaping& shaping = route.shaping;
  const Capabilities& target = plan_.links[route.to].capabilities;
  const size_t inherited = delivery.edits.size();
  try {
    if (!delivery.fault.empty()) throw Problem(delivery.fault, "");
    Shaper shaper(presented_, topic, arrival_->id, json());
    if (shaping.topic) {
      delivery.values = shaper.fillTopic(
          *shaping.topic, delivery.fixed ? plan_.links.back().capabilities.naming : target.naming,
          delivery.topic);
      if (!delivery.fixed) target.naming.spellInto(delivery.topic, delivery.address);
    }
    if (shaping.address) shaper.fillAddress(*shaping.address, target, delivery.address);
    shaper.addEdits(shaping, target.naming, delivery.edits);
    if (shaping.maxAddresses && addresses_ != nullptr && !addresses_->admits(route, delivery.address)) {
      throw Problem(fmt::format("{} would be one address too many, since `max_addresses` is {}",
                                inQuotes(delivery.address), *shaping.maxAddresses),
                    "");
    }
  } catch (const Problem& problem) {
    delivery.fault = problem.what();
    delivery.edits.resize(inherited);
    delivery.address.clear();
    if (shaping.topic) delivery.topic = topic;
    return false;
  }
  if (shaping.changes(Header::replyTo)) {
    Message edited;
    applyEdits(delivery.edits, edited);
    delivery.replyTo = edited.replyTo;
  }
  return true;
}

void Router::address(Delivery& delivery) const {
  const Route& route = plan_.routes[delivery.route];
  const auto& replyTopics = table_.replyTopics();
  const bool mayBeReply = replyTopics && !route.shaping.topic;
  if (!route.writeAddress.empty()) {
    delivery.address = route.writeAddress;
  } else if (auto requester =
                 mayBeReply ? replyTopics->destinationOf(route.to, delivery.topic) : std::nullopt) {
    delivery.address = std::move(*requester);
    delivery.fixed = true;
  } else {
    plan_.links[route.to].capabilities.naming.spellInto(delivery.topic, delivery.address);
  }
}

std::optional<std::string> Router::replyToOf(size_t id, const Place& place) const {
  std::optional<std::string_view> replyTo = arrival_->replyTo;
  if (place.delivery) replyTo = deliveries_[*place.delivery].replyTo;
  if (!replyTo) return std::nullopt;
  // A queue's name is no topic, though a wildcard would match it.
  if (jms::queueIn(*replyTo)) return std::string(*replyTo);
  const auto& replyTopics = table_.replyTopics();
  const auto standIn = replyTopics && !place.delivery ? replyTopics->topicFor(id, *replyTo) : std::nullopt;
  if (standIn) replyTo = *standIn;
  std::string renamed = renameReplyTo(id, *replyTo);
  const auto& fits = plan_.links[plan_.routes[id].to].capabilities.replyToFits;
  if (!fits || fits(renamed)) return renamed;
  return shortenReplyTo(id, *replyTo).value_or(renamed);
}

// Gives nothing unless the long topic leads back too, so that an alias opens no way that the mappings lack.
std::optional<std::string> Router::shortenReplyTo(size_t id, std::string_view replyTo) const {
  const auto& replyTopics = table_.replyTopics();
  if (aliases_ == nullptr || !replyTopics || routesBringingBack(id, replyTo).empty()) return std::nullopt;
  const auto alias = replyTopics->aliasFor(id, replyTo);
  if (!alias) return std::nullopt;
  std::string renamed = renameReplyTo(id, alias->topic);
  if (!plan_.links[plan_.routes[id].to].capabilities.replyToFits(renamed)) return std::nullopt;
  aliases_->remember(alias->level, replyTo);
  return renamed;
}

void Router::expandAlias(Delivery& delivery) const {
  const auto& replyTopics = table_.replyTopics();
  if (!replyTopics) return;
  if (auto topic = replyTopics->topicBehind(plan_.routes[delivery.route].to, delivery.topic, *aliases_))
    delivery.topic = std::move(*topic);
}

void Router::present(std::optional<size_t> delivery) {
  presented_ = arrival_->message == nullptr ? blank_ : *arrival_->message;
  presented_.key = arrival_->key;
  if (!delivery) return;
  const Delivery& before = deliveries_[*delivery];
  applyEdits(before.edits, presented_);
  presented_.replyTo = before.replyTo;
  if (!presented_.key && before.fixed && !plan_.links[plan_.routes[before.route].to].capabilities.queues)
    presented_.key = before.topic;
}

// A value that cannot take its type is a fault, since the selector would pass it over in silence. So is a
// body that is too large to parse.
bool Router::selects(size_t id, Delivery& delivery) {
  const Route& route = plan_.routes[id];
  present(delivery.after);
  if (!route.types.empty()) delivery.types.append(delivery.types.empty() ? "" : ",").append(route.types);
  if (!delivery.types.empty()) delivery.fault = applyTypes(delivery.types, presented_);
  const std::optional<bool> verdict = evaluate(route.selector, presented_, arrival_->id, &json());
  if (!route.selector.fields().empty() && json().isOverLimit()) delivery.fault = json().fault();
  if (verdict == true || !delivery.fault.empty()) return true;
  if (const auto lack = verdict ? std::nullopt : lackOf(route.selector, json()))
    undecided_.push_back({id, *lack});
  skip(id, [&] { return whyNotSelected(route.selector, verdict, json()); });
  return false;
}

bool Router::isAllowed(size_t id, const Place& place) const {
  return place.delivery || arrival_->onlyRoutes == nullptr ||
         arrival_->onlyRoutes->contains(plan_.routes[id].id);
}

bool Router::isOnPath(size_t domain, std::optional<size_t> delivery) const {
  for (; delivery; delivery = deliveries_[*delivery].after) {
    const Route& route = plan_.routes[deliveries_[*delivery].route];
    if (plan_.domainOf[route.to] == domain || plan_.domainOf[route.from] == domain) return true;
  }
  const auto& covered = arrival_->coveredDomains;
  return domain == plan_.domainOf[arrival_->link] || std::ranges::find(covered, domain) != covered.end();
}

// A copy to a fixed address may stay in its domain, unless it would be made from another such copy.
bool Router::mayStay(const Route& route, const Place& place) const {
  if (route.writeAddress.empty() || route.writeAddress == place.address) return false;
  if (plan_.domainOf[route.from] != plan_.domainOf[route.to]) return false;
  return !place.delivery || plan_.routes[deliveries_[*place.delivery].route].writeAddress.empty();
}

const Delivery* Router::twinOf(const Delivery& delivery) const {
  const size_t domain = plan_.domainOf[plan_.routes[delivery.route].to];
  const bool queuesApart = plan_.links[domain].capabilities.queues;
  for (const Delivery& other : std::span(deliveries_.data(), count_)) {
    if (other.topic == delivery.topic && other.address == delivery.address &&
        other.fault.empty() == delivery.fault.empty() && (other.fixed == delivery.fixed || !queuesApart) &&
        plan_.domainOf[plan_.routes[other.route].to] == domain) {
      return &other;
    }
  }
  return nullptr;
}

std::vector<size_t> Router::routesBringingBack(size_t id, std::string_view replyTo) const {
  const Route& route = plan_.routes[id];
  std::vector<size_t> returns;
  table_.link(plan_.domainOf[route.from]).returns.match(replyTo, returns);
  std::erase_if(returns, [&](size_t back) {
    return plan_.domainOf[plan_.routes[back].from] != plan_.domainOf[route.to];
  });
  return returns;
}

// Prefers the name that some route will turn back into `replyTo`, so that the reply finds its way.
std::string Router::renameReplyTo(size_t id, std::string_view replyTo) const {
  const Route& route = plan_.routes[id];
  const Renaming& own = route.renaming;
  const bool ownApplies = own.from().matches(replyTo);
  std::string renamed = ownApplies ? own.apply(replyTo) : std::string(replyTo);
  if (!ownApplies || !route.twoWay) {
    const std::vector<size_t> returns = routesBringingBack(id, replyTo);
    if (!returns.empty())
      renamed = plan_.routes[std::ranges::min(returns)].renaming.reversed().apply(replyTo);
  }
  return renamed.empty() ? std::string(replyTo) : renamed;
}

}  // namespace topicbridge
