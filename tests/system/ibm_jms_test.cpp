#include <boost/algorithm/hex.hpp>
#include <fmt/ranges.h>

#include <map>
#include <set>

#include "mappings/read/settings.h"
#include "mappings/text/charset.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "tests/brokers/amqp_servers.h"
#include "tests/brokers/mosquitto.h"
#include "tests/system/bus_fixture.h"

namespace topicbridge::test {
namespace {

class AmqpIbmJms : public BusProcess {
 protected:
  static constexpr const char* jars = "TOPICBRIDGE_IBM_MQ_JARS";

  void SetUp() override {
    if (processEnvironment("TOPICBRIDGE_IBM_JAR") != "1")
      GTEST_SKIP() << "IBM's jar is under IBM's terms; TOPICBRIDGE_IBM_JAR=1 accepts them";
    ASSERT_TRUE(Kafka::available(jars)) << "scripts/test fetches IBM's jar";
  }
  static std::string ibm(const std::vector<std::string>& arguments) {
    const Result result = runCommand(javaProgram("IbmJms", jars, arguments));
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  }
};

TEST_F(AmqpIbmJms, EveryKindOfMessageCrossesTwoGatewaysAsJsonAndIsTheSameToIbmsClient) {
  Mosquitto telemetry;
  Mosquitto between;
  const auto asJson = between.listen({"#"});
  const auto copies = telemetry.listen({"back/#", "ebcdic/#"});
  const std::vector links{telemetry.link("mq", ", profile: ibm-mq"), between.link("mqtt")};
  run(links, {"name: in, from: mq, to: mqtt, topic: ibm/#, from_format: rfh2"});
  GatewayProcess second;
  second.configure(
      links,
      {"name: out, from: mqtt, to: mq, topic: ibm/#, as: back/#, format: rfh2",
       "name: map, from: mqtt, to: mq, topic: ibm/map, as: ebcdic/map, format: rfh2, charset: 500",
       "name: text, from: mqtt, to: mq, topic: ibm/5026, as: ebcdic/text, format: rfh2, charset: 5026"},
      "gateway: second");
  second.start();

  ibm({"write", gateway.folder().path().string()});
  for (const std::string name : {"map", "old", "stream", "cics", "1047", "1253", "5026"})
    telemetry.send({"ibm/" + name, contentsOf(gateway.folder().path() / name)});
  ASSERT_TRUE(copies->gets(9));
  ASSERT_TRUE(asJson->gets(7));
  EXPECT_THAT(
      asJson->bodies("ibm/stream"),
      ElementsAre(R"([" <é&\"'>\r\n\u0001\u0000😀 ","",null,true,-1,2,3,-9223372036854775808,0.1,1e+21,)"
                  R"("NaN","<"," ","00FF"])"));
  EXPECT_THAT(asJson->bodies("ibm/1047"), ElementsAre("A\nB"));

