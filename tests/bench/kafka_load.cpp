#include "tests/bench/kafka_load.h"

#include "tests/brokers/kafka_client.h"

namespace topicbridge::bench {

void fillTopic(const std::string& address, const std::string& topic, int partitions, std::uint64_t count,
               size_t bodyBytes) {
  const auto client = test::makeKafkaClient(RD_KAFKA_PRODUCER, address, {{"enable.idempotence", "true"}});
  const test::Owner<rd_kafka_topic_t> handle(rd_kafka_topic_new(client.get(), topic.c_str(), nullptr),
                                             &rd_kafka_topic_destroy);
  rd_kafka_resp_err_t failure = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::string body(bodyBytes, 'x');
  for (std::uint64_t number = 0; number < count; ++number) {
    stamp(body.data(), number);
    const auto partition = static_cast<std::int32_t>(number % static_cast<std::uint64_t>(partitions));
    while (rd_kafka_produce(handle.get(), partition, RD_KAFKA_MSG_F_COPY, body.data(), body.size(), nullptr,
                            0, &failure) != 0) {
      rd_kafka_poll(client.get(), 10);
    }
  }
  test::require(rd_kafka_flush(client.get(), 60'000));
  test::require(failure);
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
