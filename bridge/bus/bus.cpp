#include "bridge/bus/bus.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "bridge/message/formats/jms.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

const std::string replayPrefix = "bus/replay/";
constexpr size_t maxSubscriptionsPerUser = 50'000;

// A line feed separates the two, since no topic contains one.
std::string liveValueKeyOf(std::string_view subscription, std::string_view topic) {
  return fmt::format("bus/heard/{}\n{}", subscription, topic);
}

}  // namespace

Bus::Bus(Loop& loop, const RoutingTablePtr& table, Queues& storage, DeadLetters& deadLetters,
         Counters& counters)
    : topics(storage.store()),
      queues(storage, topics, counters),
      subscriptions(table, storage, topics, queues),
      authority(storage.store(), topics),
      retained(storage.store()),
      parked(storage, topics),
      consumers(loop, storage, queues, authority, deadLetters, counters),
      dispatcher(loop, storage, queues, consumers),
      temporaries(queues, subscriptions),
      fanOut({storage, topics, queues, subscriptions, authority, retained, parked, deadLetters, counters}),
      table_(table),
      storage_(storage),
      counters_(counters) {
  for (const auto& [key, from] : storage.store().scan(replayPrefix))
    replays_[key.substr(replayPrefix.size())] = from;
  fanOut.onLiveValue = std::bind_front(&Bus::recordLiveValue, this);
}

const Definition* Bus::find(ObjectType type, std::string_view name) {
  if (type == ObjectType::topic) return topics.find(name);
  if (type == ObjectType::subscription) {
    if (name == subscriptions.defaults().name) return &subscriptions.defaults();
    const Subscription* const subscription = subscriptions.find(name);
    return subscription == nullptr ? nullptr : &subscription->definition;
  }
  const LocalQueue* const queue = queues.find(name);
  return queue == nullptr || queue->definition.type != type ? nullptr : &queue->definition;
}

void Bus::define(Definition definition) {
  if (definition.type == ObjectType::topic) {
    const std::string topic(definition["TOPICSTR"]);
    const bool isNew = !topic.empty() && topics.at(topic) == nullptr;
    const std::string backlog = isNew ? parked.backlogOfTopic(topic) : "";
    topics.define(std::move(definition));
    if (!backlog.empty()) parked.keepBehind(topic, backlog);
  } else if (definition.type != ObjectType::subscription) {
    if (!isDurableQueue(definition.name) && queues.find(definition.name) == nullptr) {
      throw Refusal(Reason::objectName, fmt::format("{} is reserved for temporary queues", definition.name),
                    "choose another name");
    }
    queues.define(std::move(definition));
  } else if (const Subscription* const added = subscriptions.define(std::move(definition))) {
    startReplay(added->name());
  }
  consumers.recheck();
}

void Bus::remove(ObjectType type, const std::string& name, bool purge) {
  if (isBuiltIn(*find(type, name)))
    throw Refusal(Reason::objectInUse, fmt::format("{} is built in", name),
                  "leave it, or change it with ALTER");
  if (type == ObjectType::topic) {
    topics.remove(name);
  } else if (type == ObjectType::subscription) {
    subscriptions.remove(*subscriptions.find(name));
  } else {
    queues.remove(*queues.find(name), purge);
  }
  consumers.recheck();
}

const Subscription& Bus::subscribe(const std::string& user, const std::string& name, std::string_view topic,
                                   std::string_view selector) {
  Definition definition = ownSubscription(user, name, topic, selector);
  if (const std::string fault = subscriptionNameFault(name); !fault.empty() || isBuiltIn(definition))
    throw Refusal(Reason::objectName, fault.empty() ? "that name is built in" : fault, "choose another name");
  if (!isPlainText(selector))
    throw Refusal(Reason::selectorSyntax, "the selector holds a control character", "write it on one line");
  requireMaySubscribe(user, topic);
  if (const Subscription* const old = subscriptions.find(name)) {
    if (old->user == user && old->filter.text == topic && old->definition["SELECTOR"] == selector)
      return *old;
    throw Refusal(Reason::subscriptionExists,
                  fmt::format("subscription {} exists, with another user, topic or selector", inQuotes(name)),
                  "delete it first, or choose another name");
  }
  addOwnSubscription(std::move(definition));
  return *subscriptions.find(name);
}

void Bus::requireMaySubscribe(const std::string& user, std::string_view topic) const {
  if (!authority.allowsSome(user, TopicFilter("", topic, false).pattern)) {
    throw Refusal(
        Reason::notAuthorized,
        fmt::format("user {} has no SUB authority on any of {}", user, inQuotes(topic)),
        fmt::format("an administrator can grant it: topicbridge setmqaut -t topic -n PROFILE -p {} +sub",
                    user));
  }
}

