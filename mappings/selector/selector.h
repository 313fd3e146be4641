#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mappings/selector/json_path.h"
#include "mappings/text/problem.h"
#include "mappings/text/value.h"

namespace topicbridge {

class SelectorError : public Problem {
 public:
  SelectorError(size_t column, const std::string& cause, std::string fix)
      : Problem(cause, std::move(fix)), column_(column) {}
  // Counted in characters, from 1.
  [[nodiscard]] size_t column() const { return column_; }

 private:
  size_t column_;
};

struct SelectorProgram;

// A compiled JMS message selector. Copies share the program, and any thread may use one.
class Selector {
 public:
  static constexpr size_t maxBytes = 10240;
  static constexpr size_t maxNesting = 100;

  // Returns the value of a message's header or property.
  using Lookup = std::function<Value(std::string_view name)>;
  // Returns the value of a field of its JSON body.
  using FieldLookup = std::function<Value(const JsonPath&)>;

  // An empty selector selects every message, and so does one made from blank text.
  Selector() = default;
  // Throws SelectorError.
  explicit Selector(std::string_view text);

  [[nodiscard]] bool empty() const { return !program_; }
  [[nodiscard]] std::string_view text() const;
  // True, false, or nothing for unknown. Only true selects. Without `fieldLookup`, each field is NULL.
  [[nodiscard]] std::optional<bool> evaluate(const Lookup& lookup, const FieldLookup& fieldLookup = {}) const;
  [[nodiscard]] std::span<const JsonPath> fields() const;

  // A property that the selector reads, and the type that it expects. float64 stands for any number.
  struct Use {
    std::string name;
    ValueType type;
    size_t column;
  };
  [[nodiscard]] std::vector<Use> uses() const;
  // The names that are in double quotes without needing them, and so were probably meant as text.
  [[nodiscard]] std::vector<Use> needlesslyQuoted() const;

 private:
  std::shared_ptr<const SelectorProgram> program_;
};

// Parses NAME=LITERAL from a command line. A value that is not a literal is taken as text, since a shell
// removes the quotes of s='x'. Throws Problem.
struct Assignment {
  explicit Assignment(std::string_view text);
  Assignment(std::string itsName, ValueType itsType, std::optional<std::string> itsValue)
      : name(std::move(itsName)), type(itsType), value(std::move(itsValue)) {}

  std::string name;
  ValueType type = ValueType::string;
  std::optional<std::string> value;  // Nothing for NULL.
};

}  // namespace topicbridge
