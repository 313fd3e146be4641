#include <fmt/format.h>

#include <random>

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"
#include "tests/support/sample.h"
#include "tests/unit/support/fake_gateway.h"

namespace topicbridge::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Kind = Outcome::Kind;

const std::string oneWay = "name: m, from: a, to: b, topic: s/#";
const std::string bothWays = oneWay + ", bidirectional: true";

TEST_F(GatewayTest, AnAcknowledgedMessageSurvivesACrashWithItsId) {
  std::string firstId;
  brokers["b"].judge = [&](const Message& message) {
    firstId = message.properties.front().value.value_or("");
    return Outcome{Kind::tryAgain};
  };
  start({oneWay});
  arrive("a", {{"s/x", "payment"}});
  ASSERT_TRUE(runUntil([&] { return !firstId.empty(); }));

  brokers["b"].judge = nullptr;
  start({oneWay});

  ASSERT_TRUE(runUntil([&] { return !brokers["b"].got.empty(); }));
  EXPECT_EQ(brokers["b"].got.front().body, "payment");
  EXPECT_EQ(brokers["b"].got.front().properties.at("tb_id"), firstId);
}

TEST_F(GatewayTest, ADeadLinkStopsNoOther) {
  brokers["b"].online = false;
  start({oneWay, "name: n, from: a, to: c, topic: s/#"});
  arriveNumbered("a", "s/x", 10'000);
  ASSERT_TRUE(runUntil([&] { return brokers["c"].got.size() == 10'000; }));
  brokers["b"].comeOnline();
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_EQ(brokers["b"].bodies(), numbers(10'000));
}

TEST_F(GatewayTest, OrderHoldsAcrossOverlappingAndRenamedMappings) {
  brokers["b"].online = false;
  start({oneWay});
  arrive("a", {{"s/x", "0"}});
  start({"name: renamed, from: a, to: b, topic: s/#", "name: t, from: a, to: b, topic: +/x"});
  arrive("a", {{"t/x", "1"}, {"s/x", "2"}, {"t/x", "3"}});
  brokers["b"].comeOnline();
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_EQ(brokers["b"].bodies(), numbers(4));
}

TEST_F(GatewayTest, ABacklogOutlastsTheRemovalOfItsLinksMapping) {
  brokers["b"].online = false;
  start({oneWay});
  arrive("a", {{"s/x", "kept"}});
  start({});
  EXPECT_EQ(gateway().status().routes.at(0).note, "no longer configured");
  brokers["b"].comeOnline();
  EXPECT_TRUE(runUntil([&] { return brokers["b"].got.size() == 1 && gateway().status().routes.empty(); }));
}

TEST_F(GatewayTest, BothQueuesOfATwoWayMappingDrainFromTheirLimits) {
  brokers["a"].online = brokers["b"].online = false;
  start({bothWays + ", max_depth: 10"});
  for (const char* link : {"a", "b"}) {
    arriveNumbered(link, "s/x", 9);
    EXPECT_FALSE(brokers[link].inlet->held());
    arrive(link, {{"s/x", "9"}});
    EXPECT_TRUE(brokers[link].inlet->held());
  }
  start({bothWays + ", max_depth: 10"});
  EXPECT_TRUE(brokers["a"].inlet->held() && brokers["b"].inlet->held());

  for (const char* link : {"a", "b"}) brokers[link].comeOnline();

  ASSERT_TRUE(runUntil([&] { return !brokers["a"].inlet->held() && !brokers["b"].inlet->held(); }));
  for (const char* link : {"a", "b"}) EXPECT_EQ(brokers[link].bodies(), numbers(10));
}

TEST_F(GatewayTest, AFullQueueFurtherOnHoldsTheSourceThatFillsIt) {
  brokers["c"].online = false;
  start({oneWay, "name: on, from: b, to: c, topic: s/#, max_bytes: 10KiB"});
  arriveNumbered("a", "s/x", 11, 1000);
  EXPECT_TRUE(brokers["a"].inlet->held());
  EXPECT_FALSE(brokers["b"].inlet->held());
}

TEST_F(GatewayTest, DropOldestKeepsTheNewest) {
  brokers["b"].online = false;
  start({oneWay + ", max_depth: 10, when_full: drop_oldest"});
  arriveNumbered("a", "s/x", 5000, 100);
  EXPECT_FALSE(brokers["a"].inlet->held());
  EXPECT_EQ(dropped(Drop::queueFull), 4990);
  brokers["b"].comeOnline();
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_EQ(brokers["b"].bodies(), numbers(10, 4990));
}

TEST_F(GatewayTest, ExpiredMessagesFreeTheirQueueAndAreNeverSent) {
  brokers["b"].online = false;
  start({oneWay + ", max_depth: 2"});
  const std::int64_t now = wallClockMs();
  arrive("a", {{.address = "s/x", .body = "0", .expiresAt = now + 50},
               {.address = "s/x", .body = "1", .expiresAt = now + 50}});
  ASSERT_TRUE(runUntil([&] { return dropped(Drop::expired) == 2 && !brokers["a"].inlet->held(); }));

  arrive("a", {{.address = "s/x", .body = "fresh", .expiresAt = now + 600'000},
               {.address = "s/x", .body = "stale", .expiresAt = now}});
  brokers["b"].comeOnline();
  ASSERT_TRUE(runUntil([&] { return dropped(Drop::expired) == 3; }));
  EXPECT_THAT(brokers["b"].bodies(), ElementsAre("fresh"));
}

TEST_F(GatewayTest, ARejectedCopyIsADeadLetterThatSurvivesARestart) {
  brokers["b"].judge = [](const Message& message) {
    return message.body == "1" ? Outcome{Kind::rejected, "not today"} : Outcome{Kind::confirmed};
  };
  start({oneWay + ", as: t/#"});
  arriveNumbered("a", "s/x", 3);
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  stop();
  start({});

  EXPECT_THAT(brokers["b"].bodies(), ElementsAre("0", "2"));
  const auto letters = deadLetters();
  ASSERT_EQ(letters.size(), 1);
  const Copy copy = decodeCopy(letters.front().copy());
  const Failure failure = copy.failure.value_or(Failure{});
  EXPECT_EQ(copy.address, "t/x");
  EXPECT_EQ(fmt::format("{} {} {} {}", failure.mapping, failure.from, failure.to, failure.reason),
            "m a b not today");
  EXPECT_GT(failure.at, wallClockMs() - 600'000);
}

TEST_F(GatewayTest, AnApplicationsCircleEndsAtMaxHops) {
  start({bothWays}, "max_hops: 5");
  arrive("a", {{"s/x", "0"}});
  // Each side answers with a new body and the properties that it was given.
  for (int hop = 1; hop <= 5; ++hop) {
    const std::string link = hop % 2 == 1 ? "b" : "a";
    ASSERT_TRUE(runUntil([&] { return !brokers[link].got.empty(); }));
    FakeBroker::Got got = std::exchange(brokers[link].got, {}).front();
    echo(link, got);
    got.body = std::to_string(hop);
    echo(link, got);
  }
  EXPECT_EQ(dropped(Drop::echo), 5);
  const auto letters = deadLetters();
  ASSERT_EQ(letters.size(), 1);
  EXPECT_THAT(std::string(decodeCopy(letters.front().copy()).failure.value_or(Failure{}).reason),
              HasSubstr("`max_hops` is 5"));
}

TEST_F(GatewayTest, AnUnmarkedEchoIsDroppedOncePerCopyAndAgesOnlyWhileCaughtUp) {
  const std::string mapping = "name: m, from: a, to: old, topic: s/#, bidirectional: true, max_depth: 1";
  brokers["a"].online = false;
  start({mapping});
  arrive("old", {{"s/fills", "x"}});
  arrive("a", {{"s/x", "ON"}, {"s/x", "ON"}, {"s/x", "never echoed"}});
  ASSERT_TRUE(runUntil([&] { return brokers["old"].got.size() == 3; }));
  stop();
  // The clock is a message that outlives the timeout of one second by some ticks.
  const auto passTime = [&] {
    const std::uint64_t before = dropped(Drop::expired);
    arrive("a", {{.address = "clock", .body = "", .expiresAt = wallClockMs() + 3500}});
    ASSERT_TRUE(runUntil([&] { return dropped(Drop::expired) > before; }));
  };
  brokers["c"].online = false;
  start({mapping, "name: clock, from: a, to: c, topic: clock"});
  ASSERT_TRUE(brokers["old"].inlet->held());
  passTime();

  arrive("old", {{"s/x", "ON"}, {"s/x", "ON"}, {"s/x", "ON"}});
  EXPECT_EQ(dropped(Drop::echo), 2);
  brokers["a"].comeOnline();
  passTime();
  arrive("old", {{"s/x", "never echoed"}});
  EXPECT_EQ(dropped(Drop::echo), 2);
}

class ExpectedEchoes : public testing::Test {
 protected:
  // How many arrivals in a row are taken for echoes.
  static size_t swallowedBy(EchoLedger& ledger) {
    size_t count = 0;
    while (ledger.consume(alive)) ++count;
    return count;
  }

  static constexpr std::uint64_t alive = 7;
  std::string key = "echo/link/" + hex(alive);
  TempDir temporary;
  DataFolder folder{temporary.path()};
  Loop loop;
  Store store{loop, folder, unlimited};
};

TEST_F(ExpectedEchoes, LapseOneByOneWhileTheSameBodyIsSentAgain) {
  EchoLedger ledger(store, "link", std::chrono::seconds(3));
  for (int lost = 0; lost < 200; ++lost) ledger.expect(alive);
  for (int second = 0; second < 10; ++second) {
    ledger.age(true);
    ledger.expect(alive);
    ASSERT_TRUE(ledger.consume(alive));
  }
  EXPECT_EQ(swallowedBy(ledger), 0);

  for (int second = 0; second < 10; ++second) {
    ledger.expect(alive);
    ledger.age(true);
  }
  EXPECT_EQ(swallowedBy(ledger), 3);
}

TEST_F(ExpectedEchoes, TakeBoundedRoomAndNeverLapseEarly) {
  constexpr size_t timeout = 3600;
  EchoLedger ledger(store, "link", std::chrono::seconds(timeout));
  for (size_t second = 0; second < 2 * timeout; ++second) {
    ledger.expect(alive);
    ledger.age(true);
  }
  EXPECT_LT(store.get(key).value_or("").size(), 300);
  EXPECT_THAT(swallowedBy(ledger), testing::AllOf(testing::Ge(timeout), testing::Le(timeout + 60)));
}

TEST_F(ExpectedEchoes, AreReadFromAValueWithASingleCount) {
  std::string value;
  putNumber(value, 200);
  putNumber(value, 0);
  store.put(key, value);
  EchoLedger ledger(store, "link", std::chrono::seconds(3));
  EXPECT_EQ(swallowedBy(ledger), 200);
}

class Mesh : public GatewayTest {
 protected:
  Message copyOf(const char* id, std::string_view topic = "s/x", unsigned hops = 1) {
    Message message{topic, "body"};
    const std::string path = fmt::format("1;n={};g=other;d=far;h={}", hops, hex(wireHash(message)));
    message.properties = {{"tb_id", id}, {"tb_path", arena_.keep(path)}};
    return message;
  }
  size_t deliveredTo(const std::string& link) {
    EXPECT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
    return brokers[link].got.size();
  }

 private:
  Arena arena_;
};

TEST_F(Mesh, AnotherGatewaysIdIsRoutedOnceToEachDomainAndTopic) {
  start({oneWay, "name: n, from: c, to: b, topic: s/#", "name: o, from: c, to: k, topic: s/#"});
  arrive("a", {copyOf("one"), copyOf("one"), copyOf("one", "s/y"), copyOf("two")});
  arrive("c", {copyOf("one")});
  EXPECT_EQ(deliveredTo("b"), 3);
  EXPECT_EQ(deliveredTo("k"), 1);
  EXPECT_EQ(dropped(Drop::duplicate), 1);
}

TEST_F(Mesh, ARepeatIsAcknowledgedOnlyOnceTheFirstCopyWouldSurviveACrash) {
  brokers["b"].online = false;
  start({oneWay, "name: n, from: c, to: b, topic: s/#"});
  brokers["a"].inlet->accept(copyOf("one"), {});
  arrive("c", {copyOf("one")});
  ASSERT_EQ(dropped(Drop::duplicate), 1);
  start({});
  EXPECT_EQ(gateway().status().queued, 1);
}

TEST_F(Mesh, ACopyThatWasNeverQueuedDoesNotCount) {
  start({oneWay + ", types: {n: int}"}, "max_hops: 5");
  Message mistyped = copyOf("two");
  mistyped.properties.push_back({"n", "x"});
  arrive("a", {copyOf("one", "s/x", 5), mistyped});
  ASSERT_EQ(deadLetters().size(), 2);
  arrive("a", {copyOf("one"), copyOf("two")});
  EXPECT_EQ(deliveredTo("b"), 2);
}

TEST_F(Mesh, RetainedValuesAndTheDeadLettersOfOneMessageAreNoRepeats) {
  start({oneWay});
  std::vector<Message> letters(2, copyOf("one"));
  letters[0].properties.push_back({"tb_dead_mapping", "first"});
  letters[1].properties.push_back({"tb_dead_mapping", "second"});
  arrive("a", letters);
  arrive("a", {copyOf("two")});
  brokers["a"].inlet->accept(copyOf("two"), {Provenance::Kind::liveOrReplayed});
  EXPECT_EQ(deliveredTo("b"), 4);
}

// The sink fails, refuses and loses addresses at random, and the gateway crashes in between.
TEST_F(GatewayTest, FirstCopiesKeepTheirOrderWhateverTheSinkDoes) {
  constexpr size_t perRound = 300;
  constexpr size_t rounds = 8;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same faults on every run.
  FakeBroker& sink = brokers["b"];
  bool missing = false;
  Arena arena;
  sink.judge = [&](const Message& message) -> Outcome {
    if (message.address == "s/flaky" && missing) return {Kind::unavailable, "missing"};
    return {random() % 400 == 0 ? Kind::tryAgain : Kind::confirmed};
  };
  for (size_t round = 0; round < rounds; ++round) {
    missing = round % 3 != 2 && round + 1 < rounds;
    start({oneWay});
    std::vector<Message> messages;
    for (const std::string& body : numbers(perRound, round * perRound)) {
      for (const char* address : {"s/steady", "s/flaky"}) messages.push_back({address, arena.keep(body)});
    }
    const size_t before = sink.got.size();
    arrive("a", messages);
    ASSERT_TRUE(runUntil([&] { return sink.got.size() >= before + (perRound / 2); }));
  }
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));

  std::map<std::string, std::vector<std::string>> bodiesAt;
  for (const FakeBroker::Got& got : sink.got) bodiesAt[got.address].push_back(got.body);
  EXPECT_EQ(firstCopies(bodiesAt["s/steady"]), numbers(rounds * perRound));
  EXPECT_EQ(firstCopies(bodiesAt["s/flaky"]), numbers(rounds * perRound));
}

}  // namespace
}  // namespace topicbridge::test
