#include "bridge/bus/subscriptions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "bridge/base/hash.h"
#include "bridge/base/log.h"
#include "bridge/bus/catalog.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

// Stands in for a mapping's name. No real one can have brackets.

bool sameTopics(const Definition& left, const Definition& right) {
  return std::ranges::all_of(std::array{"TOPICOBJ", "TOPICSTR", "WSCHEMA"},
                             [&](const char* attribute) { return left[attribute] == right[attribute]; });
}

}  // namespace

Subscriptions::Subscriptions(const RoutingTablePtr& table, Queues& queues, const Topics& topics,
                             LocalQueues& localQueues)
    : table_(table),
      gateway_(table->settings().gateway),
      queues_(queues),
      topics_(topics),
      localQueues_(localQueues) {
  for (Definition& definition : catalog::load(queues.store(), ObjectType::subscription)) {
    if (isBuiltIn(definition)) {
      defaults_ = std::move(definition);
      continue;
    }
    const Subscription& placed = place(Subscription(std::move(definition)));
    if (placed.forwarding == nullptr || table_->plan().find(placed.forwarding->definition.to)) continue;
    log::warning(
        "subscription {} sends to link \"{}\", which is not declared; its copies become dead letters",
        inQuotes(placed.name()), placed.definition["DESTQMGR"]);
  }
}

Subscription* Subscriptions::define(Definition definition) {
  if (isBuiltIn(definition)) {
    defaults_ = std::move(definition);
    catalog::save(queues_.store(), defaults_);
    return nullptr;
  }
  Subscription* const old = find(definition.name);
  if (old == nullptr) catalog::requireRoom(byName_.size(), "subscriptions");
  if (old != nullptr && (!old->durable || definition["api"].empty()) && old->madeByItsUser())
    requireUnused(*old);
  const bool isNew = old == nullptr || !sameTopics(old->definition, definition);
  keepOrSetTopics(definition, isNew ? nullptr : old);
  definition.set("id", old == nullptr ? upperCase(hex(randomNumber())) : old->definition["id"]);
  if (old != nullptr && old->definition["EXPIRY"] == definition["EXPIRY"]) {
    definition.set("expires", old->definition["expires"]);
  } else {
    const std::uint64_t expires = queues_.clock().wallClockMs() + (100 * definition.number("EXPIRY"));
    definition.set("expires", definition["EXPIRY"] == "UNLIMITED" ? "" : std::to_string(expires));
  }
  resolveLink(definition);
  if (definition["DESTQMGR"].empty()) resolveQueue(definition, old);
  Subscription subscription(std::move(definition));
  if (isNew) requireAllowed(subscription);

  // Nothing is refused from here on, unless there are too many queues.
  if (subscription.managed() && localQueues_.find(subscription.destination) == nullptr)
    localQueues_.define(unlimitedQueue(subscription.destination));
  if (old != nullptr) {
    subscription.messages = old->messages;
    subscription.lastMessageAt = old->lastMessageAt;
    unplace(*old);
  }
  catalog::save(queues_.store(), subscription.definition);
  Subscription& placed = place(std::move(subscription));
  return isNew ? &placed : nullptr;
}

// The topic object's string and the WILDCARD(BLOCK) topics count as of the subscription's creation.
void Subscriptions::keepOrSetTopics(Definition& definition, const Subscription* old) const {
  if (old != nullptr) {
    for (const char* attribute : {"root", "blocked"}) definition.set(attribute, old->definition[attribute]);
    return;
  }
  const std::string_view name = definition["TOPICOBJ"];
  const Definition* const object = topics_.find(name);
  if (!name.empty() && object == nullptr) {
    throw Refusal(Reason::unknownObject, fmt::format("there is no topic object {}", name),
                  "define it first, or give the whole topic in TOPICSTR");
  }
  definition.set("root", object == nullptr ? "" : (*object)["TOPICSTR"]);
  const TopicFilter filter(definition["root"], definition["TOPICSTR"], definition["WSCHEMA"] == "CHAR");
  definition.set("blocked", fmt::to_string(fmt::join(topics_.blockedFor(filter.pattern), "\n")));
}

