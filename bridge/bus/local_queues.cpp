#include "bridge/bus/local_queues.h"

#include <fmt/format.h>

#include <utility>

#include "bridge/base/log.h"
#include "bridge/bus/catalog.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

constexpr std::uint64_t maxNonDurableBytes = 1024 * mebibyte;
constexpr std::uint64_t maxNonDurableBytesInAll = 8 * maxNonDurableBytes;
constexpr std::uint64_t alwaysAllowedBytes = 16 * kibibyte;

const char* keywordOf(const LocalQueue& queue) { return queue.storage == nullptr ? "QALIAS" : "QLOCAL"; }

void requireEnabled(const Destination& destination, const char* attribute, Reason reason) {
  for (const LocalQueue* queue : {destination.named, destination.base}) {
    if (queue == nullptr ||
        (reason == Reason::putInhibited ? queue->takesPuts : queue->definition["GET"] == "ENABLED"))
      continue;
    throw Refusal(reason, fmt::format("queue {} has {}(DISABLED)", queue->name(), attribute),
                  fmt::format("ALTER {}('{}') {}(ENABLED)", keywordOf(*queue), queue->name(), attribute));
  }
}

void requireIdle(const LocalQueue& queue) {
  if (queue.uncommitted.empty()) return;
  throw Refusal(Reason::objectInUse,
                fmt::format("consumers have got {} messages of queue {} and not yet committed them",
                            queue.uncommitted.size(), queue.name()),
                "stop them, or wait for their leases to end");
}

}  // namespace

void requireLocalQueue(const Destination& destination) {
  if (destination.base != nullptr) return;
  throw Refusal(Reason::invalidDestination,
                fmt::format("{} is an alias of a topic", destination.named->name()),
                "name a local queue instead");
}

LocalQueues::LocalQueues(Queues& queues, const Topics& topics, Counters& counters)
    : queues_(queues), topics_(topics), counters_(counters) {
  for (Definition& definition : catalog::load(queues.store(), ObjectType::localQueue))
    place(std::move(definition));
}

LocalQueue& LocalQueues::place(Definition definition) {
  LocalQueue& queue = byName_[definition.name];
  names_.add(definition.name);
  queue.maxDepth = definition.number("MAXDEPTH");
  queue.maxBodyBytes = definition.number("MAXMSGL");
  queue.priority = static_cast<unsigned>(definition.number("DEFPRTY"));
  queue.takesPuts = definition["PUT"] == "ENABLED";
  queue.definition = std::move(definition);
  if (queue.definition.type != ObjectType::localQueue) return queue;
  queue.storage = &queues_.open({.name = queue.name(), .indexed = true});
  if (!isDurableQueue(queue.name()) && std::exchange(queue.storage->pool, &nonDurableBytes_) == nullptr)
    nonDurableBytes_ += queue.storage->bytes;
  // A salvaged store has no indexes.
  if (!queue.storage->definition.indexed) queues_.index(*queue.storage);
  return queue;
}

LocalQueue& LocalQueues::define(Definition definition) {
  const LocalQueue* const old = find(definition.name);
  if (old == nullptr) catalog::requireRoom(byName_.size(), "queues");
  if (old != nullptr && old->definition.type != definition.type) {
    throw Refusal(Reason::objectType, fmt::format("{} is a {} already", old->name(), keywordOf(*old)),
                  "delete that first, or choose another name");
  }
  catalog::save(queues_.store(), definition);
  return place(std::move(definition));
}

void LocalQueues::remove(LocalQueue& queue, bool purge) {
  if (queue.consumers > 0) {
    throw Refusal(
        Reason::objectInUse, fmt::format("{} consumers have queue {} open", queue.consumers, queue.name()),
        fmt::format("stop the consumers shown by DISPLAY QSTATUS('{}') TYPE(HANDLE)", queue.name()));
  }
  requireIdle(queue);
  const auto leadsHere = [&](const auto& entry) {
    return entry.second.subscriptions > 0 && entry.second.definition["TARGET"] == queue.name();
  };
  if (queue.subscriptions > 0 ||
      (!queue.name().starts_with(managedPrefix) && std::ranges::any_of(byName_, leadsHere))) {
    throw Refusal(
        Reason::objectInUse,
        fmt::format("queue {} is the destination of a subscription, itself or through an alias",
                    queue.name()),
        fmt::format("delete the subscriptions shown by DISPLAY SUB(*) WHERE(DEST EQ '{}')", queue.name()));
  }
  if (queue.storage != nullptr && queue.storage->depth > 0 && !purge) {
    throw Refusal(Reason::queueNotEmpty,
                  fmt::format("queue {} holds {} messages", queue.name(), queue.storage->depth),
                  "get them, or add PURGE to discard them");
  }
  if (queue.storage != nullptr) discard(queue);
  catalog::erase(queues_.store(), queue.definition);
  names_.remove(queue.name());
  byName_.erase(std::string(queue.name()));
}

void LocalQueues::clear(LocalQueue& queue) {
  requireIdle(queue);
  discard(queue);
  place(queue.definition);
}

void LocalQueues::discard(LocalQueue& queue) {
  const std::uint64_t depth = queue.storage->depth;
  if (depth > 0 && isDurableQueue(queue.name()))
    log::warning("{} messages of queue {} are purged", depth, queue.name());
  if (!queue.holdsDeadLetters()) counters_.drop(Drop::purged, depth);
  if (std::exchange(queue.storage->pool, nullptr) != nullptr) nonDurableBytes_ -= queue.storage->bytes;
  queues_.discard(*queue.storage);
}

bool LocalQueues::isGoneForGood(std::string_view name) const {
  return (isTemporaryQueue(name) || name.starts_with(managedPrefix)) && !byName_.contains(name);
}

