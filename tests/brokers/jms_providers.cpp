#include "tests/brokers/jms_providers.h"

#include <fmt/format.h>

#include "mappings/read/settings.h"

namespace topicbridge::test {
namespace {

std::string mqVariable(const std::string& name) {
  return processEnvironment("TOPICBRIDGE_MQ_" + name).value_or("");
}

}  // namespace

std::string classpathKey(const char* variable) {
  return fmt::format(", classpath: ['{}/*.jar']", processEnvironment(variable).value_or(""));
}

Liberty& Liberty::shared() {
  static Liberty liberty;
  if (!liberty.process().running()) liberty.start();
  return liberty;
}

Liberty::Liberty()
    : plan_{port(),
            freePort(),
            {"bridge", "app"},
            {"STATE", "SMALL maxMessageDepth='5'", "SECRET"},
            {"Travel"}} {
  for (int number = 1; number <= 9; ++number) plan_.queues.push_back(fmt::format("Q{}", number));
  Liberty::start();
}

void Liberty::start() { launch(writeLibertyServer(folder(), plan_), libertyIsUp); }

std::string Liberty::ownKeys() const {
  return fmt::format("{}, username: bridge, password: {}, tls: {{ca: '{}'}}", libertyLinkKeys(),
                     libertyPassword, Certificates::shared().ca);
}

JmsApp::Launcher Liberty::appLauncher() const {
  return [this](const std::vector<std::string>& pipes) {
    return writeLibertyClient(
        folder(), "tests/brokers/JmsApp.java", port(), "app",
        {pipes[0], pipes[1], "jms/app", "user=app", fmt::format("password={}", libertyPassword)});
  };
}

NativeClient& NativeClient::activeMq() {
  ActiveMq& server = ActiveMq::shared();
  const std::string java = isFetched(java8Folder) ? processEnvironment(java8Folder).value_or("") : "java";
  static NativeClient client(
      server, {activeMqJars, "org.apache.activemq.ActiveMQConnectionFactory"},
      fmt::format("jms://127.0.0.1:{}", server.nativePort()),
      fmt::format(", profile: activemq, java: '{}'{}", java, classpathKey(activeMqClientJars)));
  return client;
}

NativeClient& NativeClient::artemisByJndi() {
  Artemis& server = Artemis::shared();
  static NativeClient client(
      server, {artemisClientJars, "org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory"},
      "jms://",
      fmt::format(", profile: jndi{}, factory: jms/Bridge, jndi: {{java.naming.factory.initial: "
                  "org.apache.activemq.artemis.jndi.ActiveMQInitialContextFactory, "
                  "connectionFactory.jms/Bridge: 'tcp://127.0.0.1:{}'}}",
                  classpathKey(artemisClientJars), server.nativePort()));
  return client;
}

JmsApp::Launcher NativeClient::appLauncher() const {
  return [this](const std::vector<std::string>& pipes) {
    std::vector<std::string> command =
        javaProgram("JmsApp", application_.jars,
                    {pipes[0], pipes[1], application_.factory, "id=native",
                     fmt::format("url=tcp://127.0.0.1:{}", server_.nativePort())});
    command.insert(command.begin() + 1, "-Dorg.apache.activemq.SERIALIZABLE_PACKAGES=*");
    return command;
  };
}

bool QueueManager::isGiven() { return !mqVariable("HOST").empty(); }

bool QueueManager::canRestart() { return !mqVariable("STOP").empty() && !mqVariable("START").empty(); }

QueueManager& QueueManager::shared() {
  static QueueManager manager;
  return manager;
}

std::string QueueManager::url() const {
  return fmt::format("jms://{}:{}", mqVariable("HOST"), mqVariable("PORT"));
}

std::string QueueManager::ownKeys() const {
  return fmt::format(", profile: ibm-mq{}, queue_manager: '{}', channel: '{}'{}",
                     classpathKey("TOPICBRIDGE_IBM_MQ_JAKARTA_JARS"), mqVariable("NAME"),
                     mqVariable("CHANNEL"),
                     mqVariable("USER").empty()
                         ? ""
                         : ", username: '${TOPICBRIDGE_MQ_USER}', password: '${TOPICBRIDGE_MQ_PASSWORD}'");
}

void QueueManager::stop() { mustRun({"sh", "-c", mqVariable("STOP")}); }

void QueueManager::start() { mustRun({"sh", "-c", mqVariable("START")}); }

JmsApp::Launcher QueueManager::appLauncher() const {
  return [](std::vector<std::string> arguments) {
    arguments.insert(
        arguments.end(),
        {"com.ibm.mq.jakarta.jms.MQConnectionFactory", "XMSC_WMQ_CONNECTION_MODE=1",
         fmt::format("XMSC_WMQ_CONNECTION_NAME_LIST={}({})", mqVariable("HOST"), mqVariable("PORT")),
         "XMSC_WMQ_CHANNEL=" + mqVariable("CHANNEL"), "XMSC_WMQ_QUEUE_MANAGER=" + mqVariable("NAME")});
    if (!mqVariable("USER").empty()) arguments.push_back("user=" + mqVariable("USER"));
    return javaProgram("JmsApp", "TOPICBRIDGE_IBM_MQ_JAKARTA_JARS", arguments);
  };
}

}  // namespace topicbridge::test
