#include <iostream>

#include "mappings/read/settings.h"
#include "tests/brokers/amqp_servers.h"
#include "tests/brokers/mosquitto.h"
#include "tests/system/bus_fixture.h"

namespace topicbridge::test {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr const char* junitJars = "TOPICBRIDGE_JUNIT_JARS";

std::string jarsOf(const char* variable) { return processEnvironment(variable).value_or("") + "/*"; }

void compileJava(const std::string& classPath, const fs::path& into, const Words& files) {
  Words command{"javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classPath, "-d", into.string()};
  command.insert(command.end(), files.begin(), files.end());
  mustRun(command);
}

Words javaCommand(const std::string& classPath, const Words& arguments) {
  Words command{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classPath};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

// The programs in tests/jms, compiled once.
class JavaSuite {
 public:
  static const JavaSuite& shared() {
    static const JavaSuite suite;
    return suite;
  }
  [[nodiscard]] Words command(const Words& arguments) const {
    return javaCommand(classes() + ":" + jars_, arguments);
  }
  [[nodiscard]] std::string classes() const { return classes_.path().string(); }

 private:
  JavaSuite() {
    Words files{sourceFolder() + "/tests/brokers/ArtemisServer.java"};
    for (const auto& entry : fs::directory_iterator(sourceFolder() + "/tests/jms")) {
      if (entry.path().extension() == ".java") files.push_back(entry.path().string());
    }
    compileJava(jars_, classes_.path(), files);
  }

  std::string jars_ = jarsOf(artemisJars) + ":" + jarsOf(junitJars);
  TempDir classes_;
};

class JmsTest : public BusProcess {
 protected:
  void SetUp() override {
    for (const char* jars : {artemisJars, junitJars}) {
      if (Kafka::available(jars)) continue;
      ASSERT_FALSE(inCi()) << "CI must set " << jars;
      GTEST_SKIP() << jars << " names no jars; scripts/test fetches them";
    }
  }
  [[nodiscard]] std::string url() const { return fmt::format("amqp://127.0.0.1:{}", port); }

  const std::uint16_t port = freePort();
};

// The suite starts its own server, since some cases kill it.
class JmsSuite : public JmsTest {
 protected:
  // TOPICBRIDGE_JMS_CASES may hold a regular expression for the classes to run.
  void expectToPassOn(const std::string& provider) {
    const JavaSuite& suite = JavaSuite::shared();
    const TempDir folder;
    const Result result = runCommand(suite.command(
        {"-Dprovider=" + provider, "-Dprogram=" + programPath(), "-Dfolder=" + folder.path().string(),
         fmt::format("-Dport={}", port), fmt::format("-DsparePort={}", freePort()),
         "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "org.junit.platform.console.ConsoleLauncher",
         "execute", "--scan-classpath=" + suite.classes(),
         "--include-classname=" + processEnvironment("TOPICBRIDGE_JMS_CASES").value_or(".*Test"),
         "--config=junit.jupiter.execution.timeout.default=180s", "--fail-if-no-tests", "--disable-banner",
         "--disable-ansi-colors", "--details-theme=ascii"}));
    std::cout << result.out;
    EXPECT_EQ(result.status, 0) << result.err << "The server's log:\n" << contentsOf(folder.path() / "log");
  }
};

TEST_F(JmsSuite, PassesOnTheBus) { expectToPassOn("bus"); }

TEST_F(JmsSuite, PassesOnArtemis) { expectToPassOn("artemis"); }

// Requester.java asks with a reply-to of each kind, and the test answers from another domain.
class JmsAcrossAMapping : public JmsTest {
 protected:
  void bridgeTo(const std::string& link, const std::string& topics) {
    run({link}, {"name: m, from: bus, to: far, bidirectional: true, " + topics},
        fmt::format("bus: {{listen: '{}', anonymous: true}}", url()));
  }
  void ask(const std::string& server, const std::string& topic, const std::string& namedReplyTopic) {
    places = {namedReplyTopic, "temporary-queue", "temporary-topic"};
    Words arguments{"Requester", server, topic};
    arguments.insert(arguments.end(), places.begin(), places.end());
    requester_.emplace(JavaSuite::shared().command(arguments), output_, output_);
  }
  void expectEveryReply() {
    EXPECT_EQ(requester_.value().wait(), 0);
    std::string expected;
    for (const std::string& place : places) expected += fmt::format("for-{0} re: {0}\n", place);
    EXPECT_THAT(contentsOf(output_), HasSubstr(expected));
    EXPECT_THAT(gateway.deadLetters(), testing::IsEmpty());
  }
  [[nodiscard]] std::string requesterSaid() const { return contentsOf(output_); }

  Words places;

 private:
  fs::path output_ = gateway.folder().path() / "requester";
  std::optional<Process> requester_;
};

TEST_F(JmsAcrossAMapping, ARequesterOnTheBusIsAnsweredFromMqtt) {
  Mosquitto mqtt;
  const auto requests = mqtt.listen({"plant/ask"});
  bridgeTo(mqtt.link("far"), "topic: shop/#, as: plant/#");
  ask(url(), "shop/ask", "shop/replies");

  for (size_t at = 0; at < places.size(); ++at) {
    ASSERT_TRUE(requests->gets(at + 1)) << requesterSaid();
    const Sample request = requests->all().at(at);
    ASSERT_THAT(request.replyTo, testing::Optional(testing::StartsWith("plant/")));
    mqtt.send({.topic = request.replyTo.value_or(""),
               .body = "re: " + request.body.value_or(""),
               .correlationId = request.correlationId});
  }
  expectEveryReply();
}

TEST_F(JmsAcrossAMapping, ARequesterOnArtemisIsAnsweredFromTheBus) {
  const Artemis& artemis = Artemis::shared();
  bridgeTo(artemis.link("far", ", profile: artemis"), "topic: shop/#, as: office/#");
  JmsApp responder(port);
  responder.await("topic:shop/ask", 0);
  ask(artemis.url(), "office.ask", "office.replies");

  for (size_t at = 0; at < places.size(); ++at) {
    const JmsApp::Fields request = responder.await("topic:shop/ask", at + 1).at(at);
    ASSERT_THAT(request.at("reply"), testing::StartsWith("topic:shop/"));
    responder.send({{{"to", request.at("reply")},
                     {"body", "re: " + request.at("body")},
                     {"correlation", request.at("correlation")}}});
  }
  expectEveryReply();
}

}  // namespace
}  // namespace topicbridge::test
