#pragma once

#include <gmock/gmock.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "bridge/runtime/gateway.h"
#include "tests/support/process.h"

namespace topicbridge::test {

// One link's broker, played by the test.
struct FakeBroker {
  struct Got {
    std::string address;
    std::string body;
    std::map<std::string, std::string> properties;
  };

  bool online = true;
  std::function<Outcome(const Message&)> judge;  // Confirms, if not set.
  std::vector<Got> got;                          // What it confirmed.
  bool answers = true;                           // Otherwise it keeps its outcomes until answer().
  std::vector<Task> unanswered;
  size_t bodyCopies = 0;
  Inlet* inlet = nullptr;
  Observer* sinkObserver = nullptr;

  [[nodiscard]] std::vector<std::string> bodies() const;
  void comeOnline();
  void answer();
};

// The real core and store, on the links of configWith(), with brokers that the test plays.
class GatewayTest : public testing::Test {
 protected:
  // Starting again is a crash: whatever was not committed is gone.
  void start(const std::vector<std::string>& mappings, const std::string& more = "");
  void stop();
  void crash();
  [[nodiscard]] bool runUntil(const std::function<bool()>& condition);
  // Returns once the source may acknowledge them.
  void arrive(const std::string& link, const std::vector<Message>& messages);
  void arriveNumbered(const std::string& link, const std::string& address, size_t count, size_t padding = 0);
  // As a broker would hand back what it got.
  void echo(const std::string& link, const FakeBroker::Got& got);

  virtual std::unique_ptr<Loop> makeLoop() { return std::make_unique<Loop>(); }
  Loop& loop() { return *loop_; }
  Gateway& gateway() { return *gateway_; }
  std::vector<Item> deadLetters();
  // Returns the first reason why a dead letter could not be retried, if there is one.
  std::string retryDeadLetters();
  std::uint64_t dropped(Drop reason) {
    return gateway().status().counters.dropped.at(static_cast<size_t>(reason));
  }
  [[nodiscard]] std::filesystem::path storeFile() const { return folder_.path() / "store.db"; }
  // Checks that the counters add up.
  void TearDown() override;

  std::map<std::string, FakeBroker> brokers;

 private:
  TempDir folder_;
  std::unique_ptr<Loop> loop_;
  std::unique_ptr<DataFolder> data_;
  std::unique_ptr<Gateway> gateway_;
};

}  // namespace topicbridge::test
