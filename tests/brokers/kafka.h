#pragma once

#include <map>
#include <optional>
#include <string>

#include "tests/brokers/broker.h"
#include "tests/support/process.h"

// Skips the test if that Kafka cannot be run here; in CI, fails it.
#define REQUIRE_KAFKA(...)                                                   \
  do {                                                                       \
    if (!::topicbridge::test::Kafka::available(__VA_ARGS__)) {               \
      ASSERT_FALSE(::topicbridge::test::inCi()) << "CI must run Kafka";      \
      GTEST_SKIP() << "Kafka's jars are missing; scripts/test fetches them"; \
    }                                                                        \
  } while (false)

namespace topicbridge::test {

bool inCi();

// The applications at a Kafka node or cluster.
class KafkaPeers : public Broker {
 public:
  static constexpr int partitions = 3;

  [[nodiscard]] std::string url() const override { return "kafka://" + address(); }
  [[nodiscard]] virtual std::string address() const = 0;

  // Creates the topics that it needs.
  void publish(const std::vector<Sample>& samples) override { publishWith(samples, {}); }
  // The same, with further settings of the producer.
  void publishWith(const std::vector<Sample>& samples, std::map<std::string, std::string> settings) const;
  std::unique_ptr<Inbox> listen(const std::vector<std::string>& topics) override;

  // Does nothing if it exists.
  void createTopic(const std::string& topic, const std::map<std::string, std::string>& settings = {},
                   int partitionCount = partitions) const;
  void deleteTopic(const std::string& topic) const;
  // The sum over the topic's partitions.
  [[nodiscard]] std::int64_t committed(const std::string& group, const std::string& topic) const;
  // Moves the group's offset of the topic's first partition, as an administrator would.
  void resetOffset(const std::string& group, const std::string& topic, std::int64_t offset) const;
  // Receives as a member of `group`, from its offsets, and commits what it receives.
  [[nodiscard]] std::unique_ptr<Inbox> join(const std::string& group, const std::string& topic) const;
};

// One Apache Kafka node in KRaft mode.
class Kafka : public KafkaPeers {
 public:
  static constexpr const char* user = "bridge";
  static constexpr const char* password = "kafka-secret";
  // Each client of librdkafka has one thread of this name.
  static constexpr const char* clientThread = "rdk:main";

  // The variables that name the folders of jars.
  static constexpr const char* current = "TOPICBRIDGE_KAFKA_JARS";
  static constexpr const char* version3 = "TOPICBRIDGE_KAFKA3_JARS";

  static bool available(const char* jars = current);
  // One for the whole test program, since it takes seconds to start. It creates topics on demand.
  static Kafka& shared();
  // `settings` are further lines of server.properties.
  explicit Kafka(const std::string& settings = "", const char* jars = current,
                 std::vector<std::string> javaOptions = quickStart());
  static std::vector<std::string> quickStart();

  [[nodiscard]] std::string address() const override { return "127.0.0.1:" + std::to_string(port_); }
  [[nodiscard]] std::uint16_t tlsPort() const { return tlsPort_; }  // Wants a client certificate.
  [[nodiscard]] std::uint16_t saslPort() const { return saslPort_; }
  // Clients of this URL reach the broker only through the process that relay() starts.
  [[nodiscard]] std::string relayedUrl() const { return "kafka://127.0.0.1:" + std::to_string(relayPort_); }
  [[nodiscard]] std::unique_ptr<Process> relay() const;
  void stop() override;
  void start() override;
  Process& process() { return process_.value(); }

  // The file with the first records of the topic's first partition.
  [[nodiscard]] std::filesystem::path segmentOf(const std::string& topic) const;
  // While it is stopped: leaves only that much of the file, as a crash of its machine may.
  void cutLog(const std::string& topic, std::uintmax_t bytes) const;

 private:
  [[nodiscard]] std::vector<std::string> java(const std::vector<std::string>& arguments) const;

  TempDir folder_;
  std::string jars_;
  std::vector<std::string> javaOptions_;
  std::uint16_t port_;
  std::uint16_t tlsPort_;
  std::uint16_t saslPort_;
  std::uint16_t relayPort_ = freePort();
  std::uint16_t relayedPort_ = freePort();
  std::optional<Process> process_;
};

// A first level that no other test of this program uses.
std::string uniqueRoot();

}  // namespace topicbridge::test
