#include "bridge/egress/parked_queues.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "mappings/text/text.h"

namespace topicbridge {
namespace {

// A topic that is being created automatically is missing for a moment, which is not worth a word.
constexpr std::chrono::milliseconds worthReporting{1500};
// As many as the status shows. Thousands of addresses would flood the log.
constexpr size_t maxReported = 20;

// With more parked addresses than this, they are looked at only now and then, and only so many are tried at a
// time.
constexpr size_t fewAddresses = 64;
constexpr std::chrono::milliseconds lookInterval{50};
constexpr std::chrono::milliseconds idleLookInterval{1000};
// A try may do what watching cannot, such as to create a topic.
constexpr std::chrono::seconds watchedRetry{900};
// A queue that is nearly full may refuse one message of a batch and take the next. So an address gets its
// messages singly until it has refused none for this long. A partition takes or refuses a batch whole.
constexpr std::chrono::seconds oneByOneAfterRefusal{10};
constexpr std::chrono::seconds summaryInterval{5};
// This subject sorts first, so that the status shows it however many notices there are.
const std::string summarySubject = " more waiting addresses";

std::string parkedNameOf(std::string_view address, PartitionIndex partition) {
  if (!partition) return std::string(address);
  return fmt::format("{} partition {} of {}", address, partition.number, partition.count);
}

bool holdsMessages(const Queue* queue) { return queue->depth > 0; }
bool maySend(const Queue& queue) { return queue.depth > 0 && !queue.parent->paused; }

bool isDrained(const ParkedAddress& parked) {
  return !parked.sending && parked.onTheWay == 0 && std::ranges::none_of(parked.queues, holdsMessages);
}

}  // namespace

std::uint64_t ParkedAddress::sendable(std::optional<QueueId> group) const {
  std::uint64_t count = 0;
  for (const Queue* queue : queues) {
    if (maySend(*queue) && (!group || queue->parent->orderGroup == group)) count += queue->depth;
  }
  return count;
}

std::vector<QueueId> ParkedAddress::groupsInTurn() const {
  std::vector<QueueId> groups;
  for (const Queue* queue : queues) {
    if (maySend(*queue)) groups.push_back(queue->parent->orderGroup);
  }
  std::ranges::sort(groups);
  groups.erase(std::ranges::unique(groups).begin(), groups.end());
  std::ranges::rotate(groups, std::ranges::upper_bound(groups, lastGroup));
  return groups;
}

ParkedQueues::ParkedQueues(Queues& queues, Observer& observer, const LinkConfig& link,
                           const PartitionedSink* sink)
    : queues_(queues),
      observer_(observer),
      link_(link.name),
      sink_(sink),
      oneByOneTime_(link.capabilities.partitioned ? std::chrono::seconds(0) : oneByOneAfterRefusal) {
  for (Queue* queue : queues.all()) {
    if (queue->parent == nullptr || queue->definition.to != link.name) continue;
    // This reverses parkedNameOf(). The addresses of a partitioned link have no spaces.
    const std::string& name = queue->definition.waitingFor;
    const std::vector<std::string_view> words = split(name, ' ');
    const auto number = [&](size_t at) {
      return static_cast<std::uint32_t>(parseDigits(words[at]).value_or(0));
    };
    ParkedAddress& parked = link.capabilities.partitioned && words.size() == 5
                                ? findOrAdd(words[0], {number(2), number(4)})
                                : findOrAdd(name, {});
    parked.queues.push_back(queue);
    ++sideQueues_;
    parked.nextTry = nextLook_ = {};
  }
}

ParkedAddress* ParkedQueues::named(std::string_view name) {
  const auto found = parked_.find(name);
  return found == parked_.end() ? nullptr : &found->second;
}

ParkedAddress& ParkedQueues::findOrAdd(std::string_view address, PartitionIndex partition) {
  const auto [at, isNew] = parked_.try_emplace(parkedNameOf(address, partition));
  ParkedAddress& parked = at->second;
  if (!isNew) return parked;
  parked = {
      .name = at->first, .address = std::string(address), .partition = partition, .since = clock_.now()};
  parked.nextTry = parked.since + parked.backoff.next(clock_);
  nextLook_ = std::min(nextLook_, parked.nextTry);
  if (partition) ++partitionCounts_[parked.address][partition.count];
  return parked;
}

ParkedAddress* ParkedQueues::find(const Queue& queue, const Message& message) {
  if (parked_.empty()) return nullptr;
  const std::string_view address = message.address;
  if (ParkedAddress* const whole = queue.parent == nullptr ? named(address) : nullptr) return whole;
  const auto counts = partitionCounts_.find(address);
  if (counts == partitionCounts_.end() || (queue.parent != nullptr && queue.definition.waitingFor != address))
    return nullptr;
  for (const auto& [count, partitions] : counts->second) {
    const std::uint32_t number = sink_ == nullptr ? 0 : sink_->partitionOf(message, count);
    if (ParkedAddress* const parked = named(parkedNameOf(address, {number, count}))) return parked;
  }
  return nullptr;
}

ParkedAddress* ParkedQueues::open(const Queue& queue, std::string_view address, const Outcome& refusal) {
  const bool mustPassWhole = queue.parent == nullptr && parked_.contains(address);
  const PartitionIndex partition = mustPassWhole ? PartitionIndex{} : refusal.partition;
  if (isFull() && !parked_.contains(parkedNameOf(address, partition))) {
    for (auto at = parked_.begin(); at != parked_.end();)
      at = isDrained(at->second) ? remove(at) : std::next(at);
    if (isFull()) return nullptr;
  }
  ParkedAddress& parked = findOrAdd(address, partition);
  if (parked.reason.empty() && partition == refusal.partition) noteReason(parked, refusal);
  return &parked;
}

// The whole address may have been parked since a partition of it was found.
Queue& ParkedQueues::sideQueueFor(Queue& queue, ParkedAddress& found) {
  ParkedAddress* const whole = found.partition && queue.parent == nullptr ? named(found.address) : nullptr;
  ParkedAddress& parked = whole == nullptr ? found : *whole;
  const size_t known = queue.root().children.size();
  Queue& side = queues_.openSideQueue(queue.root(), parked.name);
  if (queue.root().children.size() > known) {
    parked.queues.push_back(&side);
    ++sideQueues_;
  }
  return side;
}

ParkedQueues::ByName::iterator ParkedQueues::remove(ByName::iterator at) {
  ParkedAddress& parked = at->second;
  report(parked, false);
  if (parked.partition) {
    auto& counts = partitionCounts_.at(parked.address);
    if (--counts.at(parked.partition.count) == 0) counts.erase(parked.partition.count);
    if (counts.empty()) partitionCounts_.erase(parked.address);
  }
  for (Queue* queue : parked.queues) queues_.remove(*queue);
  sideQueues_ -= parked.queues.size();
  return parked_.erase(at);
}

QueueReader ParkedQueues::readerOf(const ParkedAddress& parked, QueueId group) const {
  Sequence oldest = queues_.lastSequence();
  for (const Queue* queue : parked.queues) {
    if (maySend(*queue) && queue->parent->orderGroup == group) oldest = std::min(oldest, queue->head);
  }
  const auto isOwn = [this, &parked, group](const Queue& queue) {
    return queue.parent != nullptr && queue.definition.waitingFor == parked.name &&
           queue.definition.to == link_ && maySend(queue) && queue.parent->orderGroup == group;
  };
  return {queues_, isOwn, oldest};
}

bool ParkedQueues::keeps(ParkedAddress& parked, const Outcome& outcome) {
  const bool isRefusal = outcome.kind == Outcome::Kind::unavailable;
  const bool movesToPartition = isRefusal && outcome.partition && !parked.partition && !isFull();
  if ((outcome.kind == Outcome::Kind::confirmed || movesToPartition) &&
      !std::exchange(parked.available, true)) {
    parked.oneByOneUntil = clock_.now() + oneByOneTime_;
    parked.backoff.reset();
    parked.reason.clear();
    report(parked, false);
  }
  if (!isRefusal || movesToPartition) return false;
  parked.available = false;
  parked.nextTry = clock_.now() + parked.backoff.next(clock_);
  noteReason(parked, outcome);
  parked.watched = outcome.watched && !parked.partition && !parked.reason.empty();
  if (parked.watched) parked.nextTry += watchedRetry + clock_.jitter(watchedRetry);
  return true;
}

void ParkedQueues::wake(const std::vector<std::string>& addresses) {
  for (const std::string& address : addresses) {
    if (ParkedAddress* const parked = named(address); parked != nullptr && parked->watched)
      parked->nextTry = nextLook_ = {};
  }
}

void ParkedQueues::wakeAll() {
  for (auto& [name, parked] : parked_) {
    if (parked.watched) parked.nextTry = nextLook_ = {};
  }
}

void ParkedQueues::noteReason(ParkedAddress& parked, const Outcome& refusal) {
  if (refusal.addressMayAppear && clock_.now() - parked.since < worthReporting) return;
  parked.reason = refusal.reason;
  report(parked, true);
}

// Gives a notice to each of the address's queues that holds messages, if it has a reason, and clears the
// others'.
void ParkedQueues::report(ParkedAddress& parked, bool reasonIsNew) {
  const size_t others = reported_ - parked.reportedQueues;
  const size_t wanted = parked.reason.empty() ? 0 : std::ranges::count_if(parked.queues, holdsMessages);
  size_t left = std::min(wanted, maxReported - others);
  if (left == parked.reportedQueues && !reasonIsNew) return;
  parked.reportedQueues = left;
  reported_ = others + left;
  for (const Queue* queue : parked.queues) {
    std::optional<Notice> notice;
    if (left > 0 && holdsMessages(queue)) {
      notice = {Notice::Weight::degraded,
                fmt::format("messages of mapping \"{}\" wait: {}", queue->definition.mapping, parked.reason)};
      --left;
    }
    observer_.notice(queue->definition.name, std::move(notice));
  }
}

void ParkedQueues::summarise(size_t unreported, size_t all) {
  if (unreported == summarised_ || (unreported > 0 && clock_.now() < nextSummary_)) return;
  summarised_ = unreported;
  nextSummary_ = clock_.now() + summaryInterval;
  const Notice summary{Notice::Weight::degraded, fmt::format("messages wait for {} addresses in all", all)};
  observer_.notice(summarySubject, unreported == 0 ? std::nullopt : std::optional(summary));
}

std::vector<ParkedAddress*> ParkedQueues::due() {
  std::vector<ParkedAddress*> due;
  const Clock::time_point now = clock_.now();
  if (std::max(parked_.size(), sideQueues_) > fewAddresses && now < nextLook_) return due;
  Clock::time_point soonest = now + idleLookInterval;
  size_t trying = 0;
  size_t refusing = 0;
  size_t unreported = 0;
  for (auto at = parked_.begin(); at != parked_.end();) {
    ParkedAddress& parked = at->second;
    // The sink refuses the address until a retry goes through. So an address whose messages have expired
    // stays parked until its place is needed, which makes its next message that retry.
    if (parked.available && isDrained(parked)) {
      at = remove(at);
      continue;
    }
    const bool hasMessages = std::ranges::any_of(parked.queues, holdsMessages);
    if (!hasMessages) parked.reason.clear();
    report(parked, false);
    if (!parked.sending && parked.nextTry <= now && parked.sendable() > 0) due.push_back(&parked);
    if (parked.sending && !parked.available) ++trying;
    if (!parked.reason.empty()) ++refusing;
    if (parked.reportedQueues == 0 && !parked.reason.empty()) ++unreported;
    if (hasMessages || parked.onTheWay > 0) soonest = std::min(soonest, parked.nextTry);
    ++at;
  }
  nextLook_ = std::max(soonest, now + lookInterval);
  summarise(unreported, refusing);
  const auto untested = std::ranges::partition(due, &ParkedAddress::available);
  std::ranges::sort(untested, {}, &ParkedAddress::nextTry);
  due.resize(due.size() - untested.size() +
             std::min(untested.size(), fewAddresses - std::min(trying, fewAddresses)));
  return due;
}

}  // namespace topicbridge
