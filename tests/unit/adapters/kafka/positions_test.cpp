#include "adapters/kafka/positions.h"

#include <gmock/gmock.h>

#include <regex>

#include "tests/unit/adapters/kafka/positions_of.h"
#include "tests/unit/support/seeded.h"

namespace topicbridge::test {
namespace {

constexpr size_t kafkaLink = 4;

using kafka::Positions;
using testing::HasSubstr;

const kafka::Partition partition{"t", 0};

TEST(KafkaInterest, CoversThePatternAndAgreesWithItsExpression) {
  const Naming naming = configWith({}).links[kafkaLink].capabilities.naming;
  checkProperty([&] {
    RouteSubscription route;
    const Pattern pattern = mq(joined(pickWords({"a", "b", "v1.2", "+", "#"}, 1, 4)));
    route.pattern = pattern;
    const kafka::Interest interest(route, naming);
    const std::string topic = joined(pickWords({"a", "b", "v1.2", "ab"}, 1, 4));
    const std::string name = naming.spell(topic);
    const std::string subscription = interest.subscription();
    const bool subscribed = interest.isLiteral()
                                ? name == subscription
                                : std::regex_search(name, std::regex(subscription, std::regex::extended));
    RC_ASSERT(interest.matches(name) == subscribed);
    RC_ASSERT(subscribed || !pattern.matches(topic));
  });
}

class KafkaPositions : public testing::Test {
 protected:
  // Starts as a new process would, on what the last one stored.
  Positions& start(const std::vector<std::string>& mappings, const Positions::Log& log) {
    if (positions_) {
      for (const auto& [key, value] : positions_->takeChanges()) state_[key] = value.value_or("");
    }
    Positions& positions = positions_.emplace(positionsOf(mappings, state_));
    warning = positions.start(partition, log).value_or("");
    positions.finishStarting();
    return positions;
  }

  const std::string reader = "name: m, from: k, to: a, topic: t";
  std::string warning;

 private:
  std::optional<Positions> positions_;
  Positions::State state_;
};

TEST_F(KafkaPositions, OnlyAnOffsetBelowWhatTheGroupHasConfirmedIsAReset) {
  Positions& first = start({reader}, {0, 10});
  EXPECT_TRUE(first.noteCommitted(partition, 10));
  Positions& second = start({reader}, {0, 10, 3});
  EXPECT_EQ(second.noticeReset(partition, 10), std::nullopt);
  EXPECT_EQ(second.noticeReset(partition, -1), std::nullopt);
  EXPECT_THAT(second.noticeReset(partition, 3).value_or(""), HasSubstr("reset to 3"));
}

TEST_F(KafkaPositions, TheStoreIsTheTruthUnlessAnotherMemberHasReadOn) {
  EXPECT_TRUE(start({reader}, {0, 10}).claim(partition, {10}).isNew);
  Positions& restarted = start({reader}, {0, 50, 5});
  EXPECT_EQ(restarted.resumeAt(partition, 5), 11);
  EXPECT_FALSE(restarted.claim(partition, {10}).isNew);
  EXPECT_EQ(restarted.resumeAt(partition, 30), 30);
}

TEST_F(KafkaPositions, ARenamedMappingGoesOnAndAReplacedOneStartsAfresh) {
  start({reader}, {0, 10});
  EXPECT_EQ(start({"name: renamed, from: k, to: a, topic: t"}, {0, 20, 10}).resumeAt(partition, 10), 10);
  EXPECT_EQ(start({"name: other, from: k, to: b, topic: t"}, {0, 30, 10}).resumeAt(partition, 10), 30);
  EXPECT_EQ(
      start({"name: all, from: k, to: c, topic: t, start: earliest"}, {0, 30, 10}).resumeAt(partition, 10),
      std::nullopt);
}

TEST_F(KafkaPositions, AGroupThatIsOlderThanTheStoreGoesOnFromItsOffset) {
  EXPECT_EQ(start({reader}, {0, 10, 4}).resumeAt(partition, 4), 4);
}

TEST_F(KafkaPositions, APositionOutsideTheLogIsRepairedAndSaid) {
  start({reader}, {0, 10});
  EXPECT_EQ(start({reader}, {25, 40, 10}).resumeAt(partition, 10), 25);
  EXPECT_THAT(warning, HasSubstr("deleted 15 records"));
  EXPECT_EQ(start({reader}, {0, 3, 25}).resumeAt(partition, 25), 0);
  EXPECT_THAT(warning, HasSubstr("read again from its start"));
}

TEST_F(KafkaPositions, TheGroupsOffsetFromBeforeARewindIsIgnoredAlsoAfterACrash) {
  start({reader}, {0, 500}).rewind(partition, 495, 500);
  Positions& restarted = start({reader}, {0, 505, 500});
  EXPECT_EQ(restarted.resumeAt(partition, 500), 495);
  restarted.noteCommitted(partition, 495);
  EXPECT_EQ(restarted.resumeAt(partition, 499), 499);
}

}  // namespace
}  // namespace topicbridge::test
