#pragma once

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

namespace topicbridge::test {

template <typename Type>
using Owner = std::unique_ptr<Type, void (*)(Type*)>;

// Throws for an error.
void require(rd_kafka_resp_err_t error);

// A produced message's opaque pointer must be to an rd_kafka_resp_err_t, which is set if it fails.
Owner<rd_kafka_t> makeKafkaClient(rd_kafka_type_t type, const std::string& address,
                                  std::map<std::string, std::string> settings);

// The offset of the partition's next record. Waits for a leader, and throws if none answers.
std::int64_t endOf(rd_kafka_t* client, const std::string& topic, std::int32_t partition);

// `make` starts one administrative request, to be answered on that queue. Throws if it fails.
void askKafka(const std::string& address, const std::function<void(rd_kafka_t*, rd_kafka_queue_t*)>& make);
// Returns once the controller has agreed. A broker may still list the topic for a moment.
void deleteKafkaTopic(const std::string& address, const std::string& name);
// Takes from a user all rights to the topics that start with `prefix`, or gives them back.
void denyKafkaTopics(const std::string& address, const std::string& user, const std::string& prefix,
                     bool denied = true);
// Lets a user only see those topics, or gives the other rights back.
void onlyShowKafkaTopics(const std::string& address, const std::string& user, const std::string& prefix,
                         bool limited = true);

}  // namespace topicbridge::test
