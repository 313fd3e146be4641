// The part of Consumer that decides where each of its partitions is read.

#include <fmt/format.h>

#include <utility>

#include "adapters/kafka/consumer.h"

namespace topicbridge::kafka {
namespace {

using namespace std::chrono_literals;

constexpr int requestTimeoutMs = 10'000;

}  // namespace

// Returns whether any topic to be read exists.
bool Consumer::start() {
  const std::int64_t now = wallClockMs();
  layout_ = Layout(*handle_.metadata(Handle::Scope::allTopics));
  std::vector<Partition> partitions;
  std::unique_lock lock(shared_.mutex);
  Positions& positions = shared_.positions;
  std::set<std::string> examples = positions.examplesOfNewRoutes();
  literalTopics_ = positions.literalTopics();
  examples.insert(literalTopics_.begin(), literalTopics_.end());
  openTopics();
  for (const auto& [name, topic] : layout_.topics) {
    examples.erase(name);
    positions.noteTopic(name, topic.partitions.size());
    for (size_t number = 0; positions.reads(name) && number < topic.partitions.size(); ++number)
      partitions.push_back({name, static_cast<std::int32_t>(number)});
  }
  reportSkipped();
  lock.unlock();
  const auto begins = askOffsets(handle_, layout_, partitions, RD_KAFKA_OFFSET_BEGINNING, 8s);
  const auto ends = askOffsets(handle_, layout_, partitions, RD_KAFKA_OFFSET_END, 8s);
  const PartitionList committed = committedOffsets(partitions);
  const std::set<std::string> denied = deniedAmong(examples, settings_, shared_.cancelled);
  if (shared_.cancelled) throw LinkDown("stopping");
  for (const std::string& topic : literalTopics_) {
    if (!layout_.topics.contains(topic))
      reportTopic(topic, denied.contains(topic) ? Lack::rightToSee : Lack::topic);
  }

  lock.lock();
  for (size_t at = 0; at < partitions.size(); ++at) {
    const Partition& partition = partitions[at];
    const Positions::Log log{begins.at(partition).offset, ends.at(partition).offset,
                             offsetOf(committed->elems[at]), now};
    reportWarning(partition, positions.noticeReset(partition, log.committed));
    reportWarning(partition, positions.start(partition, log));
    // The group may not have been told what was stored just before a crash.
    const auto stored = positions.stored(partition);
    if (stored && *stored > std::max(log.committed, log.begin) && *stored <= log.end)
      shared_.stored[partition] = *stored;
  }
  positions.noteDenied(denied, now);
  positions.finishStarting();
  return !partitions.empty();
}

PartitionList Consumer::committedOffsets(const std::vector<Partition>& partitions) {
  PartitionList list = listOf(partitions);
  if (partitions.empty()) return list;
  const auto error = rd_kafka_committed(handle_.get(), list.get(), requestTimeoutMs);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw LinkDown(
        fmt::format("cannot read the consumer group's offsets: {}{}", rd_kafka_err2str(error),
                    error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED
                        ? groupAdvice()
                        : "; the topic __consumer_offsets must have its leaders and enough replicas"));
  }
  return list;
}

void Consumer::subscribe() {
  std::vector<Partition> topics;
  {
    const std::lock_guard lock(shared_.mutex);
    for (const std::string& topic : shared_.positions.subscriptions())
      topics.push_back({topic, RD_KAFKA_PARTITION_UA});
  }
  const auto error = rd_kafka_subscribe(handle_.get(), listOf(topics).get());
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw LinkDown(fmt::format("cannot subscribe: {}", rd_kafka_err2str(error)));
}

