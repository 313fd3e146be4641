#include "adapters/kafka/refusals.h"

#include <fmt/format.h>

#include "mappings/text/text.h"

namespace topicbridge::kafka {
namespace {

RefusalCause causeOf(rd_kafka_resp_err_t error) {
  switch (error) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE: return RefusalCause::tooLarge;
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD: return RefusalCause::malformed;
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION: return RefusalCause::invalidAddress;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED: return RefusalCause::authority;
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION: return RefusalCause::missingAddress;
    // Azure Event Hubs throttles with POLICY_VIOLATION.
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED: return RefusalCause::quota;
    default: return RefusalCause::unstated;
  }
}

}  // namespace

Blame blameFor(rd_kafka_resp_err_t error) {
  if (const RefusalCause cause = causeOf(error); cause != RefusalCause::unstated)
    return refused(cause, "").kind == Outcome::Kind::rejected ? Blame::record : Blame::topic;
  switch (error) {
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP: return Blame::timestamp;
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION: return Blame::partition;
    // librdkafka's own errors, such as a lost connection, have lower codes.
    default:
      return error >= RD_KAFKA_RESP_ERR_UNKNOWN && error != RD_KAFKA_RESP_ERR_NO_ERROR ? Blame::unstated
                                                                                       : Blame::connection;
  }
}

bool isTooLarge(rd_kafka_resp_err_t error) { return causeOf(error) == RefusalCause::tooLarge; }

Outcome refusalOfTopic(std::string_view topic, rd_kafka_resp_err_t error) {
  const std::string name = inQuotes(topic);
  // A topic that is being created has no leader yet.
  const bool isComing =
      error == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE || error == RD_KAFKA_RESP_ERR_NO_ERROR;
  switch (const RefusalCause cause = isComing ? RefusalCause::missingAddress : causeOf(error)) {
    case RefusalCause::invalidAddress:
      return refused(
          cause,
          fmt::format("Kafka does not allow the topic {}; names that differ only in . and _ collide", name));
    case RefusalCause::authority:
      return refused(cause,
                     fmt::format("this user is not authorised to write to the Kafka topic {}; grant it Write "
                                 "there, and create the topic if it is missing",
                                 name));
    case RefusalCause::quota:
      return refused(
          cause, fmt::format("a quota or a policy keeps the Kafka topic {} from taking messages: {}", name,
                             rd_kafka_err2str(error)));
    case RefusalCause::missingAddress:
      return refused(
          cause, fmt::format("the Kafka topic {} does not exist and was not auto-created; create it", name));
    default:
      return refused(RefusalCause::unstated,
                     fmt::format("Kafka can neither find nor create the topic {}: {}; create it by hand",
                                 name, rd_kafka_err2str(error)));
  }
}

Outcome refusalOfRecord(const Message& message, rd_kafka_resp_err_t error) {
  const char* advice = "";
  if (isTooLarge(error)) advice = "; raise the topic's max.message.bytes";
  if (error == RD_KAFKA_RESP_ERR_INVALID_RECORD && !message.key)
    advice = "; it has no key, which a compacted topic needs";
  return refused(causeOf(error),
                 fmt::format("the Kafka topic {} refused its {} bytes: {}{}", inQuotes(message.address),
                             sizeOf(message), rd_kafka_err2str(error), advice));
}

}  // namespace topicbridge::kafka
