#pragma once

#include <condition_variable>
#include <fstream>
#include <map>
#include <mutex>
#include <thread>

#include "tests/support/process.h"

namespace topicbridge::test {

// The variable that names the folder of Artemis's and Qpid JMS's jars.
inline constexpr const char* artemisJars = "TOPICBRIDGE_ARTEMIS_JARS";

// Runs one of the Java programs in this folder, from its source.
std::vector<std::string> javaProgram(const char* name, const char* jars,
                                     const std::vector<std::string>& arguments, bool startQuickly = true);

// JmsApp.java, which says what the fields are. It connects again by itself. Every call throws if it fails.
class JmsApp {
 public:
  using Fields = std::map<std::string, std::string>;

  explicit JmsApp(std::uint16_t port);
  ~JmsApp();
  JmsApp(const JmsApp&) = delete;
  JmsApp& operator=(const JmsApp&) = delete;

  // Returns once the broker has confirmed them all.
  void send(const std::vector<Fields>& messages);
  // `got` runs on another thread, for as long as the application lives.
  void listen(const std::string& destination, std::function<void(const Fields&)> got);
  // Gives all that has come at that destination, once there are that many. It listens from the first call.
  std::vector<Fields> await(const std::string& destination, size_t count);

 private:
  void command(const std::string& word, const Fields& fields);
  void sync();
  void readAnswers();

  TempDir folder_;
  std::optional<Process> process_;
  std::fstream commands_;
  std::mutex mutex_;
  std::condition_variable answered_;
  size_t done_ = 0;
  std::string failure_;
  std::vector<std::function<void(const Fields&)>> listeners_;
  std::map<std::string, std::vector<Fields>> awaited_;
  std::thread reader_;
};

}  // namespace topicbridge::test
