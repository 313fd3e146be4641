#include <fmt/format.h>
#include <gmock/gmock.h>

#include "adapters/mqtt/options.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"
#include "tests/support/process.h"
#include "tests/unit/support/configs.h"

namespace topicbridge::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string reportOn(const std::string& yaml) {
  Diagnostics diagnostics("c.yaml");
  const Environment environment = [](const std::string& name) {
    return name == "SET" ? std::optional("a") : std::nullopt;
  };
  readConfig(yaml, "/etc/bridge", {cli::linkKinds(), environment}, diagnostics);
  return diagnostics.report();
}

const std::string links = R"(links:
  a: {url: "mqtt://one.example"}
  b: {url: "mqtt://two.example"}
  old: {url: "mqtt://three.example", version: 3.1.1}
  k: {url: "kafka://four.example"}
)";

std::string reportOnMapping(const std::string& keys) {
  return reportOn(links + "mappings:\n- {name: m, " + keys + "}\n");
}
std::string reportOnLink(const std::string& keys) { return reportOn("links:\n  a: {" + keys + "}\n"); }

TEST(Config, ExactlyOnceIsRefusedWhereAnEndCannotAndSaysWhy) {
  const auto report = [](const std::string& keys) {
    return reportOn(links + R"(  two: {url: "mqtt://five.example", driver: pipelined, qos: 2}
  oldest: {url: "mqtt://six.example", driver: pipelined, qos: 2, version: 3.1}
  jms: {url: "amqp://seven.example", profile: artemis}
  lax: {url: "amqp://eight.example", profile: artemis, duplicate_detection: false}
  mq: {url: "amqp://nine.example", profile: ibm-mq}
  peer: {url: "amqp://ten.example", profile: topicbridge}
mappings:
- {name: m, topic: t, delivery: exactly-once, )" +
                    keys + "}\n");
  };
  for (const char* keys : {"from: k, to: two, bidirectional: true", "from: bus, to: jms",
                           "from: two, to: bus", "from: bus, to: peer, bidirectional: true",
                           "from: a, to: k, from_gateway: true", "from: jms, to: k, from_gateway: true"})
    EXPECT_EQ(report(keys), "") << keys;
  const std::vector<std::pair<const char*, const char*>> cases{
      {"from: a, to: k", "once from link \"a\": at QoS 1"},
      {"from: k, to: a", "set `qos: 2` on the link"},
      {"from: oldest, to: k", "MQTT 3.1 does not say"},
      {"from: old, to: k, from_gateway: true", "carries no tb_id"},
      {"from: bus, to: jms, bidirectional: true", "from link \"jms\": after a crash"},
      {"from: bus, to: lax", "`duplicate_detection` is off"},
      {"from: bus, to: mq", "ibm-mq is not known to drop"},
      {"from: bus, to: jms, format: plain", "only the `native` format"}};
  for (const auto& [keys, why] : cases)
    EXPECT_THAT(report(keys), AllOf(HasSubstr(why), HasSubstr("cannot deliver")));
}

TEST(Config, OnlyArtemisWithDuplicateIdsDelaysResendingUnasked) {
  const auto delayOf = [](const std::string& keys) {
    return configOf("links:\n  a: {url: 'amqp://one.example', " + keys + "}\n")
        .links.at(0)
        .capabilities.resendDelay.count();
  };
  EXPECT_EQ(delayOf("profile: artemis"), 2);
  EXPECT_EQ(delayOf("profile: artemis, duplicate_detection: false"), 0);
  EXPECT_EQ(delayOf("profile: topicbridge"), 0);
  EXPECT_EQ(delayOf("resend_delay: 1m"), 60);
  EXPECT_THAT(reportOnLink("url: 'amqp://one.example', resend_delay: 61s"), HasSubstr("from 0s to 60s"));
}

