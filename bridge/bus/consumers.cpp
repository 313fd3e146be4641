#include "bridge/bus/consumers.h"

#include <fmt/format.h>

#include <algorithm>

#include "bridge/base/hash.h"

namespace topicbridge {

Consumers::Consumers(Loop& loop, Queues& queues, LocalQueues& localQueues, const Authority& authority,
                     DeadLetters& deadLetters, Counters& counters)
    : loop_(loop),
      queues_(queues),
      localQueues_(localQueues),
      authority_(authority),
      deadLetters_(deadLetters),
      counters_(counters) {}

// Authority comes first, so that a refusal does not tell which queues exist.
LocalQueue& Consumers::open(const std::string& user, const std::string& queue, std::string_view right) {
  const LocalQueue* const named = localQueues_.find(queue);
  if (named == nullptr || named->owner != user) authority_.require(user, right, queue);
  return localQueues_.openForGet(queue);
}

std::vector<Consumers::Found> Consumers::find(LocalQueue& queue, const Query& query, IndexQuery index) {
  index.correlationId = query.correlationId;
  IndexCursor cursor(queues_.store(), queue.storage->id, index);
  const std::int64_t now = loop_.wallClockMs();
  std::vector<Found> found;
  for (size_t bytes = 0; found.size() < std::min(query.limit, maxBatch) && bytes < maxWorkPerTurn;) {
    const auto slot = cursor.next();
    if (!slot) break;
    if (queue.uncommitted.contains(slot->sequence)) continue;
    Item item = queues_.read(*slot);
    if (localQueues_.expire(EntryRef(*item.row, *item.entry), now)) continue;
    if (query.correlationId && item.head().correlationId != query.correlationId) continue;
    if (found.empty() || found.back().item.row != item.row) bytes += item.row->memory();
    found.push_back({std::move(item), *slot});
  }
  return found;
}

std::vector<Consumers::Found> Consumers::browse(const Query& query, IndexQuery resume) {
  LocalQueue& queue = open(query.user, query.queue, mayBrowse);
  resume.byPriority = queue.byPriority();
  return find(queue, query, resume);
}

Consumers::Got Consumers::attempt(Waiter& waiter) {
  Query query = waiter.query;
  Got got;
  LocalQueue* queue = nullptr;
  size_t& uncommitted = uncommittedOfUser_[query.user];
  try {
    queue = &open(query.user, query.queue, mayGet);
    if (uncommitted == maxUncommitted) {
      throw Refusal(Reason::syncpointLimit,
                    fmt::format("this user holds {} uncommitted messages", uncommitted),
                    "commit or back out some");
    }
  } catch (const Refusal& refusal) {
    got.refusal = refusal;
    return got;
  }
  waiter.queue = queue;
  waiter.seenThrough = queues_.store().lastRowId();
  query.limit = std::min(query.limit, maxUncommitted - uncommitted);
  if (queue->storage->depth > queue->uncommitted.size())
    got.messages = find(*queue, query, {.byPriority = queue->byPriority()});
  if (got.messages.empty()) return got;

  got.backoutThreshold = queue->definition.number("BOTHRESH");
  got.unit = hex(randomNumber()) + hex(randomNumber());
  Unit& unit = units_.try_emplace(got.unit, loop_).first->second;
  unit.user = query.user;
  unit.queue = queue;
  for (const auto& [item, slot] : got.messages) {
    unit.refs.emplace_back(*item.row, *item.entry, slot.backouts);
    queue->uncommitted.insert(slot.sequence);
  }
  uncommitted += got.messages.size();
  unit.lease.start(waiter.lease, [this, user = unit.user, id = got.unit] { backOut(user, id); });
  return got;
}

Consumers::WaitId Consumers::get(Query query, Clock::duration wait, Clock::duration lease,
                                 std::function<void(Got)> done) {
  // Gets that are already waiting come first.
  wake();
  std::list<Waiter> one;
  Waiter& waiter = one.emplace_back(loop_);
  waiter.query = std::move(query);
  waiter.lease = lease;
  Got got = attempt(waiter);
  const bool waits = got.messages.empty() && !got.refusal && wait > Clock::duration::zero();
  if (waits && waiters_.size() < maxWaiting) {
    waiter.id = ++lastWait_;
    waiter.done = done;
    waiter.deadline.start(wait, [this, id = waiter.id, done = std::move(done)] {
      cancel(id);
      done({});
    });
    waiters_.splice(waiters_.end(), one);
    return lastWait_;
  }
  if (waits) {
    got.refusal = Refusal(Reason::tooManyConnections, fmt::format("{} gets are waiting already", maxWaiting),
                          "try again later, or get without waiting");
  }
  done(std::move(got));
  return 0;
}

void Consumers::cancel(WaitId id) {
  waiters_.remove_if([&](const Waiter& waiter) { return waiter.id == id; });
}

void Consumers::wake() {
  std::vector<std::pair<std::function<void(Got)>, Got>> answers;
  for (auto at = waiters_.begin(); at != waiters_.end();) {
    const bool mayHaveMessages =
        at->queue == nullptr ||
        std::min(at->queue->storage->tail, queues_.store().lastRowId()) > at->seenThrough;
    Got got = mayHaveMessages ? attempt(*at) : Got{};
    if (got.messages.empty() && !got.refusal) {
      ++at;
      continue;
    }
    answers.emplace_back(std::move(at->done), std::move(got));
    at = waiters_.erase(at);
  }
  for (auto& [done, got] : answers) done(std::move(got));
}

void Consumers::recheck() {
  for (Waiter& waiter : waiters_) waiter.queue = nullptr;
  ++ruleChanges_;
}

std::pair<LocalQueue*, std::vector<EntryRef>> Consumers::end(const std::string& user,
                                                             const std::string& unit) {
  const auto found = units_.find(unit);
  if (found == units_.end() || found->second.user != user) {
    throw Refusal(
        Reason::backedOut,
        "there is no such unit of work: it was ended already, its lease ran out, or the gateway restarted",
        "get the messages again; those that were not committed are back on their queue");
  }
  std::pair ended{found->second.queue, std::move(found->second.refs)};
  units_.erase(found);
  uncommittedOfUser_[user] -= ended.second.size();
  queues_.store().changed(true);
  return ended;
}

void Consumers::consume(LocalQueue& queue, const EntryRef& ref) {
  queue.uncommitted.erase(ref.slot.sequence);
  queues_.settle(ref);
  queue.lastGetAt = loop_.wallClockMs();
  if (!queue.holdsDeadLetters()) ++counters_.delivered;
}

size_t Consumers::commit(const std::string& user, const std::string& unit, size_t count) {
  const auto [queue, refs] = end(user, unit);
  count = std::min(count, refs.size());
  for (const EntryRef& ref : std::span(refs).first(count)) consume(*queue, ref);
  for (const EntryRef& ref : std::span(refs).subspan(count)) release(*queue, ref);
  return count;
}

size_t Consumers::backOut(const std::string& user, const std::string& unit) {
  const auto [queue, refs] = end(user, unit);
  for (const EntryRef& ref : refs) backOut(*queue, ref, true);
  return refs.size();
}

void Consumers::release(LocalQueue& queue, const EntryRef& ref) {
  queue.uncommitted.erase(ref.slot.sequence);
  for (Waiter& waiter : waiters_) {
    if (waiter.queue == &queue) waiter.queue = nullptr;
  }
  // Waiting gets try again only after a commit, so one is requested.
  if (!waiters_.empty()) queues_.store().changed(true);
  onReturned(queue, ref.slot);
}

void Consumers::backOut(LocalQueue& queue, const EntryRef& ref, bool blamed) {
  const std::uint64_t threshold =
      blamed && !queue.holdsDeadLetters() ? queue.definition.number("BOTHRESH") : 0;
  const unsigned backouts = ref.slot.backouts + 1;
  if (threshold > 0 && backouts >= threshold) {
    moveAside(
        queue, ref,
        fmt::format("it was backed out of queue {} {} times, which is its BOTHRESH", queue.name(), backouts));
    return;
  }
  queues_.index().setBackouts(ref, backouts);
  queues_.store().changed(true);
  release(queue, ref);
}

void Consumers::moveAside(LocalQueue& queue, const EntryRef& ref, std::string reason) {
  if (queue.holdsDeadLetters()) {
    release(queue, ref);
    return;
  }
  const Item item = queues_.read(ref.slot);
  Copy copy = decodeCopy(item.copy());
  queue.uncommitted.erase(ref.slot.sequence);
  queues_.settle(ref);
  queues_.addMessage(item.message());
  try {
    const std::string_view name = queue.definition["BOQNAME"];
    LocalQueue* const aside = name.empty() ? nullptr : localQueues_.openForPut(name).base;
    if (aside != nullptr && aside != &queue && !aside->holdsDeadLetters()) {
      Message message;
      decodeMessage(item.message(), message);
      if (auto refusal = LocalQueues::refusalOf(*aside, message.body.value_or("").size()))
        throw Refusal(*refusal);
      localQueues_.add(*aside, copy, ref.slot.priority);
      return;
    }
  } catch (const Refusal& refusal) {
    reason += fmt::format(", and its BOQNAME cannot take it: {}", refusal.what());
  }
  copy.resumption = {.from = Resumption::From::busQueue, .address = queue.name()};
  deadLetters_.addFromBus(copy, reason);
}

size_t Consumers::removeThrough(const Query& query, Sequence last) {
  LocalQueue& queue = open(query.user, query.queue, mayGet);
  size_t removed = 0;
  for (const auto& [item, slot] : find(queue, query, {})) {
    if (slot.sequence > last) break;
    consume(queue, EntryRef(*item.row, *item.entry));
    ++removed;
  }
  queues_.store().changed(true);
  return removed;
}

std::map<std::string, size_t> Consumers::countByQueue() const {
  std::map<std::string, size_t> counts;
  for (const Waiter& waiter : waiters_)
    ++counts[waiter.queue == nullptr ? waiter.query.queue : waiter.queue->name()];
  for (const auto& [id, unit] : units_) ++counts[unit.queue->name()];
  return counts;
}

}  // namespace topicbridge
