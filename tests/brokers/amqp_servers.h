#pragma once

#include <optional>

#include "tests/brokers/broker.h"
#include "tests/brokers/jms_app.h"
#include "tests/brokers/kafka.h"
#include "tests/brokers/mqtt_peers.h"

// Skips the test if the variable does not name the server's folder; in CI, fails it.
#define REQUIRE_FETCHED(variable, server)                                      \
  do {                                                                         \
    if (!::topicbridge::test::isFetched(::topicbridge::test::variable)) {      \
      ASSERT_FALSE(::topicbridge::test::inCi()) << "CI must run " << (server); \
      GTEST_SKIP() << (server) << " is missing; scripts/test fetches it";      \
    }                                                                          \
  } while (false)
#define REQUIRE_ARTEMIS() REQUIRE_FETCHED(artemisJars, "Artemis")
// The application beside it takes its JMS client from Artemis's jars.
#define REQUIRE_ACTIVEMQ() \
  REQUIRE_ARTEMIS();       \
  REQUIRE_FETCHED(activeMqJars, "ActiveMQ Classic")
#define REQUIRE_RABBITMQ4()                                                                                 \
  do {                                                                                                      \
    if (::topicbridge::test::RabbitMq::debianVersion() < 4) REQUIRE_FETCHED(rabbitMq4Folder, "RabbitMQ 4"); \
  } while (false)

namespace topicbridge::test {

inline constexpr const char* activeMqJars = "TOPICBRIDGE_ACTIVEMQ_JARS";
inline constexpr const char* rabbitMq4Folder = "TOPICBRIDGE_RABBITMQ4";
bool isFetched(const char* variable);

// Has a server also take MQTT, there.
struct MqttPort {
  std::uint16_t number = 0;
};

// A broker in Java, whose clients are a JMS application.
class JmsBroker : public Broker {
 public:
  [[nodiscard]] std::string url() const override { return "amqp://127.0.0.1:" + std::to_string(port_); }
  [[nodiscard]] std::uint16_t port() const { return port_; }
  // For the broker's own protocol, if that is not AMQP.
  [[nodiscard]] std::uint16_t nativePort() const { return nativePort_; }
  void stop() override;
  Process& process() { return process_.value(); }
  [[nodiscard]] std::string log() const { return contentsOf(folder_.path() / "log"); }

  void publish(const std::vector<Sample>& samples) override;
  std::unique_ptr<Inbox> listen(const std::vector<std::string>& topics) override;
  JmsApp& app();

 protected:
  [[nodiscard]] std::string folder() const { return folder_.path().string(); }
  // Returns once the server has printed `sign`.
  void launch(const std::vector<std::string>& command, const std::string& sign);

 private:
  [[nodiscard]] virtual char separator() const { return '.'; }
  [[nodiscard]] virtual JmsApp::Launcher appLauncher() const { return JmsApp::overAmqp(port_); }

  TempDir folder_;
  std::uint16_t port_ = freePort();
  std::uint16_t nativePort_ = freePort();
  std::optional<Process> process_;
  std::optional<JmsApp> app_;
};

// ArtemisServer.java, which says what its addresses do.
class Artemis : public JmsBroker {
 public:
  static constexpr const char* login = ", username: bridge, password: artemis-secret";

  // One for the whole test program, since it takes seconds to start.
  static Artemis& shared();
  explicit Artemis(bool startQuickly = true, MqttPort mqtt = {});
  explicit Artemis(MqttPort mqtt) : Artemis(true, mqtt) {}

  [[nodiscard]] std::uint16_t tlsPort() const { return tlsPort_; }  // Wants a client certificate.
  void start() override;
  // The durable ones of that client id.
  [[nodiscard]] size_t subscriptionsOf(const std::string& client) const;

 private:
  bool startQuickly_;
  MqttPort mqtt_;
  std::uint16_t tlsPort_ = freePort();
};

// ActiveMqServer.java.
class ActiveMq : public JmsBroker {
 public:
  static ActiveMq& shared();
  void start() override;

 private:
  ActiveMq() { ActiveMq::start(); }
};

// Debian's RabbitMQ, speaking AMQP 1.0, or else the one in `home`. It takes the login guest, guest.
class RabbitMq {
 public:
  explicit RabbitMq(MqttPort mqtt = {}, std::string home = "");
  // The major version of Debian's package: 3 on Debian 12, and 4 on Debian 13. It is 0 if there is none.
  static int debianVersion();

  [[nodiscard]] std::uint16_t port() const { return port_; }
  void stop();
  void start();
  Process& process() { return process_.value(); }
  // Runs rabbitmqctl, and gives its output. Throws if it fails.
  std::string control(const std::vector<std::string>& arguments);

 private:
  [[nodiscard]] std::vector<std::string> command(const std::string& program) const;

  std::string home_;
  TempDir folder_;
  std::uint16_t port_ = freePort();
  std::uint16_t namesPort_ = freePort();
  std::optional<Process> names_;
  std::optional<Process> process_;
};

// RabbitMQ 4 from scripts/fetch-peers, or else Debian's. Its clients speak MQTT 5, whose topics are those of
// amq.topic.
class RabbitMq4 : public Broker {
 public:
  static RabbitMq4& shared();

  [[nodiscard]] std::string url() const override {
    return "amqp://127.0.0.1:" + std::to_string(server_.port());
  }
  void stop() override { server_.stop(); }
  void start() override { server_.start(); }
  void publish(const std::vector<Sample>& samples) override { peers_.publish(samples); }
  std::unique_ptr<Inbox> listen(const std::vector<std::string>& topics) override {
    return peers_.listen("listener-" + std::to_string(++listeners_), topics);
  }
  std::string control(const std::vector<std::string>& arguments) { return server_.control(arguments); }

 private:
  RabbitMq4();

  MqttPeers peers_{.port = freePort()};
  RabbitMq server_;
  size_t listeners_ = 0;
};

// strict_mq.py.
class StrictMq {
 public:
  StrictMq();

  [[nodiscard]] std::string link(const std::string& name,
                                 const std::string& more = ", profile: ibm-mq") const {
    return name + ": {url: 'amqp://127.0.0.1:" + std::to_string(port_) + "'" + more + "}";
  }
  [[nodiscard]] std::string log() const { return contentsOf(folder_.path() / "log"); }
  Process& process() { return process_; }

 private:
  TempDir folder_;
  std::uint16_t port_ = freePort();
  Process process_;
};

}  // namespace topicbridge::test