TEST(Config, AMappingThatWouldCarryAnothersMessagesWithLessCareIsNamed) {
  const auto report = [](const std::string& first, const std::string& second) {
    return reportOn("dead_letters: {to: k, address: dead}\n" + links +
                    "  plain: {url: 'kafka://five.example', domain: d}\n"
                    "  once: {url: 'kafka://five.example', domain: d}\n"
                    "mappings:\n- {name: first, from: k, " +
                    first + "}\n- {name: second, from: k, " + second + "}\n");
  };
  const std::string all = "to: plain, topic: 's/#'";
  for (const std::string careful :
       {"to: plain, topic: 's/pay/#', buffer: none", "to: once, topic: 's/pay/#', delivery: exactly-once"}) {
    EXPECT_THAT(report(all, careful), HasSubstr("mapping \"first\" takes some of its messages"));
    EXPECT_EQ(report(careful, all), "");
    EXPECT_EQ(report(all + ", exclude: ['s/pay/#']", careful), "");
    EXPECT_EQ(report(all + ", as: 't/#'", careful), "");
  }
  EXPECT_THAT(report(all + ", delivery: exactly-once, from_gateway: true", all),
              HasSubstr("mapping \"second\" takes"));
}

TEST(Config, AGroupIsToldWhatItGivesUpAndRefusedWhatCannotWork) {
  const auto report = [](const std::string& top, const std::string& keys) {
    return reportOn(top + "\n" + links + R"(  fast: {url: "mqtt://five.example"}
  jms: {url: "amqp://six.example", profile: artemis}
mappings:
- {name: m, topic: t, )" +
                    keys + "}\n");
  };
  const std::string letters = "\ndead_letters: {to: k, address: dead}";
  EXPECT_EQ(report("group: g" + letters, "from: k, to: a, buffer: none"), "");
  EXPECT_EQ(report("group: g\nstandby: k" + letters, "from: fast, to: jms, buffer: none"), "");
  EXPECT_THAT(report("group: g\nstandby: k", "from: a, to: old, bidirectional: true"),
              Not(HasSubstr("share")));
  const std::vector<std::array<std::string, 3>> cases{
      {"group: g", "from: a, to: k",
       "warning: mapping \"m\": the group shares link \"a\", so the link's messages lose their order, and "
       "values "
       "that are already retained"},
      {"group: g", "from: jms, to: k", "messages lose their order"},
      {"group: g", "from: k, to: a", "may overtake"},
      {"group: g", "from: k, to: bus", "each member has a bus of its own"},
      {"group: g", "from: old, to: k", "only MQTT 5 has shared subscriptions"},
      {"group: g", "from: k, to: a, format: plain, bidirectional: true", "they carry no marker"},
      {"group: g", "from: k, to: jms, delivery: exactly-once", "a handover may repeat"},
      {"standby: k", "from: a, to: k", "needs a group"},
      {"group: g\nstandby: a", "from: a, to: k", "name a Kafka link"},
      {"", "from: fast, to: k, buffer: none", "warning: mapping \"m\": its dead letters would stay"},
      {"", "from: k, to: bus, buffer: none", "the bus is on this gateway's disk"},
      {"", "from: k, to: a, buffer: none, max_depth: 5, when_full: drop_oldest", "no target has confirmed"},
      {letters, "from: k, to: a, buffer: none}\n- {name: n, topic: t, from: a, to: b",
       "are forwarded by mapping \"n\""},
      {"dead_letters: {to: old, address: dead}", "from: a, to: k", "has no properties"},
      {"dead_letters: {to: k, address: a/b}", "from: a, to: k", "correct `address`"}};
  for (const auto& [top, keys, why] : cases) EXPECT_THAT(report(top, keys), HasSubstr(why));
  EXPECT_THAT(reportOn("links: {p: {url: 'mqtt://h', driver: paho}, k: {url: 'kafka://h'}}\n"
                       "mappings: [{name: m, topic: t, from: p, to: k, buffer: none}]"),
              HasSubstr("remove `driver: paho`"));
}

