#include <fmt/format.h>

#include "tests/support/sample.h"
#include "tests/unit/simulation/simulated_loop.h"
#include "tests/unit/support/bus_fixture.h"
#include "tests/unit/support/configs.h"

namespace topicbridge::test {
namespace {

using namespace std::chrono_literals;

// Link b's broker works through its messages in order, at a fixed speed. All time is simulated.
class Fairness : public BusTest {
 protected:
  struct Handled {
    std::string address;
    Clock::time_point at;
  };

  void SetUp() override {
    FakeBroker& broker = brokers["b"];
    broker.answers = false;
    broker.judge = [this, &broker](const Message& message) {
      busyUntil_ = std::max(busyUntil_, loop().now() + (roundTrip / 2)) + perMessage;
      handled.push_back({std::string(message.address), busyUntil_});
      answerAt_.resize(broker.unanswered.size() + 1);
      answerAt_.back() = busyUntil_ + (roundTrip / 2);
      return Outcome{Outcome::Kind::confirmed};
    };
  }
  std::unique_ptr<Loop> makeLoop() override {
    answerAt_.clear();
    auto made = std::make_unique<simulation::SimulatedLoop>(1);
    answerEachMillisecond(*made);
    return made;
  }

  void pass(Clock::duration time) {
    const Clock::time_point until = loop().now() + time;
    ASSERT_TRUE(runUntil([&] { return loop().now() >= until; }));
  }
  void awaitHandled(size_t count) {
    ASSERT_TRUE(runUntil([&] { return handled.size() >= count; }));
  }
  // Sends some single messages on the topic "alarm", and gives the longest that one took once it was stored.
  Clock::duration longestAlarm() {
    Clock::duration longest{};
    for (size_t count = 0; count < 8; ++count) {
      const size_t before = handled.size();
      arrive("a", {{"alarm", "alarm"}});
      const Clock::time_point stored = loop().now();
      const auto find = [&] {
        return std::ranges::find(handled.begin() + static_cast<long>(before), handled.end(), "alarm",
                                 &Handled::address);
      };
      EXPECT_TRUE(runUntil([&] { return find() != handled.end(); }));
      longest = std::max(longest, find()->at - stored);
      pass(37ms);
    }
    return longest;
  }
  [[nodiscard]] double secondsFromFirstToLast() const {
    return std::chrono::duration<double>(handled.back().at - handled.front().at).count();
  }

  const std::string alarms = "name: alarms, from: a, to: b, topic: alarm";
  const std::string bulk = "name: bulk, from: a, to: b, topic: x/#";
  Clock::duration perMessage = 100us;
  Clock::duration roundTrip = 2ms;
  std::vector<Handled> handled;

 private:
  void answerEachMillisecond(simulation::SimulatedLoop& simulated) {
    std::vector<Task>& unanswered = brokers["b"].unanswered;
    answerAt_.resize(unanswered.size());  // A batch for a refused address is answered at once.
    while (!unanswered.empty() && answerAt_.front() <= simulated.now()) {
      const Task answer = unanswered.front();
      unanswered.erase(unanswered.begin());
      answerAt_.pop_front();
      answer();
    }
    simulated.after(1ms, [this, &simulated] { answerEachMillisecond(simulated); });
  }

