#include "bridge/ingress/source_pacer.h"

#include <algorithm>
#include <utility>

namespace topicbridge {

bool SourcePacer::isAhead() const {
  return !fed_.ids().empty() && std::ranges::all_of(fed_.ids(), [this](QueueId id) {
    const Queue* const queue = queues_.find(id);
    return queue != nullptr && queue->bytes > maxLeadBytes;
  });
}

void SourcePacer::pace(Task acknowledge) {
  waiting_.push_back({clock_.now() + longestDelay, std::move(acknowledge)});
  review();
}

void SourcePacer::review() {
  while (waiting() && (waiting_.front().due <= clock_.now() || !isAhead())) {
    const Task acknowledge = std::move(waiting_.front().acknowledge);
    waiting_.pop_front();
    acknowledge();
  }
  if (waiting() && !timer_.running()) timer_.start(waiting_.front().due - clock_.now(), [this] { review(); });
}

}  // namespace topicbridge