void Bus::addOwnSubscription(Definition definition) {
  const std::string user(definition["SUBUSER"]);
  if (!isAdministrator(user) && subscriptions.countOf(user) >= maxSubscriptionsPerUser) {
    throw Refusal(Reason::resourceProblem,
                  fmt::format("a user may make at most {} subscriptions", maxSubscriptionsPerUser),
                  "delete some");
  }
  startReplay(subscriptions.define(std::move(definition))->name());
}

void Bus::unsubscribe(const std::string& user, const std::string& name) {
  const Subscription* const found = subscriptions.find(name);
  if (found == nullptr ||
      (authority.roleOf(user) != Role::admin && (found->user != user || !found->madeByItsUser()))) {
    throw Refusal(Reason::noSubscription,
                  fmt::format("this user has made no subscription {}", inQuotes(name)), "check the name");
  }
  remove(ObjectType::subscription, name);
}

bool Bus::knowsTopic(std::string_view topic, bool byName) {
  const auto counts = [&](const Pattern& pattern) { return !byName || rootOf(pattern); };
  const auto has = [&](const Pattern& pattern) { return pattern.matches(topic) && counts(pattern); };
  return topics.at(topic) != nullptr ||
         std::ranges::any_of(subscriptions.match(topic),
                             [&](const Subscription* one) { return counts(one->filter.pattern); }) ||
         std::ranges::any_of(table_->plan().routes, [&](const Route& route) {
           return (route.from == table_->plan().bus() && route.readAddress.empty() &&
                   has(route.renaming.from())) ||
                  (byName && route.to == table_->plan().bus() && route.writeAddress.empty() &&
                   has(route.written()));
         });
}

void Bus::refuseIfMeantForQueue(const std::string& user, std::string_view address, std::string_view topic,
                                bool publishes) {
  std::string meant = queues.names().respelt(address);
  if (meant.empty() ? !publishes || knowsTopic(topic, false) : knowsTopic(topic, true)) return;
  if (meant.empty()) meant = queues.names().mistyped(address);
  if (meant.empty()) return;
  const bool mayKnow =
      std::ranges::any_of(std::array{mayPut, mayGet, mayBrowse},
                          [&](std::string_view right) { return authority.allows(user, right, meant); });
  throw Refusal(Reason::unknownObject,
                fmt::format("there is no such queue as {}, but there is {}", inQuotes(address),
                            mayKnow ? "a queue " + meant : "one of nearly that name"),
                fmt::format("write {}; or, if a topic is meant, write topic://{}",
                            mayKnow ? meant : "the queue's exact name", printable(topic)));
}

void Bus::requireOnQueue(const std::string& user, std::string_view right, std::string_view name) {
  if (authority.allows(user, right, name)) return;
  const std::string meant = queues.find(name) == nullptr ? queues.names().respelt(name) : "";
  if (!meant.empty() && authority.allows(user, right, meant)) throw misspeltQueue(name, meant);
  authority.require(user, right, name);
}

// In a store that is nearly full, a subscriber gets more retained publications only as it takes them.
bool Bus::hasRoomToReplay(const Subscription& subscription) {
  const Store& store = storage_.store();
  if (store.congested() || store.fullness() == Fullness::full) return false;
  const Queue* queue = subscription.forwarding;
  if (queue == nullptr) {
    try {
      const LocalQueue* const base = queues.openForPut(subscription.destination).base;
      if (base == nullptr || LocalQueues::refusalOf(*base, 0)) return false;
      queue = base->storage;
    } catch (const Refusal&) {
      return false;
    }
  }
  return store.fullness() != Fullness::nearlyFull || queue->totalDepth == 0;
}

std::optional<std::string> Bus::copyRetained(Subscription& subscription, const std::string& from) {
  Store& store = storage_.store();
  const bool isResumed = replays_.contains(subscription.name());
  bool refused = false;
  const auto offer = [&](const Stored& value, std::string_view bytes) {
    if (!subscription.filter.matches(value.message.address)) return;
    if (const std::string key = liveValueKeyOf(subscription.name(), value.message.address);
        isResumed && store.get(key)) {
      store.put(key, std::nullopt);
      return;
    }
    Message original;
    decodeMessage(bytes, original);
    fanOut.start(original, value.stamp.id);
    JsonFields json(original);
    fanOut.plan({value.copy}, subscription, json);
    refused = std::ranges::any_of(fanOut.targets(), [](const FanOut::Target& target) {
      return target.isDurable() && target.refusal && target.refusal->isTemporary();
    });
    if (refused) return;
    counters_.received += fanOut.targets().size();
    if (fanOut.addsCopies()) storage_.addMessage(bytes);
    fanOut.place(value.stamp);
  };
  return retained.visitSome(subscription.filter.pattern, from, offer, [&] { return refused; });
}

