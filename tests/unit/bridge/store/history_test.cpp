// The history and the audit trail, on simulated time.

#include <fmt/format.h>

#include "tests/unit/simulation/simulated_loop.h"
#include "tests/unit/support/bus_fixture.h"

namespace topicbridge::test {
namespace {

using namespace std::chrono_literals;

class LoopWithWrongClock : public simulation::SimulatedLoop {
 public:
  explicit LoopWithWrongClock(const std::chrono::hours& ahead) : SimulatedLoop(1), ahead_(ahead) {}
  [[nodiscard]] WallTime wallTime() const override { return SimulatedLoop::wallTime() + ahead_; }

 private:
  const std::chrono::hours& ahead_;
};

class KeptHistory : public GatewayTest {
 protected:
  std::unique_ptr<Loop> makeLoop() override { return std::make_unique<LoopWithWrongClock>(clockAhead); }

  std::chrono::hours clockAhead{};

  // Each copy's outcome and the start of its body, in the order of the search.
  Bodies found(const Search::Query& query = {}) {
    Bodies copies;
    for (Search search = gateway().backlogs().search(query); !search.done();) {
      if (search.awaitsCommit()) commit();
      search.step([&](const Search::Found& copy) {
        Message message;
        decodeMessage(copy.item.message(), message);
        copies.push_back(fmt::format("{} {}", copyOutcomeNames.at(static_cast<size_t>(copy.outcome)),
                                     message.body.value_or("").substr(0, 8)));
        return true;
      });
    }
    return copies;
  }

  void commit() {
    bool stored = false;
    gateway().requestCommit();
    gateway().whenStored([&] { stored = true; });
    ASSERT_TRUE(runUntil([&] { return stored; }));
  }

  void pass(Clock::duration time) {
    for (const auto end = loop().now() + time; loop().now() < end;) loop().runOne(end - loop().now());
  }

