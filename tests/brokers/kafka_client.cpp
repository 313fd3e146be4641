#include "tests/brokers/kafka_client.h"

#include <array>
#include <stdexcept>

#include "tests/support/process.h"

namespace topicbridge::test {

void require(rd_kafka_resp_err_t error) {
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw std::runtime_error(std::string("Kafka: ") + rd_kafka_err2str(error));
}

Owner<rd_kafka_t> makeKafkaClient(rd_kafka_type_t type, const std::string& address,
                                  std::map<std::string, std::string> settings) {
  settings.insert({{"bootstrap.servers", address}, {"log_level", "0"}, {"reconnect.backoff.max.ms", "300"}});
  rd_kafka_conf_t* const conf = rd_kafka_conf_new();
  for (const auto& [name, value] : settings) rd_kafka_conf_set(conf, name.c_str(), value.c_str(), nullptr, 0);
  rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void*) {
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR)
      *static_cast<rd_kafka_resp_err_t*>(message->_private) = message->err;
  });
  std::array<char, 256> complaint{};
  Owner<rd_kafka_t> client(rd_kafka_new(type, conf, complaint.data(), complaint.size()), &rd_kafka_destroy);
  if (!client) throw std::runtime_error(complaint.data());
  return client;
}

// Before librdkafka 2.3, rd_kafka_query_watermark_offsets() never returns if it has asked a dead leader.
std::int64_t endOf(rd_kafka_t* client, const std::string& topic, std::int32_t partition) {
  constexpr int attemptMs = 5000;
  const Owner<rd_kafka_topic_partition_list_t> list(rd_kafka_topic_partition_list_new(1),
                                                    &rd_kafka_topic_partition_list_destroy);
  rd_kafka_topic_partition_t& entry =
      *rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition);
  const auto found = [&] {
    entry.offset = RD_KAFKA_OFFSET_END;
    entry.err = RD_KAFKA_RESP_ERR_NO_ERROR;
    return rd_kafka_offsets_for_times(client, list.get(), attemptMs) == RD_KAFKA_RESP_ERR_NO_ERROR &&
           entry.err == RD_KAFKA_RESP_ERR_NO_ERROR && entry.offset >= 0;
  };
  if (!eventually(found)) require(RD_KAFKA_RESP_ERR__TIMED_OUT);
  return entry.offset;
}

void askKafka(const std::string& address, const std::function<void(rd_kafka_t*, rd_kafka_queue_t*)>& make) {
  constexpr int patienceMs = 120'000;
  const auto client = makeKafkaClient(RD_KAFKA_PRODUCER, address, {});
  const Owner<rd_kafka_queue_t> queue(rd_kafka_queue_new(client.get()), &rd_kafka_queue_destroy);
  make(client.get(), queue.get());
  const Owner<rd_kafka_event_t> answer(rd_kafka_queue_poll(queue.get(), patienceMs), &rd_kafka_event_destroy);
  require(answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT);
}

void deleteKafkaTopic(const std::string& address, const std::string& name) {
  const Owner<rd_kafka_DeleteTopic_t> unwanted(rd_kafka_DeleteTopic_new(name.c_str()),
                                               &rd_kafka_DeleteTopic_destroy);
  std::array list{unwanted.get()};
  askKafka(address,
           [&](auto* admin, auto* queue) { rd_kafka_DeleteTopics(admin, list.data(), 1, nullptr, queue); });
}

namespace {

void setTopicRule(const std::string& address, const std::string& user, const std::string& prefix,
                  rd_kafka_AclOperation_t operation, rd_kafka_AclPermissionType_t permission, bool present) {
  const Owner<rd_kafka_AclBinding_t> rule(
      (present ? rd_kafka_AclBinding_new : rd_kafka_AclBindingFilter_new)(
          RD_KAFKA_RESOURCE_TOPIC, prefix.c_str(), RD_KAFKA_RESOURCE_PATTERN_PREFIXED,
          ("User:" + user).c_str(), "*", operation, permission, nullptr, 0),
      &rd_kafka_AclBinding_destroy);
  std::array list{rule.get()};
  askKafka(address, [&](auto* client, auto* queue) {
    (present ? rd_kafka_CreateAcls : rd_kafka_DeleteAcls)(client, list.data(), 1, nullptr, queue);
  });
}

}  // namespace

void denyKafkaTopics(const std::string& address, const std::string& user, const std::string& prefix,
                     bool denied) {
  setTopicRule(address, user, prefix, RD_KAFKA_ACL_OPERATION_ALL, RD_KAFKA_ACL_PERMISSION_TYPE_DENY, denied);
}

// Once a topic has a rule, whatever no rule allows is denied.
void onlyShowKafkaTopics(const std::string& address, const std::string& user, const std::string& prefix,
                         bool limited) {
  setTopicRule(address, user, prefix, RD_KAFKA_ACL_OPERATION_DESCRIBE, RD_KAFKA_ACL_PERMISSION_TYPE_ALLOW,
               limited);
}

}  // namespace topicbridge::test
