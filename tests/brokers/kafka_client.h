#pragma once

#include <librdkafka/rdkafka.h>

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

}  // namespace topicbridge::test
