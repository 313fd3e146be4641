#include "bridge/store/scheduler.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace topicbridge {
namespace {

// How long a group may have to share a reader with another group's backlog.
constexpr std::chrono::milliseconds assignmentInterval{10};
// If more groups than this are busy, those with backlogs of about one size share a reader.
constexpr size_t maxGroupsApart = 8;
// With more readers than this, none keeps a row in memory between its turns.
constexpr size_t maxReadersWithRows = 64;

}  // namespace

Scheduler::Scheduler(Queues& queues)
    : queues_(queues),
      repeats_(
          queues,
          [this](const Row::Entry& entry) {
            return entry.queue < readThrough_.size() && entry.sequence <= readThrough_[entry.queue];
          },
          0) {}

void Scheduler::setQueues(const std::vector<Queue*>& queues) {
  savePositions();
  std::vector<Sequence> kept;
  std::map<QueueId, Group> groups;
  for (const Queue* queue : queues) {
    kept.resize(std::max<size_t>(kept.size(), queue->id + 1));
    if (queue->id < readThrough_.size()) kept[queue->id] = readThrough_[queue->id];
    Group& group = groups[queue->orderGroup];
    group.queues.push_back(queue);
    group.isPaced = group.isPaced || queue->limits.maxRate;
  }
  readThrough_ = std::move(kept);
  streamOf_.assign(readThrough_.size(), nullptr);
  streams_.clear();
  groups_.clear();
  for (auto& [id, group] : groups) groups_.push_back(std::move(group));
  repeats_.seek(repeats_.position());
  assignStreams(groups_.size() > 1);
}

void Scheduler::rewind() {
  savePositions();
  streams_.clear();
  for (Group& group : groups_) group.stream.reset();
  assignStreams(groups_.size() > 1);
  repeats_.seek(0);
  repeating_ = true;
}

Sequence Scheduler::readThrough(const Queue& queue) const {
  return std::max(queue.head, readThrough_[queue.id]);
}

std::optional<Sequence> Scheduler::startOf(const Group& group) const {
  std::optional<Sequence> start;
  for (const Queue* queue : group.queues) {
    const Sequence through = readThrough(*queue);
    if (queue->depth > 0 && through < (queue->tail == 0 ? recovered_ : queue->tail))
      start = std::min(start.value_or(through), through);
  }
  return start;
}

void Scheduler::savePositions() {
  for (size_t id = 0; id < streamOf_.size(); ++id) {
    if (const Stream* const stream = streamOf_[id]; stream != nullptr)
      readThrough_[id] = std::max(readThrough_[id], stream->reader.position());
  }
}

Scheduler::Stream::Stream(Scheduler& scheduler)
    : reader(
          scheduler.queues_,
          [this, &scheduler](const Row::Entry& entry) {
            return entry.queue < scheduler.streamOf_.size() && scheduler.streamOf_[entry.queue] == this &&
                   entry.sequence > scheduler.readThrough_[entry.queue];
          },
          0) {}

// Call after savePositions(). A group is never divided, so any assignment keeps its order.
void Scheduler::assignStreams(bool apart) {
  const auto isBusy = [this](const Group& group) { return !group.isPaced && startOf(group); };
  const bool isCrowded = static_cast<size_t>(std::ranges::count_if(groups_, isBusy)) > maxGroupsApart;
  const Sequence end = queues_.store().lastRowId();
  std::map<StreamKey, Sequence> starts{{StreamKey{}, end}};
  for (size_t at = 0; at < groups_.size(); ++at) {
    Group& group = groups_[at];
    const auto start = startOf(group);
    StreamKey key{apart && start ? Sharing::none : Sharing::common, apart && start ? at : 0};
    if (key.first == Sharing::none && isCrowded && !group.isPaced) {
      std::uint64_t depth = 0;
      for (const Queue* queue : group.queues) depth += queue->depth;
      key = {Sharing::byDepth, std::bit_width(depth) / 2};
    }
    Sequence& first = starts.try_emplace(key, end).first->second;
    first = std::min(first, start.value_or(end));
    if (std::exchange(group.stream, key) == key) continue;
    Stream& stream = openStream(key);
    for (const Queue* queue : group.queues) streamOf_[queue->id] = &stream;
  }
  std::erase_if(streams_, [&](const auto& entry) { return !starts.contains(entry.first); });
  for (const auto& [key, start] : starts) {
    Stream& stream = openStream(key);
    if (stream.reader.position() != start) stream.reader.seek(start);
    if (key.first == Sharing::none) continue;
    stream.readyAt = {};
    stream.isBehind = stream.isBehind && key.first != Sharing::common;
  }
  nextAssignment_ = queues_.clock().now() + assignmentInterval;
}

// Skips the rows between one queue's repeats and the next queue's. Returns whether any may be left.
bool Scheduler::seekRepeat() {
  Sequence next = UINT64_MAX;
  for (const Group& group : groups_) {
    for (const Queue* queue : group.queues) {
      const Sequence from = std::max(queue->head, repeats_.position());
      if (queue->depth > 0 && from < readThrough_[queue->id]) next = std::min(next, from);
    }
  }
  if (next != repeats_.position()) repeats_.seek(next);
  return !repeats_.atEnd();
}

QueueReader* Scheduler::beginTurn() {
  repeating_ = repeating_ && seekRepeat();
  if (repeating_) return &repeats_;
  const Clock::time_point now = queues_.clock().now();
  if (groups_.size() > 1 && now >= nextAssignment_) {
    const bool isBehind =
        std::ranges::any_of(streams_, [](const auto& entry) { return entry.second.isBehind; });
    if (isBehind || streams_.size() > 1) {
      savePositions();
      assignStreams(isBehind);
    }
  }
  QueueReader* chosen = nullptr;
  for (auto at = streams_.begin(); at != streams_.end(); ++at) {
    Stream& stream = at->second;
    if (stream.reader.atEnd() || stream.readyAt > now) continue;
    if (chosen != nullptr && current_->second.lastTurn <= stream.lastTurn) continue;
    current_ = at;
    chosen = &stream.reader;
  }
  return chosen;
}

void Scheduler::endTurn(std::optional<Clock::time_point> notBefore) {
  // At a high rate, waking for every message would cost more than sending it.
  constexpr std::chrono::milliseconds shortestWait{2};
  // The entry that waits may expire or be dropped meanwhile.
  constexpr std::chrono::seconds longestWait{1};
  if (repeating_) return;
  auto& [key, stream] = *current_;
  stream.lastTurn = ++turns_;
  stream.isBehind = !stream.reader.atEnd();
  if (streams_.size() > maxReadersWithRows) stream.reader.seek(stream.reader.position());
  if (!notBefore) return;
  const Clock::time_point now = queues_.clock().now();
  stream.readyAt = std::clamp<Clock::time_point>(*notBefore, now + shortestWait, now + longestWait);
  if (key.first != Sharing::none && groups_.size() > 1)
    stream.readyAt = std::min(stream.readyAt, nextAssignment_);
}

std::optional<Clock::time_point> Scheduler::nextTurnAt() const {
  if (repeating_) return Clock::time_point{};
  std::optional<Clock::time_point> next;
  for (const auto& [key, stream] : streams_) {
    if (!stream.reader.atEnd()) next = std::min(next.value_or(stream.readyAt), stream.readyAt);
  }
  return next;
}

}  // namespace topicbridge
