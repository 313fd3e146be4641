#include <fmt/format.h>

#include "mappings/selector/lexer.h"
#include "mappings/selector/selector.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

using TokenKind = SelectorToken::Kind;

void assignNumber(const Value& number, bool negated, Assignment& assignment) {
  if (const auto* const integer = std::get_if<std::int64_t>(&number)) {
    const auto bits = static_cast<std::uint64_t>(*integer);
    assignment.type = ValueType::int64;
    assignment.value = fmt::to_string(static_cast<std::int64_t>(negated ? 0 - bits : bits));
  } else if (const auto* const single = std::get_if<float>(&number)) {
    assignment.type = ValueType::float32;
    assignment.value = fmt::to_string(negated ? -*single : *single);
  } else {
    assignment.type = ValueType::float64;
    assignment.value = fmt::to_string(negated ? -std::get<double>(number) : std::get<double>(number));
  }
}

}  // namespace

Assignment::Assignment(std::string_view text) {
  std::string_view literal = text;
  const std::string_view before = takeUntil(literal, '=');
  name = trimmed(before);
  // Blanks on both sides of the sign, or before a quote, are layout. Others belong to a bare text.
  if (name != before || trimmed(literal).starts_with('\'')) literal = trimmed(literal);
  if (name.empty() || literal.empty())
    throw Problem(fmt::format("{} is not NAME=LITERAL", inQuotes(text)), "write it as in n=5 or \"s='x'\"");

  const std::string word = lowerCase(literal);
  const size_t digitAt = literal.find_first_not_of("+-.");
  const bool numeric = name != "JMSCorrelationID" && digitAt <= 2 &&
                       std::isdigit(static_cast<unsigned char>(literal[digitAt])) != 0;
  if (word == "null") return;
  if (!numeric && !literal.starts_with('\'')) {
    if (name != "JMSCorrelationID" && (word == "true" || word == "false")) type = ValueType::boolean;
    value = type == ValueType::boolean ? word : literal;
    return;
  }
  const bool negated = literal.starts_with('-');
  try {
    SelectorLexer lexer(literal.substr(negated || literal.starts_with('+') ? 1 : 0));
    const SelectorToken token = lexer.next(negated);
    if (token.kind == TokenKind::string) value = token.text;
    // A number with a leading zero is far more often a code than octal, so it is refused.
    const bool padded = token.text.size() > 1 && token.text.starts_with('0') && parseDigits(token.text);
    if (token.kind == TokenKind::number && !padded) assignNumber(token.number, negated, *this);
    if (value && lexer.next().kind == TokenKind::end) return;
  } catch (const SelectorError&) {
    value.reset();
  }
  throw Problem(fmt::format("the value of {} is neither a plain number nor text in quotes", inQuotes(text)),
                fmt::format("for text, protect the quotes from the shell, as in \"{}='2026-12-25'\"", name));
}

}  // namespace topicbridge
