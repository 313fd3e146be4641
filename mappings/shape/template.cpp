#include "mappings/shape/template.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "mappings/text/problem.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

using PartKind = Template::Part::Kind;

constexpr std::string_view propertyPrefix = "property.";
constexpr std::string_view unusedName = "_";

void requireWildcardName(const std::string& name, const std::vector<Wildcard>& earlier) {
  if (name.empty() || !isAlphanumericOr(name, "_-"))
    throw Problem(fmt::format("{} cannot name a wildcard", inQuotes(name)),
                  "use letters, digits, hyphens and underscores, without braces");
  if (isAmong(name, "topic key"))
    throw Problem(fmt::format("{{{0}}} is the message's own {0}, so it cannot name a wildcard", name),
                  "choose another name");
  if (name != unusedName && std::ranges::count(earlier, name, &Wildcard::name) > 0)
    throw Problem(fmt::format("two wildcards are called {}", inQuotes(name)),
                  "give each its own name, or _ if no template uses it");
}

Problem unknownField(std::string_view name, const std::vector<Wildcard>& wildcards) {
  std::vector<std::string> known{"topic", "key"};
  for (const Wildcard& wildcard : wildcards) {
    if (wildcard.name != unusedName) known.push_back(wildcard.name);
  }
  const std::string cause = fmt::format("{} is not a field", inQuotes(fmt::format("{{{}}}", name)));
  if (const auto meant = nearest(name, known)) return {cause, fmt::format("write {{{}}}", *meant)};
  return {cause, fmt::format("write {{{}}}, {{property.NAME}} or {{$.path}}; `names` adds the topic's "
                             "wildcards, and {{{{ stands for a brace",
                             fmt::join(known, "}, {"))};
}

// Parses the field at the front of `text`, which starts with its opening brace.
Template::Part fieldAt(std::string_view text, const std::vector<Wildcard>& wildcards) {
  Template::Part part;
  // A path's quoted name may hold a closing brace.
  const size_t start = std::min(text.find_first_not_of(' ', 1), text.size());
  if (JsonPath::startsAt(text.substr(start))) part.path = JsonPath::at(text.substr(start));
  const size_t end = text.find('}', start + part.path.text.size());
  if (end == std::string_view::npos)
    throw Problem("a { is never closed", "close it with }, or write {{ for a brace");
  part.text = text.substr(0, end + 1);
  const std::string_view name = trimmed(text.substr(1, end - 1));
  const auto wildcard = std::ranges::find(wildcards, name, &Wildcard::name);
  if (!part.path.text.empty()) {
    if (name != part.path.text)
      throw Problem(fmt::format("{} has more than a JSON field", inQuotes(part.text)),
                    "put an unusual name in brackets, as in {$['unit price']}");
    part.kind = PartKind::json;
  } else if (name == "topic" || name == "key") {
    part.kind = name == "key" ? PartKind::key : PartKind::topic;
  } else if (name.starts_with(propertyPrefix) && name != propertyPrefix) {
    part.kind = PartKind::property;
    part.property = name.substr(propertyPrefix.size());
  } else if (wildcard != wildcards.end() && name != unusedName) {
    part.kind = PartKind::wildcard;
    part.wildcard = *wildcard;
  } else {
    throw unknownField(name, wildcards);
  }
  return part;
}

}  // namespace

std::vector<Wildcard> Wildcard::of(const Pattern& pattern, const std::vector<std::string>& names) {
  const std::vector<Level>& levels = pattern.levels();
  const size_t count = levels.size() - std::ranges::count(levels, Level::Kind::literal, &Level::kind);
  if (count != names.size()) {
    throw Problem(fmt::format("`names` has {}, but {} has {}", counted(names.size(), "name"),
                              inQuotes(pattern.text()), counted(count, "wildcard")),
                  "give one name for each wildcard, in order, and _ for one that no template uses");
  }
  if (std::ranges::count(levels, Level::many()) > 1) {
    throw Problem(fmt::format("{} has more than one #, so a topic can fill its wildcards in several ways",
                              inQuotes(pattern.text())),
                  "use at most one # with `names`");
  }
  std::vector<Wildcard> wildcards;
  Kind kind = Kind::fromStart;
  for (size_t at = 0; at < levels.size(); ++at) {
    if (levels[at].kind == Level::Kind::literal) continue;
    const std::string& name = names[wildcards.size()];
    requireWildcardName(name, wildcards);
    const bool isMany = levels[at].kind == Level::Kind::many;
    wildcards.push_back({name, isMany ? Kind::many : kind, at, levels.size() - at - 1});
    if (isMany) kind = Kind::fromEnd;
  }
  return wildcards;
}

std::string_view Wildcard::in(std::string_view topic) const {
  for (size_t level = 0; kind != Kind::fromEnd && level < before; ++level) takeUntil(topic, '/');
  if (kind == Kind::fromStart) return takeUntil(topic, '/');
  for (size_t level = 0; level < after; ++level) {
    const size_t last = topic.rfind('/');
    topic = topic.substr(0, last == std::string_view::npos ? 0 : last);
  }
  return kind == Kind::many ? topic : topic.substr(topic.rfind('/') + 1);
}

Template::Template(std::string_view text, const std::vector<Wildcard>& wildcards) : text_(text) {
  if (text.size() > maxBytes)
    throw Problem(fmt::format("it has {} bytes; the limit is {}", text.size(), maxBytes), "shorten it");
  bool afterBrace = false;
  while (!text.empty()) {
    const char first = text.front();
    const bool doubled = text.starts_with("{{") || text.starts_with("}}");
    if (first == '{' && !doubled) {
      text.remove_prefix(parts_.emplace_back(fieldAt(text, wildcards)).text.size());
      continue;
    }
    if (first == '}' && !doubled && !afterBrace)
      throw Problem("a } closes no field", "put a { before the field's name, or write }} for a brace");
    afterBrace = afterBrace || first == '{';
    addText(first);
    text.remove_prefix(doubled ? 2 : 1);
  }
}

void Template::addText(char character) {
  if (parts_.empty() || parts_.back().kind != PartKind::text) parts_.emplace_back();
  parts_.back().text += character;
}

bool Template::uses(Part::Kind kind) const { return std::ranges::count(parts_, kind, &Part::kind) > 0; }

bool Template::isConstant() const {
  return std::ranges::all_of(parts_, [](const Part& part) { return part.kind == PartKind::text; });
}

std::string Template::sample() const {
  std::string text;
  for (const Part& part : parts_) text += part.kind == PartKind::text ? std::string_view(part.text) : "x";
  return text;
}

Pattern Template::outline(char separator) const {
  std::vector<Level> levels(1);
  for (const Part& part : parts_) {
    if (part.kind != PartKind::text) {
      levels.back() = part.hasLevels() || levels.back() == Level::many() ? Level::many() : Level::one();
      continue;
    }
    for (const char character : part.text) {
      if (character == separator) {
        levels.emplace_back();
      } else if (levels.back().kind == Level::Kind::literal) {
        levels.back().text += character;
      }
    }
  }
  return Pattern(std::move(levels));
}

}  // namespace topicbridge
