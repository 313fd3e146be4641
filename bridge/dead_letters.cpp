#include "bridge/dead_letters.h"

#include "bridge/log.h"

namespace topicbridge {

DeadLetters::DeadLetters(Queues& queues, Counters& counters)
    : queues_(queues), counters_(counters), queue_(queues.open({.name = std::string(deadLetterQueue)})) {}

void DeadLetters::add(const Queue& route, Copy copy, std::string_view reason) {
  const QueueDefinition& failed = route.definition;
  copy.failure = {failed.mapping, failed.from, failed.to, reason, wallClockMs()};
  queues_.addCopy(queue_, copy);
  ++counters_.deadLettered;
  if (throttle_.allows(failed.mapping)) {
    log::warning("mapping \"{}\" ({} to {}) is dead-lettering: {}. See: topicbridge get {} --browse --json",
                 failed.mapping, failed.from, failed.to, reason, deadLetterQueue);
  }
}

std::vector<Item> DeadLetters::browse(Sequence after, size_t limit) {
  constexpr size_t maxBytes = 4 * mebibyte;
  QueueReader reader(queues_, queue_);
  if (after > queue_.head) reader.seek(after);
  std::vector<Item> items;
  for (size_t bytes = 0; items.size() < std::min<size_t>(limit, queue_.depth) && bytes < maxBytes;) {
    auto item = reader.next();
    if (!item) break;
    if (items.empty() || items.back().row != item->row) bytes += item->row->memory();
    items.push_back(std::move(*item));
  }
  return items;
}

std::uint64_t DeadLetters::removeThrough(Sequence last) {
  const std::uint64_t before = queue_.depth;
  QueueReader reader(queues_, queue_, false);
  while (queue_.depth > 0 && queue_.head < last) {
    const auto item = reader.next();
    if (!item || item->entry->sequence > last) break;
    queues_.settle(*item);
  }
  queues_.store().changed(true);
  return before - queue_.depth;
}

}  // namespace topicbridge
