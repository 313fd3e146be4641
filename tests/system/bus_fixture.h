#pragma once

#include <boost/json.hpp>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/gateway_process.h"

namespace topicbridge::test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// A gateway's bus, driven from a shell.
class BusProcess : public testing::Test {
 protected:
  void run(const std::vector<std::string>& links = {}, const std::vector<std::string>& mappings = {},
           const std::string& more = "") {
    gateway.configure(links, mappings, more);
    gateway.start();
  }
  // The output of a script that must succeed.
  std::string must(const std::string& script) {
    const Result result = gateway.shell(script);
    EXPECT_EQ(result.status, 0) << script << "\n" << result.out << result.err;
    return result.out;
  }
  std::string mqsc(const std::string& commands) {
    return must(fmt::format("tb mqsc -e <<'END'\n{}\nEND", commands));
  }
  [[nodiscard]] bool shows(const std::string& command, const std::string& piece) {
    return eventually([&] { return countOf(mqsc(command), piece) > 0; });
  }

  GatewayProcess gateway;
};

}  // namespace topicbridge::test
