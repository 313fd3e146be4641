#include <fmt/format.h>

#include "mappings/text/units.h"
#include "tests/support/folder_size.h"
#include "tests/system/mqtt_fixture.h"

namespace topicbridge::test {
namespace {

using namespace std::chrono_literals;

TEST_P(Mqtt, AHundredThousandMessagesSurviveAnOutageAndAKillInOrder) {
  constexpr size_t count = 100'000;
  // Paho is far slower than the publisher.
  Mosquitto source(Mosquitto::longQueues);
  // So may the subscriber be than the backlog.
  Mosquitto target(Mosquitto::longQueues);
  const auto atB = target.listen({"s/#"});
  gateway.configure({source.link("a", driver()), target.link("b", driver())}, {oneWay});
  gateway.start();
  target.stop();
  source.publish(numbered("s/x", count));
  ASSERT_TRUE(gateway.reaches("queued", count, 600s));
  // `queued` counts what is still being synced. A purge of nothing waits for a commit, as a barrier.
  ASSERT_EQ(gateway.ask("POST", "/api/routes/m/purge?through=0").status, 200);
  gateway.kill();
  EXPECT_EQ(countOf(gateway.log(), "has been the bottleneck"), GetParam() == "paho" ? 1 : 0);
  source.stop();  // Only the store has the messages now.

  target.start();
  gateway.launch();

  ASSERT_TRUE(atB->gets(count, 600s));
  EXPECT_TRUE(atB->bodies() == numbers(count));
}

TEST_P(Mqtt, AFailedCommitIsNotAcknowledged) {
  const auto atB = b.listen({"s/#"});
  configure({oneWay});
  gateway.launch({"prlimit", "--fsize=1000000"});
  ASSERT_TRUE(eventually([&] { return gateway.ready(); }));
  const std::string body(2'000'000, 'x');
  a.send({"s/x", body});

  if (GetParam() == "paho") {
    EXPECT_EQ(gateway.process().wait(), 1);
  } else {
    EXPECT_TRUE(gateway.linkComesTo("a", "the store cannot be written"));
    EXPECT_EQ(gateway.stop(), 0);
  }
  EXPECT_THAT(gateway.log(), HasSubstr("store.segment.1: File too large"));
  gateway.start();
  ASSERT_TRUE(atB->gets(1));
  EXPECT_TRUE(atB->bodies().front() == body);
}

TEST_P(Mqtt, CarriesAHundredMebibytesAndRefusesMore) {
  const auto atB = b.listen({"s/#"});
  run({oneWay});
  b.stop();
  std::string body(100 * mebibyte, 'x');
  for (size_t at = 0; at < body.size(); at += 4093) body[at] = static_cast<char>(at);
  a.send({"s/largest", body});
  a.send({"s/over", body + "x"});
  a.send({"s/small", "last"});
  ASSERT_TRUE(gateway.reaches("received", 3, 180s));
  EXPECT_EQ(gateway.counter("dropped/too_large"), 1);
  EXPECT_THAT(gateway.log(), HasSubstr("on \"s/over\" as too large"));
  ASSERT_EQ(gateway.stop(), 0);

  b.start();
  gateway.start();

  ASSERT_TRUE(atB->gets("last", 180s));
  ASSERT_EQ(atB->size(), 2);
  EXPECT_TRUE(atB->bodies().front() == body);
  const auto isSmall = [&] { return bytesIn(gateway.folder().path() / "data") < mebibyte; };
  EXPECT_TRUE(eventually(isSmall)) << "the space is given back";
}

TEST_P(Mqtt, ASecondProcessOnTheSameDataFolderIsRefused) {
  run({oneWay});
  const Result second = gateway.command({"run"});
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.err, HasSubstr("another gateway is already running"));
  EXPECT_EQ(gateway.command({"status"}).status, 0);
}

TEST_P(Mqtt, LogsChangesOfStateAndNotMessages) {
  gateway.configure({a.link("a", driver()), b.link("b", driver())}, {bothWays}, "log: {format: json}");
  gateway.start();
  const std::string before = gateway.log();
  a.publish(numbered("s/x", 200));
  ASSERT_TRUE(gateway.reaches("delivered", 200));
  EXPECT_EQ(gateway.log(), before);

  std::istringstream lines(before);
  for (std::string line; std::getline(lines, line);)
    EXPECT_EQ(boost::json::parse(line).at("level"), countOf(line, "the Paho driver") > 0 ? "warning" : "info")
        << line;
}

TEST_P(Mqtt, GatewaysInARingFallSilent) {
  Mosquitto c;
  const std::vector<Mosquitto*> ring{&a, &b, &c};
  std::array<GatewayProcess, 3> gateways;
  // All three have one name, and all call their links the same.
  for (size_t at = 0; at < ring.size(); ++at) {
    const size_t next = (at + 1) % ring.size();
    gateways.at(at).configure({ring[at]->link("a", fmt::format("{}, domain: d{}", driver(), at)),
                               ring[next]->link("b", fmt::format("{}, domain: d{}", driver(), next))},
                              {bothWays});
    gateways.at(at).start();
  }
  const auto atA = a.listen({"s/#"});
  a.send({"s/x", "1"});

  // Two copies go each way round, and each of the five publications reaches two gateways. Only Paho reads
  // its own four.
  const auto total = [&](const char* name) {
    std::int64_t sum = 0;
    for (const GatewayProcess& one : gateways) sum += one.counter(name);
    return sum;
  };
  ASSERT_TRUE(eventually(
      [&] { return total("received") == (GetParam() == "paho" ? 10 : 6) && total("queued") == 0; }));
  EXPECT_EQ(total("delivered"), 4);
  EXPECT_THAT(atA->bodies(), ElementsAre("1"));
}

}  // namespace
}  // namespace topicbridge::test
