#pragma once

#include "tests/brokers/amqp_servers.h"
#include "tests/brokers/liberty_files.h"

#define REQUIRE_LIBERTY() REQUIRE_FETCHED(libertyFolder, "Open Liberty")
#define REQUIRE_ARTEMIS_CLIENT() \
  REQUIRE_ARTEMIS();             \
  REQUIRE_FETCHED(artemisClientJars, "Artemis's client")
#define REQUIRE_ACTIVEMQ_CLIENT()                                                 \
  REQUIRE_ACTIVEMQ();                                                             \
  REQUIRE_FETCHED(activeMqClientJars, "ActiveMQ's client");                       \
  ASSERT_TRUE(::topicbridge::test::isFetched(::topicbridge::test::java8Folder) || \
              !::topicbridge::test::inCi())                                       \
      << "CI must run Java 8"

// Brokers as a jms:// link reaches them.
namespace topicbridge::test {

inline constexpr const char* artemisClientJars = "TOPICBRIDGE_ARTEMIS_CLIENT_JARS";
inline constexpr const char* activeMqClientJars = "TOPICBRIDGE_ACTIVEMQ_CLIENT_JARS";
inline constexpr const char* java8Folder = "TOPICBRIDGE_JAVA8";

// A link's `classpath` key, after a comma, for the folder of jars that the variable names.
std::string classpathKey(const char* variable);

// WebSphere's messaging engine, in Open Liberty. A link reaches it over TLS, with a login. It has the topic
// space Travel, and the queues Q1 to Q9, STATE, SMALL (for 5 messages) and SECRET (for nobody).
class Liberty : public JmsBroker {
 public:
  static Liberty& shared();

  [[nodiscard]] std::string url() const override {
    return "jmss://localhost:" + std::to_string(plan_.tlsPort);
  }
  [[nodiscard]] std::string ownKeys() const override;
  [[nodiscard]] std::uint16_t tlsPort() const { return plan_.tlsPort; }
  void start() override;

 private:
  Liberty();
  [[nodiscard]] char separator() const override { return '/'; }
  [[nodiscard]] JmsApp::Launcher appLauncher() const override;

  LibertyServerPlan plan_;
};

// A shared broker through its own client, for the link and for the application.
class NativeClient : public JmsBroker {
 public:
  // The profile `activemq`, with a javax.jms 1.1 client on Java 8.
  static NativeClient& activeMq();
  // The profile `jndi`, with a jakarta.jms client.
  static NativeClient& artemisByJndi();

  [[nodiscard]] std::string url() const override { return url_; }
  [[nodiscard]] std::string ownKeys() const override { return keys_; }
  void stop() override { server_.stop(); }
  void start() override { server_.start(); }

 private:
  struct Application {
    const char* jars;
    std::string factory;
  };
  NativeClient(JmsBroker& server, Application application, std::string url, std::string keys)
      : server_(server), application_(std::move(application)), url_(std::move(url)), keys_(std::move(keys)) {}
  [[nodiscard]] JmsApp::Launcher appLauncher() const override;

  JmsBroker& server_;
  Application application_;
  std::string url_;
  std::string keys_;
};

// Somebody's own queue manager, which the TOPICBRIDGE_MQ_ variables in CONTRIBUTING.md describe.
class QueueManager : public JmsBroker {
 public:
  static bool isGiven();
  static bool canRestart();
  static QueueManager& shared();

  [[nodiscard]] std::string url() const override;
  [[nodiscard]] std::string ownKeys() const override;
  void stop() override;
  void start() override;

 private:
  [[nodiscard]] char separator() const override { return '/'; }
  [[nodiscard]] JmsApp::Launcher appLauncher() const override;
};

}  // namespace topicbridge::test
