#include "tests/bench/contenders.h"

#include <fmt/format.h>
#include <unistd.h>

#include "mappings/read/settings.h"
#include "tests/support/paths.h"

namespace topicbridge::bench {
namespace {

std::string kafkaLink(const std::string& address) { return fmt::format("{{url: 'kafka://{}'}}", address); }

// Leaves the contender without a way to start if the variable names no jars.
Contender javaPeer(const char* name, const char* variable,
                   const std::function<std::vector<std::string>(const Ends&, Running&)>& arguments) {
  constexpr double timeToCompile = 15;
  const std::string jars = processEnvironment(variable).value_or("");
  if (!std::filesystem::is_directory(jars)) return {name, nullptr};
  return {name,
          [=](const Ends& ends, Running& running) {
            // The heap and the collector are those of Kafka's own start scripts.
            std::vector<std::string> command{
                "java", "-Xms256M", "-Xmx2G", "-XX:+UseG1GC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-cp",  jars + "/*"};
            for (const std::string& argument : arguments(ends, running)) command.push_back(argument);
            running.startPeer(command);
          },
          timeToCompile};
}

Contender keepingFor(const std::string& time, const std::string& name, double warmUpSeconds) {
  const auto start = [time](const Ends& ends, Running& running) {
    configureGateway(running, mqttLink(ends.source), mqttLink(ends.target), {"topic: bench/#, keep: " + time})
        .spawn();
  };
  return {name, start, warmUpSeconds};
}

}  // namespace

test::GatewayProcess& Running::gateway() { return gateway_ ? *gateway_ : gateway_.emplace(gatewayProgram()); }

void Running::startPeer(const std::vector<std::string>& command) {
  peer_.emplace(command, peerFolder.path() / "log", peerFolder.path() / "log");
}

std::string Running::log() const {
  return gateway_ ? gateway_->logSinceSpawn() : test::contentsOf(peerFolder.path() / "log");
}

std::string& gatewayProgram() {
  static std::string program = test::programPath();
  return program;
}

std::string mqttLink(const std::string& port, const std::string& driver) {
  return fmt::format("{{url: 'mqtt://127.0.0.1:{}', driver: {}}}", port, driver);
}

test::GatewayProcess& configureGateway(Running& running, const std::string& source, const std::string& target,
                                       const std::vector<std::string>& mappings) {
  std::vector<std::string> entries;
  entries.reserve(mappings.size());
  for (const std::string& keys : mappings)
    entries.push_back(fmt::format("name: m{}, from: a, to: b, {}", entries.size(), keys));
  running.gateway().configure({"a: " + source, "b: " + target}, entries);
  return running.gateway();
}

Contender gatewayOnMqtt(const std::string& driver) {
  return {"topicbridge, " + driver, [driver](const Ends& ends, Running& running) {
            configureGateway(running, mqttLink(ends.source, driver), mqttLink(ends.target, driver),
                             {"topic: bench/#"})
                .spawn();
          }};
}

// Small rows are merged after 5 s, so the history is kept for longer than that.
Contender gatewayThatKeeps() { return keepingFor("6s", "topicbridge, with keep", 8); }

Contender gatewayThatBeginsToKeep() { return keepingFor("24h", "topicbridge, with keep, growing", 1); }

Contender mosquittoBridge() {
  return {
      "Mosquitto bridge", [](const Ends& ends, Running& running) {
        std::string config = fmt::format(
            "{}listener {} 127.0.0.1\nmax_inflight_messages 2000\nmax_queued_messages 0\nset_tcp_nodelay "
            "true\n",
            geteuid() == 0 ? "user root\n" : "", test::freePort());
        for (const auto& [way, port] : {std::pair{"out", ends.target}, {"in", ends.source}}) {
          config += fmt::format(
              "connection {0}\naddress 127.0.0.1:{1}\nbridge_protocol_version mqttv50\nnotifications false\n"
              "try_private false\nbridge_attempt_unsubscribe false\ntopic bench/# {0} 1\n",
              way, port);
        }
        running.startPeer(
            {test::mosquittoPath(), "-c", running.peerFolder.write("bridge.conf", config).string()});
      }};
}

Contender barePaho() {
  return {"bare Paho loop", [](const Ends& ends, Running& running) {
            const auto program = std::filesystem::path(test::programPath()).replace_filename("bare_paho");
            running.startPeer(
                {program.string(), ends.source, ends.target, (running.peerFolder.path() / "ring").string()});
          }};
}

Contender gatewayOnKafka() {
  return {"topicbridge", [](const Ends& ends, Running& running) {
            configureGateway(running, kafkaLink(ends.source), kafkaLink(ends.target),
                             {"topic: bench, start: earliest"})
                .spawn();
          }};
}

// One task per partition, and large batches on both sides. The clusters' names are new each time, so that it
// finds no offsets of an earlier round.
Contender mirrorMaker() {
  return javaPeer("MirrorMaker 2", "TOPICBRIDGE_MIRROR_MAKER_JARS", [](const Ends& ends, Running& running) {
    static int round = 0;
    const std::string properties = fmt::format(R"(clusters = a{0}, b{0}
a{0}.bootstrap.servers = {1}
b{0}.bootstrap.servers = {2}
a{0}->b{0}.enabled = true
a{0}->b{0}.topics = bench
replication.policy.class = org.apache.kafka.connect.mirror.IdentityReplicationPolicy
tasks.max = 3
replication.factor = 1
checkpoints.topic.replication.factor = 1
heartbeats.topic.replication.factor = 1
offset-syncs.topic.replication.factor = 1
offset.storage.replication.factor = 1
offset.storage.partitions = 1
status.storage.replication.factor = 1
status.storage.partitions = 1
config.storage.replication.factor = 1
emit.heartbeats.enabled = false
emit.checkpoints.enabled = false
sync.topic.acls.enabled = false
offset.lag.max = 10000
a{0}.consumer.max.poll.records = 5000
b{0}.producer.acks = all
b{0}.producer.enable.idempotence = true
b{0}.producer.batch.size = 524288
b{0}.producer.linger.ms = 10
)",
                                               ++round, ends.source, ends.target);
    return std::vector<std::string>{"org.apache.kafka.connect.mirror.MirrorMaker",
                                    running.peerFolder.write("mm2.properties", properties).string()};
  });
}

