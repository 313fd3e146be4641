#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/mqsc/lexer.h"
#include "cli/mqsc/vocabulary.h"

namespace topicbridge::mqsc {

struct Condition {
  std::string attribute;
  std::string comparison;
  std::string value;
};

// A command that is well formed, in its real spelling.
struct Command {
  // The value of an option, or nothing.
  [[nodiscard]] std::string option(const std::string& keyword) const {
    const auto found = options.find(keyword);
    return found == options.end() || found->second.empty() ? "" : found->second.front();
  }
  [[nodiscard]] bool has(const std::string& keyword) const { return options.contains(keyword); }

  Verb verb = Verb::display;
  Subject subject = Subject::manager;
  std::string name;
  std::map<std::string, std::string> attributes;            // To set.
  std::map<std::string, std::vector<std::string>> options;  // Such as REPLACE, LIKE and AUTHADD.
  std::vector<std::string> shown;
  std::optional<Condition> where;

  std::string foreign;  // If set, the whole command means nothing here, and this names it.
  std::vector<std::string> foreignAttributes;
  std::vector<std::string> notes;
};

// Needs no gateway. Throws SyntaxError.
Command parseCommand(std::string_view text);

}  // namespace topicbridge::mqsc