TEST(Config, TheBusListensSafelyUnlessToldOtherwise) {
  for (const char* listen :
       {"5672", "':5672'", "127.0.0.1", "'amqp://127.0.0.1'", "['amqp://127.0.0.1:5672/']"}) {
    const Config config = configOf(fmt::format("bus: {{listen: {}}}", listen));
    EXPECT_EQ(config.listener.endpoints.at(0).hostAndPort(), "127.0.0.1:5672") << listen;
    EXPECT_FALSE(config.listener.anonymous);
  }
  for (const char* host : {"localhost", "127.8.9.10", "127.1", "[::1]", "[0:0::1]", "[::ffff:127.0.0.1]"})
    EXPECT_EQ(reportOn(fmt::format("bus: {{listen: 'amqp://{}', anonymous: true}}", host)), "");
  EXPECT_THAT(reportOn("admin: {listen: 127.example.invalid}"), HasSubstr("open beyond this machine"));
  const std::vector<std::pair<const char*, const char*>> cases{
      {"listen: 'amqp://0.0.0.0'", "1:15: passwords would reach"},
      {"listen: 'amqp://0.0.0.0', passwords_without_tls: true", "warning: passwords reach"},
      {"listen: 'amqp://0.0.0.0', anonymous: true", "warning: with `anonymous: true`, anyone"},
      {"listen: 'amqps://127.0.0.1'", "needs a certificate"},
      {"listen: 'mqtt://127.0.0.1'", "write amqp:// or amqps://"},
      {"listen: 'amqp://ann:hidden@127.0.0.1'", "no login"},
      {"listen: 8480", "listened on twice"},
      {"listen: 'localhost:8480'", "listened on twice"},
      {"listen: 127.example.invalid", "passwords would reach"},
      {"listen: 127.0.0.1.example.invalid", "passwords would reach"},
      {"listen: '[::ffff:c000:201]'", "passwords would reach"},
      {"anonymous: true", "listens nowhere"}};
  for (const auto& [keys, report] : cases)
    EXPECT_THAT(reportOn(fmt::format("bus: {{{}}}", keys)),
                AllOf(HasSubstr(report), Not(HasSubstr("hidden"))));
}

TEST(Config, ReportsEveryProblemAtOnceWithItsPlace) {
  EXPECT_EQ(reportOn(R"(gateway: one
gateway: two
links:
  was: {url: "mqtt://127.0.0.111", username: u, password: "${UNSET}"}
  mq: {url: "mqtt://two.example"}
mappings:
  - name: stock
    from: wsa
    to: mq
    topic: #
    bidirectonal: true
  - {name: star, from: was, to: mq, topic: */temp}
  - {name: temps, from: was, to: mq, topic: "plant/+/temp", as: "temps"}
)"),
            R"(c.yaml:2:1: the key "gateway" is repeated; it is first on line 1.
  Fix: keep one, or start a new list entry with - if these are two things.
c.yaml:4:59: link "was": `password` uses the variable UNSET, which is not set.
  Fix: export UNSET before starting, or give a default: ${UNSET:-value}.
c.yaml:8:11: mapping "stock": `from` names the unknown link "wsa".
  Fix: write `was`.
c.yaml:10:5: mapping "stock": `topic` has no value; YAML reads an unquoted # as the start of a comment.
  Fix: give a value, in quotes if it starts with #, as in "#".
c.yaml:11:5: mapping "stock": unknown key "bidirectonal".
  Fix: write `bidirectional`.
c.yaml:12:44: YAML reads an unquoted * as the start of an alias.
  Fix: put the value in quotes, as in "*/temp".
c.yaml:13:65: mapping "temps": the wildcards of "temps" (none) do not pair up with those of "plant/+/temp" (+), so the rename cannot be reversed.
  Fix: give `as` and `topic` the same wildcards, in the same order; to gather many topics in one Kafka topic, use `to_address`.
)");
}

