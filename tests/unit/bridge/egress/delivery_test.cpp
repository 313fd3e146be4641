#include <random>

#include "bridge/egress/poison_detector.h"
#include "bridge/ingress/dedup_window.h"
#include "tests/unit/support/fake_gateway.h"

namespace topicbridge::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

// Plays a link and its broker for a PoisonDetector, on a clock of its own. Messages are numbered from 1.
struct FakeLink {
  // Whether the broker hangs up on that message now.
  using Rule = std::function<bool(Sequence)>;

  explicit FakeLink(Sequence count) {
    for (Sequence serial = 1; serial <= count; ++serial) queued.insert(serial);
  }

  void run(const Rule& hangsUp, Clock::duration most = 1h) {
    for (const Clock::time_point end = now + most; !queued.empty() && now < end; now += 5ms) {
      std::vector<Sequence> batch;
      for (auto at = queued.begin(); at != queued.end() && batch.size() < detector.limit(); ++at)
        batch.push_back(*at);
      if (const Sequence called = std::exchange(probe, 0); detector.hasTried(called)) batch = {called};
      send(batch, hangsUp);
    }
  }

  void send(const std::vector<Sequence>& batch, const Rule& hangsUp) {
    const bool alone = detector.isSearching() && batch.size() == 1;
    // The answers to those before it are lost with the connection.
    if (std::ranges::none_of(batch, hangsUp)) {
      for (const Sequence serial : batch) {
        detector.answered(serial, true);
        queued.erase(serial);
        delivered.push_back(serial);
      }
      detector.confirmed(batch.size());
      return;
    }
    const auto lone = alone ? std::optional<PoisonDetector::LoneMessage>(
                                  {batch[0], "t", 100, answerTime, batch[0] == deadLetter})
                            : std::nullopt;
    now += answerTime;
    if (detector.cutOff(++connection, batch.size(), batch.back(), lone, now)) {
      queued.erase(batch[0]);
      deadLettered.push_back(batch[0]);
    }
    if (detector.wantsProbe()) {
      const auto next =
          std::ranges::find_if(queued, [&](Sequence serial) { return !detector.hasTried(serial); });
      next == queued.end() ? detector.foundNoProbe() : detector.startProbe(probe = *next, "t", now);
    }
    backoff = detector.madeProgress() ? 50ms : std::min<Clock::duration>(2 * backoff, 5s);
    now += (detector.madeProgress() ? 10ms : backoff) + detector.idleTime();
  }

  [[nodiscard]] Clock::duration elapsed() const { return now.time_since_epoch(); }

  PoisonDetector detector;
  std::set<Sequence> queued;
  std::vector<Sequence> delivered;
  std::vector<Sequence> deadLettered;
  Sequence probe = 0;
  Sequence deadLetter = 0;
  size_t connection = 0;
  Clock::time_point now;
  Clock::duration answerTime = 5ms;
  Clock::duration backoff = 50ms;
};

TEST(PoisonSearch, DoesNotEndBecauseTheMessagesOfAnotherQueuePass) {
  PoisonDetector detector;
  constexpr Sequence parked = 7;
  for (const size_t connection : {1, 2}) {
    detector.cutOff(connection, 1, parked, std::nullopt, {});
    detector.cutOff(connection, 1, 100, std::nullopt, {});
  }
  const auto confirm = [&](Sequence serial) {
    detector.answered(serial, true);
    detector.confirmed(1);
  };
  for (Sequence serial = 100; serial < 110; ++serial) confirm(serial);
  EXPECT_EQ(detector.limit(), 1);
  confirm(parked);
  EXPECT_FALSE(detector.isSearching());
}

TEST(PoisonDetector, FindsEveryPoisonMessageSoonAndNoOther) {
  std::mt19937 random(8);  // NOLINT(cert-*)
  for (int round = 0; round < 40; ++round) {
    FakeLink link(2 + (random() % 5000));
    const Sequence first = 1 + (random() % (link.queued.size() - 1));
    std::set<Sequence> poison{first};
    while (random() % 2 == 0 && *poison.rbegin() + 1 < link.queued.size())
      poison.insert(*poison.rbegin() + 1);
    link.run([&](Sequence serial) { return poison.contains(serial); });
    EXPECT_EQ(link.deadLettered, std::vector(poison.begin(), poison.end())) << round;
    EXPECT_TRUE(link.queued.empty() && std::ranges::is_sorted(link.delivered)) << round;
    EXPECT_LT(link.elapsed(), 30s) << round;
  }
}

TEST(PoisonDetector, LosesADozenConnectionsAtMostWhereverThePoisonLies) {
  constexpr Sequence underWay = 16'384;
  for (const Sequence poison : {1, 2, 7, 100, 1025, 2036, 8178, 16'369, 16'383}) {
    FakeLink link(underWay);
    link.run([&](Sequence serial) { return serial == poison; });
    EXPECT_THAT(link.deadLettered, ElementsAre(poison));
    EXPECT_LE(link.connection, 12) << poison;
  }
}

TEST(PoisonDetector, BlamesALoneMessageButNotARunOfThem) {
  FakeLink link(1);
  link.run([](Sequence) { return true; });
  EXPECT_THAT(link.deadLettered, ElementsAre(1));
  EXPECT_LT(link.elapsed(), 30s);
  link.queued = {2};
  link.run([](Sequence) { return true; });
  EXPECT_THAT(link.deadLettered, ElementsAre(1));

  link.queued.insert(3);
  link.run([](Sequence serial) { return serial == 2; }, 30s);
  EXPECT_THAT(link.deadLettered, ElementsAre(1, 2)) << "a later message does not wait for long";
}

