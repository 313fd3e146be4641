#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mappings/text/diagnostics.h"

namespace topicbridge::mqsc {

inline constexpr size_t maxCommandBytes = 65536;

// One command, with its continued lines joined.
struct Statement {
  struct Piece {
    size_t offset = 0;  // In `text`.
    Position at;
  };

  // Where a byte of `text` stands in the script.
  [[nodiscard]] Position positionOf(size_t offset) const;
  [[nodiscard]] int line() const { return pieces.front().at.line; }

  std::string text;
  std::vector<Piece> pieces;
  std::string fault;  // Why the statement is incomplete, or empty.
};

// Cuts a script into statements by runmqsc's rules.
class ScriptReader {
 public:
  explicit ScriptReader(int firstLine = 1) : line_(firstLine - 1) {}

  // Takes the next line, without its ending. Gives the statement that it completes.
  std::optional<Statement> take(std::string_view line);
  // At the end of the input, gives a statement that was never completed.
  std::optional<Statement> finish();

  [[nodiscard]] bool continuing() const { return !open_.pieces.empty(); }
  // True once END has been read. Later lines are ignored.
  [[nodiscard]] bool ended() const { return ended_; }
  // The queue manager that the script was dumped from, if its comments say.
  [[nodiscard]] const std::string& dumpedFrom() const { return dumpedFrom_; }

 private:
  void readComment(std::string_view comment);

  int line_;
  Statement open_;
  bool keepsIndent_ = false;  // The last line ended in a minus sign.
  bool ended_ = false;
  std::string dumpedFrom_;
};

struct Script {
  // `text` is UTF-8 with \n.
  explicit Script(std::string_view text, int firstLine = 1);

  std::vector<Statement> statements;
  std::string dumpedFrom;
};

// Masks passwords, which channels and authentication objects carry, since commands end up in logs.
// `hiding` stays true from the first password on, so that the rest of that command is left out.
std::string masked(std::string_view line, bool& hiding);

}  // namespace topicbridge::mqsc
