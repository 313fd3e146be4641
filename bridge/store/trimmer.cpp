#include "bridge/store/trimmer.h"

#include <utility>

#include "bridge/base/log.h"

namespace topicbridge {
namespace {

// The newest message stays even if it alone is over `max_bytes`.
bool hasExcess(const Queue& queue) {
  return queue.totalDepth > queue.limits.maxDepth ||
         (queue.totalBytes > queue.limits.maxBytes && queue.totalDepth > 1);
}

}  // namespace

void Trimmer::dropExcess() {
  for (const QueueId id : std::exchange(full_, {})) dropExcess(*queues_.find(id));
}

void Trimmer::dropExcess(Queue& queue) {
  if (!hasExcess(queue)) return;
  if (throttle_.allows(queue.definition.name)) {
    log::warning("the queue of mapping \"{}\" ({} to {}) is full, so its oldest messages are being dropped",
                 queue.definition.mapping, queue.definition.from, queue.definition.to);
  }
  const auto trim = [&](const Queue& part) {
    for (QueueReader reader(queues_, part, queue.keptAs != 0); part.depth > 0 && hasExcess(queue);) {
      const auto item = reader.next();
      if (!item) break;
      queues_.drop(*item, Drop::queueFull);
      counters_.drop(Drop::queueFull);
    }
  };
  // Messages in side queues left the main queue earlier, so they are the oldest.
  for (const Queue* child : queue.children) trim(*child);
  trim(queue);
  if (hasExcess(queue)) watch(queue);
}

void Trimmer::dropExpired(Queue& queue) {
  constexpr size_t maxBytesAtOnce = 16 * mebibyte;
  if (queue.depth == 0) return;
  const std::int64_t now = queues_.clock().wallClockMs();
  Front& front = fronts_[queue.id];
  if (front.head == queue.head && front.expiresAt > now) return;

  QueueReader reader(queues_, queue);
  for (size_t bytes = 0; queue.depth > 0 && bytes < maxBytesAtOnce;) {
    const auto item = reader.next();
    if (!item) return;
    front = {queue.head, item->head().expiresAt.value_or(INT64_MAX)};
    if (front.expiresAt > now) return;
    bytes += item->message().size();
    queues_.drop(*item, Drop::expired);
    counters_.drop(Drop::expired);
  }
}

std::uint64_t Trimmer::purge(const Queue& route, Sequence through) {
  std::vector<const Queue*> parts(route.children.begin(), route.children.end());
  parts.push_back(&route);
  std::uint64_t purged = 0;
  size_t work = 0;
  for (const Queue* part : parts) {
    for (QueueReader reader(queues_, *part, route.keptAs != 0); part->depth > 0 && work < maxWorkPerTurn;
         ++purged) {
      const auto item = reader.next();
      if (!item || item->entry->sequence > through) break;
      work += workOf(*item);
      queues_.drop(*item, Drop::purged);
    }
  }
  counters_.drop(Drop::purged, purged);
  return purged;
}

}  // namespace topicbridge
