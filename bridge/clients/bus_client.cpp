#include "bridge/clients/bus_client.h"

#include <fmt/format.h>

#include "bridge/base/hash.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

// A client has no `syntax` key, so it names the syntax in a suffix of the topic.
std::string inMqSyntax(std::string_view topic) {
  Syntax syntax = Syntax::automatic;
  for (const auto& [suffix, named] : {std::pair{"?syntax=mq", Syntax::mq}, {"?syntax=was", Syntax::was}}) {
    if (syntax != Syntax::automatic || !topic.ends_with(suffix)) continue;
    topic.remove_suffix(std::string_view(suffix).size());
    syntax = named;
  }
  try {
    const Pattern pattern = Pattern::parse(topic, syntax);
    if (Pattern::parse(pattern.text(), Syntax::mq) != pattern)
      throw Problem("a subscription cannot have + or # as plain text", "use a wildcard for that level");
    return pattern.text();
  } catch (const Problem& problem) {
    const bool ambiguous = problem.fix().find("`syntax:") != std::string::npos;
    throw Refusal(Reason::topicString, problem.what(),
                  ambiguous ? "end the topic with ?syntax=mq or ?syntax=was" : problem.fix());
  }
}

// Puts the selector on one line, so that MQSC can show and dump it.
std::string onOneLine(std::string_view selector) {
  std::string line(trimmed(selector));
  bool quoted = false;
  for (char& c : line) {
    quoted = quoted != (c == '\'');
    if (!quoted && std::isspace(static_cast<unsigned char>(c)) != 0) c = ' ';
  }
  if (isPlainText(line)) return line;
  throw Refusal(Reason::selectorSyntax, "the selector holds a control character",
                "match that character with LIKE and _");
}

Refusal inUse(const Subscription& subscription, const char* why, const char* fix) {
  return {Reason::subscriptionInUse, fmt::format("subscription {} {}", inQuotes(subscription.name()), why),
          fix};
}

}  // namespace

BusClient::~BusClient() {
  --bus_.clients;
  while (!temporaries_.empty()) removeTemporary(std::string(*temporaries_.begin()));
}

std::string BusClient::makeTemporary(bool isTopic) {
  std::string name(isTopic ? temporaryTopicPrefix : temporaryQueuePrefix);
  name += upperCase(hex(randomNumber()) + hex(randomNumber()));
  if (isTopic) {
    bus_.topics.setTemporary(name, true);
  } else {
    bus_.queues.define(unlimitedQueue(name)).owner = application_.user;
  }
  temporaries_.insert(name);
  return name;
}

void BusClient::removeTemporary(const std::string& name) {
  temporaries_.erase(name);
  if (isTemporaryTopic(name)) {
    bus_.topics.setTemporary(name, false);
  } else if (const LocalQueue* const queue = bus_.queues.find(name)) {
    bus_.dispatcher.evictAll(
        *queue, {Reason::queueDeleted, "the temporary queue has been deleted", "close its consumers first"});
    bus_.temporaries.leaveQueue(name);
  }
}

void BusClient::requireOwnIfTemporary(const std::string& name) const {
  if ((!isTemporaryQueue(name) && !isTemporaryTopic(name)) || temporaries_.contains(name)) return;
  throw Refusal(Reason::unknownObject,
                fmt::format("this connection has no temporary destination {}", inQuotes(name)),
                "consume it on the connection that made it");
}

LocalQueue& BusClient::consume(Consumer& consumer, std::string queue, std::string_view selector,
                               bool browses) {
  requireOwnIfTemporary(queue);
  return bus_.dispatcher.join(consumer,
                              {&application_, std::move(queue), compileSelector(trimmed(selector)), browses});
}

LocalQueue& BusClient::consume(Consumer& consumer, const Subscription& subscription) {
  if (!subscription.shared() && bus_.queues.find(subscription.destination)->consumers > 0)
    throw inUse(subscription, "has a consumer already",
                "close that consumer first, or use a shared subscription");
  return consume(consumer, subscription.destination, "", false);
}

std::string BusClient::nameFor(const SubscriptionRequest& request) const {
  if (!request.durable && !request.shared) return "JMS.NDURABLE:" + upperCase(hex(randomNumber()));
  if (request.name.empty() || request.name.size() > maxNameBytes || !isPlainText(request.name)) {
    throw Refusal(Reason::objectName,
                  fmt::format("a subscription's name is 1 to {} bytes of UTF-8 without control characters",
                              maxNameBytes),
                  "choose another name");
  }
  return fmt::format("{}:{}:{}", request.durable ? "JMS" : "JMS.SHARED",
                     request.global ? "" : percentEncoded(application_.clientId, ":"), request.name);
}

