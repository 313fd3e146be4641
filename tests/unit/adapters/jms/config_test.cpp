#include <gmock/gmock.h>

#include "adapters/jms/options.h"
#include "tests/unit/support/configs.h"

namespace topicbridge::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class JmsCheck : public testing::Test {
 protected:
  static constexpr const char* was = "url: 'jms://h', profile: websphere, classpath: a.jar, bus: B";
  static constexpr const char* mq = "url: 'jms://h', profile: ibm-mq, classpath: a.jar, channel: C";
  static constexpr const char* jndi =
      "url: 'jms://', profile: jndi, classpath: a.jar, factory: f, jndi: {java.naming.factory.initial: a.B}";

  std::string reportOn(const std::string& yaml) {
    Diagnostics diagnostics("test.yaml");
    const Environment environment = [](const std::string&) { return std::optional<std::string>("hush"); };
    config = readConfig(yaml, "/etc/bridge", {cli::linkKinds(), environment}, diagnostics).value_or(Config{});
    return diagnostics.report();
  }

  // The link is called j.
  std::string reportOn(const std::string& keys, const std::string& more,
                       const std::string& mapping = "from: bus, to: j, topic: x") {
    return reportOn("links: {j: {" + keys + ", " + more + "}}\nmappings: [{name: m, " + mapping + "}]");
  }

  [[nodiscard]] const jms::LinkOptions& options(size_t link = 0) const {
    return jms::optionsOf(config.links.at(link));
  }

  Config config;
};

TEST_F(JmsCheck, TakesALinkOfEachKind) {
  ASSERT_EQ(reportOn(R"(
links:
  was: {url: "jms://was1.example.com:7276", profile: websphere, classpath: ["/opt/was/runtimes/*.jar"],
        bus: Trading, subscription_home: node1.server1-Trading, topic_space: Travel}
  lib: {url: "jms://127.0.0.1:7276", profile: liberty, home: /opt/wlp}
  mq:  {url: "jmss://mq1.example.com:1414,mq2.example.com:1414", profile: ibm-mq, classpath: ["/opt/mq/lib/*.jar"],
        queue_manager: QM1, channel: BRIDGE.SVRCONN, username: bridge, password: "${MQ_PASSWORD}"}
  amq: {url: "jms://127.0.0.1:61616", profile: activemq, classpath: ["lib/activemq/*.jar"]}
  any: {url: "jms://", profile: jndi, classpath: ["lib/vendor/*.jar"], factory: jms/Bridge,
        jndi: {java.naming.factory.initial: com.example.Context, java.naming.provider.url: "tcp://h.example.com:7222"}}
)"),
            "");
  EXPECT_THAT(
      options(0).factoryProperties,
      ElementsAre(Pair("busName", "Trading"), Pair("durableSubscriptionHome", "node1.server1-Trading")));
  EXPECT_EQ(options(0).topicSpace, "Travel");
  EXPECT_EQ(options(1).libertyHome, "/opt/wlp");
  EXPECT_THAT(options(2).factoryProperties,
              ElementsAre(Pair("queueManager", "QM1"), Pair("channel", "BRIDGE.SVRCONN")));
  EXPECT_THAT(options(2).secrets, ElementsAre("hush"));
  EXPECT_THAT(options(3).classpath, ElementsAre("/etc/bridge/lib/activemq/*.jar"));
  EXPECT_EQ(options(4).jndiName, "jms/Bridge");
}

TEST_F(JmsCheck, FillsInTheProfilesDefaults) {
  for (const auto& [keys, port] :
       std::vector<std::pair<std::string, int>>{{"url: 'jmss://h', profile: websphere, bus: B", 7286},
                                                {"url: 'jms://h', profile: ibm-mq, channel: C", 1414},
                                                {"url: 'jms://h', profile: activemq", 61616},
                                                {"url: 'jmss://h', profile: artemis", 61617},
                                                {"url: 'jms://h', profile: websphere, bus: B", 7276}}) {
    ASSERT_EQ(reportOn(keys, "classpath: a.jar"), "");
    EXPECT_EQ(config.links.at(0).endpoints.front().port, port) << keys;
  }
  EXPECT_EQ(options().topicSpace, "Default.Topic.Space");
  EXPECT_EQ(options().java, "java");
  EXPECT_EQ(options().keepAlive, std::chrono::seconds(30));
}

TEST_F(JmsCheck, TakesTheProfileOfAKnownContextFactory) {
  ASSERT_EQ(
      reportOn("url: 'jms://', profile: jndi, classpath: a.jar, factory: f",
               "jndi: {java.naming.factory.initial: com.ibm.websphere.naming.WsnInitialContextFactory}"),
      "");
  EXPECT_EQ(options().profile.name, "websphere");
}

