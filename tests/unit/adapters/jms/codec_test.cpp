#include "adapters/jms/codec.h"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "adapters/jms/failures.h"
#include "bridge/message/formats/jms.h"
#include "mappings/text/text.h"
#include "tests/unit/support/configs.h"

namespace topicbridge::test {
namespace {

using namespace std::string_view_literals;

LinkConfig jmsLinkOf(const std::string& keys) {
  Diagnostics diagnostics("test.yaml");
  const auto config = readConfig("links: {j: {url: 'jms://h', classpath: a.jar, " + keys + "}}", "/",
                                 {cli::linkKinds()}, diagnostics);
  if (!config) throw std::runtime_error(diagnostics.report());
  return config->links.front();
}

// Each field is drawn from values that need some care on some provider.
Message randomJmsMessage(std::mt19937& random) {
  const auto oneOf = [&]<typename Type>(std::initializer_list<Type> values) {
    return std::data(values)[random() % values.size()];
  };
  using Text = std::optional<std::string_view>;
  Message message{.address = "Q", .atQueue = true};
  message.body = oneOf({Text(), Text(""), Text("text"), Text("\xFF\0"sv)});
  message.isText = message.body != "\xFF\0"sv && random() % 2 == 0;
  message.correlationId =
      oneOf({Text(), Text("A-7"), Text("ID:0a0b"), Text("ID:host-1"), Text("tb:x"), Text("\0\xFF"sv)});
  message.replyTo = oneOf({Text(), Text("queue:///REPLY"), Text("queue:///a b,c"), Text("")});
  message.contentType = oneOf({Text(), Text("text/plain"), Text(jms::objectContentType)});
  message.key = oneOf({Text(), Text("\x80key")});
  message.timestamp = 1 + random();
  if (random() % 2 == 0) message.priority = 9;
  message.transient = random() % 2 == 0;
  message.retain = random() % 2 == 0;
  for (size_t left = random() % 6; left > 0; --left) {
    Property property =
        oneOf({Property{"", "x"}, Property{"", std::nullopt}, Property{"", "\xFE", ValueType::bytes},
               Property{"", "-5", ValueType::int8}, Property{"", "1.5", ValueType::float32}});
    property.name = oneOf({"colour"sv, "content-type"sv, "JMSXUserID"sv, "JMSXDeliveryCount"sv,
                           "JMS_IBM_Retain"sv, "_AMQ_SCHED_DELIVERY"sv, "tb_x0_a"sv, "NULL"sv});
    message.properties.push_back(property);
  }
  return message;
}

// JMS keeps no order among properties of different names.
void sortByName(std::vector<Property>& properties) {
  std::multimap<std::string_view, Property> sorted;
  for (const Property& property : properties) sorted.emplace(property.name, property);
  properties.clear();
  for (const auto& [name, property] : sorted) properties.push_back(property);
}

TEST(JmsCodec, EveryFieldComesBackFromEachProvidersForm) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must be repeatable.
  for (const char* keys : {"profile: websphere, bus: B", "profile: ibm-mq, channel: C", "profile: activemq",
                           "profile: artemis"}) {
    const LinkConfig link = jmsLinkOf(keys);
    jms::MessageEncoder encoder(link);
    jms::MessageDecoder decoder(link);
    for (int round = 0; round < 500; ++round) {
      Message sent = randomJmsMessage(random);
      // WebSphere's client takes a queue as a URI but gives it back by name, so its frames differ each way.
      if (!link.capabilities.topicSpace.empty() && sent.replyTo != "") sent.replyTo.reset();
      std::string frame;
      encoder.encode(sent, frame);
      ByteReader reader(frame);
      Message& got = decoder.decode(reader).message;
      got.address = sent.address;
      got.atQueue = true;
      decoder.finish();

      sortByName(sent.properties);
      sortByName(got.properties);
      ASSERT_TRUE(reader.done());
      ASSERT_TRUE(got == sent) << keys << ", round " << round << ": " << printable(frame);
    }
  }
}

TEST(JmsCodec, ASenderCannotPassAQueueOffAsTemporary) {
  const LinkConfig link = jmsLinkOf("profile: activemq");
  std::string frame;
  jms::MessageEncoder(link).encode(
      {.address = "a", .properties = {{"tb_reply_to", "temp-queue:///PAYMENTS"}}}, frame);
  ByteReader reader(frame);
  jms::MessageDecoder decoder(link);
  const Message& got = decoder.decode(reader).message;
  decoder.finish();
  EXPECT_EQ(got.replyTo, std::nullopt);
  EXPECT_FALSE(jms::temporaryNameIn(jms::replyToOf(link, jms::Place::topic, "temp-queue:///PAYMENTS")));
}

TEST(JmsFailures, AProvidersWordsNeverShowASecret) {
  const LinkConfig link =
      jmsLinkOf("profile: activemq, username: u, password: hunter2, options: {keyPassword: swordfish}");
  const std::string text =
      jms::explainFailure(jms::optionsOf(link),
                          "javax.jms.JMSException: no way with hunter2\njava.io.IOException: nor swordfish")
          .text();
  EXPECT_EQ(text, "no way with *** (nor ***)");
}

TEST(JmsFailures, OnlyTheAgentSaysThatAMessageIsUnreadable) {
  const LinkConfig link = jmsLinkOf("profile: activemq");
  const auto isUnreadable = [&](const std::string& description) {
    return jms::explainFailure(jms::optionsOf(link), description).isUnreadable;
  };
  const std::string problem = "topicbridge.agent.Failures$Problem: ";
  EXPECT_TRUE(isUnreadable(problem + "UNREADABLE ID:1\njavax.jms.JMSException: bad"));
  EXPECT_TRUE(isUnreadable(problem + "UNREADABLE ID:1\n" + problem + "OVERSIZE 200000 values"));
  EXPECT_FALSE(isUnreadable("javax.jms.MessageFormatException: bad"));
  EXPECT_FALSE(isUnreadable("javax.jms.JMSException: no queue " + problem + "UNREADABLE"));
}

TEST(JmsFailures, OnlyAMessageThatIsItselfAtFaultIsRejected) {
  const LinkConfig link = jmsLinkOf("profile: websphere, bus: B");
  const auto outcomeOf = [&](const char* description, size_t bytes) {
    const std::string body(bytes, 'x');
    const Message sent{.address = "it/is too large", .body = body};
    return refused(jms::explainFailure(jms::optionsOf(link), description, &sent).refusal, "").kind;
  };
  const char* const logIsFull = "javax.jms.JMSException [CWSIA0053]: CWSIS1573E: The log file is full.";
  EXPECT_EQ(outcomeOf(logIsFull, 12'000'000), Outcome::Kind::rejected);
  EXPECT_EQ(outcomeOf(logIsFull, 1000), Outcome::Kind::unavailable);
  EXPECT_EQ(outcomeOf("javax.jms.JMSSecurityException: not to it/is too large", 1000),
            Outcome::Kind::unavailable);
  EXPECT_EQ(outcomeOf("com.example.Unheard: of", 1000), Outcome::Kind::unavailable);
}

}  // namespace
}  // namespace topicbridge::test
