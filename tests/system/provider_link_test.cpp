// JMS links through ActiveMQ's, Artemis's and Qpid's own clients, and the supervision of their agent.

#include <boost/json.hpp>
#include <fmt/format.h>

#include <csignal>

#include "mappings/read/settings.h"
#include "tests/brokers/mosquitto.h"
#include "tests/system/jms_link_checks.h"

namespace topicbridge::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class ProviderLink : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_ACTIVEMQ_CLIENT();
    REQUIRE_ARTEMIS_CLIENT();
  }

  static NativeClient& activeMq() { return NativeClient::activeMq(); }
  static std::string artemisLink(const std::string& name, const std::string& more = "") {
    return fmt::format("{}: {{url: 'jms://127.0.0.1:{}', profile: artemis{}{}}}", name,
                       Artemis::shared().nativePort(), classpathKey(artemisClientJars), more);
  }
  // The gateway's only child, or 0.
  [[nodiscard]] pid_t agent() const {
    const std::string children =
        contentsOf(fmt::format("/proc/{0}/task/{0}/children", gateway.process().pid()));
    return children.empty() ? 0 : std::stoi(children);
  }
  [[nodiscard]] bool notices(const std::string& link, const std::string& piece) const {
    return eventually([&] { return countOf(boost::json::serialize(gateway.linkStatus(link)), piece) > 0; });
  }

  std::string root = uniqueRoot();
  Mosquitto far;
  GatewayProcess gateway;
};

TEST_F(ProviderLink, JavaxAndJakartaShareEveryKindOfMessageAndReplies) {
  JmsApp& artemis = NativeClient::artemisByJndi().app();
  gateway.configure({activeMq().link("old"), artemisLink("new")},
                    {fmt::format("name: all, from: old, to: new, topic: '{}/#', bidirectional: true", root)});
  gateway.start();
  const std::string topic = "topic:" + root;

  expectEveryKindOfMessageCrosses({activeMq().app(), topic}, {artemis, topic});
  expectEveryKindOfMessageCrosses({artemis, topic}, {activeMq().app(), topic});
  ASSERT_TRUE(gateway.reaches("dropped/echo", 16) && gateway.drains());
  EXPECT_EQ(gateway.counter("delivered"), 16);
  expectAReplyFindsItsWayBack({activeMq().app(), topic + ".quote"}, {artemis, topic + ".quote"});
  expectAReplyFindsItsWayBack({artemis, topic + ".price"}, {activeMq().app(), topic + ".price"});

  gateway.configure({activeMq().link("old"), artemisLink("new")}, {});
  ASSERT_EQ(gateway.command({"reload", "--force"}).status, 0);
  EXPECT_TRUE(
      eventually([&] { return countOf(ActiveMq::shared().log(), "removed the subscription " + root) == 1; }));
  EXPECT_TRUE(eventually([&] { return agent() == 0; })) << "a link without work needs no agent";
}

TEST_F(ProviderLink, AnAgentThatDiesOrHangsIsReplacedAndNothingIsLostOrRepeated) {
  constexpr size_t count = 300;
  const auto atNear = activeMq().listen({root + "/out"});
  const auto atFar = far.listen({root + "/in"});
  gateway.configure(
      {activeMq().link("near", ", keep_alive: 2s, state_queue: STATE"), far.link("far", ", qos: 2")},
      {fmt::format("name: in, from: near, to: far, topic: {}/in, delivery: exactly-once", root),
       fmt::format("name: out, from: far, to: near, topic: {}/out, delivery: exactly-once", root)});
  gateway.start();

  size_t sent = 0;
  for (const auto& [signal, cause] :
       {std::pair{SIGKILL, "was ended by signal 9"}, {SIGSTOP, "has not answered for"}}) {
    const pid_t struck = agent();
    std::vector<Sample> outward = numbered(root + "/out", count, sent);
    for (Sample& sample : outward) sample.qos = 2;
    activeMq().publish(numbered(root + "/in", count, sent));
    far.publish(outward);
    kill(struck, signal);
    sent += count;
    ASSERT_TRUE(gateway.logs(cause));
    ASSERT_TRUE(eventually([&] { return gateway.ready(); }));
    ASSERT_TRUE(atNear->gets(sent) && atFar->gets(sent));
    EXPECT_NE(kill(struck, 0), 0);
  }
  ASSERT_TRUE(gateway.drains());
  EXPECT_EQ(atNear->bodies(), numbers(sent));
  EXPECT_EQ(atFar->bodies(), numbers(sent));
}

