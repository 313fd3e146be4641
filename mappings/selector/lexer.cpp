#include "mappings/selector/lexer.h"

#include <fmt/format.h>

#include "mappings/selector/selector.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

using TokenKind = SelectorToken::Kind;

constexpr std::string_view keywords = "NULL TRUE FALSE NOT AND OR BETWEEN LIKE IN IS ESCAPE";
constexpr std::array<std::string_view, 14> operators{"<>", "<=", ">=", "<", ">", "=", "+",
                                                     "-",  "*",  "/",  "%", "(", ")", ","};
constexpr std::array<std::pair<std::string_view, const char*>, 10> slips{
    {{"==", "write ="},
     {"!=", "write <>"},
     {"&&", "write AND"},
     {"||", "write OR"},
     {"!", "write NOT"},
     {".",
      "start a field of a JSON body with $, as in $.order.id; put a property with a dot in double quotes"},
     {"‘", "use straight quotes: '...'"},
     {"’", "use straight quotes: '...'"},
     {"“", "use straight quotes: '...'"},
     {"\u00A0", "use an ordinary space"}}};

bool isDigit(char c) { return c >= '0' && c <= '9'; }

bool isKeyword(std::string_view word) { return isAmong(upperCase(word), keywords); }

// Parses a number in Java's notation. Every integer is a long.
std::optional<Value> numberOf(std::string_view written, bool negated) {
  std::string text = lowerCase(written);
  const bool hex = text.starts_with("0x");
  if (!hex && text.find_first_of(".efd") != std::string::npos) {
    const bool single = text.ends_with('f');
    if (single || text.ends_with('d')) text.pop_back();
    return readValue(single ? ValueType::float32 : ValueType::float64, text);
  }
  if (text.ends_with('l')) text.pop_back();
  const bool decimal = !text.starts_with('0');
  const auto bits = hex ? parseDigits(text.substr(2), 16) : parseDigits(text, decimal ? 10 : 8);
  if (!bits || (decimal && *bits > std::uint64_t{INT64_MAX} + (negated ? 1 : 0))) return std::nullopt;
  return static_cast<std::int64_t>(*bits);
}

}  // namespace

size_t SelectorLexer::identifierLength(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    const size_t length = text.size() - rest.size();
    const char32_t c = takeCharacter(rest).value_or(0);
    const bool ascii = c < 0x80 && (std::isalnum(static_cast<int>(c)) != 0 || c == '_' || c == '$');
    if (!ascii && (c <= 0xA1 || (c >= 0x2000 && c < 0x2070))) return length;
  }
  return text.size();
}

bool SelectorLexer::isIdentifier(std::string_view text) {
  return !text.empty() && !isDigit(text.front()) && identifierLength(text) == text.size() && !isKeyword(text);
}

std::string_view SelectorLexer::take(size_t bytes) {
  const std::string_view taken = rest_.substr(0, bytes);
  rest_.remove_prefix(taken.size());
  column_ += characterCount(taken);
  return taken;
}

std::string SelectorLexer::quoted() {
  const size_t start = column_;
  const char quote = take(1).front();
  std::string text;
  for (;;) {
    text += take(rest_.find(quote));
    if (rest_.empty()) {
      throw SelectorError(start, "this quote is never closed",
                          fmt::format("close it, and write {0}{0} for a quote inside", quote));
    }
    take(1);
    if (!rest_.starts_with(quote)) return text;
    text += take(1);
  }
}

size_t SelectorLexer::numberLength() const {
  const bool hex = lowerCase(rest_.substr(0, 2)) == "0x";
  size_t length = 0;
  for (;;) {
    length += identifierLength(rest_.substr(length));
    const std::string_view next = rest_.substr(length, 1);
    const bool exponent = !hex && length > 0 && (rest_[length - 1] == 'e' || rest_[length - 1] == 'E');
    if (next != "." && !(exponent && (next == "+" || next == "-"))) return length;
    ++length;
  }
}

SelectorToken SelectorLexer::next(bool negated) {
  take(rest_.find_first_not_of(" \t\f\r\n"));
  const size_t column = column_;
  if (rest_.empty()) return {TokenKind::end, "", {}, column};
  const char first = rest_.front();
  if (first == '\'' || first == '"')
    return {first == '"' ? TokenKind::quotedName : TokenKind::string, quoted(), {}, column};

  if (JsonPath::startsAt(rest_)) {
    try {
      return {TokenKind::jsonField, std::string(take(JsonPath::at(rest_).text.size())), {}, column};
    } catch (const Problem& problem) {
      throw SelectorError(column, problem.what(), problem.fix());
    }
  }
  if (isDigit(first) || (first == '.' && rest_.size() > 1 && isDigit(rest_[1]))) {
    const std::string_view text = take(numberLength());
    if (const auto number = numberOf(text, negated))
      return {TokenKind::number, std::string(text), *number, column};
    throw SelectorError(
        column, fmt::format("{} is not a number, or is out of range", inQuotes(text)),
        "write a number as in Java, where a leading 0 means octal; or put text in single quotes");
  }
  if (const size_t length = identifierLength(rest_); length > 0) {
    const std::string_view word = take(length);
    if (isKeyword(word)) return {TokenKind::symbol, upperCase(word), {}, column};
    return {TokenKind::name, std::string(word), {}, column};
  }
  for (const auto& [slip, fix] : slips) {
    if (rest_.starts_with(slip))
      throw SelectorError(column, fmt::format("{} is not part of the selector language", inQuotes(slip)),
                          fix);
  }
  for (const std::string_view symbol : operators) {
    if (rest_.starts_with(symbol)) return {TokenKind::symbol, std::string(take(symbol.size())), {}, column};
  }
  std::string_view after = rest_;
  takeCharacter(after);
  throw SelectorError(column,
                      fmt::format("{} is not part of the selector language",
                                  inQuotes(rest_.substr(0, rest_.size() - after.size()))),
                      "put text in single quotes, and a name with such a character in double quotes");
}

}  // namespace topicbridge
