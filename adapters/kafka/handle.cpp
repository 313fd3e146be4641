#include "adapters/kafka/handle.h"

#include <fmt/format.h>

#include <array>
#include <thread>
#include <utility>

#include "bridge/base/log.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge::kafka {
namespace {

using namespace std::chrono_literals;

constexpr auto metadataTimeout = 15s;

// Removes librdkafka's timings and counts, so that one cause always reads the same.
std::string tidied(std::string_view reason) {
  reason = reason.substr(0, reason.find(" (after "));
  if (const size_t end = reason.find("]: "); reason.starts_with('[') && end != std::string_view::npos) {
    reason.remove_prefix(end + 3);
  }
  return std::string(reason);
}

rd_kafka_resp_err_t watchConnections(rd_kafka_t* client, const rd_kafka_conf_t* /*conf*/, void* opaque,
                                     char* /*complaint*/, size_t /*size*/) {
  const auto answered = [](rd_kafka_t*, int, const char*, std::int32_t, std::int16_t request, std::int16_t,
                           std::int32_t, size_t, std::int64_t, rd_kafka_resp_err_t error, void* connections) {
    constexpr std::int16_t produceRequest = 0;
    if (request == produceRequest && error == RD_KAFKA_RESP_ERR__TRANSPORT)
      static_cast<Connections*>(connections)->noteHangUp();
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  const auto changed = [](rd_kafka_t*, std::int32_t broker, const char*, const char*, int, const char* state,
                          void* connections) {
    static_cast<Connections*>(connections)->noteState(broker, state);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  rd_kafka_interceptor_add_on_response_received(client, "topicbridge", answered, opaque);
  return rd_kafka_interceptor_add_on_broker_state_change(client, "topicbridge", changed, opaque);
}

}  // namespace

void Connections::noteState(std::int32_t broker, std::string_view state) {
  const bool isUp = state == "UP" || state == "UPDATE";
  if (broker < 0 || (!isUp && state != "DOWN")) return;
  const std::lock_guard lock(mutex_);
  State& known = states_[broker];
  if (known.up && !isUp) ++losses_;
  known.failed = !known.up && !isUp;
  known.up = isUp;
}

// The error reads like "ssl://host:9093/2: Connect to ... failed".
void Connections::noteError(std::string_view error) {
  const size_t end = error.find(": ");
  const size_t slash = error.rfind('/', end);
  if (end == std::string_view::npos || slash == std::string_view::npos) return;
  const auto broker = parseDigits(error.substr(slash + 1, end - slash - 1));
  if (!broker) return;
  const std::lock_guard lock(mutex_);
  states_[static_cast<std::int32_t>(*broker)].error = error.substr(end + 2);
}

std::string Connections::failureOf(std::int32_t broker) const {
  const State state = stateOf(broker);
  if (!state.failed) return "";
  return state.error.empty() ? "the connection fails" : state.error;
}

Connections::State Connections::stateOf(std::int32_t broker) const {
  const std::lock_guard lock(mutex_);
  const auto found = states_.find(broker);
  return found == states_.end() ? State{} : found->second;
}

Handle::Handle(rd_kafka_type_t type, const Settings& settings, const std::atomic<bool>& cancelled,
               Callback rebalance, Callback committed)
    : cancelled_(cancelled),
      rebalance_(std::move(rebalance)),
      committed_(std::move(committed)),
      tokenFile_(settings.tokenFile) {
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  std::array<char, 512> complaint{};
  for (const auto& [name, value] : settings) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), complaint.data(), complaint.size()) !=
        RD_KAFKA_CONF_OK) {
      throw LinkDown(fmt::format("librdkafka refuses the setting `{}`", name));
    }
  }
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t*, int, const char* facility, const char* text) {
    log::write(log::Level::debug, fmt::format("librdkafka {}: {}", facility, text));
  });
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int error, const char* reason, void* self) {
    static_cast<Handle*>(self)->noteError(static_cast<rd_kafka_resp_err_t>(error), reason);
  });
  rd_kafka_conf_interceptor_add_on_new(conf.get(), "topicbridge", watchConnections, connections_.get());
  if (type == RD_KAFKA_PRODUCER) {
    rd_kafka_conf_set_dr_msg_cb(conf.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void*) {
      static_cast<Report*>(message->_private)->error = message->err;
    });
  } else {
    rd_kafka_conf_set_rebalance_cb(
        conf.get(), [](rd_kafka_t*, rd_kafka_resp_err_t event, rd_kafka_topic_partition_list_t* partitions,
                       void* self) { static_cast<Handle*>(self)->rebalance_(event, partitions); });
  }
  if (committed_) {
    rd_kafka_conf_set_offset_commit_cb(
        conf.get(), [](rd_kafka_t*, rd_kafka_resp_err_t error, rd_kafka_topic_partition_list_t* offsets,
                       void* self) { static_cast<Handle*>(self)->committed_(error, offsets); });
  }
  client_ = rd_kafka_new(type, conf.get(), complaint.data(), complaint.size());
  if (client_ == nullptr) throw LinkDown(fmt::format("librdkafka cannot start: {}", complaint.data()));
  static_cast<void>(conf.release());  // The client has taken it.
  renewToken();
}