// Records that a subscription got this value live, so that its unfinished replay does not send it again.
void Bus::recordLiveValue(const Subscription& subscription, std::string_view topic) {
  const auto replay = replays_.find(subscription.name());
  if (replay != replays_.end() && topic >= replay->second)
    storage_.store().put(liveValueKeyOf(subscription.name(), topic), "");
}

void Bus::endReplay(const std::string& name) {
  if (replays_.erase(name) == 0) return;
  Store& store = storage_.store();
  store.put(replayPrefix + name, std::nullopt);
  for (const auto& [key, value] : store.scan(liveValueKeyOf(name, ""))) store.put(key, std::nullopt);
}

void Bus::startReplay(const std::string& name) {
  endReplay(name);  // A deleted subscription of that name may have left one.
  replaySome(name, "");
}

void Bus::replaySome(const std::string& name, const std::string& from) {
  std::optional<std::string> next;
  if (Subscription* const subscription = subscriptions.find(name))
    next = hasRoomToReplay(*subscription) ? copyRetained(*subscription, from) : from;
  if (!next) {
    endReplay(name);
    return;
  }
  const auto [known, isNew] = replays_.try_emplace(name);
  if (std::exchange(known->second, *next) != *next || isNew) storage_.store().put(replayPrefix + name, next);
}

// Long jobs take one step per commit, so that they neither delay messages nor pile up changes.
void Bus::catchUp() {
  if (expiring_) expiring_ = queues.expire();
  if (storage_.sweep() || expiring_) storage_.store().changed(true);
  const auto due = std::ranges::find_if(replays_, [this](const auto& replay) {
    const Subscription* const subscription = subscriptions.find(replay.first);
    return subscription == nullptr || hasRoomToReplay(*subscription);
  });
  if (due == replays_.end()) return;
  const auto [name, from] = *due;
  replaySome(name, from);
}

void Bus::afterCommit() {
  catchUp();
  temporaries.collect();
  consumers.wake();
  dispatcher.wake();
}

void Bus::tick() {
  if (subscriptions.expire()) consumers.recheck();
  expiring_ = true;
  afterCommit();
}

void Bus::admit(Delivery& delivery) {
  try {
    if (const auto named = delivery.fixed ? jms::temporaryNameIn(delivery.address) : std::nullopt) {
      // The requester chose this name, so it must not lead to any queue or topic but a temporary one.
      const std::string name(*named);
      if (!isTemporaryQueue(name) && !isTemporaryTopic(name)) throw goneWithItsOwner(name);
      delivery.fixed = isTemporaryQueue(name);
      delivery.address = name;
      if (!delivery.fixed) delivery.topic = name;
    }
    if (delivery.fixed) {
      if (queues.isGoneForGood(delivery.address)) queues.resolve(delivery.address);
      // FanOut deals with whatever else keeps a queue from taking its copy.
      const LocalQueue* const named = queues.find(delivery.address);
      const bool toTopic = named != nullptr && named->storage == nullptr && named->takesPuts &&
                           named->definition["TARGTYPE"] == "TOPIC";
      const Definition* const object = toTopic ? topics.find(named->definition["TARGET"]) : nullptr;
      if (object == nullptr || parked.hasBacklogFor(delivery.address)) return;
      delivery.fixed = false;
      delivery.topic = delivery.address = (*object)["TOPICSTR"];
    }
    admitPublication(delivery);
  } catch (const Refusal& refusal) {
    delivery.fault = refusal.what();
  }
}

void Bus::admitPublication(Delivery& delivery) const {
  topics.requireUsable(delivery.topic);
  delivery.parkedFor = parked.backlogOfTopic(delivery.topic);
  if (delivery.parkedFor.empty() && topics.inherited(delivery.topic, "PUB") != "ENABLED")
    delivery.parkedFor = parked.addressOfTopic(delivery.topic);
}

bool Bus::hides(const Pattern& pattern, std::string_view topic) const {
  return isTemporaryTopic(topic) || isUnderAny(topic, topics.blockedFor(pattern));
}

}  // namespace topicbridge
