#include "tests/brokers/amqp_servers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>

#include "mappings/read/settings.h"
#include "tests/support/paths.h"

namespace topicbridge::test {
namespace {

void awaitStart(Process& process, const std::filesystem::path& log, const std::string& sign) {
  const auto started = [&] { return countOf(contentsOf(log), sign) > 0; };
  if (!eventually([&] { return !process.running() || started(); }, std::chrono::seconds(180)) || !started())
    throw std::runtime_error("a server did not start:\n" + contentsOf(log));
}

std::string destinationOf(std::string topic, char separator) {
  std::ranges::replace(topic, '/', separator);
  return "topic:" + topic;
}

std::string topicOf(const std::string& destination, char separator) {
  std::string topic = destination.substr(destination.find(':') + 1);
  std::ranges::replace(topic, separator, '/');
  return topic;
}

Sample sampleOf(const JmsApp::Fields& fields, char separator) {
  Sample sample{topicOf(fields.at("to"), separator)};
  for (const auto& [name, value] : fields) {
    if (name == "body") sample.body = value;
    if (name == "correlation") sample.correlationId = value;
    if (name == "reply") sample.replyTo = topicOf(value, separator);
    if (name.starts_with("p.")) sample.properties.emplace_back(name.substr(name.find('.', 2) + 1), value);
  }
  return sample;
}

// The application goes on receiving after the inbox has gone.
class JmsInbox : public Inbox {
 public:
  struct Door {
    std::mutex mutex;
    Inbox* inbox;
  };

  JmsInbox() = default;
  ~JmsInbox() override {
    const std::lock_guard lock(door->mutex);
    door->inbox = nullptr;
  }
  JmsInbox(const JmsInbox&) = delete;
  JmsInbox& operator=(const JmsInbox&) = delete;

  std::shared_ptr<Door> door{new Door{.inbox = this}};
};

}  // namespace

bool isFetched(const char* variable) {
  return std::filesystem::is_directory(processEnvironment(variable).value_or(""));
}

Artemis& Artemis::shared() {
  static Artemis artemis;
  if (!artemis.process().running()) artemis.start();
  return artemis;
}

Artemis::Artemis(bool startQuickly, MqttPort mqtt) : startQuickly_(startQuickly), mqtt_(mqtt) {
  const Certificates& certificates = Certificates::shared();
  mustRun({"openssl", "pkcs12", "-export", "-in", certificates.serverCert, "-inkey", certificates.serverKey,
           "-passout", "pass:secret", "-out", folder() + "/keys.p12"});
  mustRun({"keytool", "-importcert", "-noprompt", "-file", certificates.ca, "-storepass", "secret",
           "-keystore", folder() + "/trust.p12"});
  Artemis::start();
}

void Artemis::start() {
  const std::string secure = fmt::format(
      "tcp://127.0.0.1:{0}?protocols=AMQP,CORE;sslEnabled=true;needClientAuth=true;keyStorePath={1}/keys.p12;"
      "keyStorePassword=secret;trustStorePath={1}/trust.p12;trustStorePassword=secret",
      tlsPort_, folder());
  std::vector<std::string> arguments{folder(), fmt::format("tcp://127.0.0.1:{}?protocols=AMQP", port()),
                                     secure, fmt::format("tcp://127.0.0.1:{}?protocols=CORE", nativePort())};
  if (mqtt_.number != 0) arguments.push_back(fmt::format("tcp://127.0.0.1:{}?protocols=MQTT", mqtt_.number));
  launch(javaProgram("ArtemisServer", artemisJars, arguments, startQuickly_), "Artemis is up");
}

size_t Artemis::subscriptionsOf(const std::string& client) const {
  return countOf(log(), "made queue " + client + ".") - countOf(log(), "removed queue " + client + ".");
}

ActiveMq& ActiveMq::shared() {
  static ActiveMq activeMq;
  if (!activeMq.process().running()) activeMq.start();
  return activeMq;
}

void ActiveMq::start() {
  launch(javaProgram("ActiveMqServer", activeMqJars,
                     {folder(), url(), fmt::format("tcp://127.0.0.1:{}", nativePort())}),
         "ActiveMQ is up");
}

void JmsBroker::launch(const std::vector<std::string>& command, const std::string& sign) {
  const auto log = folder_.path() / "log";
  std::filesystem::remove(log);
  awaitStart(process_.emplace(command, log, log), log, sign);
}

void JmsBroker::stop() {
  process().signal(SIGTERM);
  process().wait();
}

JmsApp& JmsBroker::app() { return app_ ? *app_ : app_.emplace(appLauncher()); }

void JmsBroker::publish(const std::vector<Sample>& samples) {
  std::vector<JmsApp::Fields> messages;
  for (const Sample& sample : samples) {
    auto& fields = messages.emplace_back(
        JmsApp::Fields{{"to", destinationOf(sample.topic, separator())}, {"body", sample.body.value_or("")}});
    for (const auto& [name, value] : sample.properties) fields["p.String." + name] = value.value_or("");
  }
  app().send(messages);
}

std::unique_ptr<Inbox> JmsBroker::listen(const std::vector<std::string>& topics) {
  auto inbox = std::make_unique<JmsInbox>();
  for (const std::string& topic : topics) {
    app().listen(destinationOf(topic, separator()),
                 [door = inbox->door, sign = separator()](const JmsApp::Fields& fields) {
                   const std::lock_guard lock(door->mutex);
                   if (door->inbox != nullptr) door->inbox->add(sampleOf(fields, sign));
                 });
  }
  return inbox;
}

RabbitMq::RabbitMq(MqttPort mqtt, std::string home) : home_(std::move(home)) {
  std::vector<std::string> plugins;
  std::string settings = fmt::format(
      "listeners.tcp.default = 127.0.0.1:{}\ndistribution.listener.interface = 127.0.0.1\n", port_);
  // From version 4 on, AMQP 1.0 is built in.
  if (home_.empty() && debianVersion() < 4) {
    plugins.emplace_back("rabbitmq_amqp1_0");
    settings += "amqp1_0.default_user = none\n";
  }
  if (mqtt.number != 0) {
    plugins.emplace_back("rabbitmq_mqtt");
    settings += fmt::format("mqtt.listeners.tcp.default = 127.0.0.1:{}\n", mqtt.number);
  }
  folder_.write("plugins", fmt::format("[{}].\n", fmt::join(plugins, ",")));
  folder_.write("rabbitmq.conf", settings);
  // Erlang would otherwise leave a name server of its own running, on every interface.
  const auto log = folder_.path() / "names.log";
  names_.emplace(std::vector<std::string>{home_.empty() ? "epmd" : home_ + "/bin/epmd", "-address",
                                          "127.0.0.1", "-port", std::to_string(namesPort_)},
                 log, log);
  start();
}

int RabbitMq::debianVersion() {
  const std::string prefix = "rabbitmq_server-";
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator("/usr/lib/rabbitmq/lib", missing)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with(prefix)) return std::stoi(name.substr(prefix.size()));
  }
  return 0;
}

