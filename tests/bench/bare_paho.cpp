// The most that a bridge on Paho can do while it syncs before each acknowledgement: no routing, no marker,
// no queue. Usage: bare_paho SOURCE_PORT TARGET_PORT FILE

#include <fcntl.h>
#include <mqtt/async_client.h>
#include <unistd.h>

#include <iostream>

namespace {

void connect(mqtt::async_client& client, bool cleanStart) {
  mqtt::connect_options options;
  options.set_mqtt_version(MQTTVERSION_5);
  options.set_clean_start(cleanStart);
  client.connect(options)->wait();
}

void relay(const std::vector<std::string>& arguments) {
  // The file is a ring, so that a sync soon has only data to write.
  constexpr off_t ringBytes = 4'000'000;
  const int file = open(arguments.at(3).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  const std::string zeros(ringBytes, '\0');
  if (file < 0 || write(file, zeros.data(), zeros.size()) < 0 || fsync(file) != 0)
    throw std::runtime_error("cannot write the file");

  const mqtt::create_options creation(MQTTVERSION_5, 100'000);
  mqtt::async_client source("tcp://127.0.0.1:" + arguments.at(1), "bare-in", creation, nullptr);
  mqtt::async_client target("tcp://127.0.0.1:" + arguments.at(2), "bare-out", creation, nullptr);
  off_t at = 0;
  source.set_message_callback([&](const mqtt::const_message_ptr& message) {
    const std::string& body = message->get_payload();
    if (pwrite(file, body.data(), body.size(), at) < 0 || fdatasync(file) != 0) std::abort();
    at = (at + static_cast<off_t>(body.size())) % ringBytes;
    target.publish(message->get_topic(), body.data(), body.size(), 1, false);
  });
  connect(target, true);
  connect(source, false);
  source.subscribe("bench/#", 1)->wait();
  pause();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    relay({argv, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  return 1;
}
