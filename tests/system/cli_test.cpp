#include <boost/json.hpp>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <csignal>

#include "adapters/admin/http/client.h"
#include "tests/support/gateway_process.h"

namespace topicbridge::test {
namespace {

namespace json = boost::json;
using testing::HasSubstr;
using testing::StartsWith;

class Cli : public testing::Test {
 protected:
  void SetUp() override {
    // Nothing listens on these ports.
    gateway.configure({fmt::format("a: {{url: 'mqtt://127.0.0.1:{}'}}", freePort()),
                       fmt::format("k: {{url: 'kafka://127.0.0.1:{}'}}", freePort())},
                      {"name: sites, from: a, to: k, topic: plant/+/temp, as: temps/+, exclude: "
                       "plant/test/#, bidirectional: on",
                       "name: audit, from: a, to: k, topic: plant/#, to_address: audit, bidirectional: on"});
  }

  [[nodiscard]] unsigned statusOf(const std::string& target, const std::string& authorization = "") const {
    return http::Client({"http", "127.0.0.1", gateway.adminPort(), ""})
        .call({"GET", target, authorization})
        .status;
  }
  [[nodiscard]] std::filesystem::path data() const { return gateway.folder().path() / "data"; }

  GatewayProcess gateway;
};

TEST_F(Cli, UsageFollowsTheExitStatusRules) {
  EXPECT_THAT(runCommand({programPath(), "--version"}).out, StartsWith("topicbridge "));
  const Result help = runCommand({programPath(), "--help"});
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.out, HasSubstr("explain"));
  EXPECT_EQ(runCommand({programPath()}).status, 2);
  for (const auto& words :
       std::vector<std::vector<std::string>>{{"frobnicate"},
                                             {"check", "--nope"},
                                             {"explain", "x"},
                                             {"explain", "--from", "a", "x", "--property", "n"}}) {
    const Result result = gateway.command(words);
    EXPECT_EQ(result.status, 2) << words.front();
    EXPECT_EQ(result.out, "");
  }
  EXPECT_EQ(gateway.command({"explain", "--from", "nowhere", "x"}).status, 1);
  EXPECT_EQ(runCommand({programPath(), "check", "-c", "/no/such/file"}).status, 1);
}

TEST_F(Cli, StatusWaitsForAGatewayThatHasYetToStart) {
  gateway.configure({}, {});
  const Result absent = gateway.command({"status", "--wait", "200ms"});
  EXPECT_EQ(absent.status, 1);
  EXPECT_THAT(absent.err, HasSubstr("is not running"));
  EXPECT_THAT(absent.err, HasSubstr("not ready within 0.2 s"));

  gateway.spawn();
  const Result ready = gateway.command({"status", "--wait", "1m"});
  EXPECT_EQ(ready.status, 0) << ready.err;
  EXPECT_THAT(ready.out, HasSubstr(" is ready."));

  gateway.signal(SIGSTOP);
  const auto start = Clock::now();
  EXPECT_THAT(gateway.command({"status", "--wait", "0s"}).err, HasSubstr("timed out"));
  EXPECT_LT(Clock::now() - start, std::chrono::seconds(30));
  gateway.signal(SIGCONT);
}

TEST_F(Cli, StatusPrintsTheLastStatusWhenItsWaitRunsOut) {
  gateway.launch();
  const Result result = gateway.command({"status", "--wait", "200ms", "--json"});
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(json::parse(result.out).at("ready"), false);
  EXPECT_THAT(result.err, HasSubstr("not ready within 0.2 s"));
}

TEST_F(Cli, StatusDoesNotWaitOnAMistake) {
  EXPECT_EQ(gateway.command({"status", "--wait", "1m", "--watch"}).status, 2);
  gateway.configure({"a: {url: 'nonsense://127.0.0.1'}"}, {});
  for (const Result& result :
       {gateway.command({"status", "--wait", "1m"}),
        gateway.command({"status", "--wait", "1m", "--url", "ftp://127.0.0.1"}),
        runCommand({programPath(), "status", "--wait", "1m", "-c", "/no/such/file"})}) {
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("Fix:"));
    EXPECT_THAT(result.err, testing::Not(HasSubstr("not ready within")));
  }
}

TEST_F(Cli, CheckTouchesNoData) {
  const Result result = gateway.command({"check"});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.out, HasSubstr("2 links, 2 mappings."));
  EXPECT_FALSE(std::filesystem::exists(data()));
}

TEST_F(Cli, TheExampleConfigsPassCheck) {
  size_t checked = 0;
  for (const auto& file : std::filesystem::directory_iterator(sourceFolder() + "/config")) {
    if (file.path().extension() != ".yaml" || file.path().stem() == "alerts") continue;
    const Result result =
        runCommand({"env", "KAFKA_PASSWORD=x", "MQ_PASSWORD=x", "WAS_PASSWORD=x", "SITE=x",
                    "KAFKA_URL=kafka://127.0.0.1", programPath(), "check", "-c", file.path().string()});
    // IBM's jars are looked for last, once for each link.
    const size_t missingJars = countOf(result.err, "there is no readable jar");
    EXPECT_EQ(result.status, missingJars == 0 ? 0 : 1) << result.err;
    if (missingJars > 0) {
      EXPECT_THAT(result.err, testing::EndsWith("websphere.yaml: 3 errors.\n"));
      EXPECT_EQ(missingJars, 3);
    }
    ++checked;
  }
  EXPECT_GT(checked, 0);
}

