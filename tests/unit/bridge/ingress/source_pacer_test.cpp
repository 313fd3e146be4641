#include "bridge/ingress/source_pacer.h"

#include "tests/unit/simulation/simulated_loop.h"
#include "tests/unit/support/fake_gateway.h"

namespace topicbridge::test {
namespace {

class PacedSource : public GatewayTest {
 protected:
  static constexpr size_t beyondLead = SourcePacer::maxLeadBytes + mebibyte;
  static constexpr Clock::duration none{};

  std::unique_ptr<Loop> makeLoop() override { return std::make_unique<simulation::SimulatedLoop>(1); }
  void SetUp() override { brokers["b"].answers = false; }

  // How long a message's acknowledgement waits once the message is synced. `then` runs at that moment.
  Clock::duration delayOf(const std::string& link, const Task& then = [] {}) {
    Inlet& inlet = *brokers.at(link).inlet;
    std::optional<Clock::time_point> safeAt;
    Clock::time_point storedAt;
    inlet.accept({"s", "one more"}, {});
    inlet.whenStored([&] {
      storedAt = loop().now();
      then();
    });
    inlet.whenSafe([&] { safeAt = loop().now(); });
    EXPECT_TRUE(runUntil([&] { return safeAt.has_value(); }));
    return safeAt.value_or(storedAt) - storedAt;
  }
};

TEST_F(PacedSource, WaitsOnlyWhileItIsFarAheadAndNeverForLong) {
  start({"name: m, from: k, to: b, topic: s"});
  arriveNumbered("k", "s", 1, mebibyte);
  EXPECT_EQ(delayOf("k"), none);
  arriveNumbered("k", "s", 1, beyondLead);
  EXPECT_EQ(delayOf("k"), SourcePacer::longestDelay);
}

TEST_F(PacedSource, GoesOnAsSoonAsItsTargetHasCaughtUp) {
  start({"name: m, from: k, to: b, topic: s"});
  arriveNumbered("k", "s", 1, beyondLead);
  constexpr std::chrono::milliseconds answerTime{5};
  Timer answering(loop());
  const auto delay = delayOf("k", [&] { answering.start(answerTime, [&] { brokers["b"].answer(); }); });
  EXPECT_GE(delay, answerTime);
  EXPECT_LT(delay, SourcePacer::longestDelay);
}

TEST_F(PacedSource, IsNotSlowedWhileOneOfItsTargetsKeepsUp) {
  start({"name: m, from: k, to: b, topic: s", "name: n, from: k, to: c, topic: s"});
  arriveNumbered("k", "s", 1, beyondLead);
  ASSERT_TRUE(runUntil([&] { return gateway().status().counters.delivered == 1; }));
  EXPECT_EQ(delayOf("k"), none);
}

TEST_F(PacedSource, IsNeverOneWhoseBrokerMayDropMessages) {
  start({"name: m, from: a, to: b, topic: s"});
  arriveNumbered("a", "s", 1, beyondLead);
  EXPECT_EQ(delayOf("a"), none);
}

}  // namespace
}  // namespace topicbridge::test