Definition BusClient::definitionOf(const SubscriptionRequest& request) const {
  if (request.shared && request.noLocal)
    throw Refusal(Reason::options, "a shared subscription cannot have noLocal",
                  "leave out noLocal, or do not share the subscription");
  requireOwnIfTemporary(request.topic);
  if (isTemporaryTopic(request.topic) && request.durable) {
    throw Refusal(Reason::durabilityNotAllowed, "a temporary topic cannot have a durable subscription",
                  "use a non-durable subscription");
  }
  Definition definition = ownSubscription(application_.user, nameFor(request), inMqSyntax(request.topic),
                                          onOneLine(request.selector));
  if (!request.durable)
    definition.set("DEST", fmt::format("{}{}", nonDurablePrefix, upperCase(hex(randomNumber()))));
  if (request.shared) definition.set("shared", "1");
  if (request.noLocal)
    definition.set("nolocal", request.durable ? application_.clientId : application_.connection);
  return definition;
}

const Subscription& BusClient::subscribe(const SubscriptionRequest& request) {
  const Definition wanted = definitionOf(request);
  if (!isTemporaryTopic(request.topic)) bus_.requireMaySubscribe(application_.user, wanted["TOPICSTR"]);
  const Subscription* const old = bus_.subscriptions.find(wanted.name);
  if (old == nullptr || !reconcile(*old, wanted)) bus_.addOwnSubscription(wanted);
  return *bus_.subscriptions.find(wanted.name);
}

bool BusClient::reconcile(const Subscription& old, const Definition& wanted) {
  requireUsable(old);
  // A subscription that an administrator defined or restored takes the kind that its user first asks for.
  const bool adopted = !old.madeByItsUser();
  const bool shared = !wanted["shared"].empty();
  if (!adopted && old.shared() != shared) {
    throw Refusal(Reason::subscriptionExists,
                  fmt::format("subscription {} exists, and is {}", inQuotes(old.name()),
                              shared ? "not shared" : "shared"),
                  "unsubscribe first, or choose another name");
  }
  const LocalQueue& queue = *bus_.queues.find(old.destination);
  if (old.filter.text == wanted["TOPICSTR"] && old.definition["SELECTOR"] == wanted["SELECTOR"] &&
      (adopted || old.definition["nolocal"] == wanted["nolocal"])) {
    if (!adopted || old.user != application_.user) return true;
    Definition definition = old.definition;
    for (const char* attribute : {"api", "shared", "nolocal"}) definition.set(attribute, wanted[attribute]);
    bus_.define(std::move(definition));
    return true;
  }
  requireOwner(old);
  if (queue.inUse())
    throw inUse(old, "is in use with another topic or selector",
                "give the same topic and selector, or close its consumers first");
  // This check comes first, so that the old messages are purged only if the new subscription can be made.
  bus_.subscriptions.requireAllowed(Subscription(wanted));
  bus_.remove(ObjectType::subscription, wanted.name);
  return false;
}

void BusClient::requireUsable(const Subscription& subscription) const {
  if (!subscription.managed()) {
    throw Refusal(
        Reason::subscriptionExists,
        fmt::format("subscription {} exists, and is not DESTCLAS(MANAGED)", inQuotes(subscription.name())),
        "consume its DEST as a queue, or choose another name");
  }
  if (subscription.user != application_.user)
    bus_.authority.require(application_.user, mayGet, subscription.destination);
}

void BusClient::requireOwner(const Subscription& subscription) const {
  if (subscription.user == application_.user) return;
  throw Refusal(Reason::notAuthorized,
                fmt::format("subscription {} is another user's", inQuotes(subscription.name())),
                "only that user or an administrator may change or remove it");
}

const Subscription& BusClient::resume(const std::string& name, bool global) {
  const std::string whole = nameFor({.name = name, .durable = true, .global = global});
  const Subscription* const found = bus_.subscriptions.find(whole);
  if (found == nullptr) {
    throw Refusal(Reason::noSubscription, fmt::format("there is no subscription {}", inQuotes(whole)),
                  "check the name and the client id");
  }
  requireUsable(*found);
  return *found;
}

void BusClient::unsubscribe(const std::string& subscription) {
  const Subscription* const found = bus_.subscriptions.find(subscription);
  if (found == nullptr) return;
  requireOwner(*found);
  bus_.remove(ObjectType::subscription, subscription);
}

}  // namespace topicbridge
