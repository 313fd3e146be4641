#include <fmt/format.h>

#include "adapters/kafka/adapter.h"
#include "adapters/kafka/handle.h"

namespace topicbridge::kafka {
namespace {

Event answerOn(rd_kafka_queue_t* queue) {
  Event event(rd_kafka_queue_poll(queue, 15'000));
  if (!event) throw LinkDown("Kafka did not answer");
  if (rd_kafka_event_error(event.get()) != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw LinkDown(rd_kafka_event_error_string(event.get()));
  return event;
}

}  // namespace

// Joining a running gateway's group would take its partitions. The name stays as a prefix, for the ACLs.
void isolate(LinkConfig& link) {
  auto& settings = std::any_cast<Settings&>(link.options);
  if (settings.contains("group.id")) settings["group.id"] += "-" + link.clientId;
  settings.erase("group.instance.id");
}

std::string removeScratch(const LinkContext& context, const std::string& topic) {
  const std::string group = consumerSettings(context).at("group.id");
  try {
    const std::atomic<bool> cancelled = false;
    const Handle handle(RD_KAFKA_PRODUCER, producerSettings(context), cancelled);
    const Queue queue(rd_kafka_queue_new(handle.get()));
    // A group that cannot be deleted expires by itself.
    const Owned<rd_kafka_DeleteGroup_t, rd_kafka_DeleteGroup_destroy> ofGroup(
        rd_kafka_DeleteGroup_new(group.c_str()));
    auto* groups = ofGroup.get();
    rd_kafka_DeleteGroups(handle.get(), &groups, 1, nullptr, queue.get());
    answerOn(queue.get());
    if (topic.empty()) return "";

    const Owned<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> ofTopic(
        rd_kafka_DeleteTopic_new(topic.c_str()));
    auto* topics = ofTopic.get();
    rd_kafka_DeleteTopics(handle.get(), &topics, 1, nullptr, queue.get());
    const Event event = answerOn(queue.get());
    size_t count = 0;
    const auto* const results =
        rd_kafka_DeleteTopics_result_topics(rd_kafka_event_DeleteTopics_result(event.get()), &count);
    const auto error = count == 1 ? rd_kafka_topic_result_error(*results) : RD_KAFKA_RESP_ERR_UNKNOWN;
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR || error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return "";
    throw LinkDown(rd_kafka_err2str(error));
  } catch (const LinkDown& failure) {
    return fmt::format("{} could not be deleted: {}",
                       topic.empty() ? "the group " + group : "the topic " + topic, failure.what());
  }
}

}  // namespace topicbridge::kafka
