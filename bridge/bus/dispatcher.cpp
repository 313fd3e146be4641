#include "bridge/bus/dispatcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "bridge/bus/stored.h"
#include "bridge/message/selection.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

// Between turns, the messages are written out and their buffers are freed for the next groups.
constexpr size_t maxGroupsPerTurn = 32;

// Recognises the usual selector for a reply, which the index can answer without a scan.
std::optional<std::string> correlationIdIn(std::string_view selector) {
  if (trimmed(takeUntil(selector, '=')) != "JMSCorrelationID") return std::nullopt;
  const auto pieces = split(trimmed(selector), '\'');
  if (pieces.size() != 3 || !pieces.front().empty() || !pieces.back().empty()) return std::nullopt;
  return std::string(pieces[1]);
}

// Moves `turn` to the next consumer with room. Returns false if none has any.
bool findRoom(const std::vector<Consumer*>& consumers, size_t& turn) {
  for (size_t tried = 0; tried < consumers.size(); ++tried, ++turn) {
    turn %= consumers.size();
    if (consumers[turn]->hasRoom()) return true;
  }
  return false;
}

}  // namespace

Dispatcher::Dispatcher(Loop& loop, Queues& queues, LocalQueues& localQueues, Consumers& consumers)
    : loop_(loop),
      queues_(queues),
      localQueues_(localQueues),
      consumers_(consumers),
      redeliveries_(queues, localQueues) {
  consumers.onReturned = [this](const LocalQueue& queue, const Slot& slot) { rewind(queue, slot); };
}

LocalQueue& Dispatcher::join(Consumer& consumer, Interest interest) {
  LocalQueue& queue =
      consumers_.open(interest.application->user, interest.queue, interest.browses ? mayBrowse : mayGet);
  Member& member = members_[&consumer] = {std::move(interest)};
  enter(consumer, member, queue, member.interest.browses);
  ++queue.consumers;
  return queue;
}

void Dispatcher::enter(Consumer& consumer, Member& member, LocalQueue& queue, bool alone) {
  const Interest& interest = member.interest;
  std::list<GroupPtr>& groups = groupsOf_[&queue];
  auto found = std::ranges::find_if(groups, [&](const GroupPtr& group) {
    return !alone && !group->browses && group->shunned.empty() &&
           group->selector.text() == interest.selector.text();
  });
  if (found == groups.end()) {
    const Group group{&queue, interest.selector, correlationIdIn(interest.selector.text()), interest.browses};
    found = groups.insert(found, std::make_shared<Group>(group));
  }
  member.group = *found;
  member.group->consumers.push_back(&consumer);
}

void Dispatcher::quit(Consumer& consumer, const GroupPtr& group) {
  std::erase(group->consumers, &consumer);
  if (!group->consumers.empty()) return;
  std::list<GroupPtr>& groups = groupsOf_[group->queue];
  groups.remove(group);
  if (groups.empty()) groupsOf_.erase(group->queue);
}

void Dispatcher::leave(Consumer& consumer) {
  const auto member = members_.extract(&consumer);
  if (member.empty()) return;
  LocalQueue& queue = *member.mapped().group->queue;
  quit(consumer, member.mapped().group);
  if (--queue.consumers == 0) redeliveries_.left(queue);
}

bool Dispatcher::exclude(Consumer& consumer, Sequence sequence) {
  Member& member = members_.at(&consumer);
  if (member.group->consumers.size() > 1) {
    const GroupPtr shared = member.group;
    quit(consumer, shared);
    enter(consumer, member, *shared->queue, true);
    schedule(member.group);
  }
  if (member.group->shunned.size() == maxExcluded) return false;
  member.group->shunned.insert(sequence);
  return true;
}

void Dispatcher::ready(Consumer& consumer) {
  if (const auto member = members_.find(&consumer); member != members_.end()) schedule(member->second.group);
}

void Dispatcher::schedule(const GroupPtr& group) {
  if (!std::exchange(group->due, true)) due_.push_back(group);
  if (!std::exchange(posted_, true)) loop_.post([this] { serveDue(); });
}

void Dispatcher::serveDue() {
  recheck();
  for (size_t left = std::min(due_.size(), maxGroupsPerTurn); left > 0; --left) {
    const GroupPtr group = std::move(due_.front());
    due_.pop_front();
    group->due = false;
    if (!group->consumers.empty()) serve(group);
  }
  posted_ = !due_.empty();
  if (posted_) loop_.post([this] { serveDue(); });
}

bool Dispatcher::hasNewMessages(const Group& group) const {
  return std::min(group.queue->storage->tail, queues_.store().lastRowId()) > group.seenThrough;
}

