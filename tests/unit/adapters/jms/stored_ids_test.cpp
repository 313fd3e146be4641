#include "adapters/jms/stored_ids.h"

#include <gtest/gtest.h>

#include <numeric>

namespace topicbridge::test {
namespace {

using jms::StoredIds;

// An inlet that has only its state, which outlives each StoredIds as the store outlives a restart.
class JmsStoredIds : public testing::Test, public Inlet {
 public:
  void accept(const Message& /*message*/, Provenance /*provenance*/) override {}
  void acceptUnreadable(const Message& /*message*/, const std::string& /*reason*/) override {}
  void dropTooLarge(std::string_view /*address*/, size_t /*bytes*/) override {}
  [[nodiscard]] bool held() const override { return false; }
  void whenStored(Task stored) override { stored(); }
  void putState(const std::string& key, std::optional<std::string> value) override {
    if (value) {
      state_[key] = std::move(*value);
    } else {
      state_.erase(key);
    }
  }
  std::map<std::string, std::string> loadState() override { return state_; }

 private:
  std::map<std::string, std::string> state_;
};

TEST_F(JmsStoredIds, ALongDrainPushesOutNeitherATransactionInDoubtNorItsOwnStart) {
  constexpr std::uint64_t inDoubt = 0;
  constexpr std::uint64_t drained = StoredIds::maxRecords + 1;
  StoredIds ids(*this);
  ids.keep(ids.add({inDoubt}));
  for (std::uint64_t id = 1; id <= drained; ++id) ids.keepDrained(ids.add({id}));

  const StoredIds restarted(*this);
  for (std::uint64_t id = inDoubt; id <= drained; ++id)
    ASSERT_TRUE(ids.contains(id) && restarted.contains(id)) << id;
  EXPECT_EQ(loadState().size(), 4) << "drained transactions share records";
}

TEST_F(JmsStoredIds, OnlyTheOldestTransactionInDoubtMakesWayForAnother) {
  constexpr std::uint64_t drained = 5000;
  StoredIds before(*this);
  before.keepDrained(before.add({drained}));

  StoredIds ids(*this);
  for (std::uint64_t id = 0; id <= StoredIds::maxRecords; ++id) ids.keep(ids.add({id}));
  EXPECT_FALSE(ids.contains(0));
  EXPECT_TRUE(ids.contains(1));
  EXPECT_TRUE(ids.contains(drained));

  ids.clear();
  EXPECT_FALSE(ids.contains(drained));
  EXPECT_TRUE(loadState().empty());
}

TEST_F(JmsStoredIds, TheOldestDrainedMessagesMakeWayAtTheLimitEvenAfterARestart) {
  std::vector<std::uint64_t> transaction(500);
  const auto drain = [&](StoredIds& ids, std::uint64_t first) {
    std::iota(transaction.begin(), transaction.end(), first);
    ids.keepDrained(ids.add(transaction));
  };
  StoredIds before(*this);
  drain(before, 0);

  StoredIds ids(*this);
  for (std::uint64_t first = 500; first < StoredIds::drainedIdsKept; first += 500) drain(ids, first);
  EXPECT_TRUE(ids.contains(0));
  drain(ids, StoredIds::drainedIdsKept);
  EXPECT_FALSE(ids.contains(499));
  EXPECT_TRUE(ids.contains(500));
  EXPECT_EQ(loadState().size(), StoredIds::drainedIdsKept / 500);
}

}  // namespace
}  // namespace topicbridge::test
