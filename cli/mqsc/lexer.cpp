#include "cli/mqsc/lexer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "mappings/text/text.h"

namespace topicbridge::mqsc {
namespace {

constexpr std::string_view blanks = " \t";
constexpr std::string_view blanksAndCommas = " \t,";

struct Slip {
  std::string_view sign;
  const char* cause;
  const char* fix;
};

constexpr std::array slips{
    Slip{"{{", "this is a template placeholder that was never filled in", "put the value in its place"},
    Slip{"${", "this is a template placeholder that was never filled in", "put the value in its place"},
    Slip{"\"", "MQSC has no double quotes", "use single quotes: '...'"},
    Slip{"‘", "MQSC has no curly quotes", "use straight single quotes: '...'"},
    Slip{"’", "MQSC has no curly quotes", "use straight single quotes: '...'"},
    Slip{"“", "MQSC has no curly quotes", "use straight single quotes: '...'"},
    Slip{"\u00A0", "there is a no-break space here, as from a web page", "use an ordinary space"},
    Slip{"\uFEFF", "there is a byte-order mark here, as when files are joined", "remove it"}};

}  // namespace

char Lexer::skip(std::string_view separators) {
  at_ = std::min(text_.find_first_not_of(separators, at_), text_.size());
  if (at_ < text_.size() && text_[at_] == '\0')
    throw SyntaxError(at_, "there is a NUL byte here", "remove it");
  return at_ == text_.size() ? '\0' : text_[at_];
}

Word Lexer::bare() {
  const size_t start = at_;
  at_ = std::min(text_.find_first_of(" \t,();'", start), text_.size());
  const std::string_view written = text_.substr(start, at_ - start);
  if (written.empty()) {
    throw SyntaxError(start, fmt::format("{} is not expected here", text_[start]),
                      "write KEYWORD(value), with the value in single quotes if it has such characters");
  }
  for (const Slip& slip : slips) {
    if (const size_t found = written.find(slip.sign); found != std::string_view::npos)
      throw SyntaxError(start + found, slip.cause, slip.fix);
  }
  const std::string upper = upperCase(written);
  return {upper, start, false, upper != written};
}

Word Lexer::quoted() {
  Word word{"", at_, true};
  do {
    const size_t end = text_.find('\'', ++at_);
    if (end == std::string_view::npos)
      throw SyntaxError(word.offset, "this quote is never closed",
                        "close it, and write '' for a quote inside");
    // The closing quote is copied too, and stays only if it is doubled.
    word.text += text_.substr(at_, end + 1 - at_);
    at_ = end + 1;
  } while (text_.substr(at_).starts_with('\''));
  word.text.pop_back();
  return word;
}

std::optional<Word> Lexer::keyword() {
  if (skip(blanksAndCommas) == ';') {
    if (skip(" \t;") != '\0')
      throw SyntaxError(at_, "something follows the ; that ends the command",
                        "start each command on a new line");
  }
  return at_ == text_.size() ? std::nullopt : std::optional(bare());
}

std::optional<std::vector<Word>> Lexer::values() {
  if (skip(blanks) != '(') return std::nullopt;
  const size_t opened = at_++;
  std::vector<Word> words;
  for (char next = skip(blanksAndCommas); next != ')'; next = skip(blanksAndCommas)) {
    if (next == '\0' || next == '(' || next == ';')
      throw SyntaxError(opened, "this bracket is never closed",
                        "close it, or put the value in single quotes");
    words.push_back(next == '\'' ? quoted() : bare());
  }
  ++at_;
  return words;
}

std::optional<Parameter> Lexer::parameter() {
  auto word = keyword();
  if (!word) return std::nullopt;
  return Parameter{std::move(*word), values()};
}

std::string inSingleQuotes(std::string_view text) {
  std::string written = "'";
  for (const char c : text) written.append(c == '\'' ? 2 : 1, c);
  return written + "'";
}

}  // namespace topicbridge::mqsc