  Clock::time_point busyUntil_;
  std::deque<Clock::time_point> answerAt_;
};

TEST_F(Fairness, ABacklogOf30000DelaysAnotherRouteByUnder100Ms) {
  brokers["b"].online = false;
  start({bulk, alarms});
  arriveNumbered("a", "x/1", 30'000);
  brokers["b"].comeOnline();
  EXPECT_LT(longestAlarm(), 100ms);
  EXPECT_LT(handled.size(), 20'000);
  awaitHandled(30'008);
  EXPECT_LT(secondsFromFirstToLast(), 3.1);
  Bodies bodies = brokers["b"].bodies();
  std::erase(bodies, "alarm");
  EXPECT_TRUE(bodies == numbers(30'000));
}

TEST_F(Fairness, NorDoManyBacklogsOnASlowBroker) {
  perMessage = 5ms;
  std::vector<std::string> mappings{alarms};
  for (size_t at = 0; at < 20; ++at)
    mappings.push_back(fmt::format("name: m{0}, from: a, to: b, topic: x/{0}", at));
  start(mappings);
  for (size_t at = 0; at < 20; ++at) arriveNumbered("a", fmt::format("x/{}", at), 50 + (10 * at));
  EXPECT_LT(longestAlarm(), 100ms);
}

TEST_F(Fairness, TakingTurnsKeepsADistantBrokerBusy) {
  roundTrip = 200ms;
  perMessage = 1ms;
  start({bulk, alarms});
  arriveNumbered("a", "x/1", 6000);
  awaitHandled(6000);
  EXPECT_LT(secondsFromFirstToLast(), 7.2);
}

TEST_F(Fairness, ARateSpreadsABacklogEvenlyAndDelaysNoOtherRoute) {
  start({bulk + ", max_rate: 200/s", alarms});
  arriveNumbered("a", "x/1", 600);
  EXPECT_LT(longestAlarm(), 20ms);
  EXPECT_EQ(gateway().status().routes.at(0).note, "limited to 200/s");
  awaitHandled(608);
  std::erase_if(handled, [](const Handled& one) { return one.address == "alarm"; });
  EXPECT_NEAR(secondsFromFirstToLast(), 3, 0.05);
  for (size_t at = 27; at < handled.size(); ++at)
    ASSERT_GE(handled[at].at - handled[at - 27].at, 100ms) << at;
}

TEST_F(Fairness, ARateInBytesCountsBodies) {
  start({bulk + ", max_rate: 10kB/s"});
  arriveNumbered("a", "x/1", 10, 999);
  awaitHandled(10);
  EXPECT_NEAR(secondsFromFirstToLast(), 0.9, 0.03);
}

TEST_F(Fairness, ANewRateAppliesToTheBacklogAtOnce) {
  start({bulk + ", max_rate: 1/h"});
  arriveNumbered("a", "x/1", 5);
  pass(2s);
  EXPECT_EQ(handled.size(), 1);
  gateway().reconfigure(configWith({bulk}));
  pass(100ms);
  EXPECT_EQ(handled.size(), 5);
}

TEST_F(Fairness, ARemovedMappingKeepsItsRateAcrossARestart) {
  brokers["b"].online = false;
  start({bulk + ", max_rate: 10/s"});
  arriveNumbered("a", "x/1", 11);
  brokers["b"].online = true;
  start({alarms});
  awaitHandled(11);
  EXPECT_NEAR(secondsFromFirstToLast(), 1, 0.05);
}

TEST_F(Fairness, ATopicKeepsItsOrderWhenItMovesToAnotherMappingUnderABacklog) {
  brokers["b"].online = false;
  start({bulk + ", max_rate: 100/s"});
  arriveNumbered("a", "x/1", 50);
  const std::vector<std::string> edited{"name: bulk, from: a, to: b, topic: y, max_rate: 100/s",
                                        "name: new, from: a, to: b, topic: x/1"};
  start(edited);
  arrive("a", {{"x/1", "50"}});
  brokers["b"].online = true;
  start(edited);
  awaitHandled(51);
  EXPECT_EQ(brokers["b"].bodies(), numbers(51));

  pass(2s);
  arriveNumbered("a", "y", 50);
  arrive("a", {{"x/1", "passes"}});
  pass(50ms);
  EXPECT_THAT(brokers["b"].bodies(), testing::Contains("passes"));
}

TEST_F(Fairness, OverlappingAndKeyedMappingsKeepOneOrder) {
  start({bulk + ", selector: 'slow IS NOT NULL', max_rate: 100/s", "name: rest, from: a, to: b, topic: x/1",
         "name: birth, from: c, to: b, topic: birth, key: node, max_rate: 100/s",
         "name: data, from: c, to: b, topic: data, key: node"});
  const Bodies bodies = numbers(40);
  for (const std::string link : {"a", "c"}) {
    std::vector<Message> messages;
    for (const std::string& body : bodies) {
      const bool isSlow = messages.size() % 10 < 8;
      const char* const keyed = isSlow ? "birth" : "data";
      messages.push_back({link == "a" ? "x/1" : keyed, body, {{isSlow ? "slow" : "fast", ""}}});
    }
    handled.clear();
    brokers["b"].got.clear();
    arrive(link, messages);
    awaitHandled(40);
    EXPECT_EQ(brokers["b"].bodies(), bodies) << link;
  }
}

TEST_F(Fairness, ARateHoldsForAnAddressThatWasParked) {
  brokers["k"].judge = [](const Message&) { return Outcome{Outcome::Kind::unavailable, "missing"}; };
  start({"name: m, from: a, to: k, topic: x, max_rate: 50/s"});
  arriveNumbered("a", "x", 100);
  pass(3s);
  brokers["k"].judge = nullptr;
  ASSERT_TRUE(runUntil([&] { return !brokers["k"].got.empty(); }));
  pass(1s);
  EXPECT_NEAR(static_cast<double>(brokers["k"].got.size()), 50, 4);
}

TEST_F(Fairness, AtARecoveredAddressOneRoutesRateDelaysNoOther) {
  brokers["k"].judge = [](const Message&) { return Outcome{Outcome::Kind::unavailable, "missing"}; };
  start({"name: m, from: a, to: k, topic: x, to_address: t, max_rate: 10/s",
         "name: n, from: a, to: k, topic: y, to_address: t"});
  arriveNumbered("a", "x", 100);
  pass(3s);
  brokers["k"].judge = nullptr;
  ASSERT_TRUE(runUntil([&] { return !brokers["k"].got.empty(); }));
  arrive("a", {{"y", "other"}});
  pass(50ms);
  EXPECT_THAT(brokers["k"].bodies(), testing::Contains("other"));
}

TEST_F(Fairness, RecoveredAddressesDelayNoOtherRoute) {
  const auto confirm = brokers["b"].judge;
  bool refuses = true;
  brokers["b"].judge = [&](const Message& message) {
    const Outcome confirmed = confirm(message);
    return refuses ? Outcome{Outcome::Kind::unavailable, "denied"} : confirmed;
  };
  perMessage = 1ms;
  start({bulk, alarms});
  for (size_t at = 0; at < 6; ++at) arriveNumbered("a", fmt::format("x/{}", at), 4000);
  pass(2s);
  refuses = false;
  pass(15s);
  EXPECT_LT(longestAlarm(), 100ms);
  EXPECT_GT(gateway().status().queued, 1000);
  stop();
}

TEST_F(Fairness, ARouteGoesOnOnceTheCopyBeforeItHasExpired) {
  start({bulk + ", selector: 'slow IS NOT NULL', max_rate: 1/h", "name: rest, from: a, to: b, topic: x/1"});
  const Message slow{.address = "x/1",
                     .body = "slow",
                     .properties = {{"slow", ""}},
                     .expiresAt = loop().wallClockMs() + 2000};
  arrive("a", {slow, slow, {"x/1", "rest"}});
  pass(5s);
  EXPECT_THAT(brokers["b"].bodies(), ElementsAre("slow", "rest"));
}

TEST_F(Fairness, ARateIntoTheBusDelaysOnlyItsOwnTopics) {
  start({"name: slow, from: a, to: bus, topic: x, selector: 'fast IS NULL', max_rate: 50/s",
         "name: rest, from: a, to: bus, topic: x", "name: other, from: a, to: bus, topic: y"});
  mqsc(
      "DEFINE QLOCAL(X)\nDEFINE SUB(X) TOPICSTR('x') DEST(X)\nDEFINE QLOCAL(Y)\nDEFINE SUB(Y) TOPICSTR('y') "
      "DEST(Y)");
  arriveNumbered("a", "x", 99);
  arrive("a", {{"x", "99", {{"fast", ""}}}, {"y", "other"}});
  EXPECT_EQ(depthOf("Y"), 1);
  pass(1s);
  EXPECT_NEAR(static_cast<double>(depthOf("X")), 52, 4);
  pass(1100ms);
  EXPECT_EQ(browse("X"), numbers(100));
}

}  // namespace
TEST_F(Fairness, ALinkThatSendsExactlyOnceAlwaysHasRoomForALargeTransaction) {
  brokers["k"].answers = false;
  start({"name: once, from: a, to: k, topic: x, delivery: exactly-once, from_gateway: true",
         "name: other, from: a, to: k, topic: y"});
  arriveNumbered("a", "x", 2000);
  pass(1s);
  EXPECT_EQ(brokers["k"].got.size(), 256);
}

}  // namespace topicbridge::test
