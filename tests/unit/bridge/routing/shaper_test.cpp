#include <fmt/format.h>
#include <gmock/gmock.h>

#include "adapters/admin/console/explanation.h"
#include "mappings/text/text.h"
#include "tests/unit/support/configs.h"
#include "tests/unit/support/seeded.h"

namespace topicbridge::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A line for each copy of a message from link a.
std::vector<std::string> shapedBy(const std::vector<std::string>& mappings,
                                  const console::Question& message) {
  std::vector<std::string> lines;
  for (const console::ExplainedCopy& copy :
       console::follow(RoutingTable(Plan(configWith(mappings))), message).copies) {
    std::string& line = lines.emplace_back(copy.fault.empty() ? copy.delivery.address : copy.fault);
    if (copy.key) line += " key=" + *copy.key;
    for (const Assignment& property : copy.properties)
      line +=
          fmt::format(" {}={}{}", property.name, console::literalOf(property),
                      property.type == ValueType::string ? "" : fmt::format(":{}", nameOf(property.type)));
    if (copy.retain) line += " retained";
  }
  return lines;
}

std::vector<Assignment> assigned(const std::vector<std::string>& texts) {
  return {texts.begin(), texts.end()};
}

TEST(Shaper, TemplatesReadWildcardsTheTopicTheKeyPropertiesAndJson) {
  EXPECT_THAT(
      shapedBy(
          {"name: m, from: a, to: k, topic: p/+/#/end, names: [site, rest], to_address: 'r.{site}.{rest}', "
           "key: '{key}@{topic}', set: {text: '{{{property.n}}}:{$.o.id}', JMSCorrelationID: '{$.o.id}'}"},
          {.topic = "p/berlin/x/y/end",
           .properties = assigned({"n=5"}),
           .key = "k",
           .body = R"({"o": {"id": 7}})"}),
      ElementsAre("r.berlin.x.y key=k@p/berlin/x/y/end n='5' text='{5}:7' JMSCorrelationID='7'"));
}

TEST(Shaper, AValueThatIsOneFieldKeepsItsType) {
  EXPECT_THAT(
      shapedBy({"name: m, from: a, to: b, topic: x, types: {t: int, n: float}, remove: '?', set: {p1: "
                "'{property.n}', "
                "p2: '{property.t}', j1: '{$.i}', j2: '{$.f}', j3: '{$.b}', j4: '{$.s}', j5: '{$.i} ', "
                "c1: 5, c2: '5', c3: 1.50, c4: true, c5: 007}"},
               {.topic = "x",
                .properties = assigned({"n=1.5", "t='8'"}),
                .body = R"({"i": 1, "f": 19.90, "b": false, "s": "2"})"}),
      ElementsAre("x p1=1.5:float p2=8:int j1=1:long j2=19.90:double j3=false:boolean j4='2' j5='1 ' "
                  "c1=5:long c2='5' c3=1.50:double c4=true:boolean c5='007'"));
}

TEST(Shaper, EveryTemplateReadsTheMessageAsItCame) {
  EXPECT_THAT(
      shapedBy({"name: m, from: a, to: b, topic: x, remove: ['*', JMSPriority], retain: false, "
                "set: {a: '{property.b}', b: '{property.a}', JMSReplyTo: 'replies/{property.a}', "
                "JMSDeliveryMode: NON_PERSISTENT}"},
               {.topic = "x",
                .properties = assigned({"a=p", "b=q", "c=r", "tb_own=s", "JMSPriority=9"}),
                .retain = true}),
      ElementsAre("x tb_own='s' a='q' b='p' JMSReplyTo='replies/p' JMSDeliveryMode='NON_PERSISTENT'"));
}

TEST(Shaper, ALaterHopSeesTheShapeThatAnEarlierOneGave) {
  EXPECT_THAT(
      shapedBy({"name: m, from: a, to: b, topic: x, to_topic: 'y/{$.d}', remove: secret, set: {n: '{$.n}', "
                "JMSReplyTo: y/r}",
                "name: n, from: b, to: c, topic: y/+, as: z/+, selector: 'n = 1 AND secret IS NULL', retain: "
                "true"},
               {.topic = "x", .properties = assigned({"secret=s"}), .body = R"({"d": "d1", "n": 1})"}),
      ElementsAre("y/d1 n=1:long JMSReplyTo='y/r'", "z/d1 n=1:long JMSReplyTo='z/r' retained"));
}

TEST(Shaper, OnlyTheDirectionFromFromToToIsShaped) {
  const std::vector<std::string> both{
      "name: m, from: b, to: a, topic: x, bidirectional: true, set: {p: q}, remove: r"};
  EXPECT_THAT(shapedBy(both, {.link = 1, .topic = "x", .properties = assigned({"r=s"})}),
              ElementsAre("x p='q'"));
  EXPECT_THAT(shapedBy(both, {.link = 0, .topic = "x", .properties = assigned({"r=s"})}),
              ElementsAre("x r='s'"));
}

