#include "adapters/kafka/layout.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <thread>

namespace topicbridge::kafka {
namespace {

struct OffsetQuery {
  const Handle& handle;
  const Layout& layout;
  std::int64_t when;
  std::map<Partition, OffsetAnswer>& answers;

  // One partition's error fails the whole request, so each half of the list is then asked for alone.
  void ask(std::int32_t leader, std::span<const Partition> partitions, Clock::time_point deadline) const {
    const PartitionList list = listOf(partitions, when);
    const auto error = keepTrying(leader, *list, deadline);
    const std::string failure = handle.connections().failureOf(leader);
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR && error >= RD_KAFKA_RESP_ERR_UNKNOWN && partitions.size() > 1) {
      ask(leader, partitions.first(partitions.size() / 2), deadline);
      ask(leader, partitions.subspan(partitions.size() / 2), deadline);
      return;
    }
    for (const auto& entry : entriesOf(*list)) {
      OffsetAnswer& answer = answers[{entry.topic, entry.partition}];
      const auto own = error == RD_KAFKA_RESP_ERR_NO_ERROR ? entry.err : error;
      if (own == RD_KAFKA_RESP_ERR_NO_ERROR) {
        answer.offset = entry.offset;
      } else {
        answer.failure = failure.empty()
                             ? fmt::format("does not report its offsets: {}; see the log of broker {}",
                                           rd_kafka_err2str(own), leader)
                             : lacksConnection(layout, leader, failure);
      }
    }
  }

  // A leader that has just been elected refuses for a moment. A leader that is known to be unreachable is
  // asked only so that librdkafka connects again.
  rd_kafka_resp_err_t keepTrying(std::int32_t leader, rd_kafka_topic_partition_list_t& list,
                                 Clock::time_point deadline) const {
    const auto isCutOff = [&] { return !handle.connections().failureOf(leader).empty(); };
    for (int waitMs = isCutOff() ? 20 : 1000;; waitMs = std::min(2 * waitMs, 4000)) {
      const auto error = rd_kafka_offsets_for_times(handle.get(), &list, waitMs);
      if (error == RD_KAFKA_RESP_ERR_NO_ERROR || isCutOff() || handle.cancelled() || Clock::now() >= deadline)
        return error;
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
};

}  // namespace

Layout::Layout(const rd_kafka_metadata_t& metadata) {
  for (const auto& broker : std::span(metadata.brokers, static_cast<size_t>(metadata.broker_cnt)))
    brokers[broker.id] = fmt::format("{}:{}", printable(broker.host), broker.port);
  for (const auto& topic : std::span(metadata.topics, static_cast<size_t>(metadata.topic_cnt))) {
    TopicLayout& layout = topics[topic.topic];
    layout.error = topic.err;
    if (topic.err != RD_KAFKA_RESP_ERR_NO_ERROR) continue;
    layout.partitions.resize(static_cast<size_t>(topic.partition_cnt));
    for (const auto& partition : std::span(topic.partitions, layout.partitions.size())) {
      if (partition.id < 0 || partition.id >= topic.partition_cnt) continue;
      layout.partitions[static_cast<size_t>(partition.id)] = {
          .leader = brokers.contains(partition.leader) ? partition.leader : -1,
          .replicas = {partition.replicas, partition.replicas + partition.replica_cnt},
          .inSync = partition.isr_cnt};
    }
  }
}

std::optional<Layout> Layout::tryToFetch(rd_kafka_t* client, rd_kafka_topic_t* topic, int timeoutMs) {
  const rd_kafka_metadata_t* answer = nullptr;
  if (rd_kafka_metadata(client, 0, topic, &answer, timeoutMs) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return std::nullopt;
  return Layout(*Metadata(answer));
}

const Placement* Layout::find(const Partition& partition) const {
  const auto topic = topics.find(partition.topic);
  const auto number = static_cast<size_t>(partition.number);
  if (topic == topics.end() || number >= topic->second.partitions.size()) return nullptr;
  return &topic->second.partitions[number];
}

std::string lacksLeader(const Placement& placement) {
  if (placement.replicas.empty()) return "has no leader; start the brokers that hold it";
  return fmt::format("has no leader; start {} {}", placement.replicas.size() == 1 ? "broker" : "its brokers,",
                     fmt::join(placement.replicas, ", "));
}

std::string lacksConnection(const Layout& layout, std::int32_t leader, std::string_view failure) {
  const auto broker = layout.brokers.find(leader);
  return fmt::format(
      "is led by broker {}, which cannot be reached{}: {}; start it, or correct its "
      "advertised.listeners or the network",
      leader, broker == layout.brokers.end() ? "" : " at " + broker->second, failure);
}

std::string lacksReplicas(const Placement& placement, int needed) {
  return fmt::format(
      "has too few in-sync replicas: {} of {}{}; start or repair the brokers that lag among {}, or lower "
      "the topic's min.insync.replicas",
      placement.inSync, placement.replicas.size(),
      needed > 0 ? fmt::format(", where {} are needed", needed) : "", fmt::join(placement.replicas, ", "));
}

std::map<Partition, OffsetAnswer> askOffsets(const Handle& handle, const Layout& layout,
                                             const std::vector<Partition>& partitions, std::int64_t when,
                                             Clock::duration timeout) {
  std::map<Partition, OffsetAnswer> answers;
  std::map<std::int32_t, std::vector<Partition>> byLeader;
  for (const Partition& partition : partitions) {
    const Placement* const placement = layout.find(partition);
    if (placement != nullptr && placement->leader >= 0) {
      byLeader[placement->leader].push_back(partition);
    } else {
      answers[partition].failure = lacksLeader(placement == nullptr ? Placement{} : *placement);
    }
  }
  const OffsetQuery query{handle, layout, when, answers};
  for (const auto& [leader, led] : byLeader) query.ask(leader, led, Clock::now() + timeout);
  return answers;
}

std::set<std::string> deniedAmong(const std::set<std::string>& topics, Settings settings,
                                  const std::atomic<bool>& cancelled) {
  std::set<std::string> denied;
  if (topics.empty()) return denied;
  settings.erase("group.id");
  settings["allow.auto.create.topics"] = "false";
  Handle handle(RD_KAFKA_CONSUMER, settings, cancelled);
  for (const std::string& name : topics) {
    const Topic topic(rd_kafka_topic_new(handle.get(), name.c_str(), nullptr));
    if (topic && Layout(*handle.metadata(topic.get())).topics[name].error ==
                     RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
      denied.insert(name);
  }
  return denied;
}

}  // namespace topicbridge::kafka
