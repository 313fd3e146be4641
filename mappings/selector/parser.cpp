#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "mappings/selector/lexer.h"
#include "mappings/selector/program.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

using TokenKind = SelectorToken::Kind;
using Op = SelectorProgram::Op;
using Operators = std::initializer_list<std::pair<std::string_view, Op>>;

constexpr ValueType aNumber = ValueType::float64;
constexpr ValueType aCondition = ValueType::boolean;
constexpr ValueType aString = ValueType::string;

const char* wordFor(ValueType type) {
  if (type == aNumber) return "a number";
  return type == aCondition ? "a condition" : "text";
}

// What is known of an expression before it runs.
struct Operand {
  size_t column;
  std::optional<ValueType> type;  // Not known for a property, a JSON field or NULL.
  std::optional<std::string_view> name;
};

// A recursive-descent parser, with one function for each level of precedence.
class Parser {
 public:
  explicit Parser(SelectorProgram& program)
      : program_(program), lexer_(program.text), token_(lexer_.next()) {}

  void run() {
    const Operand whole = disjunction();
    if (token_.kind != TokenKind::end) unexpected("an operator, or the end");
    need(whole, aCondition, "a selector");
  }

 private:
  Operand disjunction() { return chain({{"OR", Op::logicalOr}}, aCondition, &Parser::conjunction); }
  Operand conjunction() { return chain({{"AND", Op::logicalAnd}}, aCondition, &Parser::negation); }
  Operand sum() { return chain({{"+", Op::add}, {"-", Op::subtract}}, aNumber, &Parser::product); }
  Operand product() {
    return chain({{"*", Op::multiply}, {"/", Op::divide}, {"%", Op::remainder}}, aNumber,
                 &Parser::signedValue);
  }

  Operand chain(Operators operators, ValueType type, Operand (Parser::*operand)()) {
    Operand left = (this->*operand)();
    while (const auto* found = acceptOneOf(operators)) {
      need(left, type, found->first);
      need((this->*operand)(), type, found->first);
      emit(found->second);
      left = {left.column, type};
    }
    return left;
  }

  Operand negation() {
    const size_t column = token_.column;
    if (!accept("NOT")) return comparison();
    need(nested(column, &Parser::negation), aCondition, "NOT");
    emit(Op::logicalNot);
    return {column, aCondition};
  }

  Operand comparison() {
    Operand left = sum();
    while (compare(left)) left = {left.column, aCondition};
    return left;
  }

  // Returns whether a comparison of any kind follows `left`.
  bool compare(const Operand& left) {
    const Operators equalities{{"=", Op::equal}, {"<>", Op::unequal}};
    const Operators orders{
        {"<", Op::less}, {"<=", Op::lessOrEqual}, {">", Op::greater}, {">=", Op::greaterOrEqual}};
    if (const auto* equality = acceptOneOf(equalities)) {
      const Operand right = sum();
      if (right.type) recordUse(left, *right.type);
      if (left.type) recordUse(right, *left.type);
      emit(equality->second);
    } else if (const auto* order = acceptOneOf(orders)) {
      need(left, aNumber, order->first);
      need(sum(), aNumber, order->first);
      emit(order->second);
    } else if (accept("IS")) {
      const bool negated = accept("NOT");
      expect("NULL");
      emit(Op::isNull);
      if (negated) emit(Op::logicalNot);
    } else {
      return negatable(left, accept("NOT"));
    }
    return true;
  }

  bool negatable(const Operand& left, bool negated) {
    if (accept("BETWEEN")) {
      need(left, aNumber, "BETWEEN");
      need(sum(), aNumber, "BETWEEN");
      expect("AND");
      need(sum(), aNumber, "BETWEEN");
      emit(negated ? Op::notBetween : Op::between);
    } else if (accept("IN")) {
      need(left, aString, "IN");
      program_.lists.push_back(list());
      emit(negated ? Op::notIn : Op::in, {}, program_.lists.size() - 1);
    } else if (accept("LIKE")) {
      need(left, aString, "LIKE");
      program_.patterns.push_back(pattern());
      emit(negated ? Op::notLike : Op::like, {}, program_.patterns.size() - 1);
    } else if (negated) {
      unexpected("BETWEEN, IN or LIKE");
    } else {
      return false;
    }
    return true;
  }

  std::vector<std::string> list() {
    expect("(");
    std::vector<std::string> strings{string()};
    while (accept(",")) strings.push_back(string());
    expect(")");
    std::ranges::sort(strings);
    return strings;
  }