TEST_F(Cli, ExplainSaysWhereAndWhyNot) {
  const auto explain = [&](const char* from, const char* topic) {
    return json::parse(
        gateway.command({"explain", "--from", from, "--property", "n=5", topic, "--json"}).out);
  };
  EXPECT_EQ(explain("a", "plant/7/temp"), json::parse(R"({"deliveries": [
      {"mapping": "sites", "link": "k", "topic": "temps/7", "address": "temps.7", "properties": {"n": "5"}},
      {"mapping": "audit", "link": "k", "topic": "plant/7/temp", "address": "audit", "key": "plant/7/temp",
       "properties": {"n": "5"}}], "skipped": []})"));
  EXPECT_EQ(explain("k", "temps/test"), json::parse(R"({"deliveries": [],
      "skipped": [{"mapping": "sites", "reason": "excluded by plant/test/#"}]})"));
  EXPECT_EQ(explain("k", "plant/9").at_pointer("/deliveries/0/mapping"), "audit");
  EXPECT_THAT(gateway.command({"explain", "--from", "a", "other"}).out,
              HasSubstr("No mapping from a matches \"other\""));
}

TEST_F(Cli, ExplainAppliesSelectorsAndTypes) {
  gateway.configure(
      {"a: {url: 'mqtt://127.0.0.1:1'}"},
      {"name: big, from: a, to: bus, topic: t, selector: total > 1000, types: {total: double}"});
  const auto explain = [&](const std::string& property) {
    return gateway.command({"explain", "--from", "a", "t", "--property", property, "--json"}).out;
  };
  EXPECT_EQ(json::parse(explain("total=1001")).at("deliveries"),
            json::parse(R"([{"mapping": "big", "link": "bus",
      "topic": "t", "properties": {"total": 1001.0}, "selector": "total > 1000"}])"));
  EXPECT_EQ(json::parse(explain("total='1e4'")).at_pointer("/deliveries/0/properties/total"), 1e4);
  EXPECT_THAT(explain("total=1000"), HasSubstr("the selector total > 1000 is false"));
  EXPECT_THAT(explain("other=1"), HasSubstr("is unknown"));
  EXPECT_THAT(explain("total=lots"), HasSubstr("dead-lettered"));
}

TEST_F(Cli, RunsWithEveryBrokerDownAndStopsOnEitherSignal) {
  for (const int signal : {SIGTERM, SIGINT}) {
    gateway.launch();
    EXPECT_EQ(statusOf("/healthz"), 200);
    EXPECT_EQ(statusOf("/readyz"), 503);
    EXPECT_TRUE(gateway.linkComesTo("a", "Connection refused"));
    gateway.process().signal(SIGHUP);
    gateway.process().signal(signal);
    EXPECT_EQ(gateway.process().wait(), 0);
  }
}

TEST_F(Cli, TheAdminPortNeedsTheToken) {
  gateway.launch();
  ASSERT_TRUE(eventually([&] { return std::filesystem::exists(data() / "store.segment.1"); }));
  using std::filesystem::perms;
  for (const char* file : {"admin.token", "store.db", "store.db-wal", "store.segment.1"}) {
    EXPECT_EQ(std::filesystem::status(data() / file).permissions(), perms::owner_read | perms::owner_write)
        << file;
  }
  const std::string token = contentsOf(data() / "admin.token").substr(0, 48);
  EXPECT_EQ(statusOf("/api/status"), 401);
  EXPECT_EQ(statusOf("/api/status", "Bearer " + std::string(token.size(), '0')), 401);
  EXPECT_EQ(statusOf("/api/status", "Bearer " + token), 200);
  EXPECT_EQ(statusOf("/api/nothing", "Bearer " + token), 404);
  EXPECT_EQ(statusOf("/api/status", std::string(9000, 'x')), 431);
  EXPECT_THAT(gateway.log(), testing::Not(HasSubstr(token)));
}

TEST_F(Cli, StatusNeedsOnlyTheDataFolder) {
  EXPECT_THAT(gateway.command({"status"}).err, HasSubstr("is not running"));
  gateway.launch();
  gateway.folder().write("config.yaml", "data: ./data\nlinks: {a: {password: \"${UNSET}\", url: [half\n");
  const Result result = gateway.command({"status", "--json"});
  ASSERT_EQ(result.status, 0) << result.err;
  const json::value status = json::parse(result.out);
  EXPECT_EQ(status.at_pointer("/links/1/name"), "k");
  EXPECT_EQ(status.at_pointer("/routes/1/from"), "k");
  EXPECT_EQ(status.at_pointer("/queues/0/name"), "SYSTEM.DEAD.LETTER.QUEUE");
  EXPECT_THAT(gateway.command({"get", "NO.SUCH/Q"}).err, HasSubstr("no such queue"));
}

TEST_F(Cli, ABusyAdminPortIsRefusedWithTheFix) {
  gateway.launch();
  const TempDir other;
  const auto config = other.write("c.yaml", fmt::format("admin: {{listen: {}}}", gateway.adminPort()));
  const Result result = runCommand({programPath(), "run", "-c", config.string()});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("Address already in use"));
}

}  // namespace
}  // namespace topicbridge::test
