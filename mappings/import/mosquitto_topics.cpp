#include "mappings/import/mosquitto_topics.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "mappings/import/importers.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge::importing {
namespace {

constexpr size_t maxExclusions = 200;  // Per mapping.
constexpr const char* topicForm = "write `topic PATTERN [out|in|both [QOS [LOCAL-PREFIX REMOTE-PREFIX]]]`";

struct TopicLine {
  Position at;
  std::string pattern;
  std::string direction;
  unsigned qos = 0;
  std::string localPrefix;
  std::string remotePrefix;
};

// Mosquitto reads the digits that the word starts with.
unsigned qosOf(std::string_view word, Position at, Diagnostics& diagnostics) {
  const std::string_view digits = word.substr(0, word.find_first_not_of("0123456789"));
  const std::uint64_t qos = digits.empty() ? 0 : parseDigits(digits).value_or(UINT64_MAX);
  if (qos > 2 || word.starts_with('-'))
    throw Problem(fmt::format("the QoS cannot be {}", inQuotes(word)), "write 0, 1 or 2");
  if (digits != word) {
    diagnostics.warning(
        at, fmt::format("{} stands where the QoS goes, and counts as {}", inQuotes(word), qos), topicForm);
  }
  return static_cast<unsigned>(qos);
}

// Throws Problem.
TopicLine parseTopicLine(const Setting& setting, Diagnostics& diagnostics) {
  constexpr size_t mostWords = 5;
  std::vector<std::string_view> words = setting.words();
  words.erase(std::find_if(words.begin() + 1, words.end(), [](auto word) { return word.starts_with('#'); }),
              words.end());
  if (words.size() > mostWords)
    diagnostics.warning(setting.at, "what follows the two prefixes is ignored", topicForm);
  const auto word = [&](size_t at) {
    return std::string(at < words.size() && words[at] != "\"\"" ? words[at] : "");
  };
  TopicLine line{setting.at, word(0), words.size() > 1 ? lowerCase(words[1]) : "out", 0, word(3), word(4)};
  if (line.direction != "out" && line.direction != "in" && line.direction != "both") {
    throw Problem(fmt::format("the direction cannot be {}", inQuotes(words[1])),
                  "write out, in or both; a pattern cannot hold a space");
  }
  if (words.size() > 2) line.qos = qosOf(words[2], setting.at, diagnostics);
  if (line.pattern.empty() && (line.localPrefix.empty() || line.remotePrefix.empty()))
    throw Problem("an empty pattern needs both prefixes", "give the local topic, and then the remote one");
  if ((line.localPrefix + line.remotePrefix).find_first_of("+#") != std::string::npos)
    throw Problem("a prefix has a wildcard", "move the wildcard into the pattern");
  const std::string all = fmt::format("{} {} {}", line.pattern, line.localPrefix, line.remotePrefix);
  if (all.find('"') != std::string::npos || looksUnfilled(all)) {
    diagnostics.warning(
        setting.at, "quotes and template placeholders are part of the topic, as they are for Mosquitto 2.0",
        "correct the mapping if that is not intended");
  }
  return line;
}

// Throws Problem.
Pattern filterOf(const std::string& text) {
  Pattern filter = Pattern::parse(text, Syntax::mq);
  for (const Level& level : filter.levels()) {
    if (level.text.find_first_of("+#") != std::string::npos ||
        (level.kind == Level::Kind::many && &level != &filter.levels().back())) {
      throw Problem(fmt::format("{} is not an MQTT topic filter", inQuotes(text)),
                    "let a wildcard fill its level, with # only in the last; a prefix usually ends with /");
    }
  }
  return filter;
}

// Throws Problem.
void addRules(const TopicLine& line, const std::string& from, const std::string& to, std::vector<Rule>& rules,
              Diagnostics& diagnostics) {
  const std::string source = from + line.pattern;
  const auto levels = split(source, '/');
  if (levels.size() > 2 && levels[0] == "$share") {
    // What arrives does not match the line's own filter, so Mosquitto does not rename it.
    const Pattern shared = filterOf(source.substr(levels[0].size() + levels[1].size() + 2));
    rules.push_back({line.at, shared, shared});
    diagnostics.warning(line.at, "a shared subscription has no equivalent, so the gateway gets every message",
                        "let only one gateway run this mapping");
    return;
  }
  if (line.pattern == "#" && from.size() > 1 && from.ends_with('/')) {
    const std::string bare = from.substr(0, from.size() - 1);
    rules.push_back({line.at, filterOf(bare), filterOf(to + bare), true, true});
  }
  rules.push_back({line.at, filterOf(source), filterOf(to + line.pattern), !from.empty() || !to.empty()});
}

// Whether two MQTT filters overlap, in one pass. With `wholly`, every topic of `narrow` must match `wide`.
bool meets(const Pattern& wide, const Pattern& narrow, bool wholly) {
  const std::vector<Level>& left = wide.levels();
  const std::vector<Level>& right = narrow.levels();
  for (size_t at = 0; at < left.size() || at < right.size(); ++at) {
    if (at < left.size() && left[at].kind == Level::Kind::many) return true;
    if (at < right.size() && right[at].kind == Level::Kind::many) return !wholly;
    if (at == left.size() || at == right.size()) return false;
    const bool open = left[at].kind == Level::Kind::one || (right[at].kind == Level::Kind::one && !wholly);
    if (!open && left[at] != right[at]) return false;
  }
  return true;
}

// A leading wildcard does not match $SYS and its like.
bool competes(const Rule& one, const Rule& other) {
  const auto isHidden = [](const Rule& rule) { return rule.source.levels().front().text.starts_with('$'); };
  return isHidden(one) == isHidden(other) && meets(one.source, other.source, false);
}

// Mosquitto sends a message once, under the name that the first matching line with a prefix gives it.
// Returns the rules that earlier ones do not wholly cover.
std::vector<Rule> settle(std::vector<Rule> rules, Diagnostics& diagnostics) {
  std::ranges::stable_partition(rules, &Rule::renames);
  std::vector<Rule> kept;
  kept.reserve(rules.size());  // So that `yieldsTo` stays valid.
  for (Rule& rule : rules) {
    for (const Rule& earlier : kept) {
      if (earlier.renames && competes(earlier, rule)) rule.yieldsTo.push_back(&earlier);
    }
    const auto covering = std::ranges::find_if(
        rule.yieldsTo, [&](const Rule* earlier) { return meets(earlier->source, rule.source, true); });
    if (covering != rule.yieldsTo.end()) {
      if (rule.isBare) continue;
      diagnostics.warning(rule.at,
                          fmt::format("{} gets no mapping, since line {} already renames all that it matches",
                                      inQuotes(rule.source.text()), (*covering)->at.line),
                          "add one if a second copy is wanted, which Mosquitto did not send");
    } else if (rule.yieldsTo.size() > maxExclusions) {
      diagnostics.error(rule.at,
                        fmt::format("more than {} lines with prefixes overlap this one", maxExclusions),
                        "narrow its pattern");
    } else {
      kept.push_back(std::move(rule));
    }
  }
  return kept;
}

bool yieldsOnlyToItsLine(const Rule& rule) {
  return std::ranges::all_of(rule.yieldsTo, [&](const Rule* other) { return other->at == rule.at; });
}

// The other direction of a line, if one two-way mapping can stand for both.
const Rule* partnerOf(const Rule& out, const std::vector<Rule>& in) {
  if (out.isBare || !yieldsOnlyToItsLine(out)) return nullptr;
  const auto found =
      std::ranges::find_if(in, [&](const Rule& rule) { return rule.at == out.at && !rule.isBare; });
  const bool mirrors = found != in.end() && found->source == out.target && found->target == out.source;
  return mirrors && yieldsOnlyToItsLine(*found) ? &*found : nullptr;
}

}  // namespace