TEST(Config, NamesWhatIsWrongWithAMapping) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"from: a, to: b, topic: #", "unquoted #"},
      {"from: a, to: b, topic: x, exclude: [#/y]", "unquoted #"},
      {"from: a, to: b, topic: *", "unquoted *"},
      {"from: a, to: b, topic: ${SET}", "unquoted ${"},
      {"from: a, to: b, topic: “x”", "curly quotes"},
      {"from: a, to: b, topic: 'caf\xE9'", "not UTF-8"},
      {"from: a, to: b, topic: a//b", "add `syntax: mq` or `syntax: was`"},
      {"from: a, to: b, topic: [x, y]", "takes one value"},
      {"from: a, to: b", "`topic` is missing"},
      {"from: a, to: b, topic:x", "run together"},
      {"from: a, to: a, topic: x, as: y", "back into the same domain"},
      {"from: k, to: k, topic: x, to_address: y, bidirectional: true", "back into the same domain"},
      {"from: k, to: k, topic: x, from_address: y, to_address: y", "the address that it reads"},
      {"from: a, to: b, topic: x, to_address: y", "no fixed addresses"},
      {"from: a, to: k, topic: x, to_address: y/z", "other than letters"},
      {"from: a, to: b, topic: x, max_depth: 0", "from 1 to"},
      {"from: a, to: b, topic: x, max_bytes: lots", "such as 10MiB"},
      {"from: a, to: b, topic: x, when_full: drop", "hold, drop_oldest"},
      {"from: a, to: b, topic: x, selector: \"s = 'é' or\"",
       "c.yaml:7:60: mapping \"m\": in the selector, at column 11"},
      {"from: a, to: b, topic: x, selector: 's = ''x'' == 1'",
       "c.yaml:7:60: mapping \"m\": in the selector, at column 9"},
      {"from: a, to: b, topic: x, types: {n: integer}", "short, int, long"},
      {"from: a, to: b, topic: x, charset: klingon", "no character set"},
      {"from: a, to: b, topic: x, format: rfh2, charset: KOI8-U", "needs a CCSID"},
      {"from: a, to: bus, topic: x, format: rfh2", "write `from_format`"},
      {"from: a, to: bus, topic: x, to_address: a-b", "1 to 48 letters"},
      {"from: a, to: bus, topic: x, to_address: Q, bidirectional: true", "its own copies back"},
      {"from: bus, to: a, topic: x, from_address: SYSTEM.DEAD.LETTER.QUEUE", "dead-letter again"},
      {"from: bus, to: bus, topic: x, from_address: P, to_address: Q", "between two queues"},
      {"from: a, to: b, topic: x}\n- {name: m, from: a, to: b, topic: y", "on line 7 is called \"m\" too"}};
  for (const auto& [keys, expected] : cases) {
    EXPECT_THAT(reportOnMapping(keys), AllOf(HasSubstr(expected), Not(HasSubstr("warning")))) << keys;
  }
}

TEST(Config, WarnsOfASelectorThatCouldNeverMatch) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"from: a, to: bus, selector: total > 1", "add `types: {total: double}`"},
      {"from: k, to: bus, selector: 'n + 1 = 2 OR urgent'", "add `types: {urgent: boolean}`"},
      {"from: bus, to: a, selector: n = 1, bidirectional: true", "link \"a\" carries properties as text"},
      {"from: a, to: b, selector: n LIKE '1%', types: {n: int}", "its type is int"},
      {"from: old, to: k, selector: s = 'x'", "has no properties"},
      {"from: a, to: b, selector: 's = \"x\"'", "put text in single quotes"}};
  for (const auto& [keys, expected] : cases)
    EXPECT_THAT(reportOnMapping("topic: x, " + keys), AllOf(HasSubstr("warning"), HasSubstr(expected)))
        << keys;
  for (const std::string keys :
       {"from: bus, to: a, selector: n > 1",
        "from: a, to: bus, selector: n > JMSPriority AND s = 'x', types: {n: byte}"}) {
    EXPECT_EQ(reportOnMapping("topic: x, " + keys), "");
  }
}

