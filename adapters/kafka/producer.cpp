#include "adapters/kafka/producer.h"

#include <fmt/format.h>

#include <set>

#include "adapters/kafka/refusals.h"
#include "bridge/base/hash.h"

namespace topicbridge::kafka {
namespace {

using namespace std::chrono_literals;
using Codec = Destination::Codec;

constexpr auto stallTime = 10s;
// Room for the record's framing and the fields that become headers.
constexpr size_t recordOverhead = 200;
static_assert(batchBytes / recordOverhead <= batchMessages);
// A client is replaced once it has asked about more missing topics than this.
constexpr size_t maxMissingWhileIdle = 60;
constexpr size_t maxMissingWhileBusy = 500;

bool hasFailed(const Report& report) {
  return report.error != RD_KAFKA_RESP_ERR_NO_ERROR && report.error != RD_KAFKA_RESP_ERR__IN_PROGRESS;
}

bool saysWhy(rd_kafka_resp_err_t error) {
  return blameFor(error) != Blame::unstated && blameFor(error) != Blame::connection;
}

// A broker that lacks a codec which is only being tried has still found the record too large.
rd_kafka_resp_err_t errorOf(const Record& record, const Report& report) {
  const bool isTrial = record.destination->codec != record.destination->provenCodec;
  const bool lacksCodec = report.error == RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE ||
                          report.error == RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT;
  return isTrial && lacksCodec ? RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE : report.error;
}

// Handles a record that was refused when sent alone. A record from Kafka may have fitted there only because
// it was compressed, so it is given the next codec, if there is one. Returns whether the codec has changed.
bool compressOrReject(const Record& record, rd_kafka_resp_err_t error) {
  Destination& destination = *record.destination;
  const Codec before = destination.codec;
  if (isTooLarge(error) && record.outgoing->message->origin && before != Codec::zstd) {
    destination.codec = before == Codec::gzip ? Codec::zstd : Codec::gzip;
  } else {
    *record.outgoing->outcome = refusalOfRecord(*record.outgoing->message, error);
    destination.codec = destination.provenCodec;
  }
  return destination.codec != before;
}

void confirm(const Record& record) {
  record.outgoing->outcome->kind = Outcome::Kind::confirmed;
  record.destination->provenCodec = record.destination->codec;
}

// librdkafka takes a null pointer for null, and an empty view may have one.
const char* pointerTo(const std::optional<std::string_view>& bytes) {
  if (!bytes) return nullptr;
  return bytes->empty() ? "" : bytes->data();
}

}  // namespace

Producer::Producer(const Settings& settings, unsigned idSuffix, const std::atomic<bool>& cancelled,
                   Events events)
    : settings_(settings),
      idSuffix_(idSuffix),
      cancelled_(cancelled),
      events_(std::move(events)),
      destinations_(settings) {
  connect();
}

// Replaces the client.
void Producer::connect() {
  for (unsigned tried = 0;; idSuffix_ = (idSuffix_ + 1) % Transactions::idSuffixes) {
    destinations_.attach(nullptr);
    transactions_.reset();
    handle_ = std::make_unique<Handle>(RD_KAFKA_PRODUCER, Transactions::withIdSuffix(settings_, idSuffix_),
                                       cancelled_);
    destinations_.attach(handle_.get());
    handle_->metadata(Handle::Scope::brokers);
    if (!settings_.contains(transactionalId)) return;
    transactions_ = std::make_unique<Transactions>(*handle_, settings_);
    if (transactions_->start()) return;
    if (++tried == 3)
      throw LinkDown(
          "Kafka cannot finish earlier transactions; one of their partitions lacks its leader or enough "
          "replicas");
  }
}

void Producer::checkHealth() { maintain(maxMissingWhileIdle); }

void Producer::maintain(size_t maxMissing) {
  handle_->checkHealth();
  destinations_.forgetSurplus();
  if (destinations_.missingInClient() > maxMissing) connect();
  if (auto recovered = destinations_.findRecovered(); !recovered.empty())
    events_.recovered(std::move(recovered));
}

bool Producer::admits(std::span<const OutgoingMessage> messages) {
  maintain(maxMissingWhileBusy);
  admitted_.clear();
  const Clock::time_point now = Clock::now();
  for (const OutgoingMessage& outgoing : messages) admitted_.push_back(destinations_.place(outgoing, now));
  bool all = true;
  for (const Record& record : admitted_) {
    const Outcome* const refusal = record.refusal();
    if (refusal != nullptr) *record.outgoing->outcome = *refusal;
    all = all && refusal == nullptr;
  }
  return all;
}

CommitProof Producer::makeProof() const {
  return {static_cast<std::int64_t>(randomNumber() >> 2U), admitted_.front().destination->name, idSuffix_};
}

bool Producer::sendAtomically(const CommitProof& proof, bool& uncommitted) {
  uncommitted = true;
  transactions_->begin();
  if (!produceAll(admitted_)) {
    connect();  // A new client aborts the transaction.
    return true;
  }
  auto error = failureOfTransaction();
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
    uncommitted = false;
    error = transactions_->commit(proof);
  }
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
    std::ranges::for_each(admitted_, confirm);
    return true;
  }
  // Without an outcome, the core would take a lone message that keeps ending connections for poison.
  if (!saysWhy(error) && uncommitted && admitted_.size() == 1 &&
      blameFor(reports_.front().error) == Blame::unstated)
    *admitted_.front().outgoing->outcome =
        refusalOfRecord(*admitted_.front().outgoing->message, reports_.front().error);
  if (!saysWhy(error)) throw LinkDown(fmt::format("a transaction failed: {}", rd_kafka_err2str(error)));
  if (!uncommitted || blameFor(error) != Blame::partition) transactions_->abort();
  uncommitted = true;
  const bool found = blame(admitted_, error);
  // After a refused batch, librdkafka 2.0 goes on with sequence numbers that the broker refuses too.
  connect();
  return found;
}

