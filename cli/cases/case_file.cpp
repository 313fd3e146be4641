#include "cli/cases/case_file.h"

#include <fmt/format.h>

#include "mappings/read/section_readers.h"
#include "mappings/selector/headers.h"
#include "mappings/text/text.h"
#include "mappings/text/text_file.h"

namespace topicbridge::cli {
namespace {

constexpr size_t maxCaseFileBytes = 16 * mebibyte;

Assignment readValueOf(const Field& field) {
  return {field.key(), field.plainType(), field.isNull() ? std::nullopt : field.text()};
}

// A header has its own type, however the case writes it.
std::vector<Assignment> readProperties(const Field& field) {
  std::vector<Assignment> properties;
  for (const Field& entry : Section(field).all()) {
    Assignment& property = properties.emplace_back(readValueOf(entry));
    const auto header = headerNamed(property.name);
    if (!header || !property.value) continue;
    const bool isNumber = header >= Header::priority && header <= Header::expiration;
    property.type = isNumber ? ValueType::int64 : ValueType::string;
    entry.attempt([&] {
      requireHeaderValue(*header, property.value);
      return true;
    });
  }
  return properties;
}

ExpectedCopy readExpectedCopy(const Field& field, const Plan& plan) {
  Section section(field);
  ExpectedCopy copy;
  const Field link = section.required("link", "LINK");
  if (MappingReader(plan.links).readLinkName(link)) copy.link = link.text();
  copy.mapping = section["mapping"].text();
  copy.address = section["address"].text();
  copy.topic = section["topic"].text();
  if (const Field key = section["key"]) copy.key.emplace("key", ValueType::string, readValueOf(key).value);
  copy.properties = readProperties(section["properties"]);
  copy.retain = section["retain"].flag();
  const Field deadLetter = section["dead_letter"];
  if (deadLetter.plainType() != ValueType::boolean) {
    copy.deadLetter = deadLetter.text();
  } else if (deadLetter.flag() == true) {
    copy.deadLetter = "";
  }
  section.finish();
  return copy;
}

TestCase readCase(const Field& field, const Plan& plan) {
  Section section(field);
  TestCase one{.name = section.required("name", "a hot reading").text().value_or(""), .at = field.at()};
  section.setSubject(one.name.empty() ? "case" : "case " + inQuotes(one.name));
  console::Question& message = one.message;
  message.link = MappingReader(plan.links).readLinkName(section.required("from", "LINK")).value_or(0);
  const Field address = section["address"];
  const Field topic = address ? section["topic"] : section.required("topic", "plant/7/temp");
  const auto name = [](const Field& place) {
    const auto text = place.text();
    if (text == "") place.error(fmt::format("`{}` is empty", place.key()), "give a name");
    return text.value_or("");
  };
  message.address = name(address);
  message.topic = name(topic);
  message.key = section["key"].text();
  message.body = section["body"].text().value_or("");
  message.properties = readProperties(section["properties"]);
  std::erase_if(message.properties,
                [](const Assignment& property) { return !property.value && headerNamed(property.name); });
  message.retain = section["retain"].flag().value_or(false);
  for (const Field& item : section.required("expect", "[{link: LINK}], or [] for no copy").items()) {
    if (item.isNull()) {
      item.error("`expect` has no value", "list every copy, or write [] for none");
    } else {
      one.expected.push_back(readExpectedCopy(item, plan));
    }
  }
  section.finish();
  return one;
}

}  // namespace

std::vector<TestCase> readCases(const std::string& file, const Plan& plan, Diagnostics& diagnostics) {
  std::vector<TestCase> cases;
  const auto root = parseYaml(normalizeText(readFile(file, maxCaseFileBytes)), diagnostics);
  if (!root) return cases;
  if (root->kind != YamlNode::Kind::list || root->items.empty()) {
    diagnostics.error(
        {}, "the file is not a list of cases",
        "start each case with `- name:`, as docs/reference/shaping.md shows; -c names the config");
    return cases;
  }
  ReadContext context{diagnostics};
  for (const Field& item : Field(context, "", "each case", root->at, root.get()).items()) {
    if (item.isNull()) {
      item.error("a case is empty", "remove its dash");
    } else {
      cases.push_back(readCase(item, plan));
    }
  }
  return cases;
}

}  // namespace topicbridge::cli
