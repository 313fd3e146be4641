#include "adapters/kafka/destinations.h"

#include <fmt/format.h>

#include "adapters/kafka/refusals.h"

namespace topicbridge::kafka {
namespace {

using namespace std::chrono_literals;

constexpr size_t maxDestinations = 20'000;
// With more missing topics than this, one list of all topics replaces a retry of each.
constexpr size_t fewMissing = 50;
constexpr auto listingInterval = 2s;
constexpr int quickRequestMs = 1000;
constexpr auto connectionGiveUpDelay = 2s;
constexpr Clock::duration firstRetryDelay = 30s;
constexpr Clock::duration longestRetryDelay = 30min;

// Returns zero if Kafka does not answer, as when the user may not describe the topic's settings.
int askMinInSync(rd_kafka_t* client, const std::string& topic) {
  const Queue queue(rd_kafka_queue_new(client));
  const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  auto* resources = resource.get();
  rd_kafka_DescribeConfigs(client, &resources, 1, nullptr, queue.get());
  const Event event(rd_kafka_queue_poll(queue.get(), quickRequestMs));
  if (!event || rd_kafka_event_error(event.get()) != RD_KAFKA_RESP_ERR_NO_ERROR) return 0;
  size_t count = 0;
  const auto* const results =
      rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(event.get()), &count);
  if (count != 1) return 0;
  const auto* const entries = rd_kafka_ConfigResource_configs(*results, &count);
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    const char* const value = rd_kafka_ConfigEntry_value(entry);
    if (value != nullptr && std::string_view(rd_kafka_ConfigEntry_name(entry)) == "min.insync.replicas")
      return static_cast<int>(parseDigits(value).value_or(0));
  }
  return 0;
}

Topic openTopic(rd_kafka_t* client, const Destination& destination) {
  rd_kafka_topic_conf_t* conf = nullptr;
  if (destination.codec != Destination::Codec::configured) {
    const bool isGzip = destination.codec == Destination::Codec::gzip;
    conf = rd_kafka_default_topic_conf_dup(client);
    rd_kafka_topic_conf_set(conf, "compression.codec", isGzip ? "gzip" : "zstd", nullptr, 0);
    rd_kafka_topic_conf_set(conf, "compression.level", isGzip ? "6" : "12", nullptr, 0);
  }
  Topic topic(rd_kafka_topic_new(client, destination.name.c_str(), conf));
  if (!topic) throw LinkDown(rd_kafka_err2str(rd_kafka_last_error()));
  return topic;
}

Partition partitionOf(const Record& record) {
  return {record.destination->name, static_cast<std::int32_t>(record.partition)};
}

}  // namespace

Partitioner::Partitioner(const Settings& settings) {
  const auto chosen = settings.find("partitioner");
  if (chosen == settings.end()) return;
  mirrorsKeys_ = false;
  if (chosen->second.starts_with("consistent")) byKey_ = rd_kafka_msg_partitioner_consistent;
  if (chosen->second.starts_with("fnv1a")) byKey_ = rd_kafka_msg_partitioner_fnv1a;
}

// Without a key, each source topic and partition keeps to one partition, and so to its order.
std::uint32_t Partitioner::partitionOf(const Message& message, std::uint32_t count) const {
  if (count == 0) return 0;
  const PartitionIndex origin = message.origin;
  if (origin.count == count && origin.number < count && (mirrorsKeys_ || !message.key)) return origin.number;
  if (!message.key) return message.lane % count;
  return static_cast<std::uint32_t>(byKey_(nullptr, message.key->empty() ? "" : message.key->data(),
                                           message.key->size(), static_cast<std::int32_t>(count), nullptr,
                                           nullptr));
}

const Outcome* Destination::refusalOf(std::uint32_t partition) const {
  if (partitions.empty()) return &refusal;
  const auto found = refusedPartitions.find(partition);
  return found == refusedPartitions.end() ? nullptr : &found->second;
}

void Destination::refuse(Outcome outcome) {
  partitions.clear();
  refusal = std::move(outcome);
}

