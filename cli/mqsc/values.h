#pragma once

#include <string>
#include <string_view>

#include "bridge/bus/definition.h"
#include "cli/mqsc/lexer.h"

// Reading a parameter's value. Each throws SyntaxError.
namespace topicbridge::mqsc {

// Its one value. A blank one is empty.
Word valueOf(const Parameter& parameter);
// One of the words in `list`, in any letter case.
std::string choiceOf(const Word& value, std::string_view keyword, std::string_view list);
// In the form that the bus keeps.
std::string attributeOf(const Parameter& parameter, const AttributeRule& rule);

// Refuses a word that is not among those known, and names the nearest.
[[noreturn]] void refuseUnknown(const Word& word, std::string_view what,
                                const std::vector<std::string>& known,
                                const std::vector<std::string>& alsoLegal = {});

}  // namespace topicbridge::mqsc
