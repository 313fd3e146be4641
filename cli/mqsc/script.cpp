#include "cli/mqsc/script.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "mappings/text/text.h"

namespace topicbridge::mqsc {

Position Statement::positionOf(size_t offset) const {
  const Piece& piece = *std::prev(std::ranges::upper_bound(pieces, offset, {}, &Piece::offset));
  const size_t before = characterCount(std::string_view(text).substr(piece.offset, offset - piece.offset));
  return {piece.at.line, piece.at.column + static_cast<int>(before)};
}

std::optional<Statement> ScriptReader::take(std::string_view line) {
  ++line_;
  const std::string_view content = trimmed(line);
  // Old editors end a file with Ctrl-Z.
  if (ended_ || content.empty() || content == "\x1A") return std::nullopt;
  // Within a command, an indented * may be part of a selector.
  if (line.starts_with('*') || (!continuing() && content.starts_with('*'))) {
    readComment(trimmed(content.substr(1)));
    return std::nullopt;
  }
  const size_t indent = content.data() - line.data();
  const size_t start = continuing() && keepsIndent_ ? 0 : indent;
  const bool continues = content.ends_with('+') || content.ends_with('-');
  keepsIndent_ = content.ends_with('-');
  const std::string_view piece = line.substr(start, indent + content.size() - start - (continues ? 1 : 0));
  if (open_.fault.empty()) open_.pieces.push_back({open_.text.size(), {line_, static_cast<int>(start) + 1}});
  // Each + or - that joins two lines counts, and the ; that may end a command does not.
  const size_t signs = open_.pieces.size() - 1;
  if (open_.text.size() + piece.size() + signs > maxCommandBytes + (piece.ends_with(';') ? 1 : 0))
    open_.fault = fmt::format("the command has more than {} bytes", maxCommandBytes);
  if (open_.fault.empty()) open_.text += piece;
  if (continues) return std::nullopt;

  Statement statement = std::exchange(open_, {});
  std::string_view word = statement.text;
  const std::string verb = upperCase(trimmed(takeUntil(word, ';')));
  ended_ = verb == "END" || verb == "EXIT" || verb == "QUIT";
  if (ended_ || (statement.text == ";" && statement.fault.empty())) return std::nullopt;
  return statement;
}

std::optional<Statement> ScriptReader::finish() {
  if (!continuing()) return std::nullopt;
  if (open_.fault.empty()) open_.fault = "the script ends where a + or - says that the command continues";
  return std::exchange(open_, {});
}

void ScriptReader::readComment(std::string_view comment) {
  for (const std::string_view label : {"Queue manager name:", "QMNAME("}) {
    if (!comment.starts_with(label)) continue;
    comment.remove_prefix(label.size());
    dumpedFrom_ = trimmed(comment.substr(0, std::min<size_t>(comment.find(')'), 100)));
    std::erase(dumpedFrom_, '\'');
  }
}

Script::Script(std::string_view text, int firstLine) {
  ScriptReader reader(firstLine);
  while (!text.empty()) {
    if (auto statement = reader.take(takeUntil(text, '\n'))) statements.push_back(std::move(*statement));
  }
  if (auto statement = reader.finish()) statements.push_back(std::move(*statement));
  dumpedFrom = reader.dumpedFrom();
}

std::string masked(std::string_view line, bool& hiding) {
  const std::string upper = upperCase(line);
  size_t secret = hiding ? 0 : std::string::npos;
  for (const std::string_view keyword : {"PASSWORD", "LDAPPWD", "KEYRPWD", "SSLKEYP", "SSLCRYP", "INITKEY"}) {
    for (size_t at = upper.find(keyword); at != std::string::npos; at = upper.find(keyword, at + 1)) {
      const size_t next = upper.find_first_not_of(" \t", at + keyword.size());
      if (next != std::string::npos && (upper[next] == '(' || upper[next] == '+' || upper[next] == '-'))
        secret = std::min(secret, next);
    }
  }
  hiding = secret != std::string::npos;
  std::string shown(line.substr(0, secret));
  std::ranges::replace(shown, '\t', ' ');
  return printable(shown) + (hiding ? "(...)" : "");
}

}  // namespace topicbridge::mqsc
