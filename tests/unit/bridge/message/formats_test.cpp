#include <fmt/format.h>

#include "adapters/amqp/codec/codec.h"
#include "bridge/message/formats/jms.h"
#include "bridge/message/formats/rfh2.h"
#include "bridge/message/incoming.h"
#include "mappings/text/charset.h"
#include "tests/unit/support/bus_fixture.h"
#include "tests/unit/support/seeded.h"

namespace topicbridge::test {
namespace {

using namespace std::string_literals;
using namespace std::string_view_literals;

std::string fromHex(std::string digits) {
  std::erase(digits, ' ');
  return jms::fromHex(digits).value();
}

// The header of one folder, as IBM's manual lays it out.
std::string headerWith(std::string folder, const std::string& format = "MQSTR   ",
                       const std::string& ccsid = "000004B8") {
  folder.resize((folder.size() + 3) / 4 * 4, ' ');
  return fromHex(fmt::format("52464820 00000002 {:08X} 00000111 {}", 40 + folder.size(), ccsid)) + format +
         fromHex(fmt::format("00000000 000004B8 {:08X}", folder.size())) + folder;
}

const Message everything{.address = "a/b",
                         .body = "né",
                         .properties = {{"s", " <&> \t"},
                                        {"twice", "1", ValueType::int8},
                                        {"twice", "-2", ValueType::int16},
                                        {"a-b é", "3", ValueType::int32},
                                        {"AND", "4", ValueType::int64},
                                        {"tb_x0_", "0.1", ValueType::float32},
                                        {"", "2.5", ValueType::float64},
                                        {"JMSOwn", "false", ValueType::boolean},
                                        {"raw", "\0\xFF"sv, ValueType::bytes},
                                        {"none", std::nullopt},
                                        {"empty", ""}},
                         .key = "k",
                         .correlationId = "\0\xFF"sv,
                         .replyTo = "queue://QM1/R",
                         .contentType = "text/plain",
                         .timestamp = 1000,
                         .expiresAt = 4'000'000'000'000,
                         .priority = 7,
                         .transient = true,
                         .isText = true,
                         .retain = true};

TEST(Rfh2, EveryFieldSurvives) {
  const std::string whole = rfh2::headerFor(everything, "a/b", utf8) + "né";
  Message read{"a/b", whole};
  Arena arena;
  EXPECT_EQ(rfh2::unwrap(read, arena).topic, "a/b");
  EXPECT_TRUE(read == everything);
}

TEST(Rfh2, ReadsChainsGroupsAndTheOtherByteOrder) {
  const std::string little = fromHex("52464820 02000000 48000000 22020000 B8040000") + "MQSTR   " +
                             fromHex("00000000 B0040000 20000000") +
                             convertText("<mcd></mcd>     ", utf8, "UTF-16LE");
  const std::string whole =
      headerWith("<usr><g><n dt=\"int\">5</n></g><s>&apos;&#65;</s></usr>", "MQHRF2  ") +
      headerWith("<mqtt><qos>1</qos></mqtt><own><x>y</x></own>\0\0"s, "MQHRF2  ") + little + "body";
  Message read{.body = whole};
  Arena arena;
  rfh2::unwrap(read, arena);
  EXPECT_TRUE(read == (Message{.body = "body",
                               .properties = {{"g.n", "5", ValueType::int64}, {"s", "'A"}, {"own.x", "y"}},
                               .isText = true}));
}

TEST(Rfh2, AReplyQueueLosesOnlyItsOptions) {
  for (const auto& [written, meant] : {std::pair{"queue://QM1/REPLY.Q", "queue://QM1/REPLY.Q"},
                                       {"queue:///REPLY.Q?targetClient=1", "queue:///REPLY.Q"}}) {
    const std::string whole = headerWith(fmt::format("<jms><Rto>{}</Rto></jms>", written));
    Message read{.body = whole};
    Arena arena;
    rfh2::unwrap(read, arena);
    EXPECT_EQ(read.replyTo, meant);
    EXPECT_THAT(rfh2::headerFor({.replyTo = written}, "t", utf8),
                HasSubstr(fmt::format("<Rto>{}</Rto>", meant)));
  }
}

TEST(Rfh2, WhatDescribesABytesBodySurvives) {
  for (const char* mcd :
       {"<Msd>jms_bytes</Msd><Set>s</Set><Type>t</Type><Fmt>f</Fmt>",
        "<Msd>mrm</Msd><Set>s</Set><Type>t</Type><Fmt>f</Fmt>", "<Msd>mrm</Msd><Set>a/b</Set>"}) {
    std::string whole = headerWith(fmt::format("<mcd>{}</mcd>", mcd), "MQCICS  ", "000001F4") + "\xC1";
    whole.replace(12, 4, fromHex("00000222"));
    Message read{.body = whole};
    Arena arena;
    rfh2::unwrap(read, arena);
    EXPECT_THAT(read.properties, testing::IsSupersetOf({Property{"JMS_IBM_Format", "MQCICS"},
                                                        {"JMS_IBM_Encoding", "546", ValueType::int32},
                                                        {"JMS_IBM_Character_Set", "500", ValueType::int32}}));
    const std::string again = rfh2::headerFor(read, "t", utf8);
    EXPECT_EQ(again.substr(12, 16), whole.substr(12, 16));
    EXPECT_THAT(again, testing::AllOf(HasSubstr(fmt::format("<mcd>{}</mcd>", mcd)), Not(HasSubstr("<usr>"))));
  }
  const std::string text =
      headerWith("<usr><JMS_IBM_Format>X</JMS_IBM_Format></usr>", "MQSTR   ", "000001F4");
  Message read{.body = text};
  Arena arena;
  rfh2::unwrap(read, arena);
  EXPECT_THAT(read.properties, IsEmpty());
}

TEST(Amqp, OnMqsChannelAReplyToKeepsItsKindAndFitsItsField) {
  const amqp::Profile& mq = *std::ranges::find(amqp::profiles, "ibm-mq", &amqp::Profile::name);
  const Naming naming;
  amqp::Encoder encoder(mq, naming);
  amqp::Decoder decoder(mq, naming);
  for (const auto& [replyTo, onWire] : std::vector<std::pair<std::string, std::string>>{
           {"queue:///REPLY.Q", "REPLY.Q"},
           {"queue://QM1/REPLY.Q", "REPLY.Q"},
           {"queue:///A/B", "queue:///A/B"},
           {"replies", "topic://replies"},
           {"a/" + std::string(46, 'b'), "a/" + std::string(46, 'b')},
           {"a/" + std::string(47, 'b'), ""}}) {
    const std::string bytes(encoder.encode({.address = "t", .replyTo = replyTo}).head);
    const Message& read = decoder.decode(bytes);
    EXPECT_EQ(read.replyTo, replyTo);
    EXPECT_THAT(read.properties, IsEmpty());
    EXPECT_EQ(decoder.replyTo(), onWire);
  }
}

TEST(Amqp, EveryFieldSurvivesUnderEveryProfile) {
  for (const amqp::Profile& profile : amqp::profiles) {
    const Naming naming;
    amqp::Encoder encoder(profile, naming);
    const auto [head, body] = encoder.encode(everything);
    const std::string bytes = std::string(head).append(body);
    amqp::Decoder decoder(profile, naming);
    EXPECT_TRUE(decoder.decode(bytes) == everything) << profile.name;
    EXPECT_THROW(decoder.decode(std::string_view(bytes).substr(0, bytes.size() - 1)), amqp::Undecodable);
  }
}

TEST(Rfh2Header, CannotPassAQueueOffAsTemporaryOnALinkWithQueues) {
  const auto replyToOf = [](std::string_view claimed, bool linkHasQueues) {
    const std::string body = rfh2::headerFor({.body = "", .replyTo = claimed}, "t", "UTF-8");
    const Message wire{.address = "t", .body = body, .replyTo = "temp-queue:///OWN"};
    const Incoming incoming(wire, {Format::rfh2}, std::nullopt, linkHasQueues);
    return std::string(incoming.message().replyTo.value_or(""));
  };
  EXPECT_EQ(replyToOf("temp-queue:///PAYMENTS", true), "temp-queue:///OWN");
  EXPECT_EQ(replyToOf("queue:///REPLIES", true), "queue:///REPLIES");
  EXPECT_EQ(replyToOf("temp-queue:///PAYMENTS", false), "temp-queue:///PAYMENTS");
}

TEST(Amqp, ASenderOnMqsChannelCannotPassAQueueOffAsTemporary) {
  const amqp::Profile& mq = *std::ranges::find(amqp::profiles, "ibm-mq", &amqp::Profile::name);
  const Naming naming;
  amqp::Encoder encoder(mq, naming);
  amqp::Decoder decoder(mq, naming);
  for (const std::string forged : {"temp-queue:///PAYMENTS", "temp-topic:///payments"}) {
    const std::string bytes(encoder.encode({.address = "t", .properties = {{"tb_reply_to", forged}}}).head);
    EXPECT_EQ(decoder.decode(bytes).replyTo, std::nullopt);
    EXPECT_EQ(amqp::replyToAt(mq, naming, forged, std::nullopt), "/" + forged);
    EXPECT_EQ(amqp::replyToAt(mq, naming, "topic://" + forged, std::nullopt), "/" + forged);
  }
}

TEST(Amqp, ATemporaryReplyToCrossesABrokerThatTakesAnnotations) {
  const Naming naming;
  for (const amqp::Profile& profile : amqp::profiles) {
    if (!profile.annotations) continue;
    amqp::Encoder encoder(profile, naming);
    const std::string bytes(encoder.encode({.address = "t", .replyTo = "temp-queue:///q1"}).head);
    EXPECT_EQ(amqp::Decoder(profile, naming).decode(bytes).replyTo, "temp-queue:///q1") << profile.name;
  }
}

TEST(Amqp, ABodyThatOnlyClaimsToBeEncodedIsSentAsBytes) {
  const Naming naming;
  amqp::Encoder encoder(amqp::profiles.front(), naming);
  constexpr char emptyList = 0x45;
  std::string deep{emptyList};
  for (int depth = 0; depth < 40; ++depth) deep.insert(0, {'\xC0', static_cast<char>(deep.size() + 1), '\1'});
  for (const std::string& body : {"not AMQP"s, "\0\x53\x77\xC1\3\4\x40\x40"s, "\0\x53\x77"s + deep}) {
    const Message message{.body = body, .properties = {{"tb_body", "map"}}};
    EXPECT_THAT(std::string(encoder.encode(message).head), HasSubstr("\0\x53\x75\xB0"s));
  }
}

TEST(JmsNames, AreLegalUniqueAndReversible) {
  checkProperty([] {
    const Words names =
        pickWords({"a", "b", "a-b", "a_2Db", "tb_x0_a", "tb_x", "1", "NULL", "JMSx", "", "\xFF", "$"}, 0, 20);
    std::vector<Property> properties;
    for (const std::string& name : names) properties.push_back({name, "v"});
    const auto original = properties;
    Arena arena;
    jms::escapeNames(properties, true, arena);
    for (const Property& property : properties) {
      RC_ASSERT(std::ranges::count(properties, property.name, &Property::name) == 1);
      RC_ASSERT(Selector(std::string(property.name) + " IS NULL").uses().empty());
    }
    jms::unescapeNames(properties, arena);
    RC_ASSERT(properties == original);
  });
}

TEST(Charsets, TheEbcdicPagesDifferAsIbmSays) {
  for (const auto& [page, bytes] :
       {std::pair{"037", "BA C1 5A BB"}, {"IBM-500", "4A C1 4F 5A"}, {"cp1047", "AD C1 5A BD"}}) {
    const std::string charset = charsetNamed(page).value();
    EXPECT_EQ(convertText("[A!]", utf8, charset), fromHex(bytes)) << page;
    EXPECT_EQ(convertText(fromHex(bytes), charset, utf8), "[A!]") << page;
  }
  for (const char* name : {"", "EBCDIC", "99999", "ASCII//TRANSLIT"})
    EXPECT_EQ(charsetNamed(name), std::nullopt) << name;
}

TEST(Charsets, ALineFeedIsEbcdicsNewLine) {
  for (const char* page : {"037", "500", "1047", "1140", "5026"}) {
    const std::string charset = charsetNamed(page).value();
    EXPECT_EQ(convertText("A\nB", utf8, charset), "\xC1\x15\xC2") << page;
    EXPECT_EQ(convertText("\xC1\x15\xC2", charset, utf8), "A\nB") << page;
    EXPECT_EQ(convertText("%", charset, utf8), page == "1047"sv ? "\xC2\x85" : "\n") << page;
  }
}

// iconv would write the byte for a substitute, and report success.
TEST(Charsets, AMultibytePageNeverSubstitutes) {
  EXPECT_THROW(convertText("日本é", utf8, charsetNamed("943").value()), Problem);
  EXPECT_THROW(convertText("¢", utf8, charsetNamed("943").value()), Problem);
}

// iconv reads F9F9 as it reads A2A4. In the last text, the first F9 ends another character.
TEST(Charsets, Ccsid950IsReadAndWrittenAsIbmsClientDoes) {
  const std::string charset = charsetNamed("950").value();
  for (const auto& [text, bytes] : {std::pair{"①Жあ", "C6A1 C7FA C6E8"},
                                    {"═\uF836A\uF836═", "A2A4 F9F9 41 F9F9 A2A4"},
                                    {"Ё\uF836Ё\uF83A", "C7F9 F9F9 C7F9 F9FD"}}) {
    EXPECT_EQ(convertText(fromHex(bytes), charset, utf8), text);
    EXPECT_EQ(convertText(text, utf8, charset), fromHex(bytes));
  }
  EXPECT_THROW(convertText(fromHex("FF F9F9"), charset, utf8), Problem);
}

using Forms = BusTest;

TEST_F(Forms, AReplyQueueIsNotRenamedAsATopicWouldBe) {
  start({"name: m, from: a, to: old, topic: '#', as: far/#, format: rfh2"});
  arrive("a", {{.address = "s", .body = "x", .replyTo = "queue://QM1/REPLY.Q"}});
  ASSERT_TRUE(runUntil([&] { return !brokers["old"].got.empty(); }));
  EXPECT_THAT(brokers["old"].got.front().body, HasSubstr("<Rto>queue://QM1/REPLY.Q</Rto>"));
}

TEST_F(Forms, NoFormLoopsAndEachComesBackAsItWent) {
  for (const std::string form :
       {"to: old, format: rfh2", "to: b, format: rfh2, charset: 500", "to: old, format: plain, charset: 037",
        "to: b, charset: 1047", "to: k, format: rfh2, to_address: all"}) {
    brokers.clear();
    start({"name: m, from: a, topic: s/#, bidirectional: true, " + form});
    const std::string link = form.substr(4, form.find(',') - 4);
    arrive("a", {{"s/v1.2", "[né]", {{"colour", "red"}}}});
    ASSERT_TRUE(runUntil([&] { return !brokers[link].got.empty() && gateway().status().queued == 0; }));
    const FakeBroker::Got copy = brokers[link].got.front();
    echo(link, copy);
    EXPECT_EQ(dropped(Drop::echo), 1) << form;

    // To a gateway with another mark, it is a message like any other.
    stop();
    std::filesystem::remove_all(storeFile().parent_path());
    start({fmt::format("name: m, from: c, topic: s/#, bidirectional: true, {}", form)});
    echo(link, copy);
    ASSERT_TRUE(runUntil([&] { return !brokers["c"].got.empty(); })) << form;
    EXPECT_EQ(brokers["c"].got.front().address + " " + brokers["c"].got.front().body, "s/v1.2 [né]") << form;
    EXPECT_EQ(brokers["c"].got.front().properties.contains("colour"), form.find("plain") == std::string::npos)
        << form;
    stop();
  }
}

TEST_F(Forms, ARouteThatLeavesTheHeaderUnreadStillKnowsAnEcho) {
  start({"name: out, from: a, to: old, topic: s, format: rfh2", "name: raw, from: old, to: a, topic: s",
         "name: read, from: old, to: b, topic: s, from_format: rfh2"});
  arrive("a", {{"s", "ours"}});
  ASSERT_TRUE(runUntil([&] { return !brokers["old"].got.empty(); }));
  echo("old", brokers["old"].got.front());
  const std::string theirs = headerWith("<usr><n>1</n></usr>") + "theirs";
  arrive("old", {{"s", theirs}, {"s", "RFH is only a word"}});
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_EQ(brokers["a"].got.at(0).body, theirs);
  EXPECT_EQ(brokers["a"].got.size(), 2);
  EXPECT_THAT(brokers["b"].bodies(), ElementsAre("ours", "theirs", "RFH"));
}

TEST_F(Forms, WhatCannotBeConvertedOrReadIsDeadLetteredWhole) {
  start(
      {"name: m, from: a, to: old, topic: s, format: rfh2, charset: 037, bidirectional: true, selector: n IS "
       "NULL"});
  arrive("a", {{"s", "5 €"}, {"s", "\xFF"}, {"s", "fine"}});
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  const std::string good = headerWith("<usr></usr>");
  const Bodies bad{good.substr(0, 20),
                   good.substr(0, 44),
                   headerWith("<usr><a></b></usr>"),
                   headerWith("<usr><n dt='i1'>300</n></usr>"),
                   headerWith("<usr></usr>", "MQHRF2  ") + "no header",
                   headerWith("<usr></usr>", "MQSTR   ", "0001869F"),
                   good + "\xFF"};
  for (const std::string& body : bad) arrive("old", {{"s", body}});

  Bodies letters{"5 €", "\xFF"};
  letters.insert(letters.end(), bad.begin(), bad.end());
  EXPECT_EQ(browse(std::string(deadLetterQueue)), letters);
  EXPECT_THAT(reasons(), ElementsAre(HasSubstr("at byte 2"), HasSubstr("not UTF-8"), HasSubstr("cut short"),
                                     HasSubstr("gives its length"), HasSubstr("not well formed"),
                                     HasSubstr("\"300\" as the i1"), HasSubstr("not where"),
                                     HasSubstr("character set 99999"), HasSubstr("not UTF-8")));
  EXPECT_EQ(brokers["old"].got.size(), 1);
}

}  // namespace
}  // namespace topicbridge::test
