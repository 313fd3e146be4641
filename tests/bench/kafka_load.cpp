#include "tests/bench/kafka_load.h"

namespace topicbridge::bench {

std::unique_ptr<test::Kafka> startKafka() {
  using test::Kafka;
  if (!Kafka::available()) throw std::runtime_error("Kafka's jars are missing; scripts/bench fetches them");
  return std::make_unique<Kafka>("log.segment.delete.delay.ms=0", Kafka::current,
                                 std::vector<std::string>{"-Xmx1g"});
}

TopicFeed::TopicFeed(const std::string& address, const std::string& topic, int partitions, size_t bodyBytes)
    : client_(test::makeKafkaClient(RD_KAFKA_PRODUCER, address, {{"enable.idempotence", "true"}})),
      topic_(rd_kafka_topic_new(client_.get(), topic.c_str(), nullptr), &rd_kafka_topic_destroy),
      partitions_(partitions),
      body_(bodyBytes, 'x') {}

void TopicFeed::publishUpTo(std::uint64_t total) {
  for (; sent_ < total; ++sent_) {
    stamp(body_.data(), sent_);
    while (rd_kafka_produce(topic_.get(), static_cast<std::int32_t>(sent_ % partitions_), RD_KAFKA_MSG_F_COPY,
                            body_.data(), body_.size(), nullptr, 0, &failure_) != 0) {
      rd_kafka_poll(client_.get(), 10);
    }
  }
  rd_kafka_poll(client_.get(), 0);
  test::require(failure_);
}

void TopicFeed::flush() {
  test::require(rd_kafka_flush(client_.get(), 60'000));
  test::require(failure_);
}

std::jthread readTopic(const std::string& address, const std::string& topic, int partitions, Ledger& ledger) {
  return std::jthread([=, &ledger](const std::stop_token& stop) {
    // Large fetches and no limit on what is queued, so that the reader takes little from the contenders.
    const auto client = test::makeKafkaClient(RD_KAFKA_CONSUMER, address,
                                              {{"group.id", "load"},
                                               {"enable.auto.commit", "false"},
                                               {"fetch.wait.max.ms", "20"},
                                               {"fetch.min.bytes", "1000000"},
                                               {"fetch.error.backoff.ms", "50"},
                                               {"queued.min.messages", "10000000"},
                                               {"queued.max.messages.kbytes", "2000000"}});
    const test::Owner<rd_kafka_topic_partition_list_t> list(rd_kafka_topic_partition_list_new(0),
                                                            &rd_kafka_topic_partition_list_destroy);
    for (int number = 0; number < partitions; ++number)
      rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), number)->offset = 0;
    rd_kafka_assign(client.get(), list.get());
    while (!stop.stop_requested()) {
      const test::Owner<rd_kafka_message_t> message(rd_kafka_consumer_poll(client.get(), 20),
                                                    &rd_kafka_message_destroy);
      if (message && message->err == RD_KAFKA_RESP_ERR_NO_ERROR)
        ledger.record({static_cast<const char*>(message->payload), message->len});
    }
  });
}

}  // namespace topicbridge::bench
