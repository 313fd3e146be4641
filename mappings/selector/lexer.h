#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "mappings/text/value.h"

namespace topicbridge {

struct SelectorToken {
  // A symbol is an operator, a bracket or a keyword.
  enum class Kind : std::uint8_t { end, symbol, name, quotedName, jsonField, string, number };
  Kind kind = Kind::end;
  std::string text;  // Without quotes; a keyword is in upper case.
  Value number;
  size_t column = 1;
};

// Throws SelectorError.
class SelectorLexer {
 public:
  explicit SelectorLexer(std::string_view text) : rest_(text) {}

  // `negated` says that a minus sign came before, which makes the magnitude of the lowest long legal.
  SelectorToken next(bool negated = false);

  static bool isIdentifier(std::string_view text);
  // Counts the leading bytes that can belong to an identifier. Outside ASCII, all but punctuation can.
  static size_t identifierLength(std::string_view text);

 private:
  std::string_view take(size_t bytes);
  std::string quoted();
  [[nodiscard]] size_t numberLength() const;

  std::string_view rest_;
  size_t column_ = 1;
};

}  // namespace topicbridge
