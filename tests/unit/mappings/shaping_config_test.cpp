#include <fmt/format.h>
#include <gmock/gmock.h>

#include "mappings/model/footprint.h"
#include "tests/unit/support/configs.h"
#include "tests/unit/support/seeded.h"

namespace topicbridge::test {
namespace {

using testing::HasSubstr;

std::string reportOnMappings(const std::vector<std::string>& mappings) {
  std::string yaml = R"(links:
  a: {url: "mqtt://one.example"}
  b: {url: "mqtt://two.example"}
  old: {url: "mqtt://three.example", version: 3.1.1}
  k: {url: "kafka://four.example"}
mappings:
)";
  for (size_t at = 0; at < mappings.size(); ++at)
    yaml += fmt::format("- {{name: m{}, {}}}\n", at, mappings[at]);
  Diagnostics diagnostics("c.yaml");
  readConfig(yaml, "/etc/bridge", {cli::linkKinds()}, diagnostics);
  return diagnostics.report();
}

TEST(ShapingConfig, EachMistakeIsNamedWithItsFix) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"names: [site]", "`names` has 1 name, but \"p/+/+\" has 2 wildcards"},
      {"names: [x, x]", "two wildcards are called \"x\""},
      {"names: [key, x]", "{key} is the message's own key"},
      {"names: [site, _], key: '{sight}'", "`names` adds the topic's wildcards"},
      {"names: [site, _], key: '{siet}'", "write {site}"},
      {"key: {device}", "in quotes if it starts with [ or {"},
      {"key: '{topic'", "a { is never closed"},
      {"key: 'topic}'", "a } closes no field"},
      {"key: '{$.a b}'", "has more than a JSON field"},
      {"key: '{$.a[x]}'", "a position from 0"},
      {"key: '" + std::string(Template::maxBytes + 1, 'x') + "'", "the limit is 10240"},
      {"to_topic: '{key}', bidirectional: true", "`to_topic` cannot be reversed"},
      {"to_address: 'r.{key}', bidirectional: true", "no one address to read"},
      {"to_topic: '{key}', as: 'q/+/+'", "both name the copy's topic"},
      {"to_topic: 'q/+'", "has a wildcard, which nothing fills"},
      {"to_address: 'a b.{key}'", "correct `to_address`"},
      {"set: {tb_id: x}", "the marker"},
      {"remove: ['tb_*']", "the marker"},
      {"set: {JMSMessageID: x}", "only the broker decides"},
      {"set: {JMSPriority: 12}", "a digit from 0 to 9"},
      {"set: {JMSExpiration: 60000}", "not a time to live"},
      {"set: {JMSCorrelationId: x}", "for the header, write JMSCorrelationID"},
      {"set: {a: b}, format: plain", "a plain copy has no place for `a`"},
      {"retain: true", "retains nothing"},
      {"max_addresses: 5", "`max_addresses` does nothing"},
      {"max_rate: 200", "as in 200/s"},
      {"selector: 'order.id = 1'", "as in $.order.id"},
      {"selector: '$..id = 1'", "not followed by a name"},
      {"selector: 'temp > 80'", "write $.temp"}};
  for (const auto& [keys, complaint] : mistakes)
    EXPECT_THAT(reportOnMappings({"from: a, to: k, topic: p/+/+, " + keys}), HasSubstr(complaint))
        << keys.substr(0, 60);
  EXPECT_THAT(reportOnMappings({"from: old, to: b, topic: p, selector: 'temp > 80'"}),
              HasSubstr("write $.temp"));
  EXPECT_EQ(reportOnMappings(
                {"from: old, to: k, topic: p/+, names: n, to_address: 'r.{n}', selector: '$.temp > 80', "
                 "key: '{$.id}', set: {n: 5}, remove: x-*, max_rate: 1MiB/s"}),
            "");
}

TEST(ShapingConfig, AComputedTopicCountsAsAnyTopicInTheLoopChecks) {
  const auto reportWith = [](const std::string& keys) {
    Diagnostics diagnostics("c.yaml");
    readConfig(
        "links:\n  in: {url: 'mqtt://one.example'}\n  out: {url: 'mqtt://one.example'}\nmappings:\n"
        "- {name: m, from: in, to: out, topic: x, format: plain, " +
            keys + "}\n",
        "/etc/bridge", {cli::linkKinds()}, diagnostics);
    return diagnostics.report();
  };
  EXPECT_EQ(reportWith("as: y/z"), "");
  EXPECT_THAT(reportWith("to_topic: 'y/{key}'"), HasSubstr("come back without a marker and loop"));
}

