#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/gateway_process.h"

namespace topicbridge::bench {

// The process that is being measured: a gateway, or another program to compare it with.
class Running {
 public:
  // Gives the gateway, which the first call creates.
  test::GatewayProcess& gateway();
  void startPeer(const std::vector<std::string>& command);

  [[nodiscard]] const test::Process& process() const {
    return gateway_ ? gateway_->process() : peer_.value();
  }
  // The output since the latest start.
  [[nodiscard]] std::string log() const;

  test::TempDir peerFolder;

 private:
  std::optional<test::GatewayProcess> gateway_;
  std::optional<test::Process> peer_;
};

// An MQTT end is a port; a Kafka end is host:port; an AMQP end is a URL, with a queue; a JMS end is a queue.
struct Ends {
  std::string source;
  std::string target;
  std::string queue;
};

struct Contender {
  std::string name;
  std::function<void(const Ends&, Running&)> start;  // Empty if it could not be fetched.
  double warmUpSeconds = 1;
};

// The gateway that contenders run. It is this build's, except while a baseline has its turn.
std::string& gatewayProgram();
// Writes a config with those mappings from `source` to `target`, and returns the gateway without starting it.
test::GatewayProcess& configureGateway(Running& running, const std::string& source, const std::string& target,
                                       const std::vector<std::string>& mappings);
std::string mqttLink(const std::string& port, const std::string& driver = "pipelined");

// Each bridges bench/# from MQTT to MQTT.
Contender gatewayOnMqtt(const std::string& driver);
// The history of the first has reached its full length, and that of the second is still growing.
Contender gatewayThatKeeps();
Contender gatewayThatBeginsToKeep();
Contender mosquittoBridge();
Contender barePaho();

// Each copies the topic "bench" from one cluster to the same topic on another.
Contender gatewayOnKafka();
Contender mirrorMaker();

// Each writes bench/# from MQTT to the Kafka topic "bench".
Contender gatewayIntoKafka(const std::string& driver);
Contender camel();

// Each writes plant/SITE/DEVICE/temp from MQTT to the Kafka topic readings.SITE. With `shapes`, it also
// selects by a JSON field, and sets the key and headers, as the guide "MQTT to Kafka and back" does.
Contender gatewayForReadings(bool shapes);
Contender camelForReadings();

// Each writes bench/# from MQTT to the queue, as persistent messages.
Contender gatewayIntoAmqp(bool detectsDuplicates);
Contender camelIntoAmqp();

// Each moves persistent messages from one queue of a JMS provider to another, on a connection for each.
Contender gatewayOnJms(const std::string& link);
Contender camelOnArtemis(const std::string& url);

}  // namespace topicbridge::bench