// Sets DESTQMGR to the link's name as the config spells it, or clears it if it means this gateway.
void Subscriptions::resolveLink(Definition& definition) const {
  const std::string given(definition["DESTQMGR"]);
  definition.set("DESTQMGR", "");
  if (given.empty() || given == gateway_) return;
  auto link = std::ranges::find(table_->plan().links, given, &LinkConfig::name);
  if (link == table_->plan().links.end()) {
    if (upperCase(given) == upperCase(gateway_)) return;
    link = std::ranges::find(table_->plan().links, upperCase(given),
                             [](const auto& one) { return upperCase(one.name); });
  }
  if (link == table_->plan().links.end()) {
    throw Refusal(
        Reason::unknownRemote,
        fmt::format("DESTQMGR {} is neither a link nor this gateway, {}", inQuotes(given), gateway_),
        "declare a link of that name, or leave DESTQMGR out for a local queue");
  }
  if (link->name == busName) return;
  std::string fault = link->capabilities.fixedAddressFault(definition["DEST"]);
  if (table_->plan().isRetiring(link - table_->plan().links.begin()))
    fault = fmt::format("link {} is retired", link->name);
  if (definition["DESTCLAS"] == "MANAGED") fault = "a managed queue cannot be on a link";
  if (!fault.empty())
    throw Refusal(Reason::invalidDestination, fault, "give DEST, a queue or topic of that link");
  definition.set("DESTQMGR", link->name);
}

void Subscriptions::resolveQueue(Definition& definition, const Subscription* old) const {
  const std::string_view given = definition["DEST"];
  if (definition["DESTCLAS"] == "MANAGED") {
    // A dump names the queue, so that its consumers and authority records find it again.
    const LocalQueue* const queue = localQueues_.find(given);
    const bool free = given.starts_with(managedPrefix) && objectNameFault(given).empty() &&
                      (isDurableQueue(given) || !definition["api"].empty()) &&
                      (queue == nullptr || (queue->storage != nullptr && queue->subscriptions == 0));
    if (old != nullptr && old->managed()) {
      definition.set("DEST", old->destination);
    } else if (!free) {
      definition.set("DEST", fmt::format("{}DURABLE.{}", managedPrefix, definition["id"]));
    }
  } else if (given.empty()) {
    throw Refusal(Reason::unknownObject, "the subscription has no queue",
                  "give DEST(queue) or DESTCLAS(MANAGED)");
  } else if (!isDurableQueue(given)) {
    throw Refusal(Reason::invalidDestination,
                  fmt::format("{} is temporary, and ends with its application's connection", given),
                  "name a queue that was made with DEFINE QLOCAL");
  } else if (localQueues_.resolve(given).base == nullptr) {
    throw Refusal(Reason::invalidDestination,
                  fmt::format("{} is an alias of a topic, which could loop", given),
                  "give a local queue, or an alias of one");
  } else if (!isDurableQueue(localQueues_.resolve(given).base->name())) {
    throw Refusal(
        Reason::invalidDestination,
        fmt::format("{} is an alias of a temporary queue, which ends with its application's connection",
                    given),
        "name a queue that was made with DEFINE QLOCAL");
  }
}

void Subscriptions::requireAllowed(const Subscription& subscription) const {
  const std::string root = rootOf(subscription.filter.pattern).value_or("");
  for (const auto& [attribute, allowed, reason] :
       {std::tuple{"SUB", "ENABLED", Reason::subscribeInhibited},
        std::tuple{"DURSUB", "YES", Reason::durabilityNotAllowed}}) {
    const Definition& source = topics_.sourceOf(root, attribute);
    if (source[attribute] == allowed || (reason == Reason::durabilityNotAllowed && !subscription.durable))
      continue;
    throw Refusal(reason,
                  fmt::format("topic object {} has {}({})", source.name, attribute, source[attribute]),
                  fmt::format("ALTER TOPIC('{}') {}({})", source.name, attribute, allowed));
  }
}