Outcome& Destination::refusePartition(std::uint32_t partition, std::string_view reason) {
  Outcome& outcome = refusedPartitions[partition];
  outcome = refused(RefusalCause::load,
                    fmt::format("{} {}", nameOf({name, static_cast<std::int32_t>(partition)}), reason));
  outcome.partition = {partition, count()};
  return outcome;
}

bool Destination::restamps(const Message& message) const {
  constexpr std::int64_t toleranceMs = 1000;
  if (restamp == Restamp::none || !message.timestamp) return false;
  const std::int64_t now = wallClockMs();
  return *message.timestamp > now + toleranceMs ||
         (restamp == Restamp::futureAndPast && *message.timestamp < now - toleranceMs);
}

void Destination::distrustTimestamps() {
  if (restamp != Restamp::futureAndPast) {
    restamp = restamp == Restamp::none ? Restamp::future : Restamp::futureAndPast;
    return;
  }
  restamp = Restamp::none;
  refuse(refused(RefusalCause::unstated,
                 fmt::format("the Kafka topic {} refuses this machine's time as a timestamp; "
                             "set the clock, here or on the broker",
                             inQuotes(name))));
}

Destinations::Destinations(const Settings& settings)
    : partitioner_(settings), transactional_(settings.contains(transactionalId)) {}

void Destinations::attach(Handle* handle) {
  for (auto& [name, destination] : destinations_) destination.topic.reset();
  handle_ = handle;
  missingInClient_ = 0;
}

void Destinations::forgetSurplus() {
  if (destinations_.size() <= maxDestinations) return;
  last_ = nullptr;
  std::erase_if(destinations_, [](const auto& entry) {
    const Destination& one = entry.second;
    return one.refusal.kind != Outcome::Kind::unavailable && one.refusedPartitions.empty();
  });
}

Record Destinations::place(const OutgoingMessage& outgoing, Clock::time_point now) {
  const Message& message = *outgoing.message;
  bool isNew = false;
  if (last_ == nullptr || last_->name != message.address) {
    auto found = destinations_.find(message.address);
    isNew = found == destinations_.end();
    if (isNew)
      found = destinations_.emplace(message.address, Destination{.name = std::string(message.address)}).first;
    last_ = &found->second;
  }
  Destination& destination = *last_;
  if (outgoing.retriesAddress && !isNew) retry(destination, (*outgoing.batch)->retriedPartition, now);
  if (isNew || isStale(destination, message, now)) lookUp(destination);
  const Record record{&outgoing, &destination, partitioner_.partitionOf(message, destination.count())};
  if (record.refusal() == nullptr && !destination.screened[record.partition])
    screen(destination, record.partition);
  return record;
}

bool Destinations::isStale(const Destination& destination, const Message& message,
                           Clock::time_point now) const {
  if (destination.partitions.empty()) return false;
  // A mirror's target may just have been given as many partitions as its source.
  const Clock::duration lifetime = message.origin.count > destination.count() ? 3s : 300s;
  return !destination.topic || destination.lossesAtLookUp != handle_->connections().losses() ||
         now - destination.lookedUpAt > lifetime;
}

void Destinations::retry(Destination& destination, PartitionIndex partition, Clock::time_point now) {
  const bool wasRefusedWhole = destination.partitions.empty();
  auto& refusals = destination.refusedPartitions;
  if (!wasRefusedWhole && refusals.empty()) return;
  const Clock::duration age = now - destination.lookedUpAt;
  if (age < 60s && watched_.contains(destination.name)) return;
  const bool liftsOne = partition && partition.count == destination.count();
  if (liftsOne && !refusals.contains(partition.number)) return;
  const Outcome whole = destination.refusal;
  if (wasRefusedWhole || age > 200ms) lookUp(destination);
  if (destination.partitions.empty()) return;
  destination.screened.assign(destination.count(), false);
  if (partition.count != destination.count()) {
    refusals.clear();
    return;
  }
  // Messages for the other partitions may be waiting behind the refusal of the whole topic.
  for (std::uint32_t other = 0; wasRefusedWhole && other < partition.count; ++other)
    refusals.try_emplace(other, whole);
  refusals.erase(partition.number);
}

void Destinations::prepare(Destination& destination) {
  if (!destination.topic && !destination.partitions.empty()) lookUp(destination);
}

