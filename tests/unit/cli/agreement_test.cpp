#include <boost/json.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

#include "bridge/message/marker.h"
#include "bridge/message/selection.h"
#include "cli/cases/comparison.h"
#include "mappings/text/text.h"
#include "tests/unit/support/bus_fixture.h"
#include "tests/unit/support/configs.h"

namespace topicbridge::test {
namespace {

namespace json = boost::json;

// Runs random messages through a gateway with random mappings. What its brokers and its bus get must be what
// `explain` prints, and must pass as the `expect` of a case for `test`.
class Agreement : public BusTest {
 protected:
  void SetUp() override {
    for (const std::string link : {"a", "b", "c", "k"}) {
      brokers[link].judge = [this, link](const Message& message) {
        observed_.push_back(describe(link, message));
        return Outcome{Outcome::Kind::confirmed};
      };
    }
    start({});
    mqsc("DEFINE QLOCAL(ALL)\nDEFINE SUB(ALL) TOPICSTR('#') DEST(ALL)");
  }

  std::string oneOf(const std::vector<std::string>& choices) { return choices[random_() % choices.size()]; }

  std::string randomMapping(size_t number) {
    const std::string way = oneOf({"a, to: b", "a, to: k", "a, to: bus", "b, to: c", "b, to: k", "k, to: a",
                                   "k, to: bus", "bus, to: c"});
    std::string keys = fmt::format(
        "name: m{}, from: {}, {}", number, way,
        oneOf({"topic: +/+, names: [u, v]", "topic: +/#, names: [u, v]", "topic: '#/+', names: [v, u]"}));
    if (way.starts_with('k')) keys += oneOf({"", ", from_address: p.q"});
    if (way.ends_with('k'))
      keys += oneOf({"", ", to_address: p.q", ", to_address: 'r.{u}'", ", to_address: '{$.s}.{v}'"});
    for (const std::vector<std::string>& choices : std::vector<std::vector<std::string>>{
             {"", "", ", to_topic: '{v}/{u}'", ", to_topic: 'p/{key}'", ", to_topic: '{$.s}/{topic}'"},
             {"", "", "", ", selector: '$.n > 1'", ", selector: 'n = 2 OR $.s = 4'",
              ", selector: 'x1 IS NULL'"},
             {"", "", ", key: '{u}'", ", key: '{property.x1}-{$.n}'"},
             {"", ", set: {n: '{$.n}'}", ", set: {x1: '{topic}', JMSCorrelationID: '{$.s}'}",
              ", set: {JMSReplyTo: 'p/{u}', JMSPriority: 7, f: 1.5}"},
             {"", "", ", remove: 'x*'", ", remove: [n, JMSCorrelationID, JMSReplyTo]"},
             {"", "", ", retain: true", ", retain: false"},
             {"", "", "", "", ", types: {x1: int}", ", format: plain"}})
      keys += oneOf(choices);
    return keys;
  }

  console::Question randomMessage(const Plan& plan) {
    console::Question message{.link = plan.find(oneOf({"a", "a", "b", "k"})).value_or(0)};
    if (!plan.links[message.link].capabilities.addresses || random_() % 2 == 0) {
      message.topic = oneOf({"p/q", "q/p", "p/q/r", "p/x y", "p"});
      message.address = plan.links[message.link].capabilities.naming.spell(message.topic);
    } else {
      message.address = "p.q";
    }
    if (random_() % 4 > 0) message.key = oneOf({"q", "q/r", "p.q", "$q"});
    message.body = oneOf({R"({"n": 2, "s": "q"})", R"({"n": 1.50, "s": "p"})", R"({"n": 3, "s": "a/b"})",
                          R"({"s": 4})", "text"});
    // No two bodies are equal, or one might be taken for the echo of a plain copy.
    message.body.append(++made_, ' ');
    for (const char* property : {"n=2", "x1='5'", "x2=true", "JMSCorrelationID=c", "JMSReplyTo=p/r"}) {
      if (random_() % 3 > 0) message.properties.emplace_back(property);
    }
    message.retain = random_() % 4 == 0;
    return message;
  }

  // The copies that the running gateway makes, as entries of `expect`.
  json::array observe(const Plan& plan, const console::Question& question) {
    Message message{
        .address = question.address, .body = question.body, .key = question.key, .retain = question.retain};
    for (const Assignment& property : question.properties) assign(property, message);
    // MQTT and Kafka deliver every property as text.
    for (Property& property : message.properties) property.type = ValueType::string;
    if (!question.topic.empty()) message.properties.push_back({topicProperty, question.topic});
    const std::string& link = plan.links[question.link].name;
    if (plan.routesFrom(question.link).empty()) return {};
    arrive(link, {message});
    EXPECT_TRUE(runUntil([&] { return gateway().status().queued == depthOf("ALL"); }));
    for (const std::string queue : {"ALL", "SYSTEM.DEAD.LETTER.QUEUE"}) {
      if (depthOf(queue) == 0) continue;
      sync();
      for (const auto& [item, slot] : bus().consumers.browse({"", queue, {}, Consumers::maxBatch})) {
        const Stored stored(item.message(), item.copy());
        const auto& failure = stored.copy.failure;
        observed_.push_back(failure ? json::object{{"link", failure->to}, {"dead_letter", failure->reason}}
                                    : describe("bus", stored.message));
        bus().consumers.consume(*bus().queues.find(queue), EntryRef(*item.row, *item.entry));
      }
    }
    return std::exchange(observed_, {});
  }

