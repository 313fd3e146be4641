// What becomes of messages that a target refuses.

#include <fmt/format.h>

#include "bridge/adapter/refusal_rule.h"
#include "bridge/egress/parked_queues.h"
#include "tests/unit/support/configs.h"
#include "tests/unit/support/fake_gateway.h"

namespace topicbridge::test {
namespace {

class Refusals : public GatewayTest {
 protected:
  static constexpr const char* everything = "name: m, from: a, to: b, topic: 's/#'";

  // Link b refuses the topics under s/shut for as long as `cause` is set.
  void SetUp() override {
    brokers["b"].judge = [this](const Message& message) {
      return cause && message.address.starts_with("s/shut") ? refused(*cause, "the broker's words")
                                                            : Outcome{Outcome::Kind::confirmed};
    };
  }
  LinkStatus target() { return gateway().status().links.at(1); }
  bool drains() {
    return runUntil([&] { return gateway().status().queued == 0; });
  }
  // One message for each address that can be parked.
  void parkMostAddresses(std::optional<std::int64_t> expiresAt = std::nullopt) {
    Arena arena;
    std::vector<Message> messages;
    messages.reserve(ParkedQueues::maxAddresses);
    for (size_t at = 0; at < ParkedQueues::maxAddresses; ++at) {
      messages.push_back(
          {.address = arena.keep("s/shut/" + std::to_string(at)), .body = "early", .expiresAt = expiresAt});
    }
    arrive("a", messages);
  }

  std::optional<RefusalCause> cause = RefusalCause::authority;
};

TEST_F(Refusals, ThatAreNoFaultOfTheMessageMakeItWaitInOrderAndShowAtOnce) {
  start({everything});
  for (const RefusalCause one :
       {RefusalCause::authority, RefusalCause::quota, RefusalCause::load, RefusalCause::unstated}) {
    cause = one;
    brokers["b"].got.clear();
    arrive("a", {{"s/shut", "1"}, {"s/shut", "2"}, {"s/open", "passes"}});
    ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 2; }));
    EXPECT_EQ(target().state, "degraded");
    EXPECT_THAT(target().error, testing::HasSubstr("the broker's words"));
    arrive("a", {{"s/shut", "3"}});
    cause.reset();
    ASSERT_TRUE(drains());
    EXPECT_THAT(brokers["b"].bodies(), testing::ElementsAre("passes", "1", "2", "3"));
    EXPECT_EQ(target().state, "up");
  }
  EXPECT_EQ(gateway().status().counters.deadLettered, 0);
}

TEST_F(Refusals, ThatAreTheMessagesOwnFaultMakeADeadLetter) {
  start({everything});
  for (const RefusalCause one :
       {RefusalCause::tooLarge, RefusalCause::malformed, RefusalCause::invalidAddress}) {
    cause = one;
    arrive("a", {{"s/shut", "x"}});
    ASSERT_TRUE(drains());
  }
  EXPECT_EQ(gateway().status().counters.deadLettered, 3);
}

TEST_F(Refusals, KeepTheirOrderWhenTheMappingIsRenamedAndRenamedBack) {
  start({everything});
  for (const auto& [name, body] : {std::pair{"m", "1"}, {"n", "2"}, {"m", "3"}}) {
    gateway().reconfigure(configWith({fmt::format("name: {}, from: a, to: b, topic: 's/#'", name)}));
    arrive("a", {{"s/shut", body}, {"s/open", "passes"}});
  }
  ASSERT_TRUE(runUntil([&] { return brokers["b"].got.size() == 3; }));
  brokers["b"].got.clear();
  cause.reset();
  ASSERT_TRUE(drains());
  EXPECT_THAT(brokers["b"].bodies(), testing::ElementsAre("1", "2", "3"));
}

TEST_F(Refusals, LeaveAParkedPoisonMessageToBeFoundBesideAnotherParkedAddress) {
  start({everything});
  arrive("a", {{"s/shut/1", "poison"}, {"s/shut/2", "good"}, {"s/open", "passes"}});
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 2; }));
  stop();
  FakeBroker& broker = brokers["b"];
  broker.judge = [&](const Message& message) {
    if (message.body != "poison") return Outcome{Outcome::Kind::confirmed};
    loop().post([&] { broker.sinkObserver->down("it hung up"); });
    return Outcome{};
  };
  start({everything});
  ASSERT_TRUE(drains());
  EXPECT_THAT(broker.bodies(), testing::ElementsAre("passes", "good"));
  EXPECT_EQ(gateway().status().counters.deadLettered, 1);
}

TEST_F(Refusals, OfOneAddressKeepTheOrderOfEachRouteToIt) {
  start({everything, "name: n, from: c, to: b, topic: 's/#'"});
  arrive("a", {{"s/shut", "a1"}});
  ASSERT_TRUE(runUntil([&] { return target().state == "degraded"; }));
  FakeBroker& broker = brokers["b"];
  broker.answers = false;
  cause.reset();
  arrive("c", {{"s/shut", "c1"}});
  ASSERT_TRUE(runUntil([&] { return !broker.got.empty(); }));
  arrive("c", {{"s/shut", "c2"}});
  broker.answers = true;
  broker.answer();
  ASSERT_TRUE(drains());
  std::vector<std::string> bodies = broker.bodies();
  EXPECT_EQ(std::erase(bodies, "a1"), 1);
  EXPECT_THAT(bodies, testing::ElementsAre("c1", "c2"));
}

TEST_F(Refusals, OfMoreAddressesThanMayWaitAsideMakeTheLinkWait) {
  bool extraIsOpen = false;
  brokers["b"].judge = [&, others = brokers["b"].judge](const Message& message) {
    return message.address == "s/extra" && !extraIsOpen ? refused(RefusalCause::quota, "no room")
                                                        : others(message);
  };
  start({everything});
  parkMostAddresses();
  arrive("a", {{"s/extra", "1"}, {"s/extra", "2"}});
  ASSERT_TRUE(
      runUntil([&] { return target().error.find("waiting addresses is reached") != std::string::npos; }));
  extraIsOpen = true;
  ASSERT_TRUE(runUntil([&] { return brokers["b"].got.size() == 2; }));
  EXPECT_THAT(brokers["b"].bodies(), testing::ElementsAre("1", "2"));
  EXPECT_EQ(gateway().status().counters.deadLettered, 0);
}

TEST_F(Refusals, OfMessagesThatHaveExpiredSinceLeaveNoAddressStuck) {
  start({everything});
  parkMostAddresses(wallClockMs() + 4000);
  ASSERT_TRUE(drains());
  arrive("a", {{"s/shut/new", "1"}, {"s/shut/7", "2"}, {"s/open", "passes"}});
  ASSERT_TRUE(runUntil([&] { return gateway().status().counters.delivered == 1; }));
  cause.reset();
  ASSERT_TRUE(drains());
  EXPECT_THAT(brokers["b"].bodies(), testing::UnorderedElementsAre("passes", "1", "2"));
}

}  // namespace
}  // namespace topicbridge::test