TEST(Config, NamesWhatIsWrongWithALink) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"url: 'mqtt://h', profile: ibm-mq, version: 5", "does not speak MQTT 5"},
      {"url: 'amqp://h', profile: ibm-mq, client_id: has-hyphen", "letters, digits and %/._"},
      {"url: 'amqp://h/vhost'", "`virtual_host`"},
      {"url: 'amqp://h', sasl: EXTERNAL, username: u", "needs a `username`"},
      {"url: 'amqps://h', sasl: EXTERNAL", "add `cert`"},
      {"url: 'amqp://h%0d%0aX'", "control character"},
      {"url: 'amqp://h', proxy: 'p.example:3128'", "write http://host:port"},
      {"url: 'amqp://h', proxy: 'socks5://p.example'", "not socks5://"},
      {"url: 'mqtt://h', proxy: 'https://p.example'", "not https://"},
      {"url: 'mqtt://h', proxy: 'http://p.example/proxy.pac'", "no path"},
      {"url: 'kafka://h', proxy: 'http://p.example'", "cannot connect through a proxy"},
      {"url: one.example", "does not start with a scheme"},
      {"url: 'tcp://one.example'", "mqtt, mqtts, ws, wss, kafka, kafkas"},
      {"url: 'mqtt://one.example:99999'", "up to 65535"},
      {"url: kafka://one.example:1,two.example:2", "cut at a comma"},
      {"url: ['mqtt://one.example', 'mqtts://two.example']", "differ in scheme"},
      {"url: 'mqtt://one.example', tls: true", "write mqtts://"},
      {"url: 'mqtts://one.example', tls: {ca: missing.pem}", "cannot read \"/etc/bridge/missing.pem\""},
      {"url: 'mqtt://one.example', password: x", "no `username`"},
      {"url: 'mqtt://one.example', version: 4", "5, 3.1.1, 3.1"},
      {"url: 'kafka://one.example', options: {acks: 1}", "always all"},
      {"url: 'kafka://one.example', options: {fetch.bytes: 1}", "no setting \"fetch.bytes\""},
      {"url: 'kafka://one.example', version: 5", "unknown key \"version\""},
      {"ulr: 'mqtt://one.example'", "write `url`"}};
  for (const auto& [keys, expected] : cases) EXPECT_THAT(reportOnLink(keys), HasSubstr(expected)) << keys;
}

TEST(Config, AProxyHasItsLoginDecodedAndMayBeEmpty) {
  const auto proxyOf = [](const std::string& url) {
    return configOf("links: {a: {url: 'amqp://h', proxy: '" + url + "'}}").links.at(0).proxy;
  };
  const ProxyConfig proxy = proxyOf("http://corp%5Cann:p@ss@[::1]/").value_or(ProxyConfig{});
  EXPECT_EQ(proxy.endpoint.hostAndPort(), "[::1]:80");
  EXPECT_EQ(proxy.username, "corp\\ann");
  EXPECT_EQ(proxy.password, "p@ss");
  EXPECT_FALSE(proxyOf("${TOPICBRIDGE_UNSET_PROXY:-}"));
}

TEST(Config, WarnsOfALoginThatLeavesTheMachineWithoutTls) {
  const char* const inOptions =
      "url: 'kafka://h', options: {security.protocol: SASL_PLAINTEXT, sasl.mechanism: PLAIN, "
      "sasl.username: u, sasl.password: p}";
  for (const char* keys : {"url: 'mqtt://u:p@h'", "url: 'ws://h', username: token",
                           "url: 'amqp://127.0.0.1,127.example.invalid', username: u", "url: 'kafka://u:p@h'",
                           "url: 'mqtt://u:p@localhost', proxy: 'http://p.example'", inOptions}) {
    EXPECT_THAT(reportOnLink(keys),
                AllOf(HasSubstr("warning"), HasSubstr("without TLS"), HasSubstr("s:// with")))
        << keys;
  }
  for (const char* keys :
       {"url: 'mqtt://h'", "url: 'mqtts://u:p@h'", "url: 'amqp://u:p@localhost'",
        "url: 'kafka://u:p@h', tls: true", "url: 'kafka://u:p@h', options: {security.protocol: sasl_ssl}"})
    EXPECT_EQ(reportOnLink(keys), "") << keys;
}

