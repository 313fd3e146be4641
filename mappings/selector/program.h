#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "mappings/selector/selector.h"
#include "mappings/text/glob.h"

namespace topicbridge {

// A selector in postfix order, so that running it needs no recursion however long it is.
struct SelectorProgram {
  enum class Op : std::uint8_t {
    constant,
    property,
    jsonField,
    negate,
    add,
    subtract,
    multiply,
    divide,
    remainder,
    equal,
    unequal,
    less,
    lessOrEqual,
    greater,
    greaterOrEqual,
    between,
    notBetween,
    in,
    notIn,
    like,
    notLike,
    isNull,
    logicalNot,
    logicalAnd,
    logicalOr,
  };
  struct Step {
    Op op;
    Value value;       // The constant, or the property's name.
    size_t index = 0;  // In `lists`, `patterns` or `fields`.
  };

  // Throws SelectorError.
  explicit SelectorProgram(std::string_view source);
  SelectorProgram(const SelectorProgram&) = delete;
  SelectorProgram& operator=(const SelectorProgram&) = delete;

  std::string text;
  std::vector<Step> steps;
  std::deque<std::string> strings;              // Owns the text that the steps' values point to.
  std::vector<std::vector<std::string>> lists;  // Each sorted.
  std::vector<Glob> patterns;
  std::vector<JsonPath> fields;
  std::vector<Selector::Use> uses;
  std::vector<Selector::Use> needlesslyQuoted;
};

}  // namespace topicbridge
