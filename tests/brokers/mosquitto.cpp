#include "tests/brokers/mosquitto.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "mappings/text/text.h"
#include "tests/brokers/mqtt_peers.h"
#include "tests/support/paths.h"

namespace topicbridge::test {

Mosquitto::Mosquitto(const std::string& settings) : port_(freePort()) {
  folder_.write(
      "mosquitto.conf",
      fmt::format("{}persistence true\npersistence_location {}/\n"
                  "set_tcp_nodelay true\nlog_type error\nlog_type warning\n"
                  "log_type notice\nlog_type information\nlog_type subscribe\nlog_type unsubscribe\n"
                  "listener {} 127.0.0.1\n{}\n{}",
                  geteuid() == 0 ? "user root\n" : "", folder_.path().string(), port_, settings,
                  countOf(settings, "allow_anonymous") == 0 ? "allow_anonymous true\n" : ""));
  Mosquitto::start();
}

void Mosquitto::start() {
  const size_t starts = countOf(log(), " running");
  const std::vector<std::string> command{mosquittoPath(), "-c", (folder_.path() / "mosquitto.conf").string()};
  Process& process = process_.emplace(command, folder_.path() / "log", folder_.path() / "log");
  if (!eventually([&] { return !process.running() || countOf(log(), " running") > starts; }) ||
      !process.running()) {
    throw std::runtime_error("Mosquitto did not start:\n" + log());
  }
}

void Mosquitto::stop() {
  process().signal(SIGTERM);
  process().wait();
}

// Those of a client that starts clean, as one that reads retained values does, end with its connection.
size_t Mosquitto::subscriptionsOf(const std::string& clients) const {
  const std::string text = log();
  std::set<std::pair<std::string_view, std::string_view>> live;
  std::set<std::string_view> lasting;
  for (const std::string_view line : split(text, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() == 4 && words[1].starts_with(clients) && lasting.contains(words[1]))
      live.emplace(words[1], words[3]);
    if (words.size() == 3) live.erase({words[1], words[2]});
    // As in: 1: New client connected from ADDRESS as ID (p5, c1, k60).
    if (words.size() <= 9 || words[3] != "connected") continue;
    if (words[9] == "c1,") {
      lasting.erase(words[7]);
      std::erase_if(live, [&](const auto& subscription) { return subscription.first == words[7]; });
    } else {
      lasting.insert(words[7]);
    }
  }
  return live.size();
}

std::set<std::string> Mosquitto::clientIds(const std::string& clients) const {
  const std::string text = log();
  std::set<std::string> ids;
  for (const std::string_view line : split(text, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() > 9 && words[3] == "connected" && words[7].starts_with(clients)) ids.emplace(words[7]);
  }
  return ids;
}

void Mosquitto::wipe() { std::filesystem::remove(folder_.path() / "mosquitto.db"); }

void Mosquitto::publish(const std::vector<Sample>& samples) { MqttPeers{port_}.publish(samples); }

std::unique_ptr<Inbox> Mosquitto::listen(const std::vector<std::string>& topics) {
  return MqttPeers{port_}.listen(fmt::format("listener-{}", ++listeners_), topics);
}

}  // namespace topicbridge::test
