#include "bridge/ingress/backlog_guard.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "bridge/base/log.h"
#include "bridge/bus/dead_letters.h"
#include "bridge/bus/definition.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

constexpr std::chrono::milliseconds measureInterval{100};

// A queue that is not durable has limits of its own, so that it never costs a publisher anything.
bool counts(const Queue& queue) {
  return queue.parent == nullptr && queue.pool == nullptr && queue.totalBytes > 0 &&
         !Queues::isDiscarded(queue);
}

bool holdsDeadLetters(const Queue& queue) {
  return queue.definition.name == deadLetterQueue || DeadLetters::isOutlet(queue.definition);
}

std::string nameOf(const Queue& queue) {
  const QueueDefinition& definition = queue.definition;
  if (holdsDeadLetters(queue)) return "the dead letters";
  if (definition.mapping.empty()) return "the queue " + printable(definition.name);
  return fmt::format("mapping \"{}\" ({} to {})", definition.mapping, definition.from, definition.to);
}

}  // namespace

// The smallest backlogs may go on growing, for as many as fit in the store's spare room together.
void BacklogGuard::measure() {
  const Clock::time_point now = queues_.clock().now();
  if (now - measuredAt_ < measureInterval) return;
  measuredAt_ = now;
  std::vector<Queue*> backlogs = queues_.all();
  if (deadLetteredBefore_.empty() && !backlogs.empty()) {
    deadLetteredBefore_.resize(backlogs.back()->id + 1);
    for (const Queue* queue : backlogs) deadLetteredBefore_[queue->id] = queue->flow.deadLettered;
  }
  std::erase_if(backlogs, [](const Queue* queue) { return !counts(*queue); });
  std::ranges::sort(backlogs, {}, &Queue::totalBytes);
  const std::uint64_t spare = queues_.store().spareBytes();
  largeBytes_ = spare;
  deadLetterBytes_ = 0;
  for (std::uint64_t sum = 0; const Queue* queue : backlogs) {
    sum += queue->totalBytes;
    if (sum <= spare) continue;
    largeBytes_ = std::min(largeBytes_, queue->totalBytes);
    if (holdsDeadLetters(*queue)) deadLetterBytes_ = queue->totalBytes / queue->totalDepth;
  }
}

// A target's refusals turn a route's copies into dead letters long after their source has handed them over.
std::uint64_t BacklogGuard::deadLetterBytesOf(const Queue& route) const {
  const std::uint64_t before = route.id < deadLetteredBefore_.size() ? deadLetteredBefore_[route.id] : 0;
  return (route.flow.deadLettered - std::min(before, route.flow.deadLettered)) * deadLetterBytes_;
}

std::string BacklogGuard::objectionTo(const Queue& queue, std::uint64_t largeBytes) {
  const char* const shortage = queues_.store().shortage();
  if (counts(queue) && queue.totalBytes >= largeBytes)
    return fmt::format("{}, and new messages would add to a large backlog: {}", shortage, nameOf(queue));
  if (deadLetterBytesOf(queue) < largeBytes) return "";
  return fmt::format("{}, and new messages would add to a large backlog: the dead letters of {}", shortage,
                     nameOf(queue));
}

std::string BacklogGuard::objectionTo(const Queue& queue) {
  if (!isActive()) return "";
  if (queues_.store().fullness() == Fullness::full) return queues_.store().shortage();
  measure();
  return objectionTo(queue, largeBytes_);
}

std::string BacklogGuard::objectionTo(FedQueues& fed, bool isHeld) {
  if (!isActive()) return "";
  if (queues_.store().fullness() == Fullness::full) return queues_.store().shortage();
  measure();
  for (const QueueId id : fed.ids()) {
    const Queue* const queue = queues_.find(id);
    if (queue == nullptr) continue;
    std::string objection = objectionTo(*queue, isHeld ? (largeBytes_ + 1) / 2 : largeBytes_);
    if (!objection.empty()) return objection;
  }
  return "";
}

bool BacklogGuard::holdsAnyone() {
  return isActive() &&
         std::ranges::any_of(queues_.all(), [this](const Queue* one) { return !objectionTo(*one).empty(); });
}

std::string BacklogGuard::warning() const {
  const Store& store = queues_.store();
  if (store.fullness() == Fullness::roomy || !store.failure().empty()) return "";
  std::vector<Queue*> backlogs = queues_.all();
  std::erase_if(backlogs, [](const Queue* queue) { return !counts(*queue); });
  std::string text = store.shortage();
  if (!backlogs.empty()) {
    const Queue& largest = *std::ranges::max(backlogs, {}, &Queue::totalBytes);
    text +=
        fmt::format("; the largest backlog, of {}, is {}", formatSize(largest.totalBytes), nameOf(largest));
  }
  return text;
}

void BacklogGuard::review() {
  const Store& store = queues_.store();
  if (!isActive()) deadLetteredBefore_.clear();
  if (!store.failure().empty() || std::exchange(logged_, store.fullness()) == store.fullness()) return;
  if (logged_ == Fullness::roomy) {
    log::info("the store has plenty of room again");
    return;
  }
  const char* outlook = "If it goes on filling, the sources that feed large backlogs will be held";
  if (logged_ == Fullness::nearlyFull) outlook = "Sources that feed large backlogs are held";
  if (logged_ == Fullness::full) outlook = "Every source is held";
  // A store that hovers at one level would log with every commit.
  if (!throttle_.allows(outlook)) return;
  log::warning("{}. {}. Fix: drain or purge the backlog, or give the store more room.", warning(), outlook);
}

}  // namespace topicbridge
