#include <fmt/format.h>

#include "tests/unit/support/bus_fixture.h"
#include "tests/unit/support/configs.h"

namespace topicbridge::test {
namespace {

// Shaped copies in the running gateway: in its store, on its bus and among its dead letters.
class ShapedCopies : public BusTest {
 protected:
  void reload(const std::vector<std::string>& mappings) {
    gateway().reconfigure(configWith(mappings));
    sync();
  }
  [[nodiscard]] bool gets(const std::string& link, size_t count) {
    return runUntil([&] { return brokers[link].got.size() >= count; });
  }
  Bodies addressesAt(const std::string& link) {
    Bodies addresses;
    for (const FakeBroker::Got& got : brokers[link].got) addresses.push_back(got.address);
    return addresses;
  }
};

TEST_F(ShapedCopies, ABodyIsStoredOnceAndEachCopyKeepsItsShapeThroughAnEditAndACrash) {
  brokers["b"].online = brokers["c"].online = false;
  start({"name: m, from: a, to: b, topic: x, set: {for: b}, remove: '*'",
         "name: n, from: a, to: c, topic: x, set: {for: c}"});
  const std::uint64_t before = gateway().status().storeBytes;
  const std::string body(mebibyte, 'x');
  arrive("a", {{.address = "x", .body = body, .properties = {{"own", "1"}}}});
  EXPECT_LT(gateway().status().storeBytes - before, body.size() * 3 / 2);
  brokers["b"].online = brokers["c"].online = true;
  start({"name: m, from: a, to: b, topic: x", "name: n, from: a, to: c, topic: x, set: {for: nobody}"});
  ASSERT_TRUE(gets("b", 1) && gets("c", 1));
  using testing::Key;
  using testing::Pair;
  EXPECT_THAT(brokers["b"].got[0].properties, ElementsAre(Pair("for", "b"), Key("tb_id"), Key("tb_path")));
  EXPECT_THAT(brokers["c"].got[0].properties,
              ElementsAre(Pair("for", "c"), Pair("own", "1"), Key("tb_id"), Key("tb_path")));
}

TEST_F(ShapedCopies, TheBusIndexesSelectsRetainsAndExpiresByTheShape) {
  start(
      {"name: m, from: a, to: bus, topic: x, retain: true, set: {JMSCorrelationID: '{$.id}', JMSPriority: "
       "'{$.p}', "
       "JMSExpiration: '{$.until}', n: '{$.p}'}"});
  mqsc("DEFINE QLOCAL(Q)\nDEFINE SUB(S) TOPICSTR('x') DEST(Q) SELECTOR('n > 0 AND $.p < 9')");
  const auto bodyOf = [](const char* id, int priority, std::int64_t until) {
    return fmt::format(R"({{"id":"{}","p":{},"until":{}}})", id, priority, until);
  };
  const Bodies sent{bodyOf("low", 1, 0), bodyOf("unselected", 9, 0), bodyOf("expired", 5, 1'000'000'000'000),
                    bodyOf("high", 8, 0)};
  for (const std::string& body : sent) arrive("a", {{.address = "x", .body = body, .correlationId = "own"}});
  EXPECT_THAT(browse("Q"), ElementsAre(sent[3], sent[0]));
  EXPECT_THAT(bodiesOf(bus().consumers.browse({"", "Q", "low"})), ElementsAre(sent[0]));
  EXPECT_THAT(bodiesOf(bus().consumers.browse({"", "Q", "own"})), IsEmpty());
  mqsc("DEFINE QLOCAL(LATE)\nDEFINE SUB(LATE) TOPICSTR('x') DEST(LATE) SELECTOR('n = 8')");
  EXPECT_THAT(browse("LATE"), ElementsAre(sent[3]));
}

TEST_F(ShapedCopies, ASelectorThatLacksAFieldIsCountedAndTraced) {
  start({"name: m, from: bus, to: b, topic: x, selector: '$.c > 80'"});
  mqsc("DEFINE QLOCAL(Q)\nDEFINE SUB(S) TOPICSTR('x') DEST(Q) SELECTOR('$.d = 1')");
  const std::string watch = gateway().tracer().watch(Pattern::parse("#"));
  for (const char* body : {"21.5 C", R"({"d": 1})", R"({"c": 20, "d": 2})"})
    EXPECT_EQ(publish("x", {.body = body}), 0);
  Bodies skips;
  for (const Tracer::Event& event : gateway().tracer().read(watch).value_or(Tracer::News{}).events) {
    for (const Tracer::Decision& decision : event.decisions) {
      if (decision.outcome == "skipped") skips.push_back(decision.subject + ": " + decision.detail);
    }
  }
  EXPECT_THAT(skips, ElementsAre("mapping m: the selector $.c > 80 is unknown: its body is not JSON",
                                 "subscription S: the selector $.d = 1 is unknown: its body is not JSON",
                                 "mapping m: the selector $.c > 80 is unknown: its body has no $.c",
                                 "mapping m: the selector $.c > 80 is false: $.c is 20"));
  EXPECT_THAT(gateway().status().counters.selectorUnknown, ElementsAre(2, 1));
  EXPECT_EQ(gateway().status().routes.at(0).flow.selectorUnknown, 2);
}

TEST_F(ShapedCopies, ADeadLetterIsShapedAfreshWhenItIsRetried) {
  const std::string first = "name: m, from: a, to: b, topic: x, set: {d: '{$.d}'}";
  const std::string second = "name: n, from: b, to: c, topic: x, remove: d, to_topic: ";
  start({first, second + "'y/{property.e}'"});
  arrive("a", {{"x", R"({"d": "d1"})"}});
  EXPECT_THAT(reasons(), ElementsAre(HasSubstr("it has no property \"e\"")));
  EXPECT_THAT(retryDeadLetters(), HasSubstr("it has no property \"e\""));
  reload({first, second + "'y/{property.d}'"});
  EXPECT_EQ(retryDeadLetters(), "");
  ASSERT_TRUE(gets("c", 1));
  EXPECT_THAT(addressesAt("c"), ElementsAre("y/d1"));
  EXPECT_FALSE(brokers["c"].got[0].properties.contains("d"));
  EXPECT_EQ(brokers["b"].got.size(), 1);
}

TEST_F(ShapedCopies, ACopyThatHasWaitedForTheBusGoesOnFromWhereASubscriptionSendsIt) {
  start({"name: m, from: a, to: bus, topic: x, max_rate: 1000/s, set: {p: q}",
         "name: n, from: k, to: b, topic: '#', from_address: Q", "name: o, from: bus, to: c, topic: x"});
  mqsc("DEFINE SUB(S) TOPICSTR('x') DEST(Q) DESTQMGR('k')");
  arrive("a", {{"x", "paced"}});
  ASSERT_TRUE(gets("k", 1) && gets("b", 1) && runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_EQ(brokers["b"].got[0].properties.at("p"), "q");
  EXPECT_EQ(brokers["c"].got.size(), 1);
}

TEST_F(ShapedCopies, TheLimitOnAddressesOutlastsARestart) {
  const std::string mapping =
      "name: m, from: a, to: k, topic: p/+, names: site, to_address: 'r.{site}', max_addresses: ";
  start({mapping + "2"});
  arrive("a", {{"p/a", ""}, {"p/b", ""}});
  ASSERT_TRUE(gets("k", 2));
  stop();
  start({mapping + "2"});
  arrive("a", {{"p/c", ""}, {"p/a", ""}});
  EXPECT_THAT(reasons(), ElementsAre("\"r.c\" would be one address too many, since `max_addresses` is 2"));
  reload({mapping + "3"});
  EXPECT_EQ(retryDeadLetters(), "");
  ASSERT_TRUE(gets("k", 4));
  EXPECT_THAT(addressesAt("k"), ElementsAre("r.a", "r.b", "r.a", "r.c"));
}

}  // namespace
}  // namespace topicbridge::test