Destination LocalQueues::resolve(std::string_view name) {
  LocalQueue* const named = find(name);
  if (named == nullptr && isTemporaryQueue(name)) throw goneWithItsOwner(name);
  if (named == nullptr) {
    std::string meant = names_.respelt(name);
    // The name may start with that of a queue manager.
    if (meant.empty()) meant = names_.respelt(name.substr(name.find('/') + 1));
    throw meant.empty()
        ? Refusal(Reason::unknownObject, fmt::format("there is no such queue as {}", inQuotes(name)),
                  "check the name with DISPLAY QUEUE(*), or make it with DEFINE QLOCAL")
        : misspeltQueue(name, meant);
  }
  if (named->storage != nullptr) return {named, named};

  const std::string_view target = named->definition["TARGET"];
  const bool toTopic = named->definition["TARGTYPE"] == "TOPIC";
  if (const Definition* const topic = toTopic ? topics_.find(target) : nullptr)
    return {named, nullptr, (*topic)["TOPICSTR"]};
  LocalQueue* const base = toTopic ? nullptr : find(target);
  if (base != nullptr && base->storage != nullptr) return {named, base};
  throw Refusal(base == nullptr ? Reason::unknownAliasBase : Reason::aliasBaseType,
                fmt::format("the TARGET of alias {} is {}, which is not a defined {}", name, inQuotes(target),
                            toTopic ? "topic object" : "local queue"),
                fmt::format("define it, or ALTER QALIAS('{}') TARGET(...)", name));
}

Destination LocalQueues::openForPut(std::string_view name) {
  const Destination destination = resolve(name);
  requireEnabled(destination, "PUT", Reason::putInhibited);
  return destination;
}

LocalQueue& LocalQueues::openForGet(std::string_view name) {
  const Destination destination = resolve(name);
  if (destination.base == nullptr) {
    throw Refusal(Reason::aliasBaseType,
                  fmt::format("{} is an alias of a topic, which holds no messages", name),
                  "subscribe to the topic, and get from the subscription's queue");
  }
  requireEnabled(destination, "GET", Reason::getInhibited);
  return *destination.base;
}

std::optional<Refusal> LocalQueues::refusalOf(const LocalQueue& queue, size_t bodyBytes,
                                              std::uint64_t planned) {
  if (bodyBytes > queue.maxBodyBytes) {
    // The cause omits the size, since dead letters are grouped by their cause.
    return Refusal(
        Reason::tooBigForQueue,
        fmt::format("the body is too long, since queue {} has MAXMSGL({})", queue.name(), queue.maxBodyBytes),
        fmt::format("ALTER QLOCAL('{}') MAXMSGL({})", queue.name(), bodyBytes));
  }
  if (queue.storage->depth + planned < queue.maxDepth) return std::nullopt;
  return Refusal(Reason::queueFull,
                 fmt::format("queue {} is full at MAXDEPTH({})", queue.name(), queue.maxDepth),
                 "get messages from it, or raise its MAXDEPTH");
}

std::optional<Refusal> LocalQueues::refusalOfBytes(const LocalQueue& queue, size_t bodyBytes) const {
  if (queue.storage->pool == nullptr) return std::nullopt;
  const Store& store = queues_.store();
  const std::uint64_t budget = std::min(maxNonDurableBytesInAll, store.maxBytes() / 2);
  // `nonDurableBytes_` counts every copy, but the store holds each message only once.
  const std::uint64_t taken = std::min(nonDurableBytes_, store.usedBytes());
  // The limit falls as the budget is used up, so the largest queues are refused first.
  std::uint64_t limit = std::min(maxNonDurableBytes, budget / 2);
  if (taken >= budget / 2) limit = taken >= budget ? alwaysAllowedBytes : limit / 64;
  if (queue.storage->bytes + queue.plannedBytes + (taken >= budget ? bodyBytes : 0) < limit)
    return std::nullopt;
  return Refusal(
      Reason::queueFull,
      fmt::format("queue {} is not durable, and is full at {} bytes; all non-durable queues together hold {}",
                  queue.name(), limit, taken),
      "get messages from those queues");
}

void LocalQueues::add(LocalQueue& queue, Copy copy, unsigned priority) {
  queue.lastPutAt = queues_.clock().wallClockMs();
  copy.placement = {priority, queue.lastPutAt};
  queues_.addCopy(*queue.storage, copy);
  if (queue.holdsDeadLetters()) ++counters_.deadLettered;
}

bool LocalQueues::expire(const EntryRef& ref, std::int64_t now) {
  if (ref.expiresAt.value_or(INT64_MAX) > now) return false;
  const LocalQueue* const queue = find(queues_.find(ref.queue)->definition.name);
  if (queue != nullptr && queue->uncommitted.contains(ref.slot.sequence)) return false;
  if (queue != nullptr && !queue->holdsDeadLetters()) counters_.drop(Drop::expired);
  queues_.settle(ref);
  return true;
}

bool LocalQueues::expire() {
  const std::int64_t now = queues_.clock().wallClockMs();
  size_t work = 0;
  queues_.index().forEachExpired(now, [&](const Slot& slot) {
    const Item item = queues_.read(slot);
    if (expire(EntryRef(*item.row, *item.entry), now)) work += workOf(item);
    return work < maxWorkPerTurn;
  });
  return work >= maxWorkPerTurn;
}

std::optional<std::int64_t> LocalQueues::oldestOf(const LocalQueue& queue) {
  const auto slot = IndexCursor(queues_.store(), queue.storage->id, {}).next();
  if (!slot) return std::nullopt;
  const Item item = queues_.read(*slot);
  const Copy copy = decodeCopy(item.copy());
  return copy.placement ? copy.placement->at : copy.failure.value_or(Failure{}).at;
}

}  // namespace topicbridge
