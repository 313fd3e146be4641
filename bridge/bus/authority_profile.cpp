#include "bridge/bus/authority_profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "mappings/model/bus_link.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

// How specific each piece is. An authority profile that ends outranks one that continues with * or **.
constexpr char anyNumberRank = '0';
constexpr char runRank = '1';
constexpr char endRank = '2';
constexpr char oneRank = '3';
constexpr char literalRank = '4';

}  // namespace

AuthorityProfile::AuthorityProfile(std::string_view text, bool onTopics) {
  std::string plain(text);
  std::ranges::replace_if(plain, [](char c) { return c == '*' || c == '?'; }, 'X');
  const std::string fault = objectNameFault(plain);
  if (!onTopics && !fault.empty()) {
    throw Problem(fmt::format("{} is not a queue's name", inQuotes(text)),
                  "use up to 48 letters, digits and . / _ %, with ?, * and ** as wildcards");
  }
  if (onTopics && (!fault.empty() || text.find('/') != std::string_view::npos)) {
    pattern_ = Pattern::parse(text);
    for (const Level& level : pattern_->levels()) {
      if (level.kind == Level::Kind::literal) {
        rank_ += literalRank;
      } else {
        rank_ += level.kind == Level::Kind::one ? oneRank : anyNumberRank;
      }
    }
  } else {
    readName(text);
  }
  rank_ += endRank;
}

void AuthorityProfile::readName(std::string_view text) {
  for (const std::string_view qualifier : split(text, '.')) {
    if (qualifier == "**" && !anyNumberAt_) {
      anyNumberAt_ = qualifiers_.size();
      rank_ += anyNumberRank;
      continue;
    }
    if (qualifier.find("**") != std::string_view::npos) {
      throw Problem(
          fmt::format("in {}, ** appears twice, or is not a whole qualifier between dots", inQuotes(text)),
          "write it as in ORDERS.**");
    }
    qualifiers_.emplace_back(qualifier, Glob::Dialect{});
    for (const char c : qualifier) {
      const char wild = c == '*' ? runRank : oneRank;
      rank_ += c == '*' || c == '?' ? wild : literalRank;
    }
    rank_ += endRank;
  }
}

bool AuthorityProfile::outranksTree(std::string_view topic) const {
  const size_t levels = topic.empty() ? 0 : split(topic, '/').size();
  return rank_ > std::string(levels, literalRank) + std::string{anyNumberRank, endRank};
}

bool AuthorityProfile::matchesName(std::string_view name) const {
  const auto parts = split(name, '.');
  if (pattern_ || parts.size() < qualifiers_.size() || (!anyNumberAt_ && parts.size() > qualifiers_.size()))
    return false;
  for (size_t at = 0; at < qualifiers_.size(); ++at) {
    const size_t passed = at >= anyNumberAt_.value_or(0) ? parts.size() - qualifiers_.size() : 0;
    if (!qualifiers_[at].matches(parts[at + passed])) return false;
  }
  return true;
}

}  // namespace topicbridge
