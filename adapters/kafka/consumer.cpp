#include "adapters/kafka/consumer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "bridge/base/hash.h"
#include "mappings/text/text.h"

namespace topicbridge::kafka {
namespace {

using namespace std::chrono_literals;

constexpr size_t maxBatchRecords = 2048;
constexpr size_t maxBatchBytes = mebibyte;
constexpr size_t maxUnstored = 4;
constexpr auto commitInterval = 500ms;
constexpr auto layoutInterval = 3s;
// Cursors that stop within this time share one new assignment.
constexpr auto restartDelay = 100ms;

std::optional<std::string_view> keep(Arena& arena, const void* bytes, size_t size) {
  if (bytes == nullptr) return std::nullopt;
  return arena.keep({static_cast<const char*>(bytes), size});
}

// The store holds these hashes, so their computation must not change.
RecordDigest digestOf(const rd_kafka_message_t& record) {
  auto hash = static_cast<std::uint64_t>(rd_kafka_message_timestamp(&record, nullptr));
  if (record.key != nullptr) hash = hashOf({static_cast<const char*>(record.key), record.key_len}, hash);
  hash = hashOf({static_cast<const char*>(record.payload), record.len}, hash);
  return {record.offset, static_cast<std::uint32_t>(hash)};
}

}  // namespace

void Records::append(const rd_kafka_message_t& from, RecordDigest digest, std::uint32_t partitions) {
  const std::string_view topic = rd_kafka_topic_name(from.rkt);
  const bool sameTopic = !messages.empty() && messages.back().address == topic;
  Message message{.address = sameTopic ? messages.back().address : arena.keep(topic),
                  .body = keep(arena, from.payload, from.len),
                  .key = keep(arena, from.key, from.key_len),
                  .lane = static_cast<std::uint32_t>(from.partition)};
  message.origin = {message.lane, partitions};
  if (const std::int64_t time = rd_kafka_message_timestamp(&from, nullptr); time >= 0)
    message.timestamp = time;
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&from, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    for (size_t at = 0;
         rd_kafka_header_get_all(headers, at, &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR; ++at) {
      message.properties.push_back({arena.keep(name), keep(arena, value, size)});
    }
    // A record whose topic refused its timestamp has that in a header.
    NativeFields native = nativeFields;
    native.timestamp = false;
    unpackFields(message, native, arena);
  }
  bytes += sizeOf(message);
  messages.push_back(std::move(message));
  digests.push_back(digest);
}

Consumer::Consumer(const Settings& settings, SharedState& shared, ConsumerEvents events)
    : settings_(settings),
      shared_(shared),
      events_(std::move(events)),
      handle_(
          RD_KAFKA_CONSUMER, settings, shared.cancelled,
          [this](rd_kafka_resp_err_t event, auto* partitions) { rebalance(event, *partitions); },
          [this](rd_kafka_resp_err_t error, auto* offsets) {
            committing_ = false;
            if (error == RD_KAFKA_RESP_ERR_NO_ERROR && offsets != nullptr) noteCommitted(*offsets);
          }) {}

void Consumer::run() {
  const bool anyTopicExists = start();
  events_.moved();
  subscribe();
  // With nothing to assign, librdkafka does not join the group.
  if (!anyTopicExists) events_.joined();
  while (!shared_.cancelled) {
    const bool mustAssign = rebalanced_ || Clock::now() >= assignAt_;
    const bool hasRoom = awaitRoom(paused_ || mustAssign ? 1 : maxUnstored);
    if (shared_.cancelled) break;
    if (hasRoom == paused_ || (hasRoom && mustAssign)) hasRoom ? assign() : pause();
    if (rebalanced_ && !std::exchange(joined_, true)) events_.joined();
    fetch(paused_ ? 0 : 100);
    if (!failure_.empty()) throw LinkDown(failure_);
    if (Clock::now() < nextCommit_) continue;
    nextCommit_ = Clock::now() + commitInterval;
    commitStored(false);
    handle_.checkHealth();
    watchPartitions();
    measureLag();
  }
  rd_kafka_consumer_close(handle_.get());
}

// The caller holds the lock. Kafka's own topics are in every cluster, so the notice leaves them out.
void Consumer::reportSkipped() {
  constexpr size_t maxNamed = 10;
  std::vector<std::string> names;
  for (const auto& [name, topic] : layout_.topics) {
    if (!name.starts_with("__") && shared_.positions.skips(name)) names.push_back(name);
  }
  const size_t count = names.size();
  names.resize(std::min(count, maxNamed));
  const Notice notice{
      Notice::Weight::remark,
      fmt::format("a leading wildcard leaves out {} ({}{}); to read one, give it a mapping that names it",
                  counted(count, "internal Kafka topic"), fmt::join(names, ", "),
                  count > maxNamed ? ", ..." : "")};
  events_.notice("internal topics", count == 0 ? std::nullopt : std::optional(notice));
}

void Consumer::reportTopic(const std::string& topic, Lack lack) {
  if (const auto known = lacks_.find(topic); known != lacks_.end() && known->second == lack) return;
  lacks_[topic] = lack;
  const char* const denied = "this user is not authorised to read the Kafka topic {}; grant it Read there";
  const char* const missing = "the Kafka topic {} does not exist; create it, or correct the mapping";
  const bool isDenied = lack != Lack::topic;
  events_.notice(topic, Notice{isDenied ? Notice::Weight::unready : Notice::Weight::degraded,
                               fmt::format(fmt::runtime(isDenied ? denied : missing), inQuotes(topic))});
}

// librdkafka reports a subscription's missing topics only while the subscription also has existing ones.
void Consumer::reportLiteralTopics() {
  for (const auto& [name, topic] : layout_.topics) {
    if (!literalTopics_.contains(name)) continue;
    if (topic.error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      reportTopic(name, Lack::topic);
    } else if (topic.error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
      reportTopic(name, Lack::rightToSee);
    } else if (const auto lack = lacks_.find(name);
               lack != lacks_.end() && lack->second != Lack::rightToRead) {
      clearLack(name);
    }
  }
}

void Consumer::reportWarning(const Partition& partition, const std::optional<std::string>& warning) const {
  if (warning) events_.notice("offsets of " + partition.topic, Notice{Notice::Weight::remark, *warning});
}

void Consumer::recheckAll() {
  for (auto& [partition, cursor] : cursors_) cursor.recheck();
}

void Consumer::schedule(const Cursor& cursor) {
  if (const auto at = cursor.restartAt())
    assignAt_ = std::min(assignAt_, std::max(*at, Clock::now() + restartDelay));
}

// The metadata request runs on another thread, since it may have to wait behind a fetch.
void Consumer::watchPartitions() {
  noteLosses();
  if (nextLayout_.valid() && nextLayout_.wait_for(0s) == std::future_status::ready) {
    if (auto layout = nextLayout_.get()) {
      layout_ = std::move(*layout);
      reportLiteralTopics();
    }
    for (auto& [partition, cursor] : cursors_) {
      if (const Placement* const placement = layout_.find(partition)) cursor.noteLeader(placement->leader);
      schedule(cursor);
    }
    layoutDueAt_ = Clock::now() + layoutInterval;
  }
  if (!nextLayout_.valid() && (!cursors_.empty() || !literalTopics_.empty()) && Clock::now() >= layoutDueAt_)
    nextLayout_ = std::async(std::launch::async, Layout::tryToFetch, handle_.get(), nullptr, layoutTimeoutMs);
  reportPartitions();
}

// Each fetch brings the bounds of its partition. While the source is held, they must be asked for.
void Consumer::measureLag() {
  if (!joined_ || (paused_ && Clock::now() < lagDueAt_)) return;
  lagDueAt_ = Clock::now() + layoutInterval;
  const auto ends = paused_ ? askOffsets(handle_, layout_, assigned_, RD_KAFKA_OFFSET_END, 0s)
                            : std::map<Partition, OffsetAnswer>();
  std::int64_t lag = 0;
  for (const Partition& partition : assigned_) {
    Bounds bounds;
    rd_kafka_get_watermark_offsets(handle_.get(), partition.topic.c_str(), partition.number, &bounds.begin,
                                   &bounds.end);
    if (paused_) bounds.end = std::max(bounds.end, ends.at(partition).offset);
    const std::lock_guard lock(shared_.mutex);
    if (shared_.unstored == 0) endsStored_[partition] = endsReached_[partition];
    const Offset read =
        std::max({shared_.positions.positionOf(partition).value_or(0), bounds.begin, endsStored_[partition]});
    lag += std::max<Offset>(bounds.end - read, 0);
  }
  shared_.lag = lag;
}

// A broker may come back from a lost connection without the tail of its logs.
void Consumer::noteLosses() {
  const std::uint64_t losses = handle_.connections().losses();
  if (std::exchange(losses_, losses) == losses || cursors_.empty()) return;
  recheckAll();
  assignAt_ = std::min(assignAt_, Clock::now() + restartDelay);
}

void Consumer::reportPartitions() {
  std::map<Partition, std::string> troubles;
  for (const auto& [partition, cursor] : cursors_) {
    std::string trouble = cursor.trouble(settings_.at("group.id"));
    if (const Placement* const placement = layout_.find(partition);
        placement != nullptr && placement->leader < 0) {
      trouble = lacksLeader(*placement);
    } else if (placement != nullptr && !paused_) {
      const std::string failure = handle_.connections().failureOf(placement->leader);
      if (!failure.empty()) trouble = lacksConnection(layout_, placement->leader, failure);
    }
    if (trouble.empty()) continue;
    if (troubles_[partition] != trouble)
      events_.notice(nameOf(partition),
                     Notice{Notice::Weight::degraded,
                            fmt::format("reading is blocked: {} {}", nameOf(partition), trouble)});
    troubles[partition] = std::move(trouble);
  }
  for (const auto& [partition, trouble] : troubles_) {
    if (!troubles.contains(partition)) events_.notice(nameOf(partition), std::nullopt);
  }
  troubles_ = std::move(troubles);
}

// A timeout here means that the source is held. The consumer must then go on polling, to stay in its group.
bool Consumer::awaitRoom(size_t limit) {
  std::unique_lock lock(shared_.mutex);
  return shared_.changed.wait_for(lock, 1s, [&] { return shared_.unstored < limit || shared_.cancelled; });
}

void Consumer::fetch(int waitMs) {
  for (size_t polled = 0; polled < maxBatchRecords; ++polled) {
    const MessagePtr message(rd_kafka_consumer_poll(handle_.get(), std::exchange(waitMs, 0)));
    if (!message) break;
    noteLosses();
    message->err == RD_KAFKA_RESP_ERR_NO_ERROR ? take(*message) : handleError(*message);
    if (filling_ && filling_->bytes >= maxBatchBytes) break;
  }
  handOver();
  keepFetching();
}

Cursor* Consumer::cursorOf(const rd_kafka_message_t& message) {
  if (message.rkt == nullptr) return nullptr;
  const std::string_view topic = rd_kafka_topic_name(message.rkt);
  if (current_ == cursors_.end() || current_->first.number != message.partition ||
      current_->first.topic != topic) {
    current_ = cursors_.find({std::string(topic), message.partition});
    const auto known = layout_.topics.find(std::string(topic));
    currentCount_ =
        known == layout_.topics.end() ? 0 : static_cast<std::uint32_t>(known->second.partitions.size());
  }
  return current_ == cursors_.end() ? nullptr : &current_->second;
}

void Consumer::take(const rd_kafka_message_t& record) {
  Cursor* const cursor = cursorOf(record);
  if (cursor == nullptr) return;
  if (!lacks_.empty()) clearLack(current_->first.topic);
  const RecordDigest digest = digestOf(record);
  if (!cursor->take(digest, rd_kafka_message_broker_id(&record))) {
    schedule(*cursor);
    return;
  }
  if (!filling_) {
    filling_ = std::make_shared<Records>();
    filling_->messages.reserve(lastBatchSize_);
  }
  filling_->append(record, digest, currentCount_);
}

// Once its queue has been full, librdkafka before 2.2 fetches no more for up to a second, unless another
// request wakes its broker threads.
void Consumer::keepFetching() {
  if (hasFetchBackoffSetting() || paused_ || bytesSinceWake_ < mebibyte) return;
  const Queue queue(rd_kafka_queue_get_consumer(handle_.get()));
  const size_t queued = rd_kafka_queue_length(queue.get());
  mostQueued_ = std::max(mostQueued_, queued);
  if (queued > mostQueued_ / 2 || assigned_.empty()) return;
  mostQueued_ = queued;
  bytesSinceWake_ = 0;
  std::vector<Partition> readable = assigned_;
  std::erase_if(readable, [&](const Partition& partition) { return troubles_.contains(partition); });
  rd_kafka_offsets_for_times(handle_.get(), listOf(readable, RD_KAFKA_OFFSET_END).get(), 2);
}

void Consumer::clearLack(const std::string& topic) {
  if (lacks_.erase(topic) > 0) events_.notice(topic, std::nullopt);
}

void Consumer::handOver() {
  if (!filling_) return;
  bytesSinceWake_ += filling_->bytes;
  lastBatchSize_ = filling_->messages.size();
  {
    const std::lock_guard lock(shared_.mutex);
    ++shared_.unstored;
  }
  events_.fetched(std::exchange(filling_, nullptr));
}

void Consumer::handleError(const rd_kafka_message_t& message) {
  const std::string topic = message.rkt != nullptr ? rd_kafka_topic_name(message.rkt) : "";
  const std::string reason = rd_kafka_message_errstr(&message);
  Cursor* const cursor = cursorOf(message);
  switch (message.err) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION: return;  // If the topic appears, a rebalance assigns it.
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      reportTopic(topic, cursor == nullptr ? Lack::rightToSee : Lack::rightToRead);
      // librdkafka reports a partition's end only once, and on a quiet topic nothing else would show a grant.
      if (cursor != nullptr) {
        cursor->wait("");
        schedule(*cursor);
      }
      return;
    default: break;
  }
  if (cursor == nullptr) {
    if (message.rkt == nullptr || message.partition < 0)
      failure_ = topic.empty() ? reason : fmt::format("cannot read {}: {}", topic, reason);
    if (message.err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) failure_ += groupAdvice();
    return;
  }
  switch (message.err) {
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
      clearLack(topic);
      cursor->reachedEnd(message.offset);
      endsReached_[current_->first] = message.offset;
      break;
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET: cursor->fellOutOfLog(); break;
    case RD_KAFKA_RESP_ERR__BAD_MSG: cursor->metDamage(message.offset, "a batch fails its checksum"); break;
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR_INVALID_MSG: cursor->metDamage(message.offset, reason); break;
    default: cursor->wait(fmt::format("cannot be read: {}; see the log of its leader", reason));
  }
  schedule(*cursor);
}