  Glob pattern() {
    const size_t column = token_.column;
    const std::string text = string();
    Glob::Dialect dialect{'%', '_'};
    if (accept("ESCAPE")) {
      const size_t escapeColumn = token_.column;
      const std::string escape = string();
      std::string_view rest = escape;
      if (!rest.empty()) dialect.escape = takeCharacter(rest);
      if (!dialect.escape || !rest.empty())
        throw SelectorError(escapeColumn, "ESCAPE takes one character", "write it as in ESCAPE '^'");
    }
    try {
      return {text, dialect};
    } catch (const Problem& problem) {
      throw SelectorError(column, problem.what(), problem.fix());
    }
  }

  Operand signedValue() {
    const size_t column = token_.column;
    const bool minus = is("-");
    if (!minus && !is("+")) return primary();
    token_ = lexer_.next(minus);
    need(nested(column, &Parser::signedValue), aNumber, "a sign");
    // Negating twice leaves a number as it is, and makes anything else unknown.
    emit(Op::negate);
    if (!minus) emit(Op::negate);
    return {column, aNumber};
  }

  Operand primary() {
    const size_t column = token_.column;
    if (accept("(")) {
      const Operand inner = nested(column, &Parser::disjunction);
      expect(")");
      return {column, inner.type, inner.name};
    }
    if (token_.kind == TokenKind::name || token_.kind == TokenKind::quotedName) {
      if (token_.kind == TokenKind::quotedName && SelectorLexer::isIdentifier(token_.text))
        program_.needlesslyQuoted.push_back({token_.text, aString, column});
      const std::string_view name = program_.strings.emplace_back(advance().text);
      emit(Op::property, name);
      return {column, std::nullopt, name};
    }
    if (token_.kind == TokenKind::jsonField) {
      program_.fields.push_back(JsonPath::at(advance().text));
      emit(Op::jsonField, {}, program_.fields.size() - 1);
      return {column};
    }
    if (token_.kind == TokenKind::string) {
      emit(Op::constant, std::string_view(program_.strings.emplace_back(advance().text)));
      return {column, aString};
    }
    if (token_.kind == TokenKind::number) {
      emit(Op::constant, advance().number);
      return {column, aNumber};
    }
    if (is("TRUE") || is("FALSE")) {
      emit(Op::constant, advance().text == "TRUE");
      return {column, aCondition};
    }
    if (!accept("NULL")) unexpected("a name or a value");
    emit(Op::constant);
    return {column};
  }

  Operand nested(size_t column, Operand (Parser::*inner)()) {
    if (++depth_ > Selector::maxNesting) {
      throw SelectorError(column, fmt::format("it is nested more than {} deep", Selector::maxNesting),
                          "remove some brackets");
    }
    const Operand operand = (this->*inner)();
    --depth_;
    return operand;
  }

  void need(const Operand& operand, ValueType type, std::string_view user) {
    recordUse(operand, type);
    if (operand.type.value_or(type) == type) return;
    const bool orderedText = type == aNumber && operand.type == aString;
    throw SelectorError(
        operand.column,
        fmt::format("{} needs {}, and this is {}", user, wordFor(type), wordFor(operand.type.value_or(type))),
        orderedText ? "write a number without quotes; text allows only =, <>, IN and LIKE"
                    : "write a comparison, as in total > 100 AND region = 'EU'");
  }

  void recordUse(const Operand& operand, ValueType type) {
    if (operand.name) program_.uses.push_back({std::string(*operand.name), type, operand.column});
  }

  void emit(Op op, Value value = {}, size_t index = 0) { program_.steps.push_back({op, value, index}); }

  SelectorToken advance() { return std::exchange(token_, lexer_.next()); }
  [[nodiscard]] bool is(std::string_view symbol) const {
    return token_.kind == TokenKind::symbol && token_.text == symbol;
  }
  bool accept(std::string_view symbol) {
    const bool found = is(symbol);
    if (found) advance();
    return found;
  }
  const Operators::value_type* acceptOneOf(const Operators& operators) {
    for (const auto& entry : operators) {
      if (accept(entry.first)) return &entry;
    }
    return nullptr;
  }
  void expect(std::string_view symbol) {
    if (!accept(symbol)) unexpected(symbol);
  }
  std::string string() {
    if (token_.kind != TokenKind::string) unexpected("text in single quotes");
    return advance().text;
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    throw SelectorError(token_.column,
                        token_.kind == TokenKind::end
                            ? "it ends too soon"
                            : fmt::format("{} is not expected here", inQuotes(token_.text)),
                        fmt::format("write {} there", wanted));
  }

  SelectorProgram& program_;
  SelectorLexer lexer_;
  SelectorToken token_;
  size_t depth_ = 0;
};

}  // namespace

SelectorProgram::SelectorProgram(std::string_view source) : text(source) {
  if (text.size() > Selector::maxBytes) {
    throw SelectorError(1, fmt::format("it has {} bytes; the limit is {}", text.size(), Selector::maxBytes),
                        "shorten it, perhaps with IN or LIKE");
  }
  Parser(*this).run();
}

}  // namespace topicbridge
