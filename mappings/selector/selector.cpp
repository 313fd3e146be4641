#include "mappings/selector/selector.h"

#include <algorithm>
#include <cmath>

#include "mappings/selector/program.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

using Op = SelectorProgram::Op;

// The selector language's "unknown" is represented by the null value.
const Value unknown;

template <typename Type>
constexpr bool isNumber = std::is_arithmetic_v<Type> && !std::is_same_v<Type, bool>;

std::optional<bool> truthOf(const Value& value) {
  const bool* const truth = std::get_if<bool>(&value);
  return truth == nullptr ? std::nullopt : std::optional(*truth);
}

// `decisive` is false for AND, and true for OR.
Value combine(const Value& left, const Value& right, bool decisive) {
  if (truthOf(left) == decisive || truthOf(right) == decisive) return decisive;
  return truthOf(left) && truthOf(right) ? Value(!decisive) : unknown;
}

// Gives `operation` both numbers in one type. For these four types, C++ promotes as Java does.
template <typename Operation>
Value withNumbers(const Value& left, const Value& right, const Value& otherwise, const Operation& operation) {
  return std::visit(
      [&]<typename Left, typename Right>(Left a, Right b) -> Value {
        if constexpr (isNumber<Left> && isNumber<Right>) {
          using Common = std::common_type_t<Left, Right>;
          return operation(static_cast<Common>(a), static_cast<Common>(b));
        } else {
          return otherwise;
        }
      },
      left, right);
}

// Integers wrap on overflow. Integer division by zero, where Java would throw, gives unknown.
template <typename Number>
Value calculate(Op op, Number a, Number b) {
  if constexpr (std::is_signed_v<Number> && std::is_integral_v<Number>) {
    Number result = 0;
    if (op == Op::add) {
      __builtin_add_overflow(a, b, &result);
    } else if (op == Op::subtract) {
      __builtin_sub_overflow(a, b, &result);
    } else if (op == Op::remainder) {
      if (b == 0) return unknown;
      if (b != -1) result = a % b;
    } else if (op == Op::multiply || b == -1) {
      __builtin_mul_overflow(a, b, &result);
    } else {
      return b == 0 ? unknown : Value(a / b);
    }
    return result;
  } else {
    if (op == Op::add) return a + b;
    if (op == Op::subtract) return a - b;
    if (op == Op::remainder) return std::fmod(a, b);
    return op == Op::multiply ? a * b : a / b;
  }
}

Value calculate(Op op, const Value& left, const Value& right) {
  return withNumbers(left, right, unknown, [op](auto a, auto b) { return calculate(op, a, b); });
}

// Values of unlike types are neither equal nor unequal.
Value compare(Op op, const Value& left, const Value& right) {
  if (left == unknown || right == unknown) return unknown;
  const bool comparable = left.index() == right.index() && !std::holds_alternative<Bytes>(left) &&
                          (op == Op::equal || op == Op::unequal);
  return withNumbers(left, right, comparable && (left == right) == (op == Op::equal), [op](auto a, auto b) {
    if (op == Op::equal || op == Op::unequal) return (a == b) == (op == Op::equal);
    if (op == Op::less || op == Op::greater) return op == Op::less ? a < b : a > b;
    return op == Op::lessOrEqual ? a <= b : a >= b;
  });
}

// Evaluates IN, LIKE, NOT IN and NOT LIKE.
Value testText(const SelectorProgram& program, const SelectorProgram::Step& step, const Value& value) {
  const auto* const text = std::get_if<std::string_view>(&value);
  if (text == nullptr) return value == unknown ? unknown : Value(false);
  if (step.op == Op::like || step.op == Op::notLike)
    return program.patterns[step.index].matches(*text) == (step.op == Op::like);
  const auto& list = program.lists[step.index];
  return std::ranges::binary_search(list, *text, std::less<>()) == (step.op == Op::in);
}

void run(const SelectorProgram& program, const SelectorProgram::Step& step, std::vector<Value>& stack) {
  const auto pop = [&] {
    const Value top = stack.back();
    stack.pop_back();
    return top;
  };
  const Value last = pop();
  switch (step.op) {
    case Op::negate: stack.push_back(calculate(Op::multiply, last, Value(-1))); break;
    case Op::isNull: stack.emplace_back(last == unknown); break;
    case Op::logicalNot: stack.push_back(truthOf(last) ? Value(truthOf(last) == false) : unknown); break;
    case Op::logicalAnd:
    case Op::logicalOr: stack.back() = combine(stack.back(), last, step.op == Op::logicalOr); break;
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::divide:
    case Op::remainder: stack.back() = calculate(step.op, stack.back(), last); break;
    case Op::in:
    case Op::notIn:
    case Op::like:
    case Op::notLike: stack.push_back(testText(program, step, last)); break;
    case Op::between:
    case Op::notBetween: {
      const Value low = pop();
      const bool outside = step.op == Op::notBetween;
      stack.back() = combine(compare(outside ? Op::less : Op::greaterOrEqual, stack.back(), low),
                             compare(outside ? Op::greater : Op::lessOrEqual, stack.back(), last), outside);
      break;
    }
    default: stack.back() = compare(step.op, stack.back(), last);
  }
}

}  // namespace

Selector::Selector(std::string_view text) {
  if (!trimmed(text).empty()) program_ = std::make_shared<const SelectorProgram>(text);
}

std::string_view Selector::text() const { return program_ ? program_->text : std::string_view(); }

std::optional<bool> Selector::evaluate(const Lookup& lookup, const FieldLookup& fieldLookup) const {
  if (!program_) return true;
  thread_local std::vector<Value> stack;
  stack.clear();
  for (const SelectorProgram::Step& step : program_->steps) {
    if (step.op == Op::constant) {
      stack.push_back(step.value);
    } else if (step.op == Op::property) {
      stack.push_back(lookup(std::get<std::string_view>(step.value)));
    } else if (step.op == Op::jsonField) {
      stack.push_back(fieldLookup ? fieldLookup(program_->fields[step.index]) : unknown);
    } else {
      run(*program_, step, stack);
    }
  }
  return truthOf(stack.back());
}

std::span<const JsonPath> Selector::fields() const {
  return program_ ? program_->fields : std::span<const JsonPath>();
}

std::vector<Selector::Use> Selector::uses() const { return program_ ? program_->uses : std::vector<Use>(); }

std::vector<Selector::Use> Selector::needlesslyQuoted() const {
  return program_ ? program_->needlesslyQuoted : std::vector<Use>();
}

}  // namespace topicbridge