  static json::array explain(const RoutingTable& table, const console::Question& question) {
    const Plan& plan = table.plan();
    const json::value printed = json::parse(console::asJson(plan, console::follow(table, question)));
    json::array copies;
    for (json::value entry : printed.at("deliveries").as_array()) {
      json::object& copy = entry.as_object();
      copies.push_back(
          json::object{{"link", copy["link"]},
                       {"address", copy.contains("address") ? copy.at("address") : copy.at("topic")},
                       {"key", json::value(copy["key"])},
                       {"retain", copy.contains("retain")},
                       {"properties", copy.contains("properties") ? copy.at("properties") : json::object()}});
    }
    for (const json::value& entry : printed.at("skipped").as_array()) {
      const std::string_view prefix = "dead-lettered: ";
      const std::string reason(entry.at("reason").as_string());
      const auto route =
          std::ranges::find(plan.routes, std::string(entry.at("mapping").as_string()), &Route::mapping);
      if (reason.starts_with(prefix))
        copies.push_back(json::object{{"link", plan.links[route->to].name},
                                      {"dead_letter", reason.substr(prefix.size())}});
    }
    return copies;
  }

  std::vector<std::string> runCase(const RoutingTable& table, const console::Question& question,
                                   const json::array& expected) {
    json::object properties;
    for (const Assignment& property : question.properties)
      properties[property.name] = valueOf({property.name, property.value, property.type});
    json::object one{{"name", "random"},
                     {"from", table.plan().links[question.link].name},
                     {"address", question.address},
                     {"body", question.body},
                     {"retain", question.retain},
                     {"properties", properties},
                     {"expect", expected}};
    if (!question.topic.empty()) one["topic"] = question.topic;
    if (question.key) one["key"] = *question.key;
    const std::string text = "- " + json::serialize(one);
    Diagnostics diagnostics("cases.yaml");
    const auto cases = cli::readCases(folder_.write("cases.yaml", text), table.plan(), diagnostics);
    if (diagnostics.errors() > 0) return {diagnostics.report(), text};
    return cli::differencesOf(cases.at(0), table);
  }

 private:
  static json::value valueOf(const Property& property) {
    const std::string_view text = property.value.value_or("");
    return property.type == ValueType::string ? json::value(text) : json::parse(text);
  }

  static json::object describe(const std::string& link, const Message& message) {
    json::object properties;
    for (const Property& property : message.properties) {
      if (!isMarkerProperty(property.name)) properties[property.name] = valueOf(property);
    }
    if (message.correlationId) properties["JMSCorrelationID"] = *message.correlationId;
    if (message.replyTo) properties["JMSReplyTo"] = *message.replyTo;
    if (message.priority) properties["JMSPriority"] = std::int64_t{*message.priority};
    // Of a plain copy, MQTT sends no key, and Kafka no retain flag.
    const bool hasKey = message.key && (!message.bodyOnly || link == "k" || link == "bus");
    return {{"link", link},
            {"address", message.address},
            {"key", hasKey ? json::value(message.key.value_or("")) : json::value()},
            {"retain", message.retain && (!message.bodyOnly || link != "k")},
            {"properties", properties}};
  }

  std::mt19937 random_{1};  // NOLINT(cert-msc32-c, cert-msc51-cpp): the same cases on every run.
  size_t made_ = 0;
  json::array observed_;
  TempDir folder_;
};

TEST_F(Agreement, ExplainTestAndTheRunningGatewayAgree) {
  size_t copies = 0;
  size_t deadLetterCount = 0;
  for (size_t round = 0; round < 40; ++round) {
    std::vector<std::string> mappings;
    while (mappings.size() < 5) mappings.push_back(randomMapping(mappings.size()));
    SCOPED_TRACE(fmt::to_string(fmt::join(mappings, "\n")));
    const RoutingTable table{Plan(configWith(mappings))};
    // A new mapping from the bus would first copy the retained values.
    Bodies retained;
    bus().retained.visitAll(Pattern::parse("#"), [&](const Stored& value, std::string_view /*message*/) {
      retained.emplace_back(value.message.address);
    });
    for (const std::string& topic : retained) bus().retained.clear(topic);
    stop();
    start(mappings);
    for (size_t count = 0; count < 12; ++count) {
      const console::Question message = randomMessage(table.plan());
      json::array observed = observe(table.plan(), message);
      ASSERT_THAT(explain(table, message), testing::UnorderedElementsAreArray(observed))
          << message.address << message.body;
      ASSERT_THAT(runCase(table, message, observed), IsEmpty());
      if (observed.empty()) continue;
      copies += observed.size();
      deadLetterCount += std::ranges::count_if(
          observed, [](const json::value& one) { return one.as_object().contains("dead_letter"); });
      observed.pop_back();
      ASSERT_THAT(runCase(table, message, observed), ElementsAre(HasSubstr("unexpected")));
    }
  }
  EXPECT_GT(copies - deadLetterCount, 200);
  EXPECT_GT(deadLetterCount, 50);
}

}  // namespace
}  // namespace topicbridge::test