TEST(Config, KafkaOptionsCannotQuietlyUndoTheLinksSecurity) {
  for (const char* keys : {"url: 'kafkas://u:p@h', options: {security.protocol: sasl_plaintext}",
                           "url: 'kafka://h', tls: true, options: {security.protocol: PLAINTEXT}"})
    EXPECT_THAT(reportOnLink(keys), AllOf(HasSubstr("turns off the TLS"), Not(HasSubstr("warning")))) << keys;
  for (const auto& [option, words] : {std::pair{"enable.ssl.certificate.verification: false", "can pose"},
                                      {"ssl.endpoint.identification.algorithm: none", "can pose"},
                                      {"security.protocol: ssl", "login is not used"}}) {
    EXPECT_THAT(reportOnLink(fmt::format("url: 'kafkas://u:p@h', options: {{{}}}", option)),
                AllOf(HasSubstr("warning"), HasSubstr(words)));
  }
}

TEST(Config, RefusesKafkaOptionsWithWhichTheClientThatIsNeededWouldNotStart) {
  const auto report = [](const std::string& options, const std::string& ends) {
    return reportOn("links: {k: {url: 'kafka://h', options: {" + options +
                    "}}}\nmappings: [{name: m, topic: t, " + ends + "}]");
  };
  const std::string reading = "from: k, to: bus";
  const std::string writing = "from: bus, to: k";
  EXPECT_THAT(report("max.in.flight: 100", writing), HasSubstr("for writing: `max.in.flight`"));
  EXPECT_EQ(report("max.in.flight: 100", reading), "");
  EXPECT_THAT(report("max.poll.interval.ms: 1000", reading),
              HasSubstr("for reading: `max.poll.interval.ms`"));
  EXPECT_EQ(report("max.poll.interval.ms: 1000", writing), "");
  EXPECT_THAT(report("security.protocol: ssl, ssl.ca.location: /missing.pem", writing),
              HasSubstr("ssl.ca.location"));
  EXPECT_THAT(report("security.protocol: sasl_ssl, sasl.mechanism: PLAIN", reading),
              HasSubstr("sasl.username"));
  EXPECT_THAT(report("security.protocol: sasl_ssl, sasl.mechanism: NTLM", reading), HasSubstr("NTLM"));
}

TEST(Config, RefusesAMappingOfWhichEveryCopyWouldBeDeadLettered) {
  EXPECT_THAT(reportOnMapping("from: bus, to: a, topic: c++/#, syntax: mq"),
              AllOf(HasSubstr("every copy would be dead-lettered"), Not(HasSubstr("warning"))));
  EXPECT_EQ(reportOnMapping("from: bus, to: a, topic: c++/#, as: cpp/#, syntax: mq"), "");
}

TEST(Config, RefusesADataFolderWhereAFileIs) {
  const TempDir folder;
  const std::string file = folder.write("file", "");
  EXPECT_THAT(reportOn("data: " + file), HasSubstr("is a file"));
  EXPECT_THAT(reportOn("data: " + file + "/below"), HasSubstr("is a file"));
  EXPECT_EQ(reportOn("data: " + file + "-beside/below"), "");
}

TEST(Config, WarnsIfTheServicesConfigLeavesTheDataFolderBesideIt) {
  const auto report = [](const std::string& yaml, const char* folder) {
    Diagnostics diagnostics("test.yaml");
    EXPECT_TRUE(readConfig(yaml, folder, {cli::linkKinds()}, diagnostics));
    return diagnostics.report();
  };
  EXPECT_THAT(report("gateway: a", "/etc/topicbridge"), HasSubstr("add `data: /var/lib/topicbridge`"));
  EXPECT_EQ(report("data: /var/lib/topicbridge", "/etc/topicbridge"), "");
  EXPECT_EQ(report("gateway: a", "/srv/topicbridge"), "");
}

