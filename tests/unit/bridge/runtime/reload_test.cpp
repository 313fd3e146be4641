#include <fmt/format.h>

#include "tests/support/sample.h"
#include "tests/unit/support/bus_fixture.h"
#include "tests/unit/support/configs.h"

namespace topicbridge::test {
namespace {

using testing::AllOf;
using testing::Contains;

const std::string toB = "name: m, from: a, to: b, topic: x/#";

class Reload : public BusTest {
 protected:
  void reload(const std::vector<std::string>& mappings) {
    gateway().reconfigure(configWith(mappings));
    sync();
  }
  static Config withoutB() { return configOf("links: {a: {url: 'mqtt://127.0.0.1:1', domain: site-a}}"); }
  Bodies planFor(const Config& config, bool force = false) {
    const ConfigChanges changes = gateway().review(config, force);
    Bodies lines;
    for (const auto& change : changes.list)
      lines.push_back(fmt::format("{} {} {} {}", change.action, change.kind, change.name, change.queued));
    return lines;
  }
  [[nodiscard]] bool gets(const std::string& link, size_t count) {
    return runUntil([&] { return brokers[link].got.size() >= count; });
  }
  RouteStatus route(const std::string& name) {
    const auto routes = gateway().status().routes;
    return *std::ranges::find(routes, name, &RouteStatus::name);
  }
};

TEST_F(Reload, ARenamedMappingsBacklogComesBeforeItsNewMessages) {
  brokers["b"].online = false;
  start({toB});
  arrive("a", {{"x/1", "first"}});
  EXPECT_THAT(planFor(configWith({toB})), IsEmpty());
  EXPECT_THAT(planFor(configWith({"name: n, from: a, to: b, topic: x/#, as: y/#"})),
              ElementsAre("add mapping n 0", "remove mapping m 1"));
  reload({"name: other, from: c, to: a, topic: z", "name: n, from: a, to: b, topic: x/#, as: y/#"});
  arrive("a", {{"x/1", "second"}});
  EXPECT_FALSE(route("m:a>b").configured);
  brokers["b"].comeOnline();
  ASSERT_TRUE(gets("b", 2));
  EXPECT_THAT(brokers["b"].bodies(), ElementsAre("first", "second"));
  EXPECT_EQ(brokers["b"].got.back().address, "y/1");
}

const std::string renamedToB = "name: n, from: a, to: b, topic: x/#";

TEST_F(Reload, TheBacklogsOfARemovedMappingsTwoNamesArePausedTogether) {
  brokers["b"].online = false;
  start({toB});
  arrive("a", {{"x/1", "first"}});
  reload({renamedToB});
  arrive("a", {{"x/1", "second"}});
  reload({"name: other, from: c, to: a, topic: z"});
  gateway().pause("m", true);
  EXPECT_TRUE(route("n:a>b").paused);
  gateway().pause("n", false);
  brokers["b"].comeOnline();
  ASSERT_TRUE(gets("b", 2));
  EXPECT_THAT(brokers["b"].bodies(), ElementsAre("first", "second"));
}

TEST_F(Reload, ARenamedMappingStaysPausedAndEitherNameResumesItInOrder) {
  const std::string untouched = "name: other, from: a, to: b, topic: y";
  for (const bool restarts : {false, true}) {
    for (const char* resumed : {"m", "n"}) {
      brokers["b"].got.clear();
      reload({toB, untouched});
      gateway().pause("m", true);
      arrive("a", {{"x/1", "first"}});
      EXPECT_THAT(gateway().review(configWith({renamedToB, untouched}), false).notes,
                  ElementsAre(HasSubstr("n:a>b, which takes over its topics, is paused too")));
      restarts ? start({renamedToB, untouched}) : reload({renamedToB, untouched});
      arrive("a", {{"x/1", "second"}, {"y", "passes"}});
      ASSERT_TRUE(gets("b", 1));
      gateway().pause(resumed, false);
      ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
      EXPECT_THAT(brokers["b"].bodies(), ElementsAre("passes", "first", "second"));
    }
  }
}

TEST_F(Reload, APauseWithoutABacklogFollowsARenamingOnce) {
  start({toB});
  gateway().pause("m", true);
  sync();
  start({renamedToB});
  EXPECT_TRUE(route("n:a>b").paused);
  gateway().pause("n", false);
  sync();
  start({renamedToB});
  EXPECT_FALSE(route("n:a>b").paused);
}

TEST_F(Reload, PausingAnOldNamesBacklogHoldsWhatComesBehindIt) {
  brokers["b"].online = false;
  start({toB});
  arrive("a", {{"x/1", "first"}});
  reload({renamedToB});
  gateway().pause("m", true);
  EXPECT_TRUE(route("n:a>b").paused);
}

TEST_F(Reload, ARenamedMappingsCopiesWaitBehindThoseParkedForTheirAddress) {
  bool missing = true;
  size_t tries = 0;
  brokers["b"].judge = [&](const Message&) {
    ++tries;
    return missing ? Outcome{Outcome::Kind::unavailable, "missing"} : Outcome{Outcome::Kind::confirmed};
  };
  start({toB});
  arriveNumbered("a", "x/1", 3);
  ASSERT_TRUE(runUntil([&] { return tries > 4; }));
  reload({"name: a-name-that-sorts-first, from: a, to: b, topic: x/#"});
  arrive("a", {{"x/1", "3"}});
  ASSERT_TRUE(runUntil([&, before = tries] { return tries > before; }));
  missing = false;
  arrive("a", {{"x/1", "4"}});
  ASSERT_TRUE(gets("b", 5));
  EXPECT_EQ(brokers["b"].bodies(), numbers(5));
}

TEST_F(Reload, LetsGoOfASourceThatARemovedMappingHeld) {
  brokers["b"].online = false;
  start({toB + ", max_depth: 2", "name: n, from: a, to: c, topic: y"});
  arriveNumbered("a", "x/1", 2);
  ASSERT_TRUE(brokers["a"].inlet->held());
  reload({"name: n, from: a, to: c, topic: y"});
  EXPECT_FALSE(brokers["a"].inlet->held());
}

TEST_F(Reload, DeletingALinkWithABacklogTakesForceAndThenLeavesDeadLetters) {
  brokers["b"].online = false;
  start({toB});
  arriveNumbered("a", "x/1", 600, 20'000);
  try {
    gateway().review(withoutB(), false);
    FAIL() << "it was allowed";
  } catch (const Problem& problem) {
    EXPECT_THAT(problem.what(), HasSubstr("600 queued messages"));
    EXPECT_THAT(problem.fix(), AllOf(HasSubstr("retire b"), HasSubstr("reload --force")));
  }
  EXPECT_THAT(planFor(withoutB(), true), Contains("remove link b 600"));
  gateway().reconfigure(withoutB());
  ASSERT_TRUE(runUntil([&] { return depthOf(std::string(deadLetterQueue)) == 600; }));

  brokers["b"].online = true;
  reload({});
  for (auto walk = gateway().deadLetters().begin({}); !walk.done; sync()) {
    gateway().deadLetters().step(walk, [&](const auto& letter) {
      EXPECT_EQ(gateway().deadLetters().retry(letter), "");
      return true;
    });
  }
  ASSERT_TRUE(gets("b", 600));
  EXPECT_EQ(brokers["b"].bodies(), numbers(600));
}

TEST_F(Reload, ALinkThatASubscriptionSendsToIsDeletedOnlyByForceWhichLasts) {
  mqsc("DEFINE SUB(S) TOPICSTR('x') DEST('y') DESTQMGR('b')");
  EXPECT_THROW(gateway().review(withoutB(), false), Problem);
  gateway().reconfigure(withoutB());
  sync();
  ASSERT_EQ(publish("x", {.body = "later"}), 0);
  EXPECT_NO_THROW(gateway().review(withoutB(), false));
  EXPECT_TRUE(runUntil([&] { return depthOf(std::string(deadLetterQueue)) == 1; }));
}

TEST_F(Reload, APauseOutlastsARetirementThatIsCancelled) {
  start({toB});
  gateway().pause("m", true);
  gateway().retire("b", true);
  sync();
  stop();
  start({toB});
  gateway().retire("b", false);
  EXPECT_TRUE(route("m:a>b").paused);
  EXPECT_THAT(gateway().review(configWith({}), false).notes, Contains(HasSubstr("is paused")));
}

TEST_F(Reload, APausedRouteKeepsItsMessagesThroughACrashWhileItsLinkGoesOn) {
  const Bodies mappings{toB, "name: n, from: a, to: b, topic: y"};
  start(mappings);
  gateway().pause("m", true);
  arrive("a", {{"x/1", "one"}, {"y", "passes"}});
  ASSERT_TRUE(gets("b", 1));
  stop();
  start(mappings);
  arrive("a", {{"x/1", "two"}, {"y", "again"}});
  ASSERT_TRUE(gets("b", 2));
  EXPECT_TRUE(route("m:a>b").paused);
  EXPECT_TRUE(route("m:a>b").oldestAgeSeconds.has_value());

  arrive("a", {{"y", "meanwhile"}});
  gateway().pause("m:a>b", false);
  arrive("a", {{"x/1", "three"}});
  ASSERT_TRUE(gets("b", 6));
  EXPECT_THAT(brokers["b"].bodies(), ElementsAre("passes", "again", "meanwhile", "one", "two", "three"));
  EXPECT_THROW(gateway().pause("nothing", true), Problem);
}

TEST_F(Reload, APausedRouteIntoTheBusCatchesUpInOrder) {
  start({"name: in, from: a, to: bus, topic: x/#"});
  mqsc("DEFINE QLOCAL(Q)\nDEFINE SUB(S) TOPICSTR('x/#') DEST(Q)");
  gateway().pause("in", true);
  arrive("a", {{"x/1", "one"}});
  EXPECT_EQ(depthOf("Q"), 0);
  gateway().pause("in", false);
  arrive("a", {{"x/1", "two"}});
  ASSERT_TRUE(runUntil([&] { return browse("Q").size() == 2; }));
  EXPECT_THAT(browse("Q"), ElementsAre("one", "two"));
  EXPECT_EQ(route("in:a>bus").flow.delivered, 2);
}

TEST_F(Reload, ARenamedRouteIntoTheBusStaysBehindItsOldBacklog) {
  start({"name: in, from: a, to: bus, topic: x/#"});
  mqsc("DEFINE QLOCAL(Q)\nDEFINE SUB(S) TOPICSTR('x/#') DEST(Q)");
  gateway().pause("in", true);
  // More than one turn of the loop delivers.
  arriveNumbered("a", "x/1", 12, mebibyte);
  reload({"name: renamed, from: a, to: bus, topic: x/#"});
  gateway().pause("renamed", false);
  arrive("a", {{"x/1", "12"}});
  ASSERT_TRUE(runUntil([&] { return depthOf("Q") == 13; }));
  sync();
  Bodies got;
  while (got.size() < 13) {
    for (const std::string& body : bodiesOf(get({"", "Q"}).messages))
      got.push_back(body.substr(0, body.find(' ')));
  }
  EXPECT_EQ(got, numbers(13));
}

class Retrying : public Reload {
 protected:
  // Why each stays, or nothing for one that goes.
  Bodies retry(DeadLetterBrowser::Filter filter = {}) {
    Bodies outcomes;
    auto walk = gateway().deadLetters().begin(std::move(filter));
    gateway().deadLetters().step(walk, [&](const auto& letter) {
      outcomes.push_back(gateway().deadLetters().retry(letter));
      return true;
    });
    sync();
    return outcomes;
  }
};

TEST_F(Retrying, ACopyThatWasNeverRoutedGoesByTodaysMappingAndOnlyByThat) {
  const std::string first = "name: ab, from: a, to: b, topic: x/#, as: y/#";
  const std::string second = "name: bc, from: b, to: c, topic: y/#, as: z/#";
  start({first, second + ", types: {n: int}"});
  arrive("a", {{"x/1", "odd", {{"n", "1.5"}}}});
  ASSERT_TRUE(gets("b", 1));
  EXPECT_THAT(retry(), ElementsAre(HasSubstr("not of the type int")));
  reload({first, second + ", types: {n: double}, selector: n > 2"});
  EXPECT_THAT(retry(), ElementsAre("its mapping no longer takes it"));
  reload({first, second + ", types: {n: double}"});
  EXPECT_THAT(retry({.route = "ab"}), IsEmpty());
  EXPECT_THAT(retry({.reason = "another"}), IsEmpty());
  EXPECT_THAT(retry({"bc:b>c", "TYPE INT"}), ElementsAre(""));
  ASSERT_TRUE(gets("c", 1));
  EXPECT_EQ(brokers["c"].got.front().address, "z/1");
  EXPECT_EQ(brokers["c"].got.front().properties["tb_id"], brokers["b"].got.front().properties["tb_id"]);
  EXPECT_EQ(brokers["b"].got.size(), 1);
}

TEST_F(Retrying, ACopyLeavesInTodaysCharacterSetUnlessThatIsForAnotherAddress) {
  const std::string topics = "name: topics, from: a, to: b, topic: x/#, format: plain, charset: ";
  const std::string queue = "name: queue, from: a, to: k, topic: x/#, format: plain, charset: ";
  start({topics + "037", queue + "037, to_address: OLD"});
  arrive("a", {{"x/1", "9 €"}});
  ASSERT_TRUE(runUntil([&] { return deadLetters().size() == 2; }));

  reload({topics + "1140", queue + "utf-8, to_address: NEW"});
  EXPECT_THAT(retry(), ElementsAre("", ""));
  ASSERT_TRUE(gets("b", 1));
  EXPECT_EQ(brokers["b"].got.front().body, "\xF9\x40\x9F");
  ASSERT_TRUE(runUntil([&] { return deadLetters().size() == 1; }));
  EXPECT_THAT(brokers["k"].got, IsEmpty());

  reload({topics + "1140", queue + "1140, to_address: OLD"});
  EXPECT_THAT(retry(), ElementsAre(""));
  ASSERT_TRUE(gets("k", 1));
  EXPECT_EQ(brokers["k"].got.front().body, "\xF9\x40\x9F");
}

TEST_F(Retrying, ACopyThatOneSubscriberCouldNotTakeGoesToNoOther) {
  start({"name: in, from: a, to: bus, topic: x"});
  mqsc(
      "DEFINE QLOCAL(SHUT) MAXMSGL(1)\nDEFINE QLOCAL(OPEN)\nDEFINE SUB(S) TOPICSTR('x') DEST(SHUT)\n"
      "DEFINE SUB(T) TOPICSTR('x') DEST(OPEN)");
  arrive("a", {{"x", "one"}});
  EXPECT_THAT(retry(), ElementsAre(HasSubstr("2030")));
  mqsc("ALTER QLOCAL(SHUT) MAXMSGL(9) BOTHRESH(1)");
  EXPECT_THAT(retry(), ElementsAre(""));
  backOut(get({"", "SHUT"}));
  EXPECT_THAT(retry(), ElementsAre(""));
  EXPECT_THAT(browse("SHUT"), ElementsAre("one"));
  EXPECT_THAT(browse("OPEN"), ElementsAre("one"));
}

TEST_F(Retrying, WhatCouldGoNowhereStays) {
  start({toB});
  put(std::string(deadLetterQueue), {.body = "by hand"});
  brokers["a"].inlet->acceptUnreadable({"x/1", "raw"}, "it cannot be read");
  sync();
  EXPECT_THAT(retry(), ElementsAre(HasSubstr("no known destination"), HasSubstr("no known destination")));
  EXPECT_EQ(deadLetters().size(), 2);
}

TEST(Timeline, KnowsAgesCloselyAlsoAfterThinningAndARestart) {
  using std::chrono::seconds;
  const TempDir temporary;
  const DataFolder folder(temporary.path());
  Loop loop;
  Store store(loop, folder, unlimited);
  Timeline timeline(store);
  const Timeline::Time start = TimeSource().wallTime() + seconds(1);
  constexpr Sequence last = 100'000;
  const auto timeOf = [&](Sequence sequence) { return start + std::chrono::milliseconds(10 * sequence); };
  for (Sequence sequence = 1; sequence <= last; ++sequence) timeline.add(sequence, timeOf(sequence));
  const Timeline restarted(store);
  for (const Sequence sequence : {Sequence{1}, Sequence{50'000}, Sequence{99'000}}) {
    const auto age = timeOf(last) - timeOf(sequence);
    EXPECT_GE(timeline.timeOf(sequence), timeOf(sequence));
    EXPECT_LE(timeline.timeOf(sequence) - timeOf(sequence), age / 25);
    EXPECT_LE(std::chrono::abs(restarted.timeOf(sequence) - timeOf(sequence)), age / 5);
  }
}

}  // namespace
}  // namespace topicbridge::test
