// JMS links to WebSphere's messaging engine. Each start of its client takes seconds, so each test does much.

#include <boost/json.hpp>
#include <fmt/format.h>

#include "tests/brokers/mosquitto.h"
#include "tests/system/jms_link_checks.h"

namespace topicbridge::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class LibertyLink : public testing::Test {
 protected:
  void SetUp() override { REQUIRE_LIBERTY(); }

  static Liberty& bus() { return Liberty::shared(); }
  [[nodiscard]] bool notices(const std::string& link, const std::string& piece) const {
    return eventually([&] { return countOf(boost::json::serialize(gateway.linkStatus(link)), piece) > 0; });
  }

  std::string root = uniqueRoot();
  GatewayProcess gateway;
};

TEST_F(LibertyLink, SharesEveryKindOfMessageAndRepliesWithAnotherProviderWithoutLooping) {
  REQUIRE_ARTEMIS_CLIENT();
  NativeClient& artemis = NativeClient::artemisByJndi();
  gateway.configure(
      {bus().link("was"), artemis.link("other")},
      {fmt::format("name: all, from: was, to: other, topic: '{}//.', bidirectional: true", root)});
  gateway.start();
  const auto onBus = [&](const char* level) {
    return JmsSide{bus().app(), fmt::format("topic:{}{}", root, level)};
  };
  const auto onArtemis = [&](const char* level) {
    return JmsSide{artemis.app(), fmt::format("topic:{}{}", root, level)};
  };

  expectEveryKindOfMessageCrosses(onBus(""), onArtemis(""));
  expectEveryKindOfMessageCrosses(onArtemis(""), onBus(""));
  ASSERT_TRUE(gateway.reaches("dropped/echo", 16) && gateway.drains());
  EXPECT_EQ(gateway.counter("delivered"), 16);

  expectAReplyFindsItsWayBack(onBus("/quote"), onArtemis(".quote"));
  expectAReplyFindsItsWayBack(onArtemis(".price"), onBus("/price"));

  // The bus itself would refuse this correlation id, which is not hex.
  const JmsSide ids = onBus("/ids");
  ids.app.await(ids.topic, 0);
  artemis.app().await(onArtemis(".back").topic, 0);
  artemis.app().send({{{"to", onArtemis(".ids").topic}, {"body", "x"}, {"correlation", "ID:host-1"}}});
  const std::string carried = ids.app.await(ids.topic, 1).front().at("correlation");
  ids.app.send({{{"to", onBus("/back").topic}, {"body", "y"}, {"correlation", carried}}});
  EXPECT_EQ(artemis.app().await(onArtemis(".back").topic, 1).front().at("correlation"), "ID:host-1");
  EXPECT_THAT(gateway.deadLetters(), testing::IsEmpty());
}

TEST_F(LibertyLink, KeepsTopicSpacesApartAndRemovesASubscriptionWithItsMapping) {
  Mosquitto far;
  const auto atFar = far.listen({"#"});
  const std::vector<std::string> links{bus().link("travel", ", topic_space: Travel"), far.link("far")};
  const std::string queue = "name: queue, from: travel, to: far, from_address: Q1, topic: queued";
  const std::string fares =
      fmt::format("name: fares, from: travel, to: far, topic: '{}/*', as: 'fares/*'", root);
  const auto publish = [&](const std::string& space, const std::string& body) {
    bus().app().send(
        {{{"to", fmt::format("topic:topic://{}/what\\??topicSpace={}", root, space)}, {"body", body}}});
  };
  const auto reload = [&](const std::vector<std::string>& mappings) {
    gateway.configure(links, mappings);
    ASSERT_EQ(gateway.command({"reload"}).status, 0);
    ASSERT_TRUE(eventually([&] { return gateway.ready(); }));
  };
  gateway.configure(links, {queue, fares});
  gateway.start();

  publish("Default.Topic.Space", "elsewhere");
  publish("Travel", "first");
  ASSERT_TRUE(atFar->gets("first"));
  reload({queue});
  publish("Travel", "while there is no mapping");
  bus().app().send({{{"to", "queue:Q1"}, {"body", "from the queue"}}});
  ASSERT_TRUE(atFar->gets("from the queue"));
  reload({queue, fares});
  publish("Travel", "last");

  ASSERT_TRUE(atFar->gets("last"));
  EXPECT_THAT(atFar->lines(), ElementsAre("fares/what?=first", "queued=from the queue", "fares/what?=last"));
}

