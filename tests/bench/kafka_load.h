#pragma once

#include <string>
#include <thread>

#include "tests/bench/ledger.h"
#include "tests/brokers/kafka.h"
#include "tests/brokers/kafka_client.h"

// The load tool's two Kafka ends.
namespace topicbridge::bench {

std::unique_ptr<test::Kafka> startKafka();

// Writes numbered records to a topic, each to the partition of its number modulo `partitions`.
class TopicFeed {
 public:
  TopicFeed(const std::string& address, const std::string& topic, int partitions, size_t bodyBytes);

  void publishUpTo(std::uint64_t total);
  // Throws unless Kafka confirms them all.
  void flush();
  [[nodiscard]] std::uint64_t sent() const { return sent_; }

 private:
  rd_kafka_resp_err_t failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  test::Owner<rd_kafka_t> client_;
  test::Owner<rd_kafka_topic_t> topic_;
  std::uint64_t partitions_;
  std::string body_;
  std::uint64_t sent_ = 0;
};

// Reads a topic from its start into the ledger, until the thread is destroyed.
std::jthread readTopic(const std::string& address, const std::string& topic, int partitions, Ledger& ledger);

}  // namespace topicbridge::bench
