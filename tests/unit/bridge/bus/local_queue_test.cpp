#include <fmt/format.h>

#include <random>

#include "tests/support/sample.h"
#include "tests/unit/support/bus_fixture.h"

namespace topicbridge::test {
namespace {

using namespace std::chrono_literals;

class LocalQueueTest : public BusTest {
 protected:
  void fill(const std::string& queue, size_t count, const Message& model = {}) {
    BusProducer producer = gateway().producer("", BusProducer::To::queue, queue);
    for (const std::string& body : numbers(count)) {
      Message message = model;
      message.body = body;
      producer.send(message);
    }
    sync();
  }
  // Counts the rows and index entries in the store. The gateway must have stopped.
  size_t leftInStore() {
    const DataFolder folder(storeFile().parent_path());
    Database database(folder, UINT64_MAX);
    size_t count = 0;
    for (const char* prefix : {"row/", "order/", "correlation/", "expiry/"})
      count += database.reader().scan(prefix, "", SIZE_MAX).size();
    return count;
  }
};

TEST_F(LocalQueueTest, GivesMessagesByPriorityOrInOrderOfArrival) {
  mqsc("DEFINE QLOCAL(Q) DEFPRTY(4)");
  put("Q", {.body = "low", .priority = 0});
  put("Q", {.body = "usual"});
  put("Q", {.body = "high", .priority = 9});
  put("Q", {.body = "usual too", .priority = 4});
  EXPECT_THAT(browse("Q"), ElementsAre("high", "usual", "usual too", "low"));
  mqsc("ALTER QLOCAL(Q) MSGDLVSQ(FIFO)");
  EXPECT_THAT(browse("Q"), ElementsAre("low", "usual", "high", "usual too"));
}

TEST_F(LocalQueueTest, RefusesWithMqsReasons) {
  mqsc(R"(DEFINE QLOCAL(Q) MAXDEPTH(1) MAXMSGL(3)
          DEFINE QLOCAL(SHUT) PUT(DISABLED) GET(DISABLED)
          DEFINE QALIAS(TO.SHUT) TARGET(SHUT)
          DEFINE QALIAS(TO.NONE) TARGET(NONE)
          DEFINE QALIAS(TO.ALIAS) TARGET(TO.SHUT)
          DEFINE QALIAS(TO.Q) TARGQ(Q))");
  EXPECT_EQ(put("Q", {.body = "four"}), 2030);
  EXPECT_EQ(put("TO.Q", {.body = "one"}), 0);
  EXPECT_EQ(put("Q", {.body = "two"}), 2053);
  EXPECT_EQ(put("q", {}), 2085);
  EXPECT_EQ(put("TO.SHUT", {}), 2051);
  EXPECT_EQ(put("TO.NONE", {}), 2082);
  EXPECT_EQ(put("TO.ALIAS", {}), 2001);
  EXPECT_EQ(reasonOf([&] { browse("TO.SHUT"); }), 2016);
  EXPECT_THAT(browse("TO.Q"), ElementsAre("one"));
  EXPECT_THAT(tryMqsc("DELETE QLOCAL(Q)"), HasSubstr("2055"));
  const auto got = get({"", "Q"});
  EXPECT_THAT(tryMqsc("CLEAR QLOCAL(Q)"), HasSubstr("2042"));
  commit(got);
  EXPECT_EQ(reasonOf([&] { commit(got); }), 2003);
}

TEST_F(LocalQueueTest, WhatIsNotCommittedComesBackAfterACrash) {
  mqsc("DEFINE QLOCAL(Q)");
  fill("Q", 3);
  const auto first = get({"", "Q"});
  const auto second = get({"", "Q"});
  EXPECT_THAT(browse("Q"), ElementsAre("2"));
  commit(second);
  start({});
  EXPECT_THAT(browse("Q"), ElementsAre("0", "2"));
  EXPECT_THAT(bodiesOf(first.messages), ElementsAre("0"));
}

TEST_F(LocalQueueTest, APoisonMessageMovesAsideAtBothreshAcrossCrashes) {
  mqsc("DEFINE QLOCAL(Q) BOTHRESH(3) BOQNAME(ASIDE)\nDEFINE QLOCAL(ASIDE) MAXDEPTH(1)");
  fill("Q", 2, {.correlationId = "c"});
  for (unsigned delivery = 0; delivery < 6; ++delivery) {
    const auto got = get({"", "Q", "c"});
    ASSERT_THAT(bodiesOf(got.messages), ElementsAre(delivery < 3 ? "0" : "1"));
    EXPECT_EQ(got.messages.front().slot.backouts, delivery % 3);
    backOut(got);
    start({});
  }
  EXPECT_THAT(browse("Q"), IsEmpty());
  EXPECT_THAT(browse("ASIDE"), ElementsAre("0"));
  EXPECT_THAT(reasons(), ElementsAre(testing::AllOf(HasSubstr("BOTHRESH"), HasSubstr("2053"))));
}

TEST_F(LocalQueueTest, ThoseWhoWaitTakeTurnsAndALapsedLeaseBacksOut) {
  mqsc("DEFINE QLOCAL(Q)");
  std::vector<std::string> served;
  const auto wait = [&](const std::string& name, const Consumers::Query& query, Clock::duration lease) {
    bus().consumers.get(query, 1h, lease, [&served, name](const Consumers::Got& got) {
      served.push_back(got.refusal ? name + " refused"
                                   : fmt::format("{} {} {}", name, bodiesOf(got.messages).at(0),
                                                 got.messages.at(0).slot.backouts));
    });
  };
  wait("picky", {"", "Q", "other"}, 1h);
  wait("first", {"", "Q"}, 1ms);
  wait("second", {"", "Q"}, 1h);
  wait("third", {"", "Q"}, 1h);
  fill("Q", 2);
  ASSERT_TRUE(runUntil([&] { return served.size() == 3; }));
  mqsc("ALTER QLOCAL(Q) GET(DISABLED)");
  EXPECT_THAT(served, ElementsAre("first 0 0", "second 1 0", "third 0 1", "picky refused"));
}

TEST_F(LocalQueueTest, WaitersAndUncommittedMessagesHaveLimits) {
  mqsc("DEFINE QLOCAL(Q) MAXDEPTH(20000)\nDEFINE QLOCAL(EMPTY)");
  std::vector<Reason> refusals;
  for (size_t count = 0; count <= Consumers::maxWaiting; ++count)
    bus().consumers.get({"", "EMPTY"}, 1h, 1h,
                        [&](const Consumers::Got& got) { refusals.push_back(got.refusal->reason()); });
  EXPECT_THAT(refusals, ElementsAre(Reason::tooManyConnections));
  fill("Q", Consumers::maxUncommitted + 1);
  for (size_t held = 0; held < Consumers::maxUncommitted; held += Consumers::maxBatch)
    ASSERT_EQ(get({"", "Q", {}, Consumers::maxBatch}).messages.size(), Consumers::maxBatch);
  EXPECT_EQ(get({"", "Q"}).refusal->reason(), Reason::syncpointLimit);
}

TEST_F(LocalQueueTest, ExpiredMessagesGoWithoutAGetButNotFromUnderAConsumer) {
  mqsc("DEFINE QLOCAL(Q) MAXDEPTH(20000)");
  put("Q", {.body = "held", .expiresAt = wallClockMs() + 2000});
  const auto held = get({"", "Q"});
  put("Q", {.body = "lasting", .expiresAt = wallClockMs() + 3'600'000});
  fill("Q", 6000, {.expiresAt = wallClockMs() + 2000});
  ASSERT_TRUE(runUntil([&] { return depthOf("Q") == 2; }));
  EXPECT_EQ(dropped(Drop::expired), 6000);
  commit(held);
  put("Q", {.body = "late", .expiresAt = wallClockMs()});
  EXPECT_THAT(browse("Q"), ElementsAre("lasting"));
}

TEST_F(LocalQueueTest, ClearingIsInstantAndItsSweepSurvivesACrash) {
  mqsc("DEFINE QLOCAL(Q) MAXDEPTH(50000)");
  fill("Q", 30'000, {.correlationId = "c", .expiresAt = wallClockMs() + 3'600'000});
  mqsc("CLEAR QLOCAL(Q)");
  EXPECT_EQ(dropped(Drop::purged), 30'000);
  put("Q", {.body = "after", .correlationId = "c"});
  start({});
  const auto got = get({"", "Q", "c", 10});
  EXPECT_THAT(bodiesOf(got.messages), ElementsAre("after"));
  commit(got);
  ASSERT_TRUE(runUntil([&] { return gateway().status().storeBytes < 100'000; }));
  for (int commits = 0; commits < 10; ++commits) mqsc("ALTER QLOCAL(Q) DESCR(again)");
  stop();
  EXPECT_EQ(leftInStore(), 0);
}

TEST_F(LocalQueueTest, AStragglerKeepsOnlyItselfOnDisk) {
  mqsc("DEFINE QLOCAL(Q)");
  const std::string filler(3000, 'x');
  BusProducer producer = gateway().producer("", BusProducer::To::queue, "Q");
  for (int number = 0; number < 4000; ++number) {
    Message message{.body = filler, .correlationId = number % 50 == 0 ? "stays" : "goes"};
    producer.send(message);
  }
  sync();
  while (depthOf("Q") > 80) commit(get({"", "Q", "goes", 1000}));
  ASSERT_TRUE(runUntil([&] { return gateway().status().storeBytes < 1'500'000; }));
  start({});
  EXPECT_EQ(browse("Q"), Bodies(80, filler));
}

// Two queues share every row with a route.
TEST_F(LocalQueueTest, AgreesWithAPlainListThroughRandomWorkAndCrashes) {
  struct Kept {
    std::string body;
    unsigned priority;
    std::string correlationId;
    unsigned backouts = 0;
  };
  const std::vector<std::string> mappings{"name: m, from: bus, to: b, topic: t"};
  start(mappings);
  mqsc(
      "DEFINE QL(P)\nDEFINE QL(F) MSGDLVSQ(FIFO)\nDEFINE SUB(P) TOPICSTR('t') DEST(P)\nDEFINE SUB(F) "
      "TOPICSTR('t') DEST(F)");
  std::map<std::string, std::vector<Kept>> model;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same work on every run.
  size_t published = 0;
  for (int step = 0; step < 400; ++step) {
    for (size_t count = random() % 6; count > 0; --count) {
      const Kept kept{std::to_string(published++), static_cast<unsigned>(random() % 3 * 4),
                      std::to_string(random() % 4)};
      Message message{.body = kept.body,
                      .correlationId = kept.correlationId,
                      .priority = static_cast<std::uint8_t>(kept.priority)};
      gateway().producer("", BusProducer::To::topic, "t").send(message);
      model["F"].push_back(kept);
      model["P"].insert(std::ranges::upper_bound(model["P"], kept.priority, std::greater(), &Kept::priority),
                        kept);
    }
    sync();
    Consumers::Query query{"", random() % 2 == 0 ? "P" : "F", {}, 1 + (random() % 12)};
    if (random() % 2 == 0) query.correlationId = std::to_string(random() % 4);
    const auto got = get(query);
    const bool commits = random() % 4 != 0;
    size_t at = 0;
    for (Kept& kept : model[query.queue]) {
      if (at == query.limit || query.correlationId.value_or(kept.correlationId) != kept.correlationId)
        continue;
      ASSERT_EQ(bodiesOf(got.messages).at(at), kept.body) << step;
      ASSERT_EQ(got.messages[at++].slot.backouts, kept.backouts++) << step;
      if (commits) kept.body.clear();
    }
    ASSERT_EQ(got.messages.size(), at) << step;
    std::erase_if(model[query.queue], [](const Kept& kept) { return kept.body.empty(); });
    if (at > 0) commits ? commit(got) : backOut(got);
    if (random() % 20 == 0) start(mappings);
  }
  for (const char* queue : {"P", "F"}) {
    EXPECT_EQ(depthOf(queue), model[queue].size());
    if (depthOf(queue) > 0) commit(get({"", queue, {}, 1000}));
  }
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_EQ(firstCopies(brokers["b"].bodies()), numbers(published));
  stop();
  EXPECT_EQ(leftInStore(), 0);
}

}  // namespace
}  // namespace topicbridge::test