void Consumer::rebalance(rd_kafka_resp_err_t event, const rd_kafka_topic_partition_list_t& partitions) {
  if (event != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
    handOver();
    // The next owner starts from the group's offsets, so give what is under way a moment to be stored.
    {
      std::unique_lock lock(shared_.mutex);
      if (!paused_) shared_.changed.wait_for(lock, 1s, [&] { return shared_.unstored == 0; });
    }
    commitStored(rd_kafka_assignment_lost(handle_.get()) == 0);
    assigned_.clear();
    cursors_.clear();
    endsReached_.clear();
    endsStored_.clear();
    current_ = cursors_.end();
    rebalanced_ = false;
    assignAt_ = Clock::time_point::max();
    assignment_.revoke();
    return;
  }
  {
    const std::lock_guard lock(shared_.mutex);
    for (const auto& entry : entriesOf(partitions)) {
      // A subscription's regular expression cannot leave out the internal topics.
      if (shared_.positions.reads(entry.topic)) assigned_.push_back({entry.topic, entry.partition});
    }
  }
  for (const Partition& partition : assigned_) {
    cursors_.try_emplace(partition, partition);
    clearLack(partition.topic);
  }
  std::ranges::sort(assigned_);
  // A callback must not throw, so the real assignment follows in run().
  assignment_.replace(*listOf());
  rebalanced_ = true;
}

// librdkafka's own pause forgets the position of a partition that has given no record.
void Consumer::pause() {
  paused_ = true;
  if (!assigned_.empty()) assignment_.replace(*listOf());
}

// Fetches each partition from its cursor's offset. Every record that was handed over must have been stored.
void Consumer::assign() {
  const bool wasAway = std::exchange(paused_, false) || rebalanced_;
  assignAt_ = Clock::time_point::max();
  if (rebalanced_) refreshLayout();
  if (wasAway) adoptGroupOffsets();
  if (const std::uint64_t losses = handle_.connections().losses(); std::exchange(losses_, losses) != losses)
    recheckAll();
  const Clock::time_point now = Clock::now();
  findBounds(now);
  const PartitionList list = listOf();
  for (auto& [partition, cursor] : cursors_) {
    const std::lock_guard lock(shared_.mutex);
    Positions& positions = shared_.positions;
    if (positions.startTimeOf(partition)) continue;
    const Cursor::Step step = cursor.restart(positions, now);
    reportWarning(partition, step.warning);
    if (step.rewound) {
      groupOffsets_.erase(partition);
      shared_.stored[partition] = positions.positionOf(partition).value_or(0);
    }
    if (step.fetchFrom)
      addTo(list, partition, *step.fetchFrom < 0 ? RD_KAFKA_OFFSET_BEGINNING : *step.fetchFrom);
  }
  for (const auto& [partition, cursor] : cursors_) schedule(cursor);
  events_.moved();
  if (!assigned_.empty()) assignment_.replace(*list);
  // Without this commit, a member that joins later would begin at the end of the log as it is then.
  if (wasAway) commitStored(true);
  reportPartitions();
  if (std::exchange(rebalanced_, false) && !std::exchange(joined_, true)) events_.joined();
}

// Finds new topics and partitions. It checks the user's rights before it lists the topics, so that a topic
// which a new right has made visible is not taken for a new topic.
void Consumer::refreshLayout() {
  nextLayout_ = {};  // Its answer would be older than the layout that is fetched below.
  openTopics();
  std::unique_lock lock(shared_.mutex);
  Positions& positions = shared_.positions;
  const std::set<std::string> examples = positions.deniedExamples();
  lock.unlock();
  const std::set<std::string> denied = deniedAmong(examples, settings_, shared_.cancelled);
  layout_ = Layout(*handle_.metadata(Handle::Scope::allTopics));
  lock.lock();
  for (const auto& [name, topic] : layout_.topics) positions.noteTopic(name, topic.partitions.size());
  for (const Partition& partition : assigned_)
    positions.noteTopic(partition.topic, static_cast<size_t>(partition.number) + 1);
  positions.keepDenied(denied);
  reportSkipped();
}