TEST_F(ProviderLink, WhatComesThroughADrainedSubscriptionAndItsReplacementIsDeliveredOnce) {
  const auto atFar = far.listen({"#"});
  const auto configure = [&](const char* levels) {
    gateway.configure(
        {activeMq().link("near"), far.link("far", ", qos: 2")},
        {fmt::format("name: in, from: near, to: far, topic: '{}/{}', delivery: exactly-once", root, levels)});
  };
  configure("a");
  gateway.start();
  // The publisher must be running by the reload, or the drain would end before the next message.
  size_t sent = 1;
  activeMq().publish(numbered(root + "/a", sent));
  ASSERT_TRUE(atFar->gets(sent));

  configure("#");
  gateway.signal(SIGHUP);  // The command `reload` would return only after the drain.
  ASSERT_TRUE(eventually([&] {
    const bool removed = countOf(ActiveMq::shared().log(), "removed the subscription " + root) == 1;
    activeMq().publish(numbered(root + "/a", 1, sent++));
    return removed;
  }));

  ASSERT_TRUE(atFar->gets(numbers(sent).back()));
  EXPECT_EQ(atFar->bodies(), numbers(sent));
}

TEST_F(ProviderLink, TheAgentGetsNoSecretInTheOpenAndEndsWithTheGateway) {
  const TempDir temporary;
  gateway.configure({artemisLink("near", ", username: bridge, password: '${SECRET}'")},
                    {"name: out, from: bus, to: near, topic: 'secret/#'"});
  const std::vector<std::string> wrapper{"env", "SECRET=artemis-secret",
                                         "TMPDIR=" + temporary.path().string()};
  gateway.launch(wrapper);
  ASSERT_TRUE(eventually([&] { return gateway.ready(); }));
  const std::string process = fmt::format("/proc/{}/", agent());
  EXPECT_THAT(contentsOf(process + "cmdline"),
              AllOf(HasSubstr("topicbridge.agent"), Not(HasSubstr("artemis-secret"))));
  EXPECT_THAT(contentsOf(process + "environ"), Not(HasSubstr("artemis-secret")));

  // An agent that is stopped cannot notice that its pipes have closed.
  kill(agent(), SIGSTOP);
  gateway.kill();
  EXPECT_TRUE(eventually([&] { return contentsOf(process + "cmdline").empty(); }));

  EXPECT_FALSE(std::filesystem::is_empty(temporary.path()));
  gateway.launch(wrapper);
  ASSERT_TRUE(eventually([&] { return gateway.ready(); }));
  ASSERT_EQ(gateway.stop(), 0);
  EXPECT_TRUE(std::filesystem::is_empty(temporary.path()));
}

TEST_F(ProviderLink, AnAgentThatRunsOutOfMemoryLosesNothing) {
  const auto atFar = far.listen({"#"});
  const auto configure = [&](const char* keys) {
    gateway.configure({activeMq().link("near", keys), far.link("far")},
                      {fmt::format("name: in, from: near, to: far, topic: {}", root)});
  };
  configure(", java_options: [-Xms16m, -Xmx16m]");
  gateway.start();
  const std::string large(8'000'000, 'x');
  activeMq().publish({{root, "before"}, {root, large}, {root, "after"}});
  ASSERT_TRUE(
      gateway.logs("ran out of memory, and is restarted; if this happens again, raise the heap size"));

  configure("");
  ASSERT_EQ(gateway.command({"reload"}).status, 0);

  ASSERT_TRUE(atFar->gets("after"));
  EXPECT_TRUE(firstCopies(atFar->bodies()) == (std::vector<std::string>{"before", large, "after"}));
}

