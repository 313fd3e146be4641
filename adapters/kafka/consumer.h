#pragma once

#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "adapters/kafka/assignment.h"
#include "adapters/kafka/cursor.h"
#include "adapters/kafka/layout.h"

namespace topicbridge::kafka {

// Records copied out of librdkafka. A message's lane is its partition.
struct Records {
  std::vector<Message> messages;
  std::vector<RecordDigest> digests;  // One for each message.
  size_t bytes = 0;
  Arena arena;

  // `partitions` is the number of partitions in the record's topic.
  void append(const rd_kafka_message_t& from, RecordDigest digest, std::uint32_t partitions);
};

// What the consumer's thread and the loop share.
struct SharedState {
  explicit SharedState(Positions start) : positions(std::move(start)) {}

  std::atomic<bool> cancelled = false;
  std::atomic<std::int64_t> lag = -1;  // Over the assigned partitions. Negative until it is known.
  std::mutex mutex;                    // Guards the members below.
  std::condition_variable changed;
  Positions positions;
  size_t unstored = 0;                 // Batches handed to the loop and not yet synced.
  std::map<Partition, Offset> stored;  // Synced, and not yet committed to the group.
};

// Each callback runs on the consumer's thread.
struct ConsumerEvents {
  std::function<void()> moved;  // Positions have been fixed or changed, and must be stored.
  std::function<void()> joined;
  std::function<void(std::shared_ptr<Records>)> fetched;
  std::function<void(const std::string& subject, std::optional<Notice>)> notice;
};

// One member of the link's consumer group. Threading: use on one thread, which is not the loop.
class Consumer {
 public:
  Consumer(const Settings& settings, SharedState& shared, ConsumerEvents events);

  // Reads until cancelled, then leaves the group. Throws LinkDown.
  void run();

 private:
  using Cursors = std::map<Partition, Cursor>;
  enum class Lack : std::uint8_t { topic, rightToSee, rightToRead };
  static constexpr int layoutTimeoutMs = 1500;

  // Starting and assigning, in consumer_assign.cpp.
  bool start();
  PartitionList committedOffsets(const std::vector<Partition>& partitions);
  void subscribe();
  void rebalance(rd_kafka_resp_err_t event, const rd_kafka_topic_partition_list_t& partitions);
  void pause();
  void assign();
  void refreshLayout();
  void openTopics();
  void adoptGroupOffsets();
  void findBounds(Clock::time_point now);
  void findStarts(std::map<Partition, Bounds> bounds);

  // Fetching and committing.
  bool awaitRoom(size_t limit);
  void fetch(int waitMs);
  Cursor* cursorOf(const rd_kafka_message_t& message);
  void take(const rd_kafka_message_t& record);
  void handleError(const rd_kafka_message_t& message);
  void handOver();
  void keepFetching();
  void watchPartitions();
  void measureLag();
  void noteLosses();
  void recheckAll();
  void schedule(const Cursor& cursor);
  void commitStored(bool wait);
  void noteCommitted(const rd_kafka_topic_partition_list_t& offsets);

  // Reporting.
  void reportSkipped();
  void reportTopic(const std::string& topic, Lack lack);
  void reportLiteralTopics();
  void clearLack(const std::string& topic);
  void reportWarning(const Partition& partition, const std::optional<std::string>& warning) const;
  void reportPartitions();
  [[nodiscard]] std::string groupAdvice() const;

  const Settings& settings_;
  SharedState& shared_;
  ConsumerEvents events_;
  std::vector<Partition> assigned_;             // Sorted.
  Cursors cursors_;                             // One for each assigned partition.
  Cursors::iterator current_ = cursors_.end();  // The cursor of the last record.
  std::uint32_t currentCount_ = 0;              // How many partitions that record's topic has.
  // The group's offsets at the last assignment, except where reading resumed before them.
  std::map<Partition, Offset> groupOffsets_;
  std::set<std::string> literalTopics_;
  std::map<std::string, Lack> lacks_;          // By topic.
  std::map<Partition, std::string> troubles_;  // As last reported.
  // A transaction's marker may lie between the position and the end of a log. So the lag counts from an end
  // that was reached, once all that came before it is stored.
  std::map<Partition, Offset> endsReached_;
  std::map<Partition, Offset> endsStored_;
  Clock::time_point lagDueAt_;
  Layout layout_;
  Clock::time_point layoutDueAt_;
  std::uint64_t losses_ = 0;  // Connections::losses() when the cursors last rechecked their logs.
  Clock::time_point assignAt_ = Clock::time_point::max();
  std::shared_ptr<Records> filling_;
  size_t lastBatchSize_ = 0;
  size_t mostQueued_ = 0;
  size_t bytesSinceWake_ = 0;
  bool joined_ = false;
  bool rebalanced_ = false;  // The group has given partitions that assign() has yet to take up.
  bool paused_ = false;
  bool committing_ = false;
  std::string failure_;
  Clock::time_point nextCommit_;
  Handle handle_;
  Assignment assignment_{handle_};
  std::map<std::string, Topic> openTopics_;        // Named or assigned topics, so that each layout has them.
  std::future<std::optional<Layout>> nextLayout_;  // Declared after the handle, which its thread uses.
};

}  // namespace topicbridge::kafka
