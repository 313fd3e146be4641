// One link's or one source's trouble uses up neither the memory nor the store of the others.

#include "bridge/adapter/refusal_rule.h"
#include "tests/support/folder_size.h"
#include "tests/unit/support/bus_fixture.h"

namespace topicbridge::test {
namespace {

using SharedMemory = GatewayTest;

TEST_F(SharedMemory, LinksThatCopyALargeBodyTakeTurns) {
  for (const char* link : {"b", "c"}) {
    brokers[link].bodyCopies = 3;
    brokers[link].answers = false;
  }
  start({"name: m, from: a, to: b, topic: s", "name: n, from: a, to: c, topic: s"});
  arriveNumbered("a", "s", 1, 20 * mebibyte);
  ASSERT_TRUE(runUntil([&] { return brokers["b"].got.size() == 1; }));
  EXPECT_TRUE(brokers["c"].got.empty());
  brokers["b"].answer();
  EXPECT_TRUE(runUntil([&] { return brokers["c"].got.size() == 1; }));
}

TEST_F(SharedMemory, AStalledLinkStopsNeitherTheSmallNorTheLargeMessagesOfAnother) {
  brokers["b"].bodyCopies = 4;
  brokers["b"].answers = false;
  start({"name: m, from: a, to: b, topic: stalled", "name: n, from: a, to: c, topic: healthy"});
  arriveNumbered("a", "stalled", 2, 20 * mebibyte);
  arriveNumbered("a", "healthy", 1000);
  ASSERT_TRUE(runUntil([&] { return brokers["c"].got.size() == 1000; }));
  arriveNumbered("a", "healthy", 2, 20 * mebibyte);
  EXPECT_TRUE(runUntil([&] { return brokers["c"].got.size() == 1002; }));
  EXPECT_EQ(brokers["b"].got.size(), 1);
}

TEST(MemoryBudgets, BoundStalledLinksTogetherAndLeaveEachNewOneALittle) {
  Loop loop;
  MemoryBudget budget(loop);
  std::deque<MemoryBudget::Account> links;
  std::deque<MemoryBudget::Charge> batches;
  constexpr size_t batchBytes = 64 * kibibyte;
  const Row row;
  for (int link = 0; link < 100; ++link) {
    MemoryBudget::Account& account = links.emplace_back(budget, [] {});
    EXPECT_TRUE(account.hasRoom());
    while (account.hasRoom()) batches.emplace_back(account).add(row, batchBytes);
  }
  EXPECT_LT(batches.size() * batchBytes, 80 * mebibyte);
}

class FillingStore : public BusTest {
 protected:
  static constexpr const char* limit = "max_store: 16MiB";
  static constexpr const char* healthy = "name: healthy, from: c, to: k, topic: h";

  bool isHeld(const char* link) { return brokers[link].inlet->held(); }
  // Link a sends until it is held, as a source does.
  void fill(size_t bodyBytes = 50'000) {
    for (size_t sent = 0; sent < 32 * mebibyte && !isHeld("a"); sent += bodyBytes)
      arriveNumbered("a", "s", 1, bodyBytes);
    ASSERT_TRUE(isHeld("a"));
  }
  // More than the store holds passes through the healthy route.
  void expectOthersGoOn() {
    for (size_t sent = 1; sent <= 200; ++sent) {
      ASSERT_FALSE(isHeld("c")) << sent;
      arriveNumbered("c", "h", 1, 100'000);
      ASSERT_TRUE(runUntil([&] { return brokers["k"].got.size() == sent; }));
    }
    EXPECT_TRUE(isHeld("a"));
    EXPECT_LE(bytesIn(storeFile().parent_path()), 16 * mebibyte);
  }
};

TEST_F(FillingStore, WarnsEarlyAndThenHoldsOnlyTheSourceOfTheBacklog) {
  brokers["b"].online = false;
  const std::vector<std::string> mappings{"name: dead, from: a, to: b, topic: s", healthy};
  start(mappings, limit);
  EXPECT_EQ(gateway().status().storeWarning, "");
  arriveNumbered("a", "s", 9, mebibyte);
  EXPECT_THAT(gateway().status().storeWarning, HasSubstr("mapping \"dead\""));
  EXPECT_FALSE(isHeld("a") || gateway().status().storeFull);
  fill();
  EXPECT_THAT(gateway().status().links.front().error, HasSubstr("mapping \"dead\""));
  start(mappings, limit);
  fill();
  expectOthersGoOn();

  brokers["b"].comeOnline();
  EXPECT_TRUE(runUntil([&] { return !isHeld("a") && gateway().status().storeWarning.empty(); }));
}

TEST_F(FillingStore, HoldsASourceOfLargeMessagesBeforeOneMoreWouldStopEveryone) {
  brokers["b"].online = false;
  start({"name: dead, from: a, to: b, topic: s", healthy}, limit);
  fill(3 * mebibyte);
  expectOthersGoOn();
}

TEST_F(FillingStore, HoldsTheSourceOfABacklogFurtherOn) {
  brokers["old"].online = false;
  start({"name: first, from: a, to: b, topic: s", "name: dead, from: b, to: old, topic: s", healthy}, limit);
  fill();
  expectOthersGoOn();
}

TEST_F(FillingStore, HoldsTheSourceWhoseMessagesItsTargetRejects) {
  brokers["b"].judge = [](const Message&) { return refused(RefusalCause::malformed, "no"); };
  start({"name: bad, from: a, to: b, topic: s", healthy}, limit);
  fill();
  expectOthersGoOn();
}

TEST_F(FillingStore, RefusesOnlyThePublishersOfAQueueThatNobodyReads) {
  start({"name: in, from: a, to: bus, topic: s, to_address: UNREAD", healthy}, limit);
  mqsc("DEFINE QLOCAL(UNREAD)\nDEFINE QLOCAL(OTHER)");
  fill();
  EXPECT_EQ(put("UNREAD", {}), 2056);
  EXPECT_EQ(put("OTHER", {}), 0);
  expectOthersGoOn();
}

TEST_F(FillingStore, HoldsEverySourceAsTheLastResort) {
  brokers["b"].online = false;
  start({"name: dead, from: a, to: b, topic: s", healthy}, limit);
  arriveNumbered("a", "s", 1, (15 * mebibyte) + (100 * kibibyte));
  EXPECT_TRUE(isHeld("a") && isHeld("c"));
}

TEST_F(FillingStore, IsNotReadyWhileItIsFull) {
  start({"name: paused, from: a, to: b, topic: s"}, limit);
  ASSERT_TRUE(runUntil([&] { return gateway().ready(); }));
  gateway().pause("paused", true);
  fill();
  EXPECT_TRUE(gateway().status().storeFull);
  EXPECT_FALSE(gateway().status().ready);
  gateway().pause("paused", false);
  EXPECT_TRUE(runUntil([&] { return gateway().ready() && !gateway().status().storeFull; }));
}

}  // namespace
}  // namespace topicbridge::test