void Dispatcher::serve(const GroupPtr& group) {
  LocalQueue& queue = *group->queue;
  group->behind = group->behind || hasNewMessages(*group);
  group->seenThrough = queues_.store().lastRowId();
  if (group->behind && queue.storage->depth > queue.uncommitted.size()) {
    if (!findRoom(group->consumers, group->turn)) return;
    if (!group->browses && !redeliveries_.allows(queue)) {
      awaitingCommit_.push_back(group);
      return;
    }
    IndexCursor cursor(queues_.store(), queue.storage->id,
                       {.byPriority = queue.byPriority(),
                        .correlationId = group->correlationId,
                        .afterInLane = &group->passed});
    for (size_t work = 0; const auto slot = cursor.next();) {
      if (work >= maxWorkPerTurn) schedule(group);
      if (work >= maxWorkPerTurn || !findRoom(group->consumers, group->turn)) return;
      group->passed.at(slot->priority) = slot->sequence;
      if (handOut(*group, *slot, *group->consumers[group->turn], work)) ++group->turn;
    }
  }
  group->behind = false;
  for (Consumer* consumer : group->consumers) consumer->caughtUp();
}

bool Dispatcher::handOut(Group& group, const Slot& slot, Consumer& consumer, size_t& work) {
  if (group.queue->uncommitted.contains(slot.sequence) || group.shunned.contains(slot.sequence)) return false;
  const Item item = queues_.read(slot);
  const EntryRef ref(*item.row, *item.entry, slot.backouts);
  work += workOf(item);
  if (ref.expiresAt && localQueues_.expire(ref, loop_.wallClockMs())) return false;
  if (!group.selector.empty()) {
    const Stored stored(item.message(), item.copy());
    if (evaluate(group.selector, stored.message, stored.stamp.id) != true) return false;
  }
  if (!group.browses) group.queue->uncommitted.insert(slot.sequence);
  consumer.take(item, ref);
  return true;
}

void Dispatcher::rewind(const LocalQueue& queue, const Slot& slot) {
  const auto groups = groupsOf_.find(&queue);
  if (groups == groupsOf_.end()) return;
  for (const GroupPtr& group : groups->second) {
    if (group->browses) continue;
    Sequence& passed = group->passed.at(slot.priority);
    passed = std::min(passed, slot.sequence - 1);
    group->behind = true;
    schedule(group);
  }
}

void Dispatcher::wake() {
  redeliveries_.review();
  recheck();
  for (const GroupPtr& group : std::exchange(awaitingCommit_, {})) schedule(group);
  std::vector<const LocalQueue*> overflowed;
  for (auto& [queue, groups] : groupsOf_) {
    if (queue->overflowed) overflowed.push_back(queue);
    if (std::ranges::none_of(groups, [this](const GroupPtr& group) { return hasNewMessages(*group); }))
      continue;
    // Groups whose selectors overlap take turns at coming first.
    groups.splice(groups.end(), groups, groups.begin());
    for (const GroupPtr& group : groups) schedule(group);
  }
  for (const LocalQueue* queue : overflowed) {
    evictAll(
        *queue,
        {Reason::queueFull,
         fmt::format("this non-durable subscriber is {} messages and {} bytes behind, which is the limit",
                     queue->storage->depth, queue->storage->bytes),
         "read faster, or use a durable subscription"});
  }
}

std::vector<Consumer*> Dispatcher::consumersOf(const LocalQueue& queue) const {
  std::vector<Consumer*> all;
  if (const auto* const groups = findIn(groupsOf_, &queue)) {
    for (const GroupPtr& group : *groups)
      all.insert(all.end(), group->consumers.begin(), group->consumers.end());
  }
  return all;
}

void Dispatcher::evictAll(const LocalQueue& queue, const Refusal& refusal) {
  // The loop runs over a copy, since the queue may be deleted when its last consumer leaves.
  for (Consumer* consumer : consumersOf(queue)) {
    if (members_.contains(consumer)) consumer->evict(refusal);
  }
}

// After a change to an object or an authority, each consumer must still be able to open its queue.
void Dispatcher::recheck() {
  if (std::exchange(checkedAt_, consumers_.ruleChanges()) == consumers_.ruleChanges()) return;
  std::vector<std::pair<Consumer*, Refusal>> refused;
  for (const auto& [consumer, member] : members_) {
    const Interest& interest = member.interest;
    try {
      const auto right = interest.browses ? mayBrowse : mayGet;
      if (&consumers_.open(interest.application->user, interest.queue, right) != member.group->queue) {
        throw Refusal(Reason::objectChanged, fmt::format("alias {} has a new TARGET", interest.queue),
                      "open the alias again");
      }
    } catch (const Refusal& refusal) {
      refused.emplace_back(consumer, refusal);
    }
  }
  for (const auto& [consumer, refusal] : refused) {
    if (members_.contains(consumer)) consumer->evict(refusal);
  }
}

std::vector<const Dispatcher::Interest*> Dispatcher::interestsIn(const LocalQueue& queue) const {
  std::vector<const Interest*> interests;
  for (Consumer* consumer : consumersOf(queue)) interests.push_back(&members_.at(consumer).interest);
  return interests;
}

}  // namespace topicbridge