Subscription& Subscriptions::place(Subscription subscription) {
  std::string name = subscription.name();
  Subscription& placed = byName_.emplace(std::move(name), std::move(subscription)).first->second;
  placed.treeId = ++lastId_;
  byId_[placed.treeId] = &placed;
  tree_.add(placed.filter.pattern, placed.treeId);
  if (placed.expiresAt != INT64_MAX) expiring_.emplace(placed.expiresAt, placed.name());
  ++countOfUser_[placed.user];

  const std::string link(placed.definition["DESTQMGR"]);
  if (link.empty()) {
    LocalQueue& queue = *localQueues_.find(placed.destination);
    ++queue.subscriptions;
    if (placed.managed()) queue.owner = placed.user;
    return placed;
  }
  const std::string bus(busName);
  placed.forwarding =
      &queues_.open({fmt::format("{}:{}>{}", forwardingName, bus, link), forwardingName, bus, link});
  if (placed.forwarding->forwarders++ == 0 && onForwarding) onForwarding(*placed.forwarding);
  return placed;
}

void Subscriptions::unplace(Subscription& subscription) {
  tree_.remove(subscription.filter.pattern, subscription.treeId);
  byId_.erase(subscription.treeId);
  expiring_.erase({subscription.expiresAt, subscription.name()});
  --countOfUser_[subscription.user];
  if (subscription.forwarding != nullptr) {
    --subscription.forwarding->forwarders;
  } else {
    LocalQueue& queue = *localQueues_.find(subscription.destination);
    --queue.subscriptions;
    if (subscription.managed()) queue.owner.clear();
  }
  byName_.erase(std::string(subscription.name()));
}

void Subscriptions::requireUnused(const Subscription& subscription) const {
  if (!subscription.managed() || !localQueues_.find(subscription.destination)->inUse()) return;
  throw Refusal(Reason::subscriptionInUse,
                fmt::format("subscription {} has a consumer, or messages that are not committed",
                            inQuotes(subscription.name())),
                "close its consumers, and end their transactions");
}

void Subscriptions::remove(Subscription& subscription) {
  requireUnused(subscription);
  LocalQueue* const queue = subscription.managed() ? localQueues_.find(subscription.destination) : nullptr;
  catalog::erase(queues_.store(), subscription.definition);
  unplace(subscription);
  if (queue != nullptr && queue->subscriptions == 0) localQueues_.remove(*queue, true);
}

size_t Subscriptions::countOf(const std::string& user) const {
  const auto found = countOfUser_.find(user);
  return found == countOfUser_.end() ? 0 : found->second;
}

const std::vector<Subscription*>& Subscriptions::match(std::string_view topic) {
  matchedIds_.clear();
  matched_.clear();
  tree_.match(topic, matchedIds_);
  std::ranges::sort(matchedIds_);
  for (const TopicTree::Id id : matchedIds_) {
    Subscription* const subscription = byId_.at(id);
    const auto& characters = subscription->filter.characters;
    if (!characters || characters->matches(topic)) matched_.push_back(subscription);
  }
  return matched_;
}

bool Subscriptions::expire() {
  const std::vector due(expiring_.begin(), expiring_.lower_bound({queues_.clock().wallClockMs(), ""}));
  for (const auto& [time, name] : due) {
    Subscription& subscription = *find(name);
    if (subscription.managed() && localQueues_.find(subscription.destination)->inUse()) continue;
    log::info("subscription {} has reached its EXPIRY", inQuotes(name));
    remove(subscription);
  }
  return !due.empty();
}

}  // namespace topicbridge