TEST_F(ProviderLink, AMissingJavaJarOrClassIsNamedByCheckStatusAndProbe) {
  const std::string jars = classpathKey(artemisClientJars);
  std::vector<std::pair<std::string, std::string>> mistakes{
      {"profile: artemis, java: no-such-java" + jars, "there is no program \"no-such-java\""},
      {"profile: artemis, classpath: ['/no/such/*.jar']", "there is no readable jar \"/no/such/*.jar\""},
      {"profile: activemq" + jars, "a class is missing (org.apache.activemq.ActiveMQConnectionFactory)"},
      {"profile: artemis, java_options: [-Xnonsense]" + jars, "Unrecognized option: -Xnonsense"},
      {"profile: artemis, options: {colour: red}" + jars, "ActiveMQConnectionFactory has no property colour"},
      {"profile: liberty, home: /no/such", "`home` must name the `wlp` folder"}};
  if (isFetched(java8Folder)) {
    mistakes.emplace_back(
        fmt::format("profile: artemis, java: '{}'{}", processEnvironment(java8Folder).value_or(""), jars),
        "the provider's client needs a newer Java");
  }
  std::vector<std::string> links{far.link("far")};
  std::vector<std::string> mappings{"name: good, from: bus, to: far, topic: a"};
  for (size_t at = 0; at < mistakes.size(); ++at) {
    links.push_back(
        fmt::format("l{}: {{url: 'jms://127.0.0.1:{}', {}}}", at, freePort(), mistakes[at].first));
    mappings.push_back(fmt::format("name: m{0}, from: bus, to: l{0}, topic: a", at));
  }
  gateway.configure(links, mappings);

  const Result checked = gateway.command({"check"});
  EXPECT_EQ(checked.status, 1);
  EXPECT_EQ(countOf(checked.err, "Fix: "), mistakes.size());
  gateway.launch();
  for (size_t at = 0; at < mistakes.size(); ++at) {
    EXPECT_THAT(checked.err, HasSubstr(mistakes[at].second));
    EXPECT_TRUE(gateway.linkComesTo(fmt::format("l{}", at), mistakes[at].second));
  }
  EXPECT_TRUE(gateway.linkComesTo("far", "up"));
  ASSERT_EQ(gateway.stop(), 0);
  const Result probed = gateway.command({"probe", "l2"});
  EXPECT_EQ(probed.status, 1);
  EXPECT_THAT(probed.out, HasSubstr(mistakes[2].second + "; `classpath` must name activemq-client"));
}

TEST_F(ProviderLink, TriesHostsInOrderAndChecksTheCertificateAndTheLogin) {
  const std::string jars = classpathKey(artemisClientJars);
  const auto secure = [&](const char* name, const std::string& hosts, const std::string& keys) {
    return fmt::format("{}: {{url: 'jmss://{}:{}', profile: artemis{}{}}}", name, hosts,
                       Artemis::shared().tlsPort(), jars, keys);
  };
  const std::string certified = Certificates::shared().linkKeys();
  const std::vector<std::string> names{"good", "host", "authority", "login", "second"};
  std::vector<std::string> mappings;
  mappings.reserve(names.size());
  for (const std::string& name : names)
    mappings.push_back(fmt::format("name: {0}, from: bus, to: {0}, topic: a", name));
  gateway.configure({secure("good", fmt::format("localhost:{},localhost", freePort()), certified),
                     secure("host", "127.0.0.1", certified), secure("authority", "localhost", ""),
                     artemisLink("login", ", username: bridge, password: wrong-secret"),
                     fmt::format("second: {{url: 'jms://127.0.0.1:{},127.0.0.1:{}'{}}}", freePort(),
                                 ActiveMq::shared().nativePort(), activeMq().ownKeys())},
                    mappings);
  gateway.launch();

  EXPECT_TRUE(gateway.linkComesTo("good", "up"));
  EXPECT_TRUE(gateway.linkComesTo("second", "up"));
  EXPECT_TRUE(gateway.linkComesTo("host", "the certificate is not for the host 127.0.0.1"));
  EXPECT_TRUE(gateway.linkComesTo("authority", "the TLS handshake failed"));
  EXPECT_TRUE(gateway.linkComesTo("login", "the broker refuses the login"));
}

