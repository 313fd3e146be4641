#include "bridge/egress/outgoing.h"

#include <gmock/gmock.h>

#include "bridge/message/formats/body_forms.h"
#include "bridge/message/formats/jms.h"
#include "bridge/message/incoming.h"

namespace topicbridge::test {
namespace {

// Copies for links whose capabilities no fake broker has.
class OutgoingCopy : public testing::Test {
 protected:
  // Stores the message, and returns what the link is given.
  Message send(const Message& message, const Copy& copy, const Capabilities& link) {
    std::string stored;
    encodeMessage(message, {"id", "1;n=1;g=g;d=d"}, stored);
    Message sent;
    const Outgoing outgoing(arena.keep(stored), copy, link, sent, arena);
    fault = outgoing.fault;
    hash = outgoing.hash;
    return sent;
  }

  const Capabilities amqpLink{.properties = true, .bodyKinds = BodyKinds::amqp};
  const Capabilities jmsLink{.properties = true, .bodyKinds = BodyKinds::jms};
  const Capabilities mqLink{.properties = true, .bodyKinds = BodyKinds::jms, .messageDescriptor = true};
  const Message xmlMap{.address = "s",
                       .body = "<map><b>é</b><a dt='i4'>1</a></map>",
                       .properties = {{"tb_body", "rfh2:jms_map"}},
                       .isText = true};
  Arena arena;
  std::string fault;
  std::uint64_t hash = 0;
};

TEST_F(OutgoingCopy, AMarkerFitsAMapThatTheProviderHasRebuilt) {
  const jms::StructuredBody rebuilt{true, {{"b", "é"}, {"a", "1", ValueType::int32}}};
  const Message compact{.address = "s",
                        .body = std::string_view("\0\x53\x77\xC1\x0D\4\xA1\1b\xA1\2é\xA1\1a\x54\1", 18),
                        .properties = {{"tb_body", "map"}}};
  for (const Message& message : {xmlMap, compact}) {
    for (const Copy& copy : {Copy{}, Copy{.rfh2 = true, .charset = "IBM500"}}) {
      Message echo = send(message, copy, mqLink);
      EXPECT_EQ(jms::bodyKindOf(echo), "map");
      jms::setStructuredBody(echo, rebuilt, arena);
      const Incoming incoming(echo, {.charset = "IBM500"}, std::nullopt);
      EXPECT_TRUE(incoming.marker.fits);
      EXPECT_EQ(incoming.message().body, echo.body);
    }
  }
  EXPECT_EQ(send(compact, {.charset = "IBM500"}, amqpLink).body, compact.body);
  send(compact, {.charset = "US-ASCII"}, mqLink);
  EXPECT_THAT(fault, testing::HasSubstr("US-ASCII lacks"));
}

TEST_F(OutgoingCopy, APlainMapIsJsonAndIsTextOnlyWhereTheLinkCanSaySo) {
  for (const Capabilities* link : {&amqpLink, &jmsLink, &mqLink}) {
    const Message sent = send(xmlMap, {.plain = true}, *link);
    EXPECT_TRUE(sent == (Message{.address = "s",
                                 .body = R"({"a":1,"b":"é"})",
                                 .isText = link != &amqpLink,
                                 .bodyOnly = true,
                                 .lane = sent.lane}));
    EXPECT_EQ(hash, wireHash(sent));
  }
}

TEST_F(OutgoingCopy, MqsOwnClientGetsUtf8AndTheDescriptorsFields) {
  const Message message{.address = "s",
                        .body = "é\xC2\x85",
                        .properties = {{"colour", "red"},
                                       {"JMS_IBM_Character_Set", "819", ValueType::int32},
                                       {"JMS_IBM_MsgType", "1", ValueType::int32},
                                       {"JMSXGroupID", "g"}},
                        .correlationId = "c",
                        .replyTo = "queue://QM1/R",
                        .contentType = "text/plain",
                        .priority = 7};
  const Message sent = send(message, {.plain = true, .charset = "IBM037"}, mqLink);
  EXPECT_TRUE(sent == (Message{.address = "s",
                               .body = "é\n",
                               .properties = {{"JMS_IBM_MsgType", "1", ValueType::int32},
                                              {"JMSXGroupID", "g"},
                                              {"JMS_IBM_Character_Set", "37", ValueType::int32}},
                               .correlationId = "c",
                               .replyTo = "queue://QM1/R",
                               .priority = 7,
                               .isText = true,
                               .bodyOnly = true,
                               .lane = sent.lane}));
  EXPECT_EQ(hash, wireHash(sent));
  EXPECT_TRUE(send(message, {.rfh2 = true}, mqLink) == send(message, {}, mqLink));
  send({.address = "s", .body = "€"}, {.charset = "IBM037"}, mqLink);
  EXPECT_THAT(fault, testing::HasSubstr("IBM037 lacks"));
}

TEST_F(OutgoingCopy, OnMqsOwnClientOnlyBytesKeepTheCcsidOfTheirSender) {
  const std::vector<Property> ebcdic{{"JMS_IBM_Format", "MQSTR"},
                                     {"JMS_IBM_Character_Set", "37", ValueType::int32}};
  EXPECT_THAT(
      send({.address = "s", .body = "€", .properties = ebcdic, .isText = true}, {.plain = true}, mqLink)
          .properties,
      testing::IsEmpty());

  // The echo of this copy is read as text.
  const Message sent =
      send({.address = "s", .body = "\xC1\xC2", .properties = ebcdic}, {.plain = true}, mqLink);
  EXPECT_EQ(hash, wireHash({.address = "s", .body = "AB"}));
  EXPECT_TRUE(sent.isText);
  EXPECT_TRUE(sent.properties == std::vector{ebcdic.back()});
}

}  // namespace
}  // namespace topicbridge::test