// Asking about a topic also creates it, where the cluster allows that.
void Destinations::lookUp(Destination& destination) {
  const std::string& name = destination.name;
  destination.refusal = refused(RefusalCause::invalidAddress, topicFault(name));
  if (!destination.refusal.reason.empty()) return;
  const bool isNewToClient = !destination.topic;
  if (isNewToClient) destination.topic = openTopic(handle_->get(), destination);
  destination.lossesAtLookUp = handle_->connections().losses();
  Layout layout(*handle_->metadata(destination.topic.get()));
  Layout::TopicLayout& topic = layout.topics[name];
  if (!destination.partitions.empty() && topic.partitions.size() > destination.count())
    destination.refusedPartitions.clear();
  destination.partitions = std::move(topic.partitions);
  destination.screened.assign(destination.count(), false);
  destination.lookedUpAt = Clock::now();
  watched_.erase(name);
  missing_.erase(name);
  if (!destination.partitions.empty()) return;
  destination.refusal = refusalOfTopic(name, topic.error);
  if (isNewToClient) ++missingInClient_;
  if (destination.refusal.kind != Outcome::Kind::unavailable) return;
  missing_.insert(name);
  destination.refusal.watched = missing_.size() > fewMissing;
  if (destination.refusal.watched) watched_.insert(name);
}

std::vector<std::string> Destinations::findRecovered() {
  std::vector<std::string> recovered;
  if (watched_.empty() || Clock::now() < nextListing_) return recovered;
  const Metadata metadata = handle_->metadata(Handle::Scope::allTopics);
  nextListing_ = Clock::now() + listingInterval;
  for (const auto& topic : std::span(metadata->topics, static_cast<size_t>(metadata->topic_cnt))) {
    if (topic.partition_cnt > 0 && watched_.erase(topic.topic) > 0) recovered.emplace_back(topic.topic);
  }
  return recovered;
}

void Destinations::screen(Destination& destination, std::uint32_t partition) {
  const Placement& placement = destination.partitions[partition];
  const auto failure = destination.failures.find(partition);
  if (placement.leader < 0) {
    // The partition may be new, or in an election.
    destination.refusePartition(partition, lacksLeader(placement)).addressMayAppear = true;
  } else if (!reaches(destination, partition)) {
    destination.refusePartition(partition, unreachable_.at(placement.leader));
  } else if (isStarved(destination, placement)) {
    destination.failures.erase(partition);
    destination.refusePartition(partition, lacksReplicas(placement, destination.minInSync));
  } else if (failure != destination.failures.end() && failure->second.first == placement &&
             Clock::now() < nextRetry_) {
    destination.refusePartition(partition, failure->second.second);
  } else {
    destination.failures.erase(partition);
    destination.screened[partition] = true;
  }
}

// librdkafka connects to a broker only when it has a request for it.
bool Destinations::reaches(const Destination& destination, std::uint32_t partition) {
  constexpr int momentMs = 20;
  const std::int32_t leader = destination.partitions[partition].leader;
  if (!unreachable_.contains(leader)) return true;
  if (!handle_->connections().isUp(leader)) {
    const Partition asked{destination.name, static_cast<std::int32_t>(partition)};
    const PartitionList list = listOf({&asked, 1}, RD_KAFKA_OFFSET_END);
    rd_kafka_offsets_for_times(handle_->get(), list.get(), momentMs);
  }
  if (handle_->connections().isUp(leader)) unreachable_.erase(leader);
  return !unreachable_.contains(leader);
}

bool Destinations::isStarved(Destination& destination, const Placement& placement) {
  return placement.inSync < std::ssize(placement.replicas) && placement.inSync < minInSyncOf(destination);
}

int Destinations::minInSyncOf(Destination& destination) {
  if (Clock::now() >= destination.minInSyncUntil) {
    destination.minInSync = askMinInSync(handle_->get(), destination.name);
    destination.minInSyncUntil = Clock::now() + (destination.minInSync > 0 ? 3s : 30s);
  }
  return destination.minInSync;
}