// After one failure librdkafka gives up the other records, so only a few reports hold the real cause.
rd_kafka_resp_err_t Producer::failureOfTransaction() {
  auto error = RD_KAFKA_RESP_ERR_NO_ERROR;
  for (size_t at = 0; at < reports_.size() && !saysWhy(error); ++at) {
    if (reports_[at].error != RD_KAFKA_RESP_ERR_NO_ERROR) error = errorOf(admitted_[at], reports_[at]);
  }
  return error == RD_KAFKA_RESP_ERR_NO_ERROR || saysWhy(error) ? error
                                                               : transactions_->trouble().value_or(error);
}

bool Producer::blame(std::span<const Record> records, rd_kafka_resp_err_t error) {
  const Record& first = records.front();
  Destination& destination = *first.destination;
  if (blameFor(error) == Blame::partition) {
    for (size_t at = 0; at < records.size(); ++at) {
      if (blameFor(reports_[at].error) == Blame::partition)
        destinations_.refusePartition(records[at], reports_[at].error);
    }
    return true;
  }
  if (blameFor(error) == Blame::record) {
    if (records.size() == 1) compressOrReject(first, error);
    // A codec is tried on that record alone.
    return records.size() == 1 && first.outgoing->outcome->kind != Outcome::Kind::tryAgain;
  }
  if (!std::ranges::all_of(records, [&](const Record& one) { return one.destination == &destination; }))
    return false;
  if (blameFor(error) == Blame::timestamp) {
    destination.distrustTimestamps();
    return true;
  }
  destination.refuse(refusalOfTopic(destination.name, error));
  if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
    destination.refusal.reason += "; `delivery: exactly-once` needs Read there too";
  return true;
}

void Producer::send(std::span<const OutgoingMessage> messages) {
  maintain(maxMissingWhileBusy);
  std::vector<Record> round;
  const auto finishRound = [&] {
    for (const Record& record : round) record.destination->load.clear();
    sendRound(round);
    round.clear();
    if (destinations_.missingInClient() > maxMissingWhileBusy) connect();
  };
  const Clock::time_point now = Clock::now();
  for (const OutgoingMessage& outgoing : messages) {
    // A retry waits for the round, which may still have to refuse earlier messages to its address.
    if (outgoing.retriesAddress || destinations_.missingInClient() > maxMissingWhileBusy) finishRound();
    const Record record = destinations_.place(outgoing, now);
    const size_t size = sizeOf(*outgoing.message) + recordOverhead;
    record.destination->load[record.partition] += size;
    if (record.destination->load[record.partition] > batchBytes) {
      finishRound();
      record.destination->load = {{record.partition, size}};
    }
    round.push_back(record);
  }
  finishRound();
}

void Producer::sendRound(std::span<const Record> records) {
  if (records.empty()) return;
  Leftovers left;
  left.needsNewClient = !produceAll(records);
  for (size_t at = 0; at < records.size(); ++at)
    handleReport(records[at], errorOf(records[at], reports_[at]), left);
  if (left.failure != RD_KAFKA_RESP_ERR_NO_ERROR) throw LinkDown(rd_kafka_err2str(left.failure));
  if (left.needsNewClient) connect();
  std::set<Destination*> told;
  for (const Record& record : left.mistimed) {
    if (told.insert(record.destination).second) record.destination->distrustTimestamps();
  }
  sendRound(left.mistimed);
  const std::span<const Record> suspects(left.suspects);
  if (suspects.size() == 1) {
    if (compressOrReject(suspects.front(), left.suspicion)) connect();
    if (suspects.front().outgoing->outcome->kind == Outcome::Kind::tryAgain) sendRound(suspects);
    return;
  }
  sendRound(suspects.first(suspects.size() / 2));
  sendRound(suspects.subspan(suspects.size() / 2));
}