  void deliver(const std::string& topic, const std::string& body) {
    const size_t before = brokers["b"].got.size();
    arrive("a", {{.address = topic, .body = body, .correlationId = body}});
    ASSERT_TRUE(runUntil([&] { return brokers["b"].got.size() > before && gateway().status().queued == 0; }));
  }
};

TEST_F(KeptHistory, EachRouteKeepsForItsOwnTimeAndThenFreesTheRoom) {
  start({"name: brief, from: a, to: b, topic: brief, keep: 1m",
         "name: long, from: a, to: b, topic: long, keep: 5m", "name: none, from: a, to: b, topic: none"});
  for (const char* name : {"brief", "long", "none"}) deliver(name, name);
  EXPECT_THAT(found(), ElementsAre("delivered brief", "delivered long"));
  pass(70s);
  EXPECT_THAT(found(), ElementsAre("delivered long"));
  EXPECT_GT(gateway().status().historyBytes, 0);
  pass(5min);
  EXPECT_THAT(found(), IsEmpty());
  EXPECT_EQ(gateway().status().historyBytes, 0);
}

TEST_F(KeptHistory, ASlowStreamIsWholeAfterItsRowsAreMergedAndAfterACrash) {
  const std::vector<std::string> mappings{"name: m, from: a, to: b, topic: s, keep: 1h"};
  start(mappings);
  Bodies all;
  for (int number = 0; number < 450; ++number) {
    deliver("s", std::to_string(number));
    all.push_back(fmt::format("delivered {}", number));
  }
  pass(20s);
  EXPECT_EQ(found(), all);
  start(mappings);
  EXPECT_EQ(found(), all);
  EXPECT_THAT(found({.correlationId = "217"}), ElementsAre("delivered 217"));
  EXPECT_THAT(found({.correlationId = "450"}), IsEmpty());
  EXPECT_EQ(brokers["b"].got.size(), 450);
}

TEST_F(KeptHistory, AFastStreamExpiresInStepsThatTheStoreCanReuse) {
  start({"name: m, from: a, to: b, topic: s, keep: 1s"});
  const std::string body(mebibyte / 2, 'x');
  std::uint64_t largestStep = 0;
  for (const auto end = loop().now() + 4s; loop().now() < end;) {
    const std::uint64_t before = gateway().status().historyBytes;
    arrive("a", {{"s", body}, {"s", body}});
    brokers["b"].got.clear();
    largestStep = std::max(largestStep, before - std::min(before, gateway().status().historyBytes));
  }
  EXPECT_GT(largestStep, 0);
  EXPECT_LT(largestStep, 20 * mebibyte);
  pass(10s);
  EXPECT_LT(gateway().status().storeBytes, mebibyte);
}

TEST_F(KeptHistory, ABacklogBesideMergedHistoryIsStillDelivered) {
  brokers["c"].online = false;
  start({"name: m, from: a, to: b, topic: s, keep: 1m",
         "name: n, from: a, to: c, topic: s, selector: \"JMSCorrelationID LIKE '%0'\""});
  Bodies waiting;
  for (int number = 0; number < 100; ++number) {
    const std::string body = std::to_string(number);
    arrive("a", {{.address = "s", .body = body, .correlationId = body}});
    if (number % 10 == 0) waiting.push_back(body);
  }
  pass(20s);
  EXPECT_EQ(found({.route = "m"}).size(), 100);
  pass(2min);
  EXPECT_THAT(found({.route = "m"}), IsEmpty());
  brokers["c"].comeOnline();
  ASSERT_TRUE(runUntil([&] { return brokers["c"].got.size() == waiting.size(); }));
  EXPECT_EQ(brokers["c"].bodies(), waiting);
}

TEST_F(KeptHistory, AClockThatWasWrongForAMomentNeitherStopsExpiryNorHidesWhatItErased) {
  start({"name: m, from: a, to: b, topic: s, keep: 5m"});
  pass(5s);
  const std::int64_t erasedAt = loop().wallClockMs();
  deliver("s", "erased");
  clockAhead = 9000h;
  deliver("s", "ahead");
  pass(10s);
  clockAhead = 0h;
  deliver("s", "after");
  clockAhead = -9000h;
  pass(10s);
  clockAhead = 0h;
  pass(10s);
  EXPECT_THAT(found(), ElementsAre("delivered ahead", "delivered after"));
  EXPECT_GT(gateway().status().routes.front().historySince, erasedAt);
  const std::uint64_t bytes = gateway().status().historyBytes;
  pass(6min);
  EXPECT_LT(gateway().status().historyBytes, bytes);
}

TEST_F(KeptHistory, TakingKeepAwayErasesTheHistory) {
  start({"name: m, from: a, to: b, topic: s, keep: 1h"});
  deliver("s", "private");
  commit();
  start({"name: m, from: a, to: b, topic: s"});
  pass(5s);
  EXPECT_EQ(gateway().status().historyBytes, 0);
  start({"name: m, from: a, to: b, topic: s, keep: 1h"});
  EXPECT_THAT(found(), IsEmpty());
}

class AuditedGateway : public KeptHistory {
 protected:
  std::vector<AuditTrail::Entry> entries() {
    std::vector<AuditTrail::Entry> all;
    for (auto cursor = gateway().audit().newest(); auto entry = gateway().audit().previous(cursor);)
      all.push_back(*entry);
    return all;
  }
};

TEST_F(AuditedGateway, AFloodOfRefusalsIsCountedAndPushesNoChangeOut) {
  start({});
  gateway().audit().add({{"ann", "here"}, "pause", "m"});
  for (int attempt = 0; attempt < 150; ++attempt)
    gateway().audit().add({{"bob", "there"}, "purge", "m", "no", true});
  pass(62s);
  const auto all = entries();
  ASSERT_EQ(all.size(), AuditTrail::maxRefusalsPerMinute + 2);
  EXPECT_THAT(all.front().detail, HasSubstr("50 further refusals"));
  EXPECT_EQ(all.back().action, "pause");
}

TEST_F(AuditedGateway, TheOldestChangesGiveWayAndTheRestOutlastACrash) {
  start({});
  constexpr size_t fitting = AuditTrail::maxChangeBytes / AuditTrail::maxDetailBytes;
  for (size_t number = 0; number <= fitting + 50; ++number)
    gateway().audit().add(
        {{"ann", "here"}, "reload", std::to_string(number), "\n" + std::string(mebibyte, 'x')});
  commit();
  start({});
  const auto all = entries();
  EXPECT_NEAR(static_cast<double>(all.size()), fitting - 1, 1);
  EXPECT_EQ(all.front().target, std::to_string(fitting + 50));
}

TEST(StoreForecasts, FollowTheLastMinuteAndSayNothingWhileNoBacklogGrows) {
  StoreForecast forecast;
  const Clock::time_point start;
  for (std::uint64_t second = 0; second <= 100; ++second)
    forecast.sample(start + second * 1s, 10 * second, second);
  EXPECT_EQ(forecast.secondsUntil(2000), 100);
  for (std::uint64_t second = 101; second <= 170; ++second)
    forecast.sample(start + second * 1s, 10 * second, 100);
  EXPECT_EQ(forecast.secondsUntil(2000), std::nullopt);
}

}  // namespace
}  // namespace topicbridge::test