// Retrying a failed partition holds up the link for a moment. In a transaction, it also uses up a
// transactional id, so those retries grow ever rarer while they go on failing.
void Destinations::noteFailure(const Record& record, std::string reason, Clock::duration delay) {
  Destination& destination = *record.destination;
  if (record.partition >= destination.count()) return;
  destination.refusePartition(record.partition, reason);
  destination.failures[record.partition] = {destination.partitions[record.partition], std::move(reason)};
  const Clock::time_point now = Clock::now();
  if (transactional_ && now >= nextRetry_) {
    const bool failsAgain = now - nextRetry_ < longestRetryDelay / 10;
    retryDelay_ =
        failsAgain ? std::clamp(2 * retryDelay_, firstRetryDelay, longestRetryDelay) : firstRetryDelay;
  }
  nextRetry_ = std::max(nextRetry_, now + std::max(delay, retryDelay_));
}

void Destinations::refusePartition(const Record& record, rd_kafka_resp_err_t error) {
  Destination& destination = *record.destination;
  if (record.refusal() != nullptr) return;
  if (Clock::now() - destination.lookedUpAt > 200ms) lookUp(destination);
  if (record.partition >= destination.count()) {
    destination.refuse(refusalOfTopic(destination.name, RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION));
    return;
  }
  const Placement& placement = destination.partitions[record.partition];
  const bool lags = error == RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS ||
                    error == RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND;
  noteFailure(record,
              lags ? lacksReplicas(placement, minInSyncOf(destination))
                   : fmt::format("refuses the messages: {}; see the log of broker {}",
                                 rd_kafka_err2str(error), placement.leader),
              5s);
}

// With a single broker, giving up frees no other partition, so only that broker's metadata is a reason to.
bool Destinations::giveUpOn(std::span<const Record> pending, Clock::duration waited) {
  if (pending.empty()) return false;
  const Destination& first = *pending.front().destination;
  const bool isOneTopic =
      std::ranges::all_of(pending, [&](const Record& one) { return one.destination == &first; });
  const auto layout =
      Layout::tryToFetch(handle_->get(), isOneTopic ? first.topic.get() : nullptr, quickRequestMs);
  if (!layout) return false;
  const bool hasOthers = layout->brokers.size() > 1;
  const auto failureOf = [&](const Placement& placement) {
    return hasOthers && waited >= connectionGiveUpDelay ? handle_->connections().failureOf(placement.leader)
                                                        : "";
  };
  const auto isCutOff = [&](const Record& record) {
    const Placement* const placement = layout->find(partitionOf(record));
    return placement != nullptr && (placement->leader < 0 || !failureOf(*placement).empty() ||
                                    isStarved(*record.destination, *placement));
  };
  const bool isExplained = std::ranges::all_of(pending, isCutOff);
  if (!isExplained && (!hasOthers || waited < giveUpDelay_)) return false;
  // The cause may be a slow network, on which a round must still get through.
  if (!isExplained) giveUpDelay_ = std::min<Clock::duration>(2 * giveUpDelay_, 600s);
  for (const Record& record : pending) {
    if (record.refusal() == nullptr) setAside(record, *layout);
  }
  return true;
}

void Destinations::setAside(const Record& record, const Layout& layout) {
  const Placement* const placement = layout.find(partitionOf(record));
  if (placement == nullptr) {
    record.destination->refuse(
        refusalOfTopic(record.destination->name, RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION));
  } else if (placement->leader < 0) {
    record.destination->refusePartition(record.partition, lacksLeader(*placement));
  } else if (const std::string failure = handle_->connections().failureOf(placement->leader);
             !failure.empty()) {
    record.destination->refusePartition(record.partition, unreachable_[placement->leader] = lacksConnection(
                                                              layout, placement->leader, failure));
  } else if (isStarved(*record.destination, *placement)) {
    record.destination->refusePartition(record.partition,
                                        lacksReplicas(*placement, record.destination->minInSync));
  } else {
    const std::string reason = fmt::format(
        "is led by broker {}, which does not confirm messages in time; check that broker's log and network{}",
        placement->leader, transactional_ ? ", and the partitions of __transaction_state" : "");
    noteFailure(record, unreachable_[placement->leader] = reason, 5s);
  }
}

}  // namespace topicbridge::kafka