void Producer::handleReport(const Record& record, rd_kafka_resp_err_t error, Leftovers& leftovers) {
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
    confirm(record);
    return;
  }
  switch (blameFor(error)) {
    case Blame::record:
      leftovers.suspects.push_back(record);
      leftovers.suspicion = error;
      return;
    case Blame::timestamp: leftovers.mistimed.push_back(record); return;
    case Blame::partition:
      destinations_.refusePartition(record, error);
      leftovers.needsNewClient = true;  // The partition's sequence numbers now have a gap.
      break;
    case Blame::topic: record.destination->refuse(refusalOfTopic(record.destination->name, error)); break;
    case Blame::unstated:
      record.destination->refuse(refusalOfRecord(*record.outgoing->message, error));
      if (rd_kafka_fatal_error(handle_->get(), nullptr, 0) != RD_KAFKA_RESP_ERR_NO_ERROR)
        leftovers.failure = error;
      break;
    case Blame::connection:
      // A record without a report was not sent, or has been given up.
      if (error == RD_KAFKA_RESP_ERR__IN_PROGRESS && record.refusal() != nullptr) break;
      leftovers.failure = error;
      return;
  }
  if (const Outcome* const refusal = record.refusal()) *record.outgoing->outcome = *refusal;
}

// Fills `reports_`. Returns false if it has given up on some partition.
bool Producer::produceAll(std::span<const Record> records) {
  for (const Record& record : records) destinations_.prepare(*record.destination);
  reports_.assign(records.size(), {});
  for (size_t at = 0; at < records.size(); ++at) {
    if (records[at].refusal() != nullptr) continue;
    if (const auto error = produce(records[at], reports_[at]); error != RD_KAFKA_RESP_ERR_NO_ERROR)
      reports_[at].error = error;
  }
  return awaitReports(records);
}

rd_kafka_resp_err_t Producer::produce(const Record& record, Report& report) {
  const Message& message = *record.outgoing->message;
  arena_.clear();
  NativeFields native = nativeFields;
  native.timestamp = !record.destination->restamps(message);
  packFields(message, native, arena_, headers_);
  rd_kafka_headers_t* const headers = rd_kafka_headers_new(headers_.size());
  for (const Property& header : headers_) {
    rd_kafka_header_add(headers, pointerTo(header.name), static_cast<ssize_t>(header.name.size()),
                        pointerTo(header.value), static_cast<ssize_t>(header.value.value_or("").size()));
  }
  const auto partition = static_cast<std::int32_t>(record.partition);
  const rd_kafka_resp_err_t error = rd_kafka_producev(
      handle_->get(), RD_KAFKA_VTYPE_RKT, record.destination->topic.get(), RD_KAFKA_VTYPE_PARTITION,
      partition, RD_KAFKA_VTYPE_VALUE, pointerTo(message.body), message.body.value_or("").size(),
      RD_KAFKA_VTYPE_KEY, pointerTo(message.key), message.key.value_or("").size(), RD_KAFKA_VTYPE_TIMESTAMP,
      native.timestamp ? message.timestamp.value_or(0) : 0, RD_KAFKA_VTYPE_HEADERS, headers,
      RD_KAFKA_VTYPE_OPAQUE, &report, RD_KAFKA_VTYPE_END);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) rd_kafka_headers_destroy(headers);
  return error;
}

bool Producer::awaitReports(std::span<const Record> records) {
  const Clock::time_point began = Clock::now();
  Clock::time_point nextLook = began + 500ms;
  bool stalled = false;
  bool complete = true;
  int hangUps = 0;
  Connections& connections = handle_->connections();
  connections.takeHangUp();
  while (complete && rd_kafka_flush(handle_->get(), 200) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    if (cancelled_) throw LinkDown("stopping");
    // The core can single out a record that the broker hangs up on.
    if (connections.takeHangUp() && ++hangUps == 2)
      throw LinkDown("the broker closes the connection when it is sent these messages");
    // librdkafka gives up the records of a failed transaction, but keeps for good any that were under way.
    if (transactions_ && (std::ranges::any_of(reports_, hasFailed) || transactions_->trouble()))
      rd_kafka_purge(handle_->get(), RD_KAFKA_PURGE_F_QUEUE);
    handle_->checkHealth();
    if (!stalled && Clock::now() >= began + stallTime) events_.stalled(stalled = true);
    if (Clock::now() < nextLook) continue;
    complete = !giveUp(records, Clock::now() - began);
    nextLook = Clock::now() + 1s;
  }
  if (stalled) events_.stalled(false);
  return complete;
}

bool Producer::giveUp(std::span<const Record> records, Clock::duration waited) {
  std::vector<Record> pending;
  for (size_t at = 0; at < records.size(); ++at) {
    if (reports_[at].error == RD_KAFKA_RESP_ERR__IN_PROGRESS && records[at].refusal() == nullptr)
      pending.push_back(records[at]);
  }
  if (!destinations_.giveUpOn(pending, waited)) return false;
  const Batch* last = nullptr;
  for (const Record& record : pending) {
    const std::shared_ptr<const Batch>& batch = *record.outgoing->batch;
    if (std::exchange(last, batch.get()) != batch.get()) handle_->keepUntilEnded(batch);
  }
  return true;
}

}  // namespace topicbridge::kafka