TEST_F(JmsCheck, NamesEachMistakeInALink) {
  for (const auto& [keys, more, words] : std::vector<std::array<std::string, 3>>{
           {"url: 'jms://h'", "classpath: a.jar", "`profile`"},
           {"url: 'jms://h'", "profile: activemq", "`classpath`"},
           {"url: 'jms://h'", "profile: liberty", "`home`"},
           {"url: 'jms://h', classpath: a.jar", "profile: websphere", "`bus`"},
           {"url: 'jms://h', classpath: a.jar", "profile: ibm-mq", "`channel`"},
           {"url: 'jms://', classpath: a.jar", "profile: activemq", "names no host"},
           {"url: 'jms://h/Q', classpath: a.jar", "profile: activemq", "has no path"},
           {"url: 'jms://h', profile: activemq", "classpath: 'a.jar:b.jar'", "colon"},
           {"url: 'jms://h:7286', home: /w", "profile: liberty", "write jmss://"},
           {"url: 'jmss://h:7276', home: /w", "profile: liberty", "usually 7286"},
           {"url: 'jms://h', home: /w, profile: liberty", "subscription_home: 'me '", "cannot be \"me \""},
           {was, "topic_space: ''", "`topic_space` cannot be"},
           {was, "channel: C", "channel"},
           {was, "tls: true", "plain text"},
           {was, "proxy: 'http://p:3128'", "remove `proxy`"},
           {was, "java_options: -Xmx2g -Xms1g", "not a single Java option"},
           {was, "java_options: [-Djavax.net.ssl.keyStorePassword=x]", "command line"},
           {was, "allowed_classes: ['*']", "not a class or package name"},
           {mq, "cipher: TLS_AES_128_GCM_SHA256", "remove `cipher`"},
           {"url: 'jmss://h', classpath: a.jar, channel: C, profile: ibm-mq", "cipher: ANY_TLS12",
            "Java's name"},
           {"url: 'jms://h(1414)', classpath: a.jar, channel: C", "profile: ibm-mq", "host:port"},
           {"url: 'jms://', classpath: a.jar, profile: ibm-mq", "channel_table: none.json", "none.json"},
           {mq, "queue_manager: QM 1", "not a valid MQ name"},
           {mq, "channel_table: 'file:///ccdt.json'", "both `url` and `channel_table`"},
           {mq, "state_queue: A-B", "correct `state_queue`"},
           {mq, "mqmd: {UserIdentifier: ann}", "mqmd_context: identity"},
           {mq, "mqmd: {CorrelId: xyz}", "in hex"},
           {mq, "mqmd: {Format: MUCHTOOLONG}", "up to 8 bytes"},
           {jndi, "wildcard_one: '*'", "give both"}})
    EXPECT_THAT(reportOn(keys, more), HasSubstr(words)) << keys << ", " << more;
}

TEST_F(JmsCheck, NamesTheKeyThatAMappingNeeds) {
  const std::string reading = "from: j, to: bus, topic: 'x/#'";
  EXPECT_THAT(reportOn(was, "", reading), HasSubstr("needs `subscription_home`"));
  EXPECT_EQ(reportOn(was, "subscription_home: me", reading), "");
  EXPECT_THAT(reportOn(jndi, "", reading), HasSubstr("`wildcard_one`"));
  EXPECT_EQ(reportOn(jndi, "wildcard_one: '*', wildcard_many: '>'", reading), "");
  const std::string once = "from: bus, to: j, topic: x, delivery: exactly-once";
  EXPECT_THAT(reportOn(mq, "", once), HasSubstr("`state_queue`"));
  EXPECT_EQ(reportOn(mq, "state_queue: STATE", once), "");
}

TEST_F(JmsCheck, WarnsOfATopicThatIsWrittenAsAUri) {
  EXPECT_THAT(reportOn(mq, "", "from: j, to: bus, topic: 'topic://a/#'"), HasSubstr("the name alone"));
  EXPECT_THAT(reportOn(was, "", "from: bus, to: j, topic: 'a?topicSpace=T'"), HasSubstr("the name alone"));
}

TEST_F(JmsCheck, WarnsOfAPlainCopyOnAQueueOnlyIfItIsReadBack) {
  const std::string copy =
      "from: bus, to: j, topic: x, to_address: Q, format: plain}, {name: n, from: j, to: bus, ";
  EXPECT_EQ(reportOn(mq, "", copy + "topic: '#'"), "");
  EXPECT_THAT(reportOn(mq, "", copy + "topic: y, from_address: Q"), HasSubstr("no loop marker"));
}

TEST_F(JmsCheck, RefusesTwoTopicSpacesInOneDomain) {
  const auto links = [](const std::string& more) {
    return std::string("links: {a: {") + was + ", domain: d}, b: {" + was + ", " + more + "}}";
  };
  EXPECT_THAT(reportOn(links("topic_space: Travel, domain: d")), HasSubstr("two topic spaces in one domain"));
  EXPECT_EQ(reportOn(links("topic_space: Travel, domain: e")), "");
  EXPECT_EQ(reportOn(links("domain: d")), "");
}

}  // namespace
}  // namespace topicbridge::test
