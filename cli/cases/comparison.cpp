#include "cli/cases/comparison.h"

#include <fmt/format.h>

#include <algorithm>

#include "mappings/selector/headers.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

using console::ExplainedCopy;
using Lines = std::vector<std::string>;

bool isNumber(const Assignment& property) { return property.type >= ValueType::int8; }

// Numbers are equal whatever their width, as in a selector.
bool haveOneValue(const Assignment& one, const Assignment& other) {
  if (!one.value || !other.value) return one.value == other.value;
  if (!isNumber(one) || !isNumber(other)) return one.type == other.type && one.value == other.value;
  const ValueType type =
      std::max(one.type, other.type) >= ValueType::float32 ? ValueType::float64 : ValueType::int64;
  return readValue(type, *one.value) == readValue(type, *other.value);
}

void compare(std::string_view what, const Assignment& expected, const Assignment& actual, Lines& lines) {
  if (haveOneValue(expected, actual)) return;
  const auto shown = [](const Assignment& value) { return value.value ? console::literalOf(value) : "none"; };
  lines.push_back(fmt::format("{}: expected {}, got {}{}", what, shown(expected), shown(actual),
                              expected.value == actual.value ? " (a value in quotes is text)" : ""));
}

Assignment asValue(std::optional<std::string> text) { return {"", ValueType::string, std::move(text)}; }

Assignment propertyOf(const ExplainedCopy& copy, const Assignment& expected) {
  const auto found =
      std::ranges::find(copy.properties.rbegin(), copy.properties.rend(), expected.name, &Assignment::name);
  if (found != copy.properties.rend()) return *found;
  const bool isPersistent = headerNamed(expected.name) == Header::deliveryMode;
  return asValue(isPersistent ? std::optional<std::string>(persistentMode) : std::nullopt);
}

Lines differencesOf(const ExpectedCopy& expected, const ExplainedCopy& copy, const Plan& plan) {
  Lines lines;
  const Route& route = plan.routes[copy.delivery.route];
  const auto compareText = [&](const char* what, const std::optional<std::string>& wanted,
                               const std::string& actual) {
    if (wanted) compare(what, asValue(wanted), asValue(actual), lines);
  };
  compareText("link", expected.link, plan.links[route.to].name);
  compareText("mapping", expected.mapping, route.mapping);
  if (!copy.fault.empty()) {
    if (!expected.deadLetter) {
      lines.push_back("expected a delivery, got a dead letter: " + copy.fault);
    } else if (copy.fault.find(*expected.deadLetter) == std::string::npos) {
      lines.push_back(fmt::format("dead letter: expected {} in the reason, got: {}",
                                  inQuotes(*expected.deadLetter), copy.fault));
    }
    return lines;
  }
  if (expected.deadLetter)
    lines.push_back("expected a dead letter, got a delivery at " + copy.delivery.address);
  compareText("address", expected.address, copy.delivery.address);
  compareText("topic", expected.topic, copy.delivery.topic);
  if (expected.key) compare("key", *expected.key, asValue(copy.key), lines);
  for (const Assignment& property : expected.properties)
    compare("property " + property.name, property, propertyOf(copy, property), lines);
  if (expected.retain.value_or(copy.retain) != copy.retain)
    lines.push_back(fmt::format("retain: expected {}, got {}", !copy.retain, copy.retain));
  return lines;
}

// Pairs as many expectations as possible with copies that meet them. One that asks for little must not use up
// the only copy that meets another.
class Pairing {
 public:
  Pairing(const TestCase& testCase, const std::vector<ExplainedCopy>& copies, const Plan& plan)
      : expectationOf(copies.size()), meeting_(testCase.expected.size()) {
    for (size_t wanted = 0; wanted < meeting_.size(); ++wanted) {
      for (size_t copy = 0; copy < copies.size(); ++copy) {
        if (differencesOf(testCase.expected[wanted], copies[copy], plan).empty())
          meeting_[wanted].push_back(copy);
      }
      tried_.assign(copies.size(), false);
      if (!pair(wanted)) unmet.push_back(wanted);
    }
  }

  std::vector<std::optional<size_t>> expectationOf;  // By copy.
  std::vector<size_t> unmet;

 private:
  bool pair(size_t wanted) {
    for (const size_t copy : meeting_[wanted]) {
      if (tried_[copy]) continue;
      tried_[copy] = true;
      if (const auto other = expectationOf[copy]; other && !pair(*other)) continue;
      expectationOf[copy] = wanted;
      return true;
    }
    return false;
  }

  std::vector<std::vector<size_t>> meeting_;
  std::vector<bool> tried_;
};

}  // namespace

Lines differencesOf(const TestCase& testCase, const RoutingTable& table) {
  const Plan& plan = table.plan();
  const auto [copies, skipped, subscribers, note] = console::follow(table, testCase.message);
  Pairing pairing(testCase, copies, plan);
  Lines lines;
  bool lacksCopy = false;
  for (const size_t wanted : pairing.unmet) {
    const ExpectedCopy& expected = testCase.expected[wanted];
    const std::string link = expected.link.value_or("");
    std::optional<size_t> nearest;
    Lines fewest;
    for (size_t copy = 0; copy < copies.size(); ++copy) {
      if (pairing.expectationOf[copy] || plan.links[plan.routes[copies[copy].delivery.route].to].name != link)
        continue;
      Lines differences = differencesOf(expected, copies[copy], plan);
      if (nearest && differences.size() >= fewest.size()) continue;
      nearest = copy;
      fewest = std::move(differences);
    }
    if (!nearest) {
      lacksCopy = true;
      const std::string place = expected.address.value_or(expected.topic.value_or(""));
      lines.push_back(fmt::format("missing: a copy for {}{}{}", link, place.empty() ? "" : " at ", place));
      continue;
    }
    pairing.expectationOf[*nearest] = wanted;
    lines.push_back(fmt::format(
        "the copy that {} sends to {} differs:", plan.routes[copies[*nearest].delivery.route].mapping, link));
    for (const std::string& difference : fewest) lines.push_back("  " + difference);
  }
  for (size_t at = 0; at < copies.size(); ++at) {
    if (pairing.expectationOf[at]) continue;
    const ExplainedCopy& copy = copies[at];
    const Route& route = plan.routes[copy.delivery.route];
    lines.push_back(copy.fault.empty()
                        ? fmt::format("unexpected: {} sends a copy to {} at {}", route.mapping,
                                      plan.links[route.to].name, copy.delivery.address)
                        : fmt::format("unexpected: {} makes a dead letter: {}", route.mapping, copy.fault));
  }
  if (!lacksCopy) return lines;
  for (const auto& [route, reason] : skipped)
    lines.push_back(fmt::format("  {} skips it: {}", plan.routes[route].mapping, reason));
  if (!note.empty()) lines.push_back("  " + note);
  if (copies.empty() && skipped.empty())
    lines.push_back(fmt::format("  no mapping from {} matches it", plan.links[testCase.message.link].name));
  return lines;
}

}  // namespace topicbridge::cli