  std::vector<std::string> command{"read"};
  for (const Sample& copy : copies->all()) {
    const std::string name = "copy" + std::to_string(command.size());
    gateway.folder().write(name, copy.body.value_or(""));
    command.push_back((gateway.folder().path() / name).string());
  }
  const std::string first = "String: <é&\"'>^M^J^A^@😀 ,";
  const std::string map = first +
                          "b=String:,c=null,d=Boolean:true,e=Byte:-1,f=Short:2,g=Integer:3,h=Long:-"
                          "9223372036854775808,i=Float:0.1,"
                          "j=Double:1.0E21,k=Double:NaN,l=Character:<,m=Character: ,n=00ff,";
  const std::string lines = ibm(command);
  EXPECT_THAT(
      split(lines, '\n'),
      testing::UnorderedElementsAre(
          "MQSTR 273 1208 null null a <&amp;'=" + map, "MQSTR 273 500 null null a <&amp;'=" + map,
          "MQSTR 273 1208 null null a=" + map,
          "MQSTR 273 1208 null null " + first +
              "String:,null,Boolean:true,Byte:-1,Short:2,Integer:3,Long:-9223372036854775808,Float:0.1,"
              "Double:1.0E21,Double:NaN,Character:<,Character: ,00ff,",
          "MQCICS 546 500 mcd://mrm/set/type?format=fmt queue://QM1/REPLY.Q c11500",
          "MQSTR 273 1208 mcd://xmlnsc queue:///REPLY.Q String:A^JB",
          "MQSTR 273 1208 mcd://mrm/set queue:///REPLY.Q String:αβ",
          "MQSTR 273 1208 order queue:///REPLY.Q String:日本^JA",
          "MQSTR 273 5026 order queue:///REPLY.Q String:日本^JA", ""));
}

using CharacterTable = std::vector<std::pair<std::string, std::string>>;  // A character, and its bytes.

CharacterTable tableIn(std::string_view line) {
  CharacterTable table;
  while (!line.empty()) {
    std::string text;
    appendUtf8(text, static_cast<char32_t>(parseDigits(takeUntil(line, ':'), 16).value()));
    table.emplace_back(text, boost::algorithm::unhex(std::string(takeUntil(line, ' '))));
  }
  return table;
}

std::optional<std::string> tryConverting(std::string_view text, std::string_view from,
                                         std::string_view to) try {
  return convertText(text, from, to);
} catch (const Problem&) {
  return std::nullopt;
}

// How many of a page's characters the gateway refuses in either direction, reads as another, and writes as
// other bytes, leaving aside UTF-16's byte order mark.
using Differences = std::array<size_t, 3>;

Differences compareWith(const std::string& charset, const CharacterTable& single,
                        const CharacterTable& bothWays) {
  Differences found{};
  auto& [refused, misread, miswritten] = found;
  for (const auto& [text, bytes] : bothWays) {
    const auto read = tryConverting(bytes, charset, utf8);
    const auto written = tryConverting(text, utf8, charset);
    refused += !read || !written ? 1 : 0;
    misread += read && read != text ? 1 : 0;
    miswritten += written && written != bytes && "\xFE\xFF" + *written != bytes ? 1 : 0;
  }
  for (const auto& [text, bytes] : single) EXPECT_EQ(tryConverting(bytes, charset, utf8), text) << charset;
  if (bothWays.size() <= 256) {
    size_t readable = 0;
    for (int byte = 0; byte < 256; ++byte)
      readable += tryConverting(std::string(1, static_cast<char>(byte)), charset, utf8) ? 1 : 0;
    EXPECT_EQ(readable, single.size()) << charset;
  }
  return found;
}

TEST_F(AmqpIbmJms, EveryCodePageConvertsAsIbmsClientDoes) {
  // docs/reference/legacy.md names these pages.
  const std::map<std::string_view, Differences> allowed{
      {"936", {2148, 0, 0}},  {"949", {1880, 0, 0}},  {"950", {5900, 0, 0}},
      {"954", {1985, 0, 0}},  {"964", {6529, 0, 0}},  {"970", {188, 0, 0}},
      {"1381", {1910, 0, 0}}, {"1383", {1388, 0, 0}}, {"1392", {18, 0, 0}}};
  std::vector<std::string_view> unknown;
  size_t known = 0;
  const std::string pages = ibm({"pages"});
  for (std::string_view rest = pages; !rest.empty();) {
    const auto ccsids = split(takeUntil(rest, '\n'), ' ');
    const CharacterTable single = tableIn(takeUntil(rest, '\n'));
    const CharacterTable bothWays = tableIn(takeUntil(rest, '\n'));
    const auto charset = charsetNamed(ccsids.front());
    if (!charset) {
      unknown.push_back(ccsids.front());
      continue;
    }
    const Differences found = compareWith(*charset, single, bothWays);
    const Differences most = allowed.contains(ccsids.front()) ? allowed.at(ccsids.front()) : Differences{};
    EXPECT_TRUE(std::ranges::equal(found, most, std::less_equal()))
        << fmt::format("{}: {} of {}", ccsids.front(), found, bothWays.size());
    for (const std::string_view ccsid : ccsids) {
      const std::string alias = charsetNamed(ccsid).value_or("");
      EXPECT_EQ(ccsidOf(alias), parseDigits(ccsid));
      for (size_t at = 0; at < bothWays.size(); at += 1 + (bothWays.size() / 300))
        EXPECT_EQ(tryConverting(bothWays[at].second, alias, utf8),
                  tryConverting(bothWays[at].second, *charset, utf8));
      ++known;
    }
  }
  EXPECT_EQ(known, 211);
  EXPECT_THAT(unknown,
              ElementsAre("300", "806", "833", "834", "948", "1006", "1098", "1280", "1281", "1284", "1285"));
}

}  // namespace
}  // namespace topicbridge::test