TEST(Shaper, ATemplateThatCannotBeFilledMakesADeadLetterWithTheReason) {
  const std::string body =
      R"({"nil": null, "list": [], "empty": "", "nine": 99, "long": ")" + std::string(40'000, 'x') + "\"}";
  for (const auto& [keys, reason] : std::vector<std::pair<std::string, std::string>>{
           {"to_topic: 'd/{key}'", "`to_topic` cannot be filled: it has no key"},
           {"key: '{property.p}'", "`key` cannot be filled: it has no property \"p\""},
           {"set: {p: '{$.a.b}'}", "`p` cannot be filled: its body has no $.a.b"},
           {"key: '{$.nil}'", "$.nil is null"},
           {"key: '{$.list}'", "not one value"},
           {"to_address: 'r.{$.empty}'", "{$.empty} is empty"},
           {"to_address: '{$.long}'", "`to_address` cannot be filled"},
           {"key: '{$.long}{$.long}'", "longer than 65535 bytes"},
           {"set: {JMSPriority: '{$.nine}'}", "JMSPriority cannot be \"99\""},
           {"set: {JMSXGroupSeq: '{$.empty}'}", "JMSXGroupSeq cannot be"}})
    EXPECT_THAT(shapedBy({"name: m, from: a, to: k, topic: x, " + keys}, {.topic = "x", .body = body}),
                ElementsAre(HasSubstr(reason)));
  EXPECT_THAT(shapedBy({"name: m, from: a, to: k, topic: x, key: '{$.a}'"}, {.topic = "x", .body = "21.5 C"}),
              ElementsAre(HasSubstr("its body is not JSON")));
  EXPECT_THAT(shapedBy({"name: m, from: a, to: k, topic: x, selector: '$.a = 1'"},
                       {.topic = "x", .body = std::string(300, '[')}),
              ElementsAre(HasSubstr("nested more than")));
}

TEST(Shaper, AValueCannotSteerALaterHopOrAReply) {
  const std::vector<std::string> hops{"name: m, from: a, to: b, topic: x, to_topic: 'site/{key}'",
                                      "name: n, from: b, to: k, topic: site/#"};
  EXPECT_THAT(shapedBy(hops, {.topic = "x", .key = "d2"}), ElementsAre("site/d2 key=d2", "site.d2 key=d2"));
  EXPECT_THAT(shapedBy(hops, {.topic = "x", .key = "d2.cmd"}),
              ElementsAre("site/d2.cmd key=d2.cmd", HasSubstr("cannot bring \".\"")));
  for (const char* keys : {"set: {JMSReplyTo: '{rest}'}", "to_topic: '{rest}'"}) {
    EXPECT_THAT(shapedBy({std::string("name: m, from: a, to: bus, topic: p/#, names: rest, ") + keys},
                         {.topic = "p/queue:///PAY"}),
                ElementsAre(HasSubstr("URI of a destination")));
  }
}

TEST(Shaper, AComputedAddressMayStayOnItsLinkUnlessItIsTheOneThatWasRead) {
  EXPECT_THAT(shapedBy({"name: m, from: bus, to: bus, topic: '#', to_address: '{topic}'"},
                       {.link = 5, .topic = "ORDERS"}),
              ElementsAre("ORDERS"));
  const std::vector<std::string> sorter{
      "name: m, from: k, to: k, topic: '#', from_address: in, to_address: '{key}'"};
  EXPECT_THAT(shapedBy(sorter, {.link = 4, .address = "in", .key = "out"}), ElementsAre("out key=out"));
  EXPECT_THAT(shapedBy(sorter, {.link = 4, .address = "in", .key = "in"}), testing::IsEmpty());
}

TEST(Shaper, AnAddressNeverFillsAWildcard) {
  EXPECT_THAT(
      shapedBy(
          {"name: m, from: k, to: a, from_address: commands, topic: +, names: d, to_topic: 'devices/{d}'"},
          {.link = 4, .address = "commands"}),
      ElementsAre(HasSubstr("no key that matches")));
}

TEST(Shaper, NoValueSteersACopyOutOfItsPlace) {
  const RoutingTable table{
      Plan(configWith({"name: m1, from: a, to: b, topic: x, to_topic: '{key}/cmd'",
                       "name: m2, from: a, to: k, topic: x, to_topic: '{key}/cmd'",
                       "name: m3, from: a, to: k, topic: x, to_address: '{key}.in'",
                       "name: m4, from: a, to: bus, topic: x, to_address: '{key}.IN'",
                       "name: m5, from: a, to: c, topic: x, set: {JMSReplyTo: '{key}/cmd'}"}))};
  size_t delivered = 0;
  checkProperty([&] {
    std::string key;
    for (const std::string& piece : pickWords({"a", "b", "7", "-", "_", "é", "/", "+", "#", "*", "$", ".",
                                               " ", ":", "?", "%", "\n", std::string(1, '\0'), "\xFF"},
                                              0, 3))
      key += piece;
    for (const console::ExplainedCopy& copy : console::follow(table, {.topic = "x", .key = key}).copies) {
      if (!copy.fault.empty()) continue;
      ++delivered;
      const size_t route = copy.delivery.route;
      const std::string place = route == 4 ? copy.properties.at(0).value.value_or("") : copy.delivery.address;
      RC_ASSERT(place == key + Words({"/cmd", ".cmd", ".in", ".IN", "/cmd"}).at(route));
      RC_ASSERT(!key.empty() && isPlainText(key) && !key.starts_with('$'));
      RC_ASSERT(key.find_first_of(route % 4 == 0 ? "/+#*" : "/+#*. :?%") == std::string::npos);
    }
  });
  EXPECT_GT(delivered, 1000);
  EXPECT_THAT(shapedBy({"name: m, from: a, to: k, topic: x, to_address: '_{key}'"},
                       {.topic = "x", .key = "_consumer_offsets"}),
              ElementsAre(HasSubstr("a name of the broker's own")));
}

}  // namespace
}  // namespace topicbridge::test
