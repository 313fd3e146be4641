#include "tests/brokers/kafka_client.h"

#include <array>
#include <stdexcept>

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

}  // namespace topicbridge::test