TEST(Config, WarnsOfWhatALinkCannotCarry) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"from: a, to: old, topic: x", "cannot carry properties"},
      {"from: old, to: a, topic: x", "hides the retain flag"},
      {"from: a, to: old, topic: x, bidirectional: true", "only one two-way gateway"},
      {"from: a, to: k, topic: x, format: plain, bidirectional: true", "only one two-way gateway"},
      {"from: k, to: a, topic: orders.v1/#", "a.b is the topic a/b"},
      {"from: a, to: b, topic: x*", "is plain text"},
      {"from: a, to: b, topic: x/#, exclude: y", "excludes nothing"}};
  for (const auto& [keys, expected] : cases) {
    EXPECT_THAT(reportOnMapping(keys), AllOf(HasSubstr("warning"), HasSubstr(expected))) << keys;
  }
  EXPECT_EQ(reportOnMapping("from: a, to: k, topic: x/#, bidirectional: true"), "");
}

TEST(Config, RefusesAnUnmarkedLoopThroughOneBroker) {
  const std::string twice = R"(links:
  a: {url: "mqtt://localhost", version: 3.1.1}
  b: {url: "mqtt://127.0.0.1:1883", version: 3.1.1}
mappings: [{name: m, from: a, to: b, topic: "in/#", as: )";
  EXPECT_THAT(reportOn(twice + "'in/again/#'}]"), HasSubstr("without a marker and loop"));
  EXPECT_THAT(reportOn(twice + "'out/#'}]"), Not(HasSubstr("loop")));
}

TEST(Config, NeverRepeatsASecret) {
  for (const char* keys :
       {"url: 'mqtt://u:hunter2@bad host'", "url: 'u:hunter2@x'", "url: 'amqp://x', proxy: 'u:hunter2@p'",
        "url: 'amqp://x', proxy: 'http://u:hunter2%@p'", "url: 'amqp://x', proxy: 'https://u:hunter2@p'",
        "url: 'mqtt://x', username: u, password: a,hunter2",
        "url: 'mqtt://x', username: u, password: *hunter2", "url: 'mqtt://x', username: u, password:hunter2",
        "url: 'mqtt://x', username: u, password: '${hunter2'",
        "url: 'kafka://x', options: {sasl.oauthbearer.method: hunter2}"}) {
    EXPECT_THAT(reportOnLink(keys), AllOf(HasSubstr("Fix:"), Not(HasSubstr("hunter2")))) << keys;
  }
}

TEST(Config, ReadsFilesAsEditorsSaveThem) {
  const std::string text = R"(# It's "commented", [with { anything
x-login: &login {username: u, password: "p$${x}"}
max_store: 1.5 GiB
links:
  a: {<<: *login, url: "MQTT://One.example", keep_alive: 1m30s, version: "3.1.1"}
  b:
    url: ws://[::1]:8080/mqtt?x=1
mappings:
  - name: m
    from: a
    to: ${UNSET_FOR_THIS_TEST:-b}
    topic: größe/#  # comment
    bidirectional: Yes
    max_depth: 10_000
    max_bytes: 10MiB
    when_full: Drop-Oldest
)";
  std::string windows = "\xEF\xBB\xBF";
  std::string wide = "\xFF\xFE";
  for (const char c : text) windows += c == '\n' ? std::string("\r\n") : std::string(1, c);
  for (std::string_view rest = text; !rest.empty();)
    wide += {static_cast<char>(takeCharacter(rest).value_or(0)), '\0'};

  for (const std::string& bytes : {text, windows, wide}) {
    const Config config = configOf(bytes);
    EXPECT_EQ(config.data, "/etc/bridge/data");
    EXPECT_EQ(config.maxStore, 1536 * mebibyte);
    EXPECT_EQ(config.links[0].endpoints[0].hostAndPort(), "one.example:1883");
    EXPECT_EQ(config.links[0].password, "p${x}");
    EXPECT_EQ(mqtt::optionsOf(config.links[0]).keepAlive, 90s);
    EXPECT_EQ(config.links[1].endpoints[0].hostAndPort() + config.links[1].endpoints[0].path,
              "[::1]:8080/mqtt?x=1");
    const MappingConfig& mapping = config.mappings.at(0);
    EXPECT_EQ(mapping.renaming.from().text(), "größe/#");
    EXPECT_TRUE(mapping.bidirectional && mapping.limits.dropOldest);
    EXPECT_EQ(mapping.limits.maxDepth, 10'000);
    EXPECT_EQ(mapping.limits.maxBytes, 10 * mebibyte);
  }
}

TEST(Config, ReadsUnits) {
  EXPECT_EQ(parseSize("10MB"), 10'000'000);
  EXPECT_EQ(parseSize("2k"), 2048);
  EXPECT_EQ(parseDuration("500ms"), 500ms);
  EXPECT_EQ(parseDuration("2 Days"), 48h);
  EXPECT_EQ(parseDuration("30"), 30s);
  for (const char* text : {"", "MiB", "-1", "1.000", "1,5MB", "1e99", "10 MiB x", "99999999999TB"})
    EXPECT_EQ(parseSize(text), std::nullopt) << text;
  for (const char* text : {"", "s", "-1s", "1h30", "5 parsecs"})
    EXPECT_EQ(parseDuration(text), std::nullopt) << text;
}

TEST(Config, TakesSecretsFromFiles) {
  const TempDir folder;
  const std::string file = folder.write("secret", "s3 cret\r\n").string();
  const Config config = configOf(fmt::format(R"(links:
  a: {{url: "mqtt://x", username: u, password_file: {0}}}
  b: {{url: "mqtt://y", username: u, password: "${{file:{0}}}"}})",
                                             file));
  EXPECT_EQ(config.links[0].password, "s3 cret");
  EXPECT_EQ(config.links[1].password, "s3 cret");
}

