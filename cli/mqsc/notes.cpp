#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/mqsc/values.h"
#include "mappings/text/text.h"

namespace topicbridge::mqsc {
namespace {

struct IgnoredAttribute {
  std::string_view keyword;
  std::string_view harmless;  // The values that ask for what the bus does anyway.
  std::string_view note;
};

constexpr auto ignoredAttributes = std::to_array<IgnoredAttribute>({
    {"CAPEXPRY", "NOLIMIT ASPARENT", "messages keep the expiry that their sender gave them"},
    {"DURABLE", "YES", "the subscription is durable anyway"},
    {"REQONLY", "NO", "the subscription gets every publication anyway"},
    {"STREAMQ", "", "no duplicates are put on the STREAMQ; use a topic with two subscriptions"},
    {"SUBLEVEL", "1", "the subscription intercepts nothing, and gets its copy as any other does"},
    {"USEDLQ", "YES ASPARENT", "a copy that can never be delivered becomes a dead letter anyway"},
});

std::string firstValueOf(const Parameter& parameter) {
  return parameter.values && !parameter.values->empty() ? std::string(trimmed(parameter.values->front().text))
                                                        : "";
}

}  // namespace

std::optional<std::string> noteOnSkipped(const Parameter& parameter, const std::string& keyword) {
  const auto* const found = std::ranges::find(ignoredAttributes, keyword, &IgnoredAttribute::keyword);
  const std::string value = upperCase(firstValueOf(parameter));
  if (found == ignoredAttributes.end() || value.empty() || isAmong(value, found->harmless))
    return std::nullopt;
  return std::string(found->note);
}

std::vector<std::string> notesOnManager(Lexer& lexer) {
  std::vector<std::string> notes;
  try {
    while (const auto parameter = lexer.parameter()) {
      const std::string value = firstValueOf(*parameter);
      if (parameter->keyword.text == "MAXMSGL")
        notes.emplace_back("the gateway's MAXMSGL is fixed; each queue's own MAXMSGL applies");
      if (parameter->keyword.text != "DEADQ") continue;
      notes.push_back(fmt::format(
          "DEADQ is fixed: dead letters go to {}, or to the link that `dead_letters` names in the config",
          deadLetterQueue));
      if (value != deadLetterQueue && objectNameFault(value).empty()) {
        notes.back() +=
            fmt::format("; to read them as {0}, make that an alias: DEFINE QALIAS('{0}') TARGET({1})", value,
                        deadLetterQueue);
      }
    }
  } catch (const SyntaxError&) {
    // The rest of a skipped command is not checked.
    return notes;
  }
  return notes;
}

std::optional<std::string> noteOnWildcards(const Command& command) {
  const std::string topic = command.attribute("TOPICSTR");
  const auto levels = split(topic, '/');
  const auto wildcard =
      std::ranges::find_if(levels, [](std::string_view level) { return level == "+" || level == "#"; });
  const bool looksGeneric = topic == "*" || topic.ends_with("/*") || topic.ends_with("//.") ||
                            topic.find("/*/") != std::string::npos;
  if (command.subject == Subject::topic) {
    if (wildcard == levels.end() && !looksGeneric) return std::nullopt;
    const std::string_view generic = topic.ends_with("//.") ? "//." : "*";
    return fmt::format(
        "in a topic object's TOPICSTR, {} is plain text and not a wildcard; an object already covers "
        "everything below its topic, and wildcards belong in a subscription's TOPICSTR",
        wildcard == levels.end() ? generic : *wildcard);
  }
  if (command.attribute("WSCHEMA") == "CHAR") {
    if (wildcard == levels.end()) return std::nullopt;
    return fmt::format("with WSCHEMA(CHAR), {} is plain text; the wildcards are * and ?", *wildcard);
  }
  if (looksGeneric) return "in TOPICSTR only + and # are wildcards, unless you add WSCHEMA(CHAR)";
  if (levels.back().size() > 1 && levels.back().ends_with('#'))
    return "in TOPICSTR, a # that does not fill its level is plain text; levels are separated by /";
  return std::nullopt;
}

}  // namespace topicbridge::mqsc