void RabbitMq::stop() {
  process().signal(SIGTERM);
  process().wait();
}

std::vector<std::string> RabbitMq::command(const std::string& program) const {
  const std::string folder = folder_.path().string();
  const std::string path = (home_.empty() ? "" : home_ + "/bin:") + processEnvironment("PATH").value_or("");
  // Told that it is under systemd, the server's script hands its process over to the broker.
  return {"env",
          "PATH=" + path,
          "HOME=" + folder,
          "LC_ALL=C.UTF-8",
          "ERL_EPMD_PORT=" + std::to_string(namesPort_),
          "RABBITMQ_NODENAME=test@localhost",
          "RABBITMQ_DIST_PORT=" + std::to_string(freePort()),
          "RABBITMQ_CONF_ENV_FILE=/dev/null",
          "RABBITMQ_CONFIG_FILE=" + folder + "/rabbitmq.conf",
          "RABBITMQ_ENABLED_PLUGINS_FILE=" + folder + "/plugins",
          "RABBITMQ_MNESIA_BASE=" + folder,
          "RABBITMQ_LOG_BASE=" + folder,
          "RABBITMQ_LOGS=-",
          "RUNNING_UNDER_SYSTEMD=true",
          "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false +sbwt none",
          "RABBITMQ_CTL_ERL_ARGS=-start_epmd false +sbwt none -dist_listen false",
          (home_.empty() ? "/usr/lib/rabbitmq/bin/" : home_ + "/lib/rabbitmq/sbin/") + program};
}

void RabbitMq::start() {
  const auto log = folder_.path() / "log";
  std::filesystem::remove(log);
  awaitStart(process_.emplace(command("rabbitmq-server"), log, log), log, "Server startup complete");
}

std::string RabbitMq::control(const std::vector<std::string>& arguments) {
  std::vector<std::string> words = command("rabbitmqctl");
  words.emplace_back("--silent");
  words.insert(words.end(), arguments.begin(), arguments.end());
  const Result result = runCommand(words);
  if (result.status != 0) throw std::runtime_error("rabbitmqctl failed:\n" + result.out + result.err);
  return result.out;
}

RabbitMq4::RabbitMq4() : server_({peers_.port}, processEnvironment(rabbitMq4Folder).value_or("")) {}

RabbitMq4& RabbitMq4::shared() {
  static RabbitMq4 rabbit;
  if (!rabbit.server_.process().running()) rabbit.start();
  return rabbit;
}

StrictMq::StrictMq()
    : process_(
          {"/usr/bin/python3", "-B", sourceFolder() + "/tests/brokers/strict_mq.py", std::to_string(port_)},
          folder_.path() / "log", folder_.path() / "log") {
  awaitStart(process_, folder_.path() / "log", "listening");
}

}  // namespace topicbridge::test