TEST(Config, RefusesWhatIsAbsurd) {
  EXPECT_THAT(reportOn("links: " + std::string(1'000'000, '[')), HasSubstr("nested more than 32 deep"));
  std::string indented;
  std::string dashes;
  for (size_t depth = 0; depth < 1000; ++depth) {
    indented += std::string(depth, ' ') + "a:\n";
    dashes += "- ";
  }
  EXPECT_THAT(reportOn(indented), HasSubstr("nested more than 32 deep"));
  EXPECT_THAT(reportOn(dashes), HasSubstr("nested more than 32 deep"));

  std::string bomb = "x-0: &a0 [x, x]\n";
  for (int level = 1; level < 64; ++level)
    bomb += fmt::format("x-{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
  EXPECT_THAT(reportOn(bomb), HasSubstr("aliases expanded"));
  EXPECT_THAT(reportOn("{gateway: a},"), HasSubstr("c.yaml:1:13: this is not valid YAML"));
  EXPECT_THAT(reportOn("links: &self {a: *self}"), HasSubstr("contains it"));
  EXPECT_THAT(reportOn("gateway: a\n---\ngateway: b"), HasSubstr("second YAML document"));
  EXPECT_THAT(reportOn("links:\n\ta: {url: 'mqtt://x'}"), HasSubstr("indented with a tab"));
  EXPECT_THAT(reportOn("```yaml\ngateway:\xC2\xA0g\n```\n"),
              AllOf(HasSubstr("c.yaml:3:1: this line is a Markdown fence"),
                    HasSubstr("c.yaml:2:8: a no-break space"), Not(HasSubstr("not valid"))));
  EXPECT_THAT(reportOn("# nothing"), HasSubstr("is empty"));

  const TempDir folder;
  const std::string padded = "gateway: a\n#" + std::string((16 * mebibyte) - 12, 'x');
  Diagnostics diagnostics("c.yaml");
  EXPECT_TRUE(readConfigFile(folder.write("c.yaml", padded), {}, diagnostics));
  EXPECT_FALSE(readConfigFile(folder.write("c.yaml", padded + "x"), {}, diagnostics));
  EXPECT_THAT(diagnostics.report(), HasSubstr("limit of 16 MiB"));
}

}  // namespace
}  // namespace topicbridge::test