TEST_F(ProviderLink, AFullBlockedForbiddenOrMissingAddressWaitsWhileOthersGoOn) {
  JmsApp& app = NativeClient::artemisByJndi().app();
  app.await("topic:" + root, 0);
  std::vector<std::string> mappings{fmt::format("name: good, from: far, to: near, topic: {}", root)};
  for (const char* name : {"full", "blocking", "secret", "missing"})
    mappings.push_back(
        fmt::format("name: {0}, from: far, to: near, topic: {0}, to_address: {0}.{1}", name, root));
  mappings.push_back(
      fmt::format("name: owner, from: far, to: owner, topic: owner, to_address: secret.{}", root));
  gateway.configure(
      {artemisLink("near", ", keep_alive: 2s"), artemisLink("owner", Artemis::login), far.link("far")},
      mappings);
  gateway.start();
  // Once the queue exists, only the commit can show that a send to it was forbidden.
  far.send({"owner", "creates the queue"});
  ASSERT_TRUE(gateway.reaches("delivered", 1));
  constexpr size_t count = 30;
  for (const char* name : {"full", "blocking"}) {
    std::vector<Sample> samples = numbered(name, count);
    for (Sample& sample : samples) sample.properties = {{"ballast", std::string(10'000, 'x')}};
    far.publish(samples);
  }
  far.publish({{"secret", "x"}, {"missing", "x"}, {root, "passes"}});

  EXPECT_EQ(app.await("topic:" + root, 1).front().at("body"), "passes");
  for (const char* cause :
       {"the destination or the broker is full", "probably because the destination is full",
        "permission='SEND'", "no such destination"})
    EXPECT_TRUE(notices("near", cause)) << cause;
  for (const char* name : {"full", "blocking"}) {
    std::vector<std::string> bodies;
    for (const auto& message : app.await(fmt::format("queue:{}.{}", name, root), count))
      bodies.push_back(message.at("body"));
    EXPECT_EQ(bodies, numbers(count)) << name;
  }
  EXPECT_THAT(gateway.deadLetters(), testing::IsEmpty());
}

TEST_F(ProviderLink, AnUnknownProvidersObjectIsDeserialisedOnlyIfItsClassIsAllowed) {
  Artemis& artemis = Artemis::shared();
  const auto atFar = far.listen({"#"});
  const auto link = [&](const std::string& name, const char* more) {
    return fmt::format(
        "{}: {{url: 'jms://', profile: jndi{}, factory: cf, jndi: {{java.naming.factory.initial: "
        "org.apache.qpid.jms.jndi.JmsInitialContextFactory, connectionfactory.cf: '{}'}}{}}}",
        name, classpathKey(artemisJars), artemis.url(), more);
  };
  const std::vector<std::string> names{"none", "other", "allowed"};
  std::vector<std::string> mappings;
  mappings.reserve(names.size());
  for (const std::string& name : names)
    mappings.push_back(
        fmt::format("name: {0}, from: {0}, to: far, topic: {0}, from_address: poison.{1}.{0}", name, root));
  gateway.configure(
      {link("none", ""), link("other", ", allowed_classes: [com.example.*]"),
       link("allowed", ", allowed_classes: [java.util.ArrayList, java.lang.*]"), far.link("far")},
      mappings);
  gateway.start();

  for (const std::string& name : names) {
    const std::string queue = fmt::format("queue:poison.{}.{}", root, name);
    artemis.app().send({{{"to", queue}, {"body", "before"}},
                        {{"to", queue}, {"kind", "object"}, {"body", root}},
                        {{"to", queue}, {"body", "after"}}});
  }

  ASSERT_TRUE(atFar->gets(7));
  EXPECT_THAT(atFar->bodies("none"), ElementsAre("before", "after"));
  EXPECT_THAT(atFar->bodies("other"), ElementsAre("before", "after"));
  EXPECT_THAT(atFar->bodies("allowed"), ElementsAre("before", HasSubstr("java.util.ArrayList"), "after"));
  EXPECT_THAT(gateway.log(), HasSubstr("add the object's classes to `allowed_classes`"));
  for (const auto& setAside : artemis.app().await("queue:backout", 2))
    EXPECT_EQ(setAside.at("kind"), "object");
}

}  // namespace
}  // namespace topicbridge::test
