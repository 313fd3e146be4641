#include "mappings/read/yaml_tree.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

using NodeKind = YamlNode::Kind;
constexpr size_t maxExpandedBytes = 64 * mebibyte;

Position positionOf(const YAML::Mark& mark) {
  return {std::max(mark.line, 0) + 1, std::max(mark.column, 0) + 1};
}

std::optional<std::string> quoteAround(std::string_view value, std::string_view source) {
  const std::string quote(source.substr(0, source.starts_with('"') || source.starts_with('\'') ? 1 : 0));
  std::string written = quote;
  for (const char c : value) written.append(c == '\'' && quote == "'" ? 2 : 1, c);
  return source.starts_with(written) ? std::optional(quote) : std::nullopt;
}

class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view text, Diagnostics& diagnostics) : text_(text), diagnostics_(diagnostics) {}

  [[nodiscard]] const YamlNode::Ptr& root() const { return root_; }
  [[nodiscard]] Position position() const { return at_; }

  // At a token that it cannot place, yaml-cpp would report empty documents for ever.
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(documentAt_, mark.pos) == mark.pos)
      throw Problem("this is not valid YAML: nothing can follow here",
                    "remove the stray comma or other character");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    finish(start(NodeKind::null, mark), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode node = start(NodeKind::scalar, mark);
    node.scalar = value;
    node.quote = quoteAround(value, text_.substr(std::min<size_t>(mark.pos, text_.size())));
    node.bytes = value.size();
    count(0, value.size());
    finish(std::move(node), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    at_ = diagnostics_.here(positionOf(mark));
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      throw Problem("an alias refers to a value that contains it", "remove the alias");
    count(found->second->weight, found->second->bytes);
    attach(found->second);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(NodeKind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(NodeKind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    YamlNode node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    YamlNode::Ptr key;
    std::map<std::string, int> lineOfKey;
    std::vector<YamlNode::Ptr> merged;
  };

  void count(size_t values, size_t bytes) {
    values_ += values;
    bytes_ += bytes;
    if (values_ > maxYamlValues || bytes_ > maxExpandedBytes) {
      throw Problem(fmt::format("with its aliases expanded, the file has more than {} values or {} of text",
                                maxYamlValues, formatSize(maxExpandedBytes)),
                    "use fewer aliases and values");
    }
  }

  YamlNode start(NodeKind kind, const YAML::Mark& mark) {
    at_ = diagnostics_.here(positionOf(mark));
    count(1, 0);
    YamlNode node;
    node.kind = kind;
    node.at = at_;
    return node;
  }

  void open(NodeKind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.push_back({start(kind, mark), anchor, {}, {}, {}});
    if (open_.size() > maxYamlDepth) {
      throw Problem(fmt::format("the file is nested more than {} deep", maxYamlDepth),
                    "flatten it; no setting lies deeper than five levels");
    }
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    for (const auto& source : done.merged) {
      for (const auto& member : source->members) {
        if (done.lineOfKey.emplace(member.key, member.at.line).second) done.node.members.push_back(member);
      }
    }
    finish(std::move(done.node), done.anchor);
  }

  void finish(YamlNode node, YAML::anchor_t anchor) {
    const auto shared = std::make_shared<const YamlNode>(std::move(node));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = shared;
    attach(shared);
  }

  void attach(const YamlNode::Ptr& node) {
    if (open_.empty()) {
      if (root_ && root_->kind != NodeKind::null && node->kind != NodeKind::null) {
        at_ = node->at;
        throw Problem("a second YAML document starts here", "remove the --- line above it");
      }
      if (!root_ || node->kind != NodeKind::null) root_ = node;
      return;
    }
    Open& parent = open_.back();
    parent.node.weight += node->weight;
    parent.node.bytes += node->bytes;
    if (parent.node.kind == NodeKind::list) {
      parent.node.items.push_back(node);
    } else if (!parent.key) {
      parent.key = node;
    } else {
      addMember(parent, *std::exchange(parent.key, nullptr), node);
    }
  }

  void addMember(Open& map, const YamlNode& key, const YamlNode::Ptr& value) {
    if (key.kind != NodeKind::scalar) {
      diagnostics_.error(key.at, "a key must be a word",
                         "check for a stray comma or colon, or a template's {{ }} that was not filled in");
    } else if (key.scalar == "<<" && (value->kind == NodeKind::map || value->kind == NodeKind::list)) {
      map.merged.push_back(value);
      map.merged.insert(map.merged.end(), value->items.begin(), value->items.end());
    } else if (const auto [first, isNew] = map.lineOfKey.emplace(key.scalar, key.at.line); isNew) {
      map.node.members.push_back({key.scalar, key.at, value});
    } else {
      diagnostics_.error(
          key.at,
          fmt::format("the key {} is repeated; it is first on line {}", inQuotes(key.scalar), first->second),
          "keep one, or start a new list entry with - if these are two things");
    }
  }

  std::string_view text_;
  Diagnostics& diagnostics_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, YamlNode::Ptr> anchors_;
  YamlNode::Ptr root_;
  Position at_;
  int documentAt_ = -1;
  size_t values_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

YamlNode::Ptr parseYaml(std::string text, Diagnostics& diagnostics) {
  if (!mendYamlSlips(text, diagnostics)) return nullptr;
  TreeBuilder builder(text, diagnostics);
  try {
    std::istringstream input(text);
    YAML::Parser parser(input);
    while (parser.HandleNextDocument(builder)) {
    }
    return builder.root() ? builder.root() : std::make_shared<const YamlNode>();
  } catch (const Problem& problem) {
    diagnostics.error(builder.position(), problem.what(), problem.fix());
  } catch (const YAML::Exception& error) {
    // What follows a colon in the parser's message is the file's own text, which may be a secret.
    diagnostics.error(diagnostics.here(positionOf(error.mark)),
                      "this is not valid YAML: " + error.msg.substr(0, error.msg.find(':')),
                      "check the indentation, brackets and quotes here and on the line before; a value with "
                      "#, *, a colon or a comma needs quotes, and one with a \\ needs single quotes");
  }
  return nullptr;
}

}  // namespace topicbridge