std::string Consumer::groupAdvice() const {
  return fmt::format("; let this user read the group {}, or name another in `options` as group.id",
                     inQuotes(settings_.at("group.id")));
}

// Each offset is sent until the group confirms it, since a commit fails during a rebalance, and no later
// record may come to make up for it.
void Consumer::commitStored(bool wait) {
  const PartitionList list = listOf();
  {
    const std::lock_guard lock(shared_.mutex);
    for (const auto& [partition, offset] : shared_.stored) {
      if (!std::ranges::binary_search(assigned_, partition)) continue;
      // Records that waited through a rebalance may lie behind what another member has read meanwhile.
      if (const auto had = groupOffsets_.find(partition); had != groupOffsets_.end() && offset <= had->second)
        continue;
      addTo(list, partition, offset);
    }
  }
  if (list->cnt == 0 || (!wait && committing_)) return;
  committing_ = !wait;
  const auto error = rd_kafka_commit(handle_.get(), list.get(), wait ? 0 : 1);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) committing_ = false;
}

void Consumer::noteCommitted(const rd_kafka_topic_partition_list_t& offsets) {
  const std::lock_guard lock(shared_.mutex);
  bool moved = false;
  for (const auto& entry : entriesOf(offsets)) {
    moved = shared_.positions.noteCommitted({entry.topic, entry.partition}, offsetOf(entry)) || moved;
    const auto stored = shared_.stored.find({entry.topic, entry.partition});
    if (stored != shared_.stored.end() && stored->second <= offsetOf(entry)) shared_.stored.erase(stored);
  }
  if (moved) events_.moved();
}

}  // namespace topicbridge::kafka