Topics::Topics(const Block& connection, Diagnostics& diagnostics) {
  std::vector<TopicLine> lines;
  for (const Setting& setting : connection.topics) {
    try {
      const TopicLine& line = lines.emplace_back(parseTopicLine(setting, diagnostics));
      if (line.direction != "in") addRules(line, line.localPrefix, line.remotePrefix, out_, diagnostics);
      if (line.direction != "out") addRules(line, line.remotePrefix, line.localPrefix, in_, diagnostics);
      qos_ = std::max(qos_, line.qos);
    } catch (const Problem& problem) {
      diagnostics.error(setting.at, problem.what(), problem.fix());
    }
  }
  const auto lower = std::ranges::find_if(lines, [&](const TopicLine& line) { return line.qos < qos_; });
  if (lower != lines.end()) {
    diagnostics.warning(lower->at,
                        fmt::format("a link has one QoS, so all of this connection's topics get {}", qos_),
                        "to keep them apart, move some mappings to a second link");
  }
  out_ = settle(std::move(out_), diagnostics);
  in_ = settle(std::move(in_), diagnostics);
}

bool Topics::feeds(const Topics& other) const {
  return std::ranges::any_of(out_, [&](const Rule& out) {
    return std::ranges::any_of(other.in_,
                               [&](const Rule& in) { return meets(out.target, in.source, false); });
  });
}

std::vector<DraftMapping> Topics::mappings(const std::string& local, const std::string& remote, Names& names,
                                           const Diagnostics& diagnostics) const {
  struct Choice {
    const Rule* rule;
    bool outward;
    bool twoWay;
  };
  std::vector<Choice> choices;
  std::set<const Rule*> paired;
  for (const Rule& out : out_) {
    const Rule* const in = partnerOf(out, in_);
    paired.insert(in);
    // An exclusion is written as a topic of the `from` side. If only the inward rule excludes a bare topic,
    // the mapping is turned round.
    const bool turned = in != nullptr && out.yieldsTo.empty() && !in->yieldsTo.empty();
    choices.push_back({turned ? in : &out, !turned, in != nullptr});
  }
  for (const Rule& in : in_) {
    if (!paired.contains(&in)) choices.push_back({&in, false, false});
  }
  std::ranges::stable_sort(choices, {},
                           [](const Choice& one) { return std::pair(one.rule->at, one.rule->isBare); });

  std::vector<DraftMapping> mappings;
  for (const auto& [rule, outward, twoWay] : choices) {
    const std::string name =
        fmt::format("{}-{}{}", remote, wordsOf(rule->source), rule->isBare ? "-itself" : "");
    DraftMapping& mapping = mappings.emplace_back(DraftMapping{
        .name = names.take(name, "mapping"),
        .from = outward ? local : remote,
        .to = outward ? remote : local,
        .topic = rule->source.text(),
        .as = rule->target.text(),
        .bidirectional = twoWay,
        .comment = originOf(rule->at, diagnostics) + (rule->isBare ? ", for the prefix without its /" : "")});
    for (const Rule* other : rule->yieldsTo) mapping.exclude.push_back(other->source.text());
  }
  return mappings;
}

}  // namespace topicbridge::importing
