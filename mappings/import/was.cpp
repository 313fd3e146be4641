#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "mappings/import/draft.h"
#include "mappings/import/importers.h"
#include "mappings/import/was_table.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"

namespace topicbridge::importing {
namespace {

struct Entry {
  TopicMapping row;
  Pattern pattern;
  std::string space;  // Empty for the default one.
};

// Throws Problem.
Pattern patternOf(const Cell& topic, Diagnostics& diagnostics) {
  const std::string_view text = topic.text;
  if (text.starts_with('"') || text.starts_with("“") || text.starts_with("‘") || text.starts_with("„"))
    throw Problem(fmt::format("{} starts with a quote", inQuotes(text)),
                  "remove it, or close it with a straight one");
  Pattern pattern;
  try {
    pattern = Pattern::parse(text, Syntax::was);
  } catch (const Problem& problem) {
    throw Problem(problem.what(),
                  "write the topic name as the console has it: a topic, or one that ends in //.");
  }
  const std::vector<Level>& levels = pattern.levels();
  if (std::ranges::any_of(levels,
                          [](const Level& level) { return level.text == "#" || level.text == "+"; })) {
    throw Problem(fmt::format("the # or + in {} is text to WebSphere, but a wildcard to MQ", inQuotes(text)),
                  "write //. for a topic and all below it, or * for one level");
  }
  if (looksUnfilled(text)) {
    diagnostics.warning(
        topic.at,
        fmt::format("{} looks like an unfilled template, and is kept as plain text", inQuotes(text)),
        "fill it in");
  }
  const auto wild =
      std::ranges::find_if(levels, [](const Level& level) { return level.kind != Level::Kind::literal; });
  if (wild != levels.end() && (wild + 1 != levels.end() || !text.ends_with("//."))) {
    diagnostics.warning(
        topic.at,
        fmt::format("WebSphere's mappings have no wildcard but a final //., and {} is taken to mean {}",
                    inQuotes(text), inQuotes(pattern.text())),
        "check that this is intended");
  }
  return pattern;
}

void warnOfQueuedPubSub(const TopicMapping& row, Diagnostics& diagnostics) {
  const char* const fix =
      "on the MQ side, put the string of its topic object in front of the topic, with `as`";
  if (!isDefaultSpace(row.stream.text) && upperCase(row.stream.text) != "SYSTEM.BROKER.DEFAULT.STREAM")
    diagnostics.warning(
        row.stream.at, fmt::format("the broker stream queue {} has no equivalent", inQuotes(row.stream.text)),
        fix);
  if (!isDefaultSpace(row.point.text))
    diagnostics.warning(row.point.at,
                        fmt::format("the subscription point {} has no equivalent", inQuotes(row.point.text)),
                        fix);
}

std::vector<Entry> entriesOf(std::vector<TopicMapping> rows, Diagnostics& diagnostics) {
  std::vector<Entry> entries;
  std::map<std::tuple<std::string, std::string, Direction>, int> lines;
  for (TopicMapping& row : rows) {
    try {
      Pattern pattern = patternOf(row.topic, diagnostics);
      if (!isPlainText(row.space.text))
        throw Problem(fmt::format("the topic space {} holds a control character", inQuotes(row.space.text)),
                      "remove that character");
      std::string space = isDefaultSpace(row.space.text) ? "" : row.space.text;
      warnOfQueuedPubSub(row, diagnostics);
      const auto [first, isNew] =
          lines.try_emplace({pattern.text(), space, row.direction}, row.topic.at.line);
      if (isNew) {
        entries.push_back({std::move(row), std::move(pattern), std::move(space)});
      } else {
        diagnostics.warning(row.topic.at,
                            fmt::format("this row repeats line {}, and is left out", first->second),
                            "if the rows belong to two queue managers, import each profile by itself");
      }
    } catch (const Problem& problem) {
      diagnostics.error(row.topic.at, problem.what(), problem.fix());
    }
  }
  return entries;
}

// Compares the levels up to the first wildcard, which is exact for the patterns that WebSphere allows.
bool mayShareTopics(const Pattern& one, const Pattern& other) {
  const auto [left, right] = std::ranges::mismatch(one.levels(), other.levels());
  const bool leftEnds = left == one.levels().end();
  const bool rightEnds = right == other.levels().end();
  return (leftEnds && rightEnds) || (!leftEnds && left->kind != Level::Kind::literal) ||
         (!rightEnds && right->kind != Level::Kind::literal);
}

// IBM does not say whether its own bridge passes a message on from one topic space to another.
void warnOfCrossings(const std::vector<Entry>& entries, Diagnostics& diagnostics) {
  for (const Entry& in : entries) {
    if (in.row.direction == Direction::toMq) continue;
    const auto out = std::ranges::find_if(entries, [&](const Entry& entry) {
      return entry.row.direction != Direction::fromMq && entry.space != in.space &&
             mayShareTopics(entry.pattern, in.pattern);
    });
    if (out == entries.end()) continue;
    diagnostics.warning(
        in.row.topic.at,
        fmt::format("what line {} sends to MQ also comes into this other topic space, which WebSphere's "
                    "bridge may not have done",
                    out->row.topic.at.line),
        "to keep the two apart, give this topic space's mappings a second link to MQ, under another name");
  }
}

// The settings that the links to the bus share, and that the table does not have.
std::vector<std::string> sharedBusSettings() {
  return {"x-websphere: &websphere # What the links to the bus have in common.",
          "  url: \"jmss://was.example.com:7286\" # FILL IN: the server's SIB_ENDPOINT_SECURE_ADDRESS.",
          "  profile: websphere",
          "  classpath: [\"/path/to/com.ibm.ws.sib.client.thin.jms_*.jar\"] # FILL IN",
          "  bus: BUS_NAME # FILL IN",
          "  subscription_home: NODE.SERVER-BUS_NAME # FILL IN: the name of a messaging engine.",
          "  username: bridge # FILL IN",
          "  password: \"${WAS_PASSWORD}\"",
          ""};
}

DraftLink queueManagerLink() {
  return {"mq",
          "The queue manager of the broker profile.",
          {"url: \"jmss://mq.example.com:1414\" # FILL IN: its listener.", "profile: ibm-mq",
           "classpath: [\"/path/to/mq/*.jar\"] # FILL IN: com.ibm.mq.allclient.jar, and the jars with it.",
           "queue_manager: QMGR_NAME # FILL IN", "channel: BRIDGE.SVRCONN # FILL IN: a channel with TLS.",
           "username: bridge # FILL IN", "password: \"${MQ_PASSWORD}\""}};
}

// Adds a link for each topic space, and returns the links' names by topic space.
std::map<std::string, std::string> addBusLinks(const std::vector<Entry>& entries, Draft& draft,
                                               Diagnostics& diagnostics) {
  std::map<std::string, std::string> links;
  std::map<std::string, std::string> spellings;
  Names names;
  const std::string ofDefault = names.take("was", "was");
  for (const auto& [row, pattern, space] : entries) {
    if (links.contains(space)) continue;
    const std::string folded = lowerCase(space);
    if (const auto [first, isNew] = spellings.try_emplace(folded, space); !isNew) {
      diagnostics.warning(
          row.space.at,
          fmt::format("{} and {} differ only in letter case, and are taken for two topic spaces",
                      inQuotes(first->second), inQuotes(space)),
          "if they are one, spell it as the bus does");
    }
    links[space] = space.empty() ? ofDefault : names.take("was-" + folded, "was");
    draft.links.push_back(
        {links[space],
         "A topic space of the bus.",
         {"<<: *websphere", "topic_space: " + yamlText(space.empty() ? "Default.Topic.Space" : space)}});
  }
  return links;
}

}  // namespace

std::optional<std::string> fromWas(std::string bytes, Diagnostics& diagnostics) {
  const std::vector<Entry> entries = entriesOf(readWasTable(std::move(bytes), diagnostics), diagnostics);
  if (diagnostics.errors() > 0) return std::nullopt;
  warnOfCrossings(entries, diagnostics);
  diagnostics.warning({}, "the table does not say how to reach the bus or the queue manager",
                      "edit each line that is marked FILL IN, and set WAS_PASSWORD and MQ_PASSWORD");

  Draft draft{
      .heading =
          "Made by `topicbridge import was`. The manual's docs/guides/websphere-to-mq.md has the next steps.",
      .settings = sharedBusSettings()};
  const auto links = addBusLinks(entries, draft, diagnostics);
  draft.links.push_back(queueManagerLink());
  Names names;
  for (const auto& [row, pattern, space] : entries) {
    const bool inward = row.direction == Direction::fromMq;
    draft.mappings.push_back({.name = names.take(wordsOf(pattern), "mapping"),
                              .from = inward ? "mq" : links.at(space),
                              .to = inward ? links.at(space) : "mq",
                              .topic = row.topic.text,
                              .as = row.topic.text,
                              .syntax = Syntax::was,
                              .bidirectional = row.direction == Direction::both,
                              .comment = fmt::format("Line {}", row.topic.at.line)});
  }
  return yamlOf(draft, diagnostics);
}

}  // namespace topicbridge::importing