Contender gatewayIntoKafka(const std::string& driver) {
  return {"topicbridge, " + driver, [driver](const Ends& ends, Running& running) {
            configureGateway(running, mqttLink(ends.source, driver), kafkaLink(ends.target),
                             {"topic: bench/#, to_address: bench"})
                .spawn();
          }};
}

// It acknowledges on receipt and sends asynchronously, in large batches, without recording metadata.
Contender camel() {
  return javaPeer("Apache Camel", "TOPICBRIDGE_CAMEL_JARS", [](const Ends& ends, Running& running) {
    const auto route = running.peerFolder.write("route.yaml", fmt::format(R"(- route:
    from:
      uri: "paho-mqtt5:bench/x?brokerUrl=tcp://127.0.0.1:{}&qos=1&cleanStart=false&clientId=camel&persistence=MEMORY"
      steps:
        - to: "kafka:bench?brokers={}&key=bench&requestRequiredAcks=all&lingerMs=10&producerBatchSize=524288&recordMetadata=false&valueSerializer=org.apache.kafka.common.serialization.ByteArraySerializer"
)",
                                                                          ends.source, ends.target));
    return std::vector<std::string>{"-Dcamel.main.routesIncludePattern=file:" + route.string(),
                                    "org.apache.camel.main.Main"};
  });
}

Contender gatewayForReadings(bool shapes) {
  return {shapes ? "topicbridge, shaped" : "topicbridge, unshaped",
          [shapes](const Ends& ends, Running& running) {
            const std::string keys =
                shapes ? "names: [site, device], selector: '$.celsius > 80', to_address: 'readings.{site}', "
                         "key: '{device}', "
                         "set: {site: '{site}', JMSCorrelationID: '{$.order.id}'}, remove: [operator, 'x-*']"
                       : "to_address: readings.berlin";
            configureGateway(running, mqttLink(ends.source), kafkaLink(ends.target),
                             {"topic: plant/+/+/temp, " + keys})
                .spawn();
          }};
}