TEST(ShapingConfig, WarnsWhereOneMappingUndoesAnothersShapeOrRate) {
  EXPECT_THAT(
      reportOnMappings({"from: a, to: b, topic: x/#, key: k", "from: a, to: b, topic: x/y, remove: secret"}),
      HasSubstr("does not shape those copies"));
  EXPECT_THAT(reportOnMappings({"from: a, to: b, topic: x/y, max_rate: 5/s", "from: a, to: b, topic: x/#"}),
              HasSubstr("can delay mapping \"m1\" too"));
  EXPECT_EQ(reportOnMappings(
                {"from: a, to: b, topic: x/y, max_rate: 5/s", "from: a, to: b, topic: x/#, exclude: x/y"}),
            "");
}

TEST(ShapingConfig, RatesAreReadAsPeopleWriteThem) {
  EXPECT_EQ(parseRate("200/s"), (Rate{200}));
  EXPECT_EQ(parseRate(" 1_200 / Min "), (Rate{20}));
  EXPECT_EQ(parseRate("1800/h"), (Rate{0.5}));
  EXPECT_EQ(parseRate("1.5 MiB/sec"), (Rate{1.5 * mebibyte, true}));
  EXPECT_EQ(parseRate("10kB/s"), (Rate{10'000, true}));
  for (const char* text : {"200", "200/", "0/s", "-1/s", "5k/s", "5Mb/s", "1.000/s", "5/10s", "5/x", "/s"})
    EXPECT_EQ(parseRate(text), std::nullopt) << text;
}

TEST(ShapingConfig, ANamedWildcardTakesWhatThePatternGivesIt) {
  checkProperty([] {
    const Words pattern = pickWords({"a", "b", "+", "+", "#"}, 1, 4);
    RC_PRE(std::ranges::count(pattern, "#") < 2);
    Words topic;
    for (const std::string& level : pattern) {
      const Words levels = pickWords({"a", "b", "cc", ""}, level == "#" ? 0 : 1, level == "#" ? 3 : 1);
      for (const std::string& one : levels) topic.push_back(level == "+" || level == "#" ? one : level);
    }
    std::vector<Words> captures;
    RC_PRE(!topic.empty() && naiveMatch(pattern, topic, captures));
    const std::string text = joined(topic);
    const auto wildcards = Wildcard::of(mq(joined(pattern)), Words(captures.size(), "_"));
    for (size_t at = 0; at < captures.size(); ++at)
      RC_ASSERT(std::string(wildcards[at].in(text)) == joined(captures[at]));
  });
}

// Whether the last two mappings, which lead to one link, must keep one order.
bool keepOneOrder(std::vector<std::string> mappings) {
  for (size_t at = 0; at < mappings.size(); ++at) mappings[at] += fmt::format(", name: m{}", at);
  const Plan plan(configWith(mappings));
  LinkOrder order(plan, plan.routes.back().to);
  const auto groups = order.groupsOf(
      {{order.footprintOf(plan.routes[mappings.size() - 2])}, {order.footprintOf(plan.routes.back())}});
  return groups[0] == groups[1];
}

TEST(LinkOrder, RoutesKeepOneOrderOnlyIfATopicOrAKeyCanTakeBoth) {
  const std::string ab = "from: a, to: b, topic: ";
  const std::string ak = "from: a, to: k, topic: ";
  EXPECT_TRUE(keepOneOrder({ab + "x/#", ab + "+/y"}));
  EXPECT_TRUE(keepOneOrder({ab + "x, selector: '$.a = 1'", ab + "x"}));
  EXPECT_TRUE(
      keepOneOrder({ak + "birth, to_address: t, key: '{$.n}'", ak + "data, to_address: t, key: '{$.n}'"}));
  EXPECT_TRUE(
      keepOneOrder({ak + "birth, to_address: 't.{$.s}', key: k", ak + "data, to_address: t.x, key: k"}));
  EXPECT_TRUE(keepOneOrder({ab + "birth, key: '{$.n}'", ab + "data, key: '{$.n}'"}));
  EXPECT_TRUE(
      keepOneOrder({"from: a, to: c, topic: x, as: y", "from: c, to: b, topic: y, as: z", ab + "x, as: z"}));
  EXPECT_TRUE(keepOneOrder({ab + "x, as: y, selector: '$.a = 1'", ab + "x, as: z, selector: '$.a = 2'"}));
  EXPECT_TRUE(keepOneOrder(
      {"from: k, to: b, from_address: t, topic: birth/+", "from: k, to: b, from_address: t, topic: data/+"}));
  EXPECT_FALSE(keepOneOrder({ab + "x, as: y, selector: '$.a = 1'", ab + "x, as: z"}));
  EXPECT_FALSE(keepOneOrder({ab + "x/#", ab + "y/#"}));
  EXPECT_FALSE(keepOneOrder({ab + "x", "from: c, to: b, topic: x"}));
  EXPECT_FALSE(keepOneOrder({ab + "x, as: y", ab + "x, as: z"}));
  EXPECT_FALSE(keepOneOrder({ak + "x, to_address: t", ak + "y, to_address: t"}));
  EXPECT_FALSE(keepOneOrder({ak + "x, to_address: t, key: k", ak + "y, to_address: u, key: k"}));
}

}  // namespace
}  // namespace topicbridge::test
