// Reads three lines: a template, a sender's key, and a body. A template that parses must parse again from its
// parts, and any topic that it gives must stay within its outline.

#include <cstdlib>

#include "bridge/message/edits.h"
#include "bridge/routing/shaper.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

std::string spellingOf(const Template& parsed) {
  std::string text;
  for (const Template::Part& part : parsed.parts()) {
    const bool isText = part.kind == Template::Part::Kind::text;
    for (const char character : part.text)
      text.append(isText && (character == '{' || character == '}') ? 2 : 1, character);
  }
  return text;
}

void run(std::string_view input) {
  static const auto wildcards = Wildcard::of(Pattern::parse("plant/+/#"), {"site", "rest"});
  const Template parsed(takeUntil(input, '\n'), wildcards);
  if (const std::string again = spellingOf(parsed); again.size() <= Template::maxBytes) {
    try {
      if (spellingOf(Template(again, wildcards)) != again) std::abort();
    } catch (const Problem&) {
      std::abort();
    }
  }
  const std::string_view key = takeUntil(input, '\n');
  const Message message{.body = input, .properties = {{"p", key}}, .key = key};
  JsonFields json(message);
  Shaper shaper(message, "plant/berlin/a/b", "id", json);
  std::string edits;
  shaper.addEdits({.key = parsed, .set = {{"q", std::nullopt, parsed}}}, {}, edits);
  Message edited = message;
  applyEdits(edits, edited);
  const Property& set = edited.properties.back();
  if (set.value != edited.key || !readValue(set.type, set.value.value_or(""))) std::abort();
  std::string topic;
  shaper.fillTopic(parsed, {}, topic);
  if (!topic.empty() && !parsed.outline('/').matches(topic)) std::abort();
}

}  // namespace
}  // namespace topicbridge

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  try {
    topicbridge::run({reinterpret_cast<const char*>(data), size});
  } catch (const topicbridge::Problem&) {
    return 0;  // Refusing is the right answer to most inputs.
  }
  return 0;
}
