#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <thread>

#include "tests/brokers/kafka.h"
#include "tests/brokers/kafka_client.h"

namespace topicbridge::test {
namespace {

constexpr int timeoutMs = 60'000;

std::string replaced(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

std::string wireName(const std::string& topic) { return replaced(topic, '/', '.'); }

Owner<rd_kafka_topic_partition_list_t> partitionsOf(const std::vector<std::string>& topics,
                                                    std::int64_t offset) {
  Owner<rd_kafka_topic_partition_list_t> list(rd_kafka_topic_partition_list_new(0),
                                              &rd_kafka_topic_partition_list_destroy);
  for (const std::string& topic : topics) {
    for (int number = 0; number < Kafka::partitions; ++number) {
      rd_kafka_topic_partition_list_add(list.get(), wireName(topic).c_str(), number)->offset = offset;
    }
  }
  return list;
}

bool exists(rd_kafka_t* client, const std::string& name) {
  const rd_kafka_metadata_t* metadata = nullptr;
  require(rd_kafka_metadata(client, 1, nullptr, &metadata, timeoutMs));
  const bool found = std::any_of(metadata->topics, metadata->topics + metadata->topic_cnt,
                                 [&](const auto& topic) { return topic.topic == name; });
  rd_kafka_metadata_destroy(metadata);
  return found;
}

std::optional<std::string> textOf(const void* bytes, size_t size) {
  if (bytes == nullptr) return std::nullopt;
  return std::string(static_cast<const char*>(bytes), size);
}

const char* pointerTo(const std::optional<std::string>& text) { return text ? text->c_str() : nullptr; }
size_t sizeOf(const std::optional<std::string>& text) { return text ? text->size() : 0; }

class Reader : public Inbox {
 public:
  explicit Reader(Owner<rd_kafka_t> client)
      : client_(std::move(client)), thread_([this](const std::stop_token& stop) {
          while (!stop.stop_requested()) {
            const Owner<rd_kafka_message_t> message(rd_kafka_consumer_poll(client_.get(), 20),
                                                    &rd_kafka_message_destroy);
            if (message && message->err == RD_KAFKA_RESP_ERR_NO_ERROR) take(*message);
          }
        }) {}

  void leave() override {
    thread_ = {};
    client_.reset();
  }

 private:
  void take(const rd_kafka_message_t& message) {
    Sample sample{.topic = replaced(rd_kafka_topic_name(message.rkt), '.', '/'),
                  .body = textOf(message.payload, message.len),
                  .key = textOf(message.key, message.key_len),
                  .timestamp = rd_kafka_message_timestamp(&message, nullptr),
                  .partition = message.partition};
    rd_kafka_headers_t* headers = nullptr;
    const size_t count = rd_kafka_message_headers(&message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR
                             ? rd_kafka_header_cnt(headers)
                             : 0;
    for (size_t at = 0; at < count; ++at) {
      const char* name = nullptr;
      const void* value = nullptr;
      size_t size = 0;
      rd_kafka_header_get_all(headers, at, &name, &value, &size);
      sample.properties.emplace_back(name, textOf(value, size));
    }
    add(std::move(sample));
  }

  Owner<rd_kafka_t> client_;
  std::jthread thread_;
};

}  // namespace

void KafkaPeers::createTopic(const std::string& topic, const std::map<std::string, std::string>& settings,
                             int partitionCount) const {
  const auto client = makeKafkaClient(RD_KAFKA_PRODUCER, address(), {});
  const std::string name = wireName(topic);
  if (exists(client.get(), name)) return;
  const Owner<rd_kafka_NewTopic_t> wanted(rd_kafka_NewTopic_new(name.c_str(), partitionCount, -1, nullptr, 0),
                                          &rd_kafka_NewTopic_destroy);
  for (const auto& [key, value] : settings)
    rd_kafka_NewTopic_set_config(wanted.get(), key.c_str(), value.c_str());
  std::array list{wanted.get()};
  askKafka(address(),
           [&](auto* admin, auto* queue) { rd_kafka_CreateTopics(admin, list.data(), 1, nullptr, queue); });
  if (!eventually([&] { return exists(client.get(), name); }))
    throw std::runtime_error("Kafka did not create " + name);
}

void KafkaPeers::deleteTopic(const std::string& topic) const {
  const auto client = makeKafkaClient(RD_KAFKA_PRODUCER, address(), {});
  const std::string name = wireName(topic);
  deleteKafkaTopic(address(), name);
  if (!eventually([&] { return !exists(client.get(), name); }))
    throw std::runtime_error("Kafka did not delete " + name);
}

void KafkaPeers::publishWith(const std::vector<Sample>& samples,
                             std::map<std::string, std::string> settings) const {
  std::set<std::string> topics;
  for (const Sample& sample : samples) {
    if (topics.insert(sample.topic).second) createTopic(sample.topic);
  }
  settings.insert({{"enable.idempotence", "true"}, {"queue.buffering.max.messages", "10000000"}});
  const auto client = makeKafkaClient(RD_KAFKA_PRODUCER, address(), settings);
  rd_kafka_resp_err_t failure = RD_KAFKA_RESP_ERR_NO_ERROR;
  for (const Sample& sample : samples) {
    rd_kafka_headers_t* const headers = rd_kafka_headers_new(0);
    for (const auto& [name, value] : sample.properties) {
      rd_kafka_header_add(headers, name.c_str(), -1, pointerTo(value), static_cast<ssize_t>(sizeOf(value)));
    }
    const std::int32_t partition = sample.key ? sample.partition : std::max(sample.partition, 0);
    require(rd_kafka_producev(
        client.get(), RD_KAFKA_VTYPE_TOPIC, wireName(sample.topic).c_str(), RD_KAFKA_VTYPE_PARTITION,
        partition, RD_KAFKA_VTYPE_VALUE, pointerTo(sample.body), sizeOf(sample.body), RD_KAFKA_VTYPE_KEY,
        pointerTo(sample.key), sizeOf(sample.key), RD_KAFKA_VTYPE_TIMESTAMP, sample.timestamp,
        RD_KAFKA_VTYPE_HEADERS, headers, RD_KAFKA_VTYPE_OPAQUE, &failure, RD_KAFKA_VTYPE_END));
  }
  require(rd_kafka_flush(client.get(), timeoutMs));
  require(failure);
}

std::unique_ptr<Inbox> KafkaPeers::listen(const std::vector<std::string>& topics) {
  for (const std::string& topic : topics) createTopic(topic);
  auto client = makeKafkaClient(RD_KAFKA_CONSUMER, address(),
                                {{"group.id", "listener"},
                                 {"enable.auto.commit", "false"},
                                 {"fetch.wait.max.ms", "50"},
                                 {"fetch.error.backoff.ms", "50"},
                                 {"auto.offset.reset", "earliest"}});
  const auto list = partitionsOf(topics, 0);
  for (auto& entry : std::span(list->elems, static_cast<size_t>(list->cnt)))
    entry.offset = endOf(client.get(), entry.topic, entry.partition);
  require(rd_kafka_assign(client.get(), list.get()));
  return std::make_unique<Reader>(std::move(client));
}

void KafkaPeers::resetOffset(const std::string& group, const std::string& topic, std::int64_t offset) const {
  const auto client = makeKafkaClient(RD_KAFKA_CONSUMER, address(), {{"group.id", group}});
  const auto list = partitionsOf({}, 0);
  rd_kafka_topic_partition_list_add(list.get(), wireName(topic).c_str(), 0)->offset = offset;
  require(rd_kafka_commit(client.get(), list.get(), 0));
}

std::unique_ptr<Inbox> KafkaPeers::join(const std::string& group, const std::string& topic) const {
  auto client = makeKafkaClient(
      RD_KAFKA_CONSUMER, address(),
      {{"group.id", group}, {"auto.offset.reset", "earliest"}, {"heartbeat.interval.ms", "500"}});
  const auto list = partitionsOf({}, 0);
  rd_kafka_topic_partition_list_add(list.get(), wireName(topic).c_str(), RD_KAFKA_PARTITION_UA);
  require(rd_kafka_subscribe(client.get(), list.get()));
  return std::make_unique<Reader>(std::move(client));
}

std::filesystem::path Kafka::segmentOf(const std::string& topic) const {
  return folder_.path() / "data" / (wireName(topic) + "-0") / "00000000000000000000.log";
}

// The broker makes its indexes anew.
void Kafka::cutLog(const std::string& topic, std::uintmax_t bytes) const {
  const std::filesystem::path segment = segmentOf(topic);
  std::filesystem::resize_file(segment, bytes);
  for (const auto& entry : std::filesystem::directory_iterator(segment.parent_path())) {
    const std::string kind = entry.path().extension();
    if (kind.ends_with("index") || kind == ".snapshot") std::filesystem::remove(entry);
  }
}

std::int64_t KafkaPeers::committed(const std::string& group, const std::string& topic) const {
  const auto client = makeKafkaClient(RD_KAFKA_CONSUMER, address(), {{"group.id", group}});
  const auto list = partitionsOf({topic}, RD_KAFKA_OFFSET_INVALID);
  require(rd_kafka_committed(client.get(), list.get(), timeoutMs));
  std::int64_t sum = 0;
  for (const auto& entry : std::span(list->elems, static_cast<size_t>(list->cnt)))
    sum += std::max<std::int64_t>(entry.offset, 0);
  return sum;
}

}  // namespace topicbridge::test