TEST(PoisonDetector, TheDeadLetterOfALoneMessageMayBeCondemnedToo) {
  FakeLink link(1);
  link.deadLetter = 2;
  for (const Sequence serial : {1, 2, 3}) {
    link.queued = {serial};
    link.run([](Sequence) { return true; });
  }
  EXPECT_THAT(link.deadLettered, ElementsAre(1, 2));
}

TEST(PoisonDetector, ABrokerThatHangsUpOnEverythingCondemnsNothing) {
  for (const Clock::duration outage : {1s, 7s, 40s, 3600s}) {
    FakeLink link(500);
    link.run([](Sequence) { return true; }, outage);
    EXPECT_LT(link.connection, 1500) << "it is not hammered";
    link.run([](Sequence) { return false; });
    EXPECT_THAT(link.deadLettered, IsEmpty());
    EXPECT_EQ(link.delivered.size(), 500);
    EXPECT_FALSE(link.detector.isSearching());
  }
}

TEST(PoisonDetector, AConnectionThatEndsLongAfterTheMessageSaysNothingOfIt) {
  FakeLink link(1);
  link.answerTime = 90s;
  link.run([](Sequence) { return true; });
  EXPECT_THAT(link.deadLettered, IsEmpty());
}

class Repeats : public GatewayTest {
 protected:
  static constexpr const char* once = ", delivery: exactly-once, from_gateway: true";

  void copyArrives(const std::string& link, const char* id, const char* topic) {
    Arena arena;
    Message message{topic, "body"};
    message.properties = {{idProperty, id},
                          {pathProperty, pathOf("1;n=1;g=far;d=there", wireHash(message), arena)}};
    arrive(link, {message});
  }
  std::vector<std::string> topicsAtKafka() {
    EXPECT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
    std::vector<std::string> topics;
    for (const FakeBroker::Got& got : brokers["k"].got) topics.push_back(got.address);
    return topics;
  }
};

TEST_F(Repeats, OfAnotherGatewaysCopyAreKnownByIdAndTargetTopicAlsoAfterACrash) {
  const std::vector<std::string> mappings{
      std::string("name: m, from: a, to: k, topic: 's/#'") + once,
      std::string("name: n, from: b, to: k, topic: 't/#', as: 's/#'") + once,
      "name: loose, from: a, to: c, topic: s/two"};
  brokers["k"].online = false;
  start(mappings);
  copyArrives("a", "1", "s/one");
  copyArrives("a", "1", "s/two");
  start(mappings);
  copyArrives("a", "1", "s/one");
  copyArrives("b", "1", "t/one");
  copyArrives("a", "1", "s/two");
  copyArrives("a", "2", "s/one");
  arrive("a", {{"s/stranger", "body"}, {"s/stranger", "body"}});
  brokers["k"].comeOnline();
  EXPECT_THAT(topicsAtKafka(), ElementsAre("s.one", "s.two", "s.one", "s.stranger", "s.stranger"));
  EXPECT_EQ(dropped(Drop::duplicate), 2);
  EXPECT_GE(brokers["c"].got.size(), 2) << "a mapping that promises less takes them all";
}

using Unbuffered = GatewayTest;

TEST_F(Unbuffered, ASourceDoesNotWaitForTheDeadLettersOfAnother) {
  brokers["b"].online = false;
  brokers["c"].judge = [](const Message&) { return Outcome{Outcome::Kind::rejected, "no"}; };
  start({"name: m, from: k, to: a, topic: s, buffer: none", "name: n, from: b, to: c, topic: t"},
        "dead_letters: {to: b, address: dead}");
  arrive("b", {{"t", "refused"}});
  ASSERT_TRUE(runUntil([&] { return gateway().status().counters.deadLettered == 1; }));
  arrive("k", {{"s", "payment"}});
  EXPECT_THAT(brokers["a"].bodies(), ElementsAre("payment"));
}

TEST(StoredReplyAliases, ForgetsOnlyThoseUnusedTheLongest) {
  const TempDir folder;
  Loop loop;
  const DataFolder data(folder.path());
  Store store(loop, data, unlimited);
  StoredReplyAliases aliases(store, 4);
  for (int number = 0; number < 20; ++number) {
    aliases.remember("busy", "topic");
    aliases.remember(std::to_string(number), "once");
    EXPECT_EQ(aliases.topicOf("busy"), "topic");
  }
  EXPECT_EQ(aliases.topicOf("18"), "once");
  EXPECT_EQ(aliases.topicOf("15"), std::nullopt);
  EXPECT_LE(store.scan("reply_alias/").size(), 4);
}

TEST(DedupWindow, ForgetsTheOldestOfOneSenderOnly) {
  const TempDir folder;
  Loop loop;
  const DataFolder data(folder.path());
  Store store(loop, data, unlimited);
  DedupWindow seen(store, 3);
  const auto add = [&](const char* sender, const char* id) {
    seen.add({id, {}, {.gateways = sender}}, {1, 2});
  };
  add("first,quiet", "q");
  for (const char* id : {"a", "b", "c"}) add("first,busy", id);
  EXPECT_TRUE(seen.has("a", 2));
  add("first,busy", "d");
  EXPECT_FALSE(seen.has("a", 1) || seen.has("a", 2) || seen.has("b", 3));
  EXPECT_TRUE(seen.has("b", 1) && seen.has("d", 2) && seen.has("q", 1));
}

}  // namespace
}  // namespace topicbridge::test