// A file that is being rewritten may be unusable for a moment, and the last token then stays in use.
void Handle::renewToken() {
  constexpr std::int64_t assumedLifetimeMs = 3'600'000;
  if (tokenFile_.empty() || Clock::now() < nextTokenRead_) return;
  nextTokenRead_ = Clock::now() + 1s;
  try {
    const Token token = Token::readFrom(tokenFile_);
    const std::int64_t expiresAt = token.expiresAt.value_or(wallClockMs() + assumedLifetimeMs);
    if (expiresAt <= wallClockMs())
      throw Problem("its token has expired",
                    "have a new token written to that file before the old one expires");
    std::array<char, 512> complaint{};  // Never shown, since it may repeat the token.
    if (rd_kafka_oauthbearer_set_token(client_, token.value.c_str(), expiresAt, "topicbridge", nullptr, 0,
                                       complaint.data(), complaint.size()) != RD_KAFKA_RESP_ERR_NO_ERROR)
      throw Problem("librdkafka refuses its token", "write only the access token to that file");
    tokenTrouble_.clear();
    hasToken_ = true;
  } catch (const Problem& problem) {
    tokenTrouble_ = fmt::format("cannot log in with the `token_file` {}: {}; {}", inQuotes(tokenFile_),
                                problem.what(), problem.fix());
  }
}

// Destroying the client waits for librdkafka's threads, which can be stuck in a name lookup or on a dead
// broker, so it gets a thread of its own. It runs none of the callbacks that use this object.
Handle::~Handle() {
  if (rd_kafka_type(client_) == RD_KAFKA_PRODUCER) {
    rd_kafka_purge(client_,
                   RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
  }
  std::thread([client = client_, keptAlive = connections_, bodies = std::move(kept_)] {
    rd_kafka_destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
  }).detach();
}

void Handle::noteError(rd_kafka_resp_err_t error, std::string_view reason) {
  if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || error == RD_KAFKA_RESP_ERR__TIMED_OUT) suspect_ = true;
  connections_->noteError(tidied(reason));
  if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || refused_) return;
  lastError_ = tidied(reason);
  // Older versions of librdkafka repeat the client's nonce, which Kafka 4 reports as invalid credentials.
  if (error == RD_KAFKA_RESP_ERR__AUTHENTICATION && lastError_.find("SCRAM") != std::string::npos &&
      !hasScramForKafka4()) {
    lastError_ +=
        fmt::format("; if the password is right: SCRAM on Kafka 4 needs librdkafka 2.6.1, and this is {}",
                    rd_kafka_version_str());
  }
  if (error == RD_KAFKA_RESP_ERR__AUTHENTICATION && !tokenTrouble_.empty()) lastError_ = tokenTrouble_;
  refused_ = error == RD_KAFKA_RESP_ERR__AUTHENTICATION || error == RD_KAFKA_RESP_ERR__SSL;
  suspect_ = suspect_ || refused_;
}

Metadata Handle::fetch(bool allTopics, rd_kafka_topic_t* topic) {
  if (!tokenFile_.empty() && !hasToken_) throw LinkDown(tokenTrouble_);
  const Clock::time_point deadline = Clock::now() + metadataTimeout;
  // The first waits are short, to hear of a refusal soon. Later ones are longer, for a slow cluster.
  for (int waitMs = 500;; waitMs = std::min(2 * waitMs, 4000)) {
    const rd_kafka_metadata_t* answer = nullptr;
    const auto error = rd_kafka_metadata(client_, allTopics ? 1 : 0, topic, &answer, waitMs);
    rd_kafka_poll(client_, 0);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
      suspect_ = false;
      refused_ = false;
      return Metadata(answer);
    }
    const bool hopeless = refused_ || (suspect_ && waitMs >= 1000);
    if (cancelled_ || hopeless || Clock::now() >= deadline) {
      throw LinkDown(lastError_.empty() ? fmt::format("no broker answers: {}", rd_kafka_err2str(error))
                                        : lastError_);
    }
  }
}

void Handle::checkHealth() {
  renewToken();
  rd_kafka_poll(client_, 0);
  std::array<char, 512> reason{};
  if (rd_kafka_fatal_error(client_, reason.data(), reason.size()) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw LinkDown(reason.data());
  }
  // Brokers also close idle connections, which is no outage.
  if (suspect_) metadata(Scope::brokers);
}

}  // namespace topicbridge::kafka
