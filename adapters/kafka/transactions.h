#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "adapters/kafka/handle.h"

namespace topicbridge::kafka {

// By this the gateway can ask Kafka, after a crash, whether a transaction was committed. The transaction
// writes the token as an offset of the topic's first partition, in a consumer group that nobody else uses.
struct Receipt {
  std::int64_t token = 0;
  std::string topic;

  static Receipt makeFor(std::string_view topic);
  static std::optional<Receipt> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

// The transactions of one producer. Threading: as its handle. Every call may throw LinkDown.
class Transactions {
 public:
  // Shuts out any earlier producer with this id, and ends the transaction that it left.
  Transactions(Handle& handle, const Settings& settings, const std::atomic<bool>& cancelled);

  [[nodiscard]] bool wasCommitted(const Receipt& receipt) const;
  void begin();
  // After an error, it must be aborted.
  rd_kafka_resp_err_t commit(const Receipt& receipt);
  // What has doomed the transaction, if librdkafka knows.
  std::optional<rd_kafka_resp_err_t> trouble();
  void abort();

 private:
  // Repeats a call while that may help. Gives the error that calls for an abort, if any.
  rd_kafka_resp_err_t persist(const char* what, const std::function<rd_kafka_error_t*()>& call);

  Handle& handle_;
  const Settings& settings_;
  const std::atomic<bool>& cancelled_;
};

}  // namespace topicbridge::kafka
