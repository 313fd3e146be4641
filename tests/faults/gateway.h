#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/faults/flatness.h"
#include "tests/support/gateway_process.h"

namespace topicbridge::faults {

// The gateway has broken a promise in a way that no ledger counts.
struct Broken : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The libraries that a gateway is started with, through LD_PRELOAD.
struct Preloads {
  bool faultyDisk = false;  // With this, any SIGKILL acts as a loss of power.
  bool fakeClock = false;
  bool operator==(const Preloads&) const = default;
};

// A GatewayProcess with a config that the faults can edit, and a disk and a clock that they can break.
class Gateway : private test::GatewayProcess {
 public:
  Gateway(const std::string& program, const std::filesystem::path& folder, std::uint64_t seed);
  ~Gateway();
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;

  // Each takes the keys of one entry, or lines of MQSC. All come before the first start.
  void addLink(const std::string& name, const std::string& keys);
  void addMapping(const std::string& keys);
  void addObjects(const std::string& mqsc);
  // A spare mapping is in the config only after every other editConfig().
  void addSpareMapping(const std::string& keys);
  // Adds or removes the spare mappings, and changes a key of every link, so that a reload has work to do.
  void editConfig();

  // Writes the config and starts the program with `nextPreloads`. Returns at once.
  void spawn();
  // Calls spawn() and awaitStart(). It does not wait for readiness, since a fault may keep a link down.
  void launch();
  // Throws if the gateway has exited already.
  void kill();
  // Throws unless the gateway exits with status 0.
  void stop();
  // Returns whether the JMS link has an agent.
  [[nodiscard]] bool signalAgent(const std::string& link, int number) const;

  using GatewayProcess::awaitExit;
  using GatewayProcess::awaitStart;
  using GatewayProcess::command;
  using GatewayProcess::counter;
  using GatewayProcess::countersAddUp;
  using GatewayProcess::folder;
  using GatewayProcess::hasExited;
  using GatewayProcess::hasStarted;
  using GatewayProcess::logFrom;
  using GatewayProcess::logSize;
  using GatewayProcess::ready;
  using GatewayProcess::requireAlive;
  using GatewayProcess::signal;

  Preloads nextPreloads;
  [[nodiscard]] Preloads preloads() const { return preloads_; }
  void setDisk(const std::string& health) const;
  void setClock(std::int64_t secondsAhead) const;
  // How far ahead the gateway's clock is, judged by the time on a new line of its log.
  [[nodiscard]] std::int64_t secondsAhead() const;

  // The link's state, error and notices, in lower case.
  [[nodiscard]] std::string describeLink(const std::string& name) const;
  // How many copies the link's broker has confirmed or refused for good, and how many wait for it.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> finishedAndQueued(const std::string& link) const;
  [[nodiscard]] std::vector<std::string> deadLetterBodies() const;
  void purgeDeadLetters() const;
  void reload() const;
  // Runs a command such as `pause` on the mapping, and throws if it fails.
  void order(const std::string& verb, const std::string& mapping) const;
  [[nodiscard]] Usage usage() const;
  [[nodiscard]] std::uint16_t busPort() const { return busPort_; }

 private:
  void writeConfig() const;
  void removeFakeClockFiles();

  std::uint64_t seed_;
  std::uint16_t busPort_ = test::freePort();
  std::vector<std::pair<std::string, std::string>> links_;
  std::string mappings_;
  std::string spareMappings_;
  std::string objects_;
  bool edited_ = false;
  Preloads preloads_;
  std::optional<pid_t> pidWithFakeClock_;
};

// The limit on any step for which the gateway promises no time.
inline constexpr std::chrono::seconds stepTimeout{120};

// Replaces a file in one step, since another process may be reading it.
void replaceFile(const std::filesystem::path& file, const std::string& contents);

}  // namespace topicbridge::faults
