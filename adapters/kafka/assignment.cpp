#include "adapters/kafka/assignment.h"

#include <set>

namespace topicbridge::kafka {
Assignment::~Assignment() {
  if (const PartitionList held = current(); held->cnt > 0) {
    if (cooperative_) {
      remove(*held);
    } else {
      revoke();
    }
  }
  emptyIdleQueues();
}

// A topic may have been deleted and made again, and its old partitions' queues are idle only between the two
// assignments.
void Assignment::replace(const rd_kafka_topic_partition_list_t& partitions) {
  if (current()->cnt > 0) rd_kafka_assign(client_, PartitionList(rd_kafka_topic_partition_list_new(0)).get());
  emptyIdleQueues();
  rd_kafka_assign(client_, &partitions);
  keepQueuesOf(partitions);
}

void Assignment::revoke() { rd_kafka_assign(client_, nullptr); }

rd_kafka_resp_err_t Assignment::add(const rd_kafka_topic_partition_list_t& partitions) {
  cooperative_ = true;
  emptyIdleQueues();
  const Error error(rd_kafka_incremental_assign(client_, &partitions));
  keepQueuesOf(partitions);
  return rd_kafka_error_code(error.get());
}

rd_kafka_resp_err_t Assignment::remove(const rd_kafka_topic_partition_list_t& partitions) {
  return rd_kafka_error_code(Error(rd_kafka_incremental_unassign(client_, &partitions)).get());
}

// Empty once the consumer is closed. librdkafka answers only after it has stopped the revoked partitions.
PartitionList Assignment::current() const {
  rd_kafka_topic_partition_list_t* list = nullptr;
  const bool answered = rd_kafka_assignment(client_, &list) == RD_KAFKA_RESP_ERR_NO_ERROR;
  return PartitionList(answered ? list : rd_kafka_topic_partition_list_new(0));
}

void Assignment::keepQueuesOf(const rd_kafka_topic_partition_list_t& partitions) {
  for (const auto& entry : entriesOf(partitions)) {
    if (Queue queue{rd_kafka_queue_get_partition(client_, entry.topic, entry.partition)})
      queues_[{entry.topic, entry.partition}] = std::move(queue);
  }
}

// The queue of an assigned partition leads to the consumer's own, so emptying that would lose records.
void Assignment::emptyIdleQueues() {
  const PartitionList held = current();
  std::set<decltype(queues_)::key_type> assigned;
  for (const auto& entry : entriesOf(*held)) assigned.emplace(entry.topic, entry.partition);
  for (const auto& [partition, queue] : queues_) {
    // Polling the queue instead would free the partition under that queue's lock, and deadlock.
    if (!assigned.contains(partition))
      rd_kafka_consume_callback_queue(queue.get(), 0, [](rd_kafka_message_t*, void*) {}, nullptr);
  }
}

}  // namespace topicbridge::kafka