TEST_F(LibertyLink, ARefusedDestinationWaitsAndOnlyAMessageAtFaultIsDeadLettered) {
  Mosquitto far;
  const auto atBus = bus().listen({root + "/a"});
  gateway.configure({bus().link("was"), far.link("far")},
                    {"name: late, from: far, to: was, topic: late, to_address: LATE",
                     "name: small, from: far, to: was, topic: small, to_address: SMALL",
                     "name: secret, from: far, to: was, topic: secret, to_address: SECRET",
                     fmt::format("name: topics, from: far, to: was, topic: '{}/#'", root)});
  gateway.start();
  // The bus counts only committed messages against a queue's limit.
  far.publish(numbered("small", 6));
  ASSERT_TRUE(eventually([&] { return gateway.counter("delivered") >= 5; }));

  far.publish(numbered("small", 14, 6));
  far.publish(numbered("late", 3));
  const size_t beyondTheLog = 12 * size_t{1'000'000};
  far.publish({{"secret", "x"},
               {root + "/a", "before"},
               {root + "/.hidden", "illegal"},
               {root + "/a", std::string(beyondTheLog, 'x')},
               {root + "/a", "after"}});

  ASSERT_TRUE(atBus->gets("after"));
  EXPECT_THAT(atBus->bodies(), ElementsAre("before", "after"));
  EXPECT_TRUE(notices("was", "no such queue or topic space (CWSIK0015E: The destination LATE"));
  EXPECT_TRUE(notices("was", "the destination is full"));
  EXPECT_TRUE(notices("was", "the user is not authorised on the bus"));
  std::vector<std::string> reasons;
  for (const auto& letter : gateway.deadLetters()) reasons.emplace_back(letter.at("reason").as_string());
  EXPECT_THAT(reasons, testing::UnorderedElementsAre(HasSubstr("start with a dot"),
                                                     HasSubstr("too large for the log")));

  std::vector<std::string> bodies;
  for (const auto& message : bus().app().await("queue:SMALL", 20)) bodies.push_back(message.at("body"));
  EXPECT_EQ(bodies, numbers(20));
}

TEST_F(LibertyLink, NamesAWrongPasswordAuthorityAndHost) {
  const Certificates& certificates = Certificates::shared();
  const auto link = [](const char* name, const char* host, const std::string& ca, const char* password) {
    return fmt::format("{}: {{url: 'jmss://{}:{}'{}, tls: {{ca: '{}'}}, username: bridge, password: {}}}",
                       name, host, bus().tlsPort(), libertyLinkKeys(), ca, password);
  };
  gateway.configure({link("login", "localhost", certificates.ca, "not-the-secret"),
                     link("authority", "localhost", certificates.otherCa, libertyPassword),
                     link("host", "127.0.0.1", certificates.ca, libertyPassword)},
                    {"name: a, from: bus, to: login, topic: a", "name: b, from: bus, to: authority, topic: b",
                     "name: c, from: bus, to: host, topic: c"},
                    "log: {level: debug}");
  gateway.launch();

  EXPECT_TRUE(gateway.linkComesTo("login", "the bus refuses the login"));
  EXPECT_TRUE(gateway.linkComesTo("authority", "the TLS handshake failed"));
  EXPECT_TRUE(gateway.linkComesTo("host", "the certificate is not for the host 127.0.0.1"));
  EXPECT_THAT(gateway.log(), AllOf(Not(HasSubstr("not-the-secret")), Not(HasSubstr(libertyPassword))));
}

}  // namespace
}  // namespace topicbridge::test