// It parses each body once, and sends the original bytes. Its MQTT component makes no headers of user
// properties.
Contender camelForReadings() {
  return javaPeer("Apache Camel, shaped", "TOPICBRIDGE_CAMEL_JARS", [](const Ends& ends, Running& running) {
    const auto route = running.peerFolder.write("route.yaml", fmt::format(R"(- route:
    from:
      uri: "paho-mqtt5:plant/+/+/temp?brokerUrl=tcp://127.0.0.1:{}&qos=1&cleanStart=false&clientId=camel&persistence=MEMORY"
      steps:
        - setProperty: {{name: bytes, simple: "${{body}}"}}
        - unmarshal: {{json: {{library: Jackson, unmarshalType: java.util.HashMap}}}}
        - filter:
            simple: "${{body[celsius]}} > 80"
            steps:
              - setProperty: {{name: levels, simple: "${{header.CamelMqttTopic.split('/')}}"}}
              - setHeader: {{name: site, simple: "${{exchangeProperty.levels[1]}}"}}
              - setHeader: {{name: kafka.KEY, simple: "${{exchangeProperty.levels[2]}}"}}
              - setHeader: {{name: kafka.OVERRIDE_TOPIC, simple: "readings.${{header.site}}"}}
              - setHeader: {{name: JMSCorrelationID, simple: "${{body[order][id]}}"}}
              - setBody: {{exchangeProperty: bytes}}
              - to: "kafka:readings?brokers={}&requestRequiredAcks=all&lingerMs=10&producerBatchSize=524288&recordMetadata=false&valueSerializer=org.apache.kafka.common.serialization.ByteArraySerializer"
)",
                                                                          ends.source, ends.target));
    return std::vector<std::string>{"-Dcamel.main.routesIncludePattern=file:" + route.string(),
                                    "org.apache.camel.main.Main"};
  });
}

Contender gatewayIntoAmqp(bool detectsDuplicates) {
  return {detectsDuplicates ? "topicbridge" : "topicbridge, no duplicate ids",
          [=](const Ends& ends, Running& running) {
            const std::string link = fmt::format("{{url: '{}', profile: artemis, duplicate_detection: {}}}",
                                                 ends.target, detectsDuplicates);
            configureGateway(running, mqttLink(ends.source), link,
                             {"topic: bench/#, to_address: " + ends.queue})
                .spawn();
          }};
}

// It acknowledges on receipt, keeps its connection and producer, and does not wait for the broker's answers.
Contender camelIntoAmqp() {
  return javaPeer("Apache Camel", "TOPICBRIDGE_CAMEL_JARS", [](const Ends& ends, Running& running) {
    const auto route =
        running.peerFolder.write("route.yaml", fmt::format(R"(- beans:
    - name: direct
      type: org.apache.qpid.jms.JmsConnectionFactory
      properties: {{remoteURI: "{1}?jms.forceAsyncSend=true"}}
    - name: cached
      type: org.springframework.jms.connection.CachingConnectionFactory
      properties: {{targetConnectionFactory: "#bean:direct"}}
- route:
    from:
      uri: "paho-mqtt5:bench/x?brokerUrl=tcp://127.0.0.1:{0}&qos=1&cleanStart=false&clientId=camel&persistence=MEMORY"
      steps:
        - removeHeaders: {{pattern: "*"}}
        - to: "amqp:queue:{2}?connectionFactory=#cached&jmsMessageType=Bytes"
)",
                                                           ends.source, ends.target, ends.queue));
    return std::vector<std::string>{"-Dcamel.main.routesIncludePattern=file:" + route.string(),
                                    "org.apache.camel.main.Main"};
  });
}

Contender gatewayOnJms(const std::string& link) {
  return {"topicbridge", [link](const Ends& ends, Running& running) {
            configureGateway(
                running, link, link,
                {fmt::format("topic: bench, from_address: {}, to_address: {}", ends.source, ends.target)})
                .spawn();
          }};
}

// It keeps its consumer and producer, and commits each message on both sides. One consumer keeps the order.
Contender camelOnArtemis(const std::string& url) {
  return javaPeer("Apache Camel", "TOPICBRIDGE_CAMEL_JARS", [url](const Ends& ends, Running& running) {
    const auto route = running.peerFolder.write("route.yaml", fmt::format(R"(- beans:
    - name: direct
      type: org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory
      properties: {{brokerURL: "{0}"}}
    - name: cached
      type: org.springframework.jms.connection.CachingConnectionFactory
      properties: {{targetConnectionFactory: "#bean:direct"}}
- route:
    from:
      uri: "jms:queue:{1}?connectionFactory=#direct&transacted=true&lazyCreateTransactionManager=false&cacheLevelName=CACHE_CONSUMER"
      steps:
        - to: "jms:queue:{2}?connectionFactory=#cached&transacted=true&deliveryPersistent=true"
)",
                                                                          url, ends.source, ends.target));
    return std::vector<std::string>{"-Dcamel.main.routesIncludePattern=file:" + route.string(),
                                    "org.apache.camel.main.Main"};
  });
}

}  // namespace topicbridge::bench