void Consumer::openTopics() {
  std::set<std::string> names = literalTopics_;
  for (const Partition& partition : assigned_) names.insert(partition.topic);
  std::erase_if(openTopics_, [&](const auto& entry) { return !names.contains(entry.first); });
  for (const std::string& name : names) {
    if (Topic& topic = openTopics_[name]; !topic)
      topic.reset(rd_kafka_topic_new(handle_.get(), name.c_str(), nullptr));
  }
}

void Consumer::adoptGroupOffsets() {
  const PartitionList list = committedOffsets(assigned_);
  // Another member may have read on, and its offset must not be taken back.
  noteCommitted(*list);
  groupOffsets_.clear();
  recheckAll();
  const std::lock_guard lock(shared_.mutex);
  for (const auto& entry : entriesOf(*list)) {
    const Partition partition{entry.topic, entry.partition};
    const bool begins = shared_.positions.begins(partition);
    const Offset offset = shared_.positions.resumeAt(partition, offsetOf(entry)).value_or(-1);
    if (offset >= 0 && offset >= offsetOf(entry)) groupOffsets_[partition] = offsetOf(entry);
    if (begins && offset >= 0 && offset != offsetOf(entry)) shared_.stored[partition] = offset;
  }
}

// Asks for the bounds of each partition whose cursor needs them, or whose routes are to start at a time.
void Consumer::findBounds(Clock::time_point now) {
  std::vector<Partition> partitions;
  for (const auto& [partition, cursor] : cursors_) {
    const std::lock_guard lock(shared_.mutex);
    if (cursor.needsBounds(now) || (shared_.positions.startTimeOf(partition) && cursor.restartAt() <= now))
      partitions.push_back(partition);
  }
  if (partitions.empty()) return;
  if (auto layout = Layout::tryToFetch(handle_.get(), nullptr, layoutTimeoutMs)) layout_ = std::move(*layout);
  const auto begins = askOffsets(handle_, layout_, partitions, RD_KAFKA_OFFSET_BEGINNING, 0s);
  const auto ends = askOffsets(handle_, layout_, partitions, RD_KAFKA_OFFSET_END, 0s);
  std::map<Partition, Bounds> found;
  for (const Partition& partition : partitions) {
    const OffsetAnswer& begin = begins.at(partition);
    const OffsetAnswer& end = ends.at(partition);
    if (begin.offset >= 0 && end.offset >= 0) {
      cursors_.at(partition).setBounds(found[partition] = {begin.offset, end.offset});
    } else {
      cursors_.at(partition).wait(begin.offset < 0 ? begin.failure : end.failure);
    }
  }
  findStarts(std::move(found));
}

// The bounds were read first, so the end lies before any record that the search by time has not seen.
void Consumer::findStarts(std::map<Partition, Bounds> bounds) {
  std::unique_lock lock(shared_.mutex);
  Positions& positions = shared_.positions;
  for (;;) {
    std::erase_if(bounds, [&](const auto& entry) { return !positions.startTimeOf(entry.first); });
    if (bounds.empty()) return;
    const std::int64_t time = positions.startTimeOf(bounds.begin()->first).value_or(0);
    std::vector<Partition> partitions;
    for (const auto& [partition, known] : bounds) {
      if (positions.startTimeOf(partition) == time) partitions.push_back(partition);
    }
    lock.unlock();
    const auto answers = askOffsets(handle_, layout_, partitions, time, 0s);
    lock.lock();
    for (const auto& [partition, answer] : answers) {
      if (!answer.failure.empty()) {
        cursors_.at(partition).wait(answer.failure);
        bounds.erase(partition);
        continue;
      }
      const Bounds known = bounds.at(partition);
      reportWarning(partition,
                    positions.fixStart(partition, answer.offset < 0 ? known.end : answer.offset, known));
      if (const auto position = positions.positionOf(partition); position && *position > 0)
        shared_.stored[partition] = *position;
    }
  }
}

}  // namespace topicbridge::kafka
