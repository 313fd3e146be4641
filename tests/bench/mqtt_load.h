#pragma once

#include <functional>
#include <list>
#include <string>
#include <vector>

#include "tests/bench/ledger.h"

namespace topicbridge::bench {

// The load tool's two MQTT 5 ends, on the calling thread: one publishes numbered messages at QoS 1, and the
// other hands what it gets to a ledger. Each is either a minimal broker or a client of a real one.
class MqttLoad {
 public:
  MqttLoad(size_t bodyBytes, Ledger& ledger, std::vector<std::string> topics = {"bench/x"});
  ~MqttLoad();
  MqttLoad(const MqttLoad&) = delete;
  MqttLoad& operator=(const MqttLoad&) = delete;

  // Gives every message that user property.
  void addProperty(std::string_view name, std::string_view value);

  // Gives every message its own correlation id, which correlationIdOf() tells.
  void addCorrelationIds() { correlates_ = true; }
  static std::string correlationIdOf(std::uint64_t number) { return "order-" + std::to_string(number); }

  void serveSource(std::uint16_t port) { listen(port, true); }
  void serveTarget(std::uint16_t port) { listen(port, false); }
  void dialSource(std::uint16_t port) { dial(port, true); }
  void dialTarget(std::uint16_t port) { dial(port, false); }

  // Moves packets until `done`, publishing while sent() is below `allowed`. Returns false after
  // `stallTimeout` without an acknowledgement or an arrival.
  bool run(const std::function<std::uint64_t()>& allowed, const std::function<bool()>& done,
           Seconds stallTimeout = Seconds(60));
  // One turn of that.
  void step(std::uint64_t allowed);
  // Moves packets until `done`, or throws.
  void serveUntil(const std::function<bool()>& done);

  [[nodiscard]] std::uint64_t sent() const { return sent_; }
  [[nodiscard]] std::uint64_t acknowledged() const { return acknowledged_; }

 private:
  struct Peer {
    int socket;
    bool isSource;
    bool listens = false;
    bool lasting = true;  // Not a clean session, such as one that only asks for retained values.
    bool feeds = false;
    size_t window = 65535;
    std::string in;
    std::string out;
    size_t written = 0;
  };

  void listen(std::uint16_t port, bool isSource);
  void dial(std::uint16_t port, bool isSource);
  void publish(Peer& peer, std::uint64_t allowed);
  bool read(Peer& peer);
  void handle(Peer& peer, std::uint8_t first, std::string_view rest);

  size_t bodyBytes_;
  Ledger& ledger_;
  std::vector<std::string> topics_;
  std::string properties_;  // Encoded, in under 128 bytes.
  bool correlates_ = false;
  std::list<Peer> peers_;
  std::vector<char> scratch_;
  std::uint64_t sent_ = 0;
  std::uint64_t acknowledged_ = 0;
};

}  // namespace topicbridge::bench
