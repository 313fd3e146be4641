#include <csignal>

#include "tests/brokers/mosquitto.h"
#include "tests/brokers/scripted_mqtt.h"
#include "tests/system/bus_fixture.h"

namespace topicbridge::test {
namespace {

using testing::ContainsRegex;

class OperationsReload : public BusProcess {
 protected:
  // The output of a script that must fail with status 1.
  std::string failing(const std::string& script) {
    const Result result = gateway.shell(script);
    EXPECT_EQ(result.status, 1) << script << "\n" << result.out << result.err;
    return result.out + result.err;
  }
  [[nodiscard]] std::string routes() const { return boost::json::serialize(gateway.status().at("routes")); }

  static constexpr const char* reading = "name: old, from: a, to: bus, topic: 's/#'";
  Mosquitto a;
};

TEST_F(OperationsReload, ACandidateGetsItsOwnPlanAndIsNeverApplied) {
  run({a.link("a")}, {reading});
  must(
      "mkdir away; sed s/old/fresh/ config.yaml | tee candidate.yaml >away/candidate.yaml; ln -s config.yaml "
      "topicbridge.yaml");
  const auto plan = AllOf(ContainsRegex("add +mapping +fresh"), ContainsRegex("remove +mapping +old"),
                          HasSubstr("candidate.yaml would make 2 changes"));
  EXPECT_THAT(must("topicbridge reload --dry-run -c candidate.yaml"), plan);
  EXPECT_THAT(must("topicbridge -c away/candidate.yaml reload --dry-run"),
              AllOf(plan, HasSubstr("relative paths are read from")));
  EXPECT_THAT(must("cd away; topicbridge reload --dry-run -c candidate.yaml --data ../data"), plan);
  EXPECT_THAT(failing("topicbridge reload --force -c candidate.yaml"),
              HasSubstr("candidate.yaml is another file"));
  EXPECT_THAT(failing("echo 'max_hops: x' >>candidate.yaml; topicbridge reload --dry-run -c candidate.yaml"),
              ContainsRegex("candidate.yaml:[0-9]+:11"));
  EXPECT_THAT(routes(), Not(HasSubstr("fresh")));
  EXPECT_THAT(must("tb status"), Not(HasSubstr("refused")));
  EXPECT_THAT(must("topicbridge reload -c topicbridge.yaml"), HasSubstr("nothing to change"));
}

TEST_F(OperationsReload, OnlyTheAdministratorHasTheGatewayReadAFile) {
  run();
  must("echo 'private-words: 1' >private; echo what-ann-knows | tb user add ann");
  const std::string url = fmt::format("'http://127.0.0.1:{}/api/reload?dry_run=true&file={}/private'",
                                      gateway.adminPort(), gateway.folder().path().string());
  const std::string curl = "curl -s --noproxy '*' -X POST ";
  EXPECT_THAT(must(curl + "-H \"Authorization: Bearer $(cat data/admin.token)\" " + url),
              HasSubstr("private-words"));
  EXPECT_THAT(must(curl + url + "; " + curl + "-u ann:what-ann-knows " + url),
              AllOf(HasSubstr("names no user"), HasSubstr("this needs the role admin"),
                    Not(HasSubstr("private-words"))));
}

TEST_F(OperationsReload, RemovingEveryMappingTakesForce) {
  run({a.link("a")}, {reading});
  gateway.configure({a.link("a")}, {});
  EXPECT_THAT(failing("tb reload --dry-run"), HasSubstr("would be refused"));
  EXPECT_THAT(failing("tb reload"), AllOf(HasSubstr("no mappings left"), HasSubstr("reload --force")));
  gateway.process().signal(SIGHUP);
  ASSERT_TRUE(eventually(
      [&] { return countOf(gateway.log(), "nothing has changed: the config has no mappings left") == 2; }));
  EXPECT_EQ(a.subscriptionsOf("topicbridge"), 1);
  must("tb reload --force");
  EXPECT_TRUE(eventually([&] { return a.subscriptionsOf("topicbridge") == 0; }));
  must("tb reload");
}

TEST_F(OperationsReload, ALinkThatItTakesDownFailsItWithTheBrokersRefusal) {
  const auto passwords = gateway.folder().write("passwords", "");
  mustRun({"mosquitto_passwd", "-b", passwords, "bridge", "right"});
  const Mosquitto guarded("password_file " + passwords.string());
  const auto edit = [&](const std::string& password) {
    gateway.configure({guarded.link("b", ", username: bridge, password: " + password)},
                      {"name: m, from: bus, to: b, topic: t"});
  };
  edit("right");
  gateway.start();
  edit("wrong");
  EXPECT_THAT(failing("tb reload"),
              ContainsRegex("the reload is applied, but link b is down: .*check `username`"));
  edit("wrong-again");
  EXPECT_THAT(failing("tb reload --json"), HasSubstr(R"("failed_links":[{"name":"b","state":"down")"));
  edit("still-wrong");
  gateway.process().signal(SIGHUP);
  EXPECT_TRUE(eventually([&] { return countOf(gateway.log(), "the reload is applied, but") == 3; }));
  edit("right");
  must("tb reload");
}

TEST_F(OperationsReload, ALinkThatWasDownAnywayDoesNotFailIt) {
  const std::string absent = fmt::format("absent: {{url: 'mqtt://127.0.0.1:{}'}}", freePort());
  const std::string spare = fmt::format("spare: {{url: 'amqp://127.0.0.1:{}'}}", freePort());
  gateway.configure({a.link("a"), absent, spare}, {"name: m, from: a, to: absent, topic: t"});
  gateway.launch();
  ASSERT_TRUE(gateway.linkComesTo("absent", "down"));
  gateway.configure({a.link("a", ", keep_alive: 20s"), absent, spare},
                    {"name: m, from: a, to: absent, topic: u"});
  EXPECT_THAT(must("tb reload"), HasSubstr("Pending: link absent is down"));
  gateway.configure({a.link("a", ", keep_alive: 20s"), absent, spare},
                    {"name: m, from: a, to: spare, topic: u"});
  EXPECT_THAT(failing("tb reload"), HasSubstr("but link spare is down"));
}

TEST_F(OperationsReload, ARefusedSubscriptionFailsIt) {
  const ScriptedBroker broker;
  run({broker.link("s")});
  gateway.configure({broker.link("s")}, {"name: m, from: s, to: bus, topic: t"});
  const auto reload = gateway.background("tb reload");
  const auto connection = broker.accept();
  connection->greet();
  connection->grant('\x87');
  EXPECT_EQ(reload->wait(), 1);
  EXPECT_THAT(contentsOf(gateway.folder().path() / "background"),
              ContainsRegex("applied, but link s is .*refused"));
}

}  // namespace
}  // namespace topicbridge::test
