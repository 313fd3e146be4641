#include "mappings/selector/json_path.h"

#include <fmt/format.h>

#include "mappings/selector/lexer.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

// A hyphen before a letter belongs to the name, as in $.sensor-id. Any other hyphen is a minus sign.
size_t memberLength(std::string_view text) {
  size_t length = SelectorLexer::identifierLength(text);
  while (length > 0 && length + 1 < text.size() && text[length] == '-' &&
         std::isalpha(static_cast<unsigned char>(text[length + 1])) != 0)
    length += 1 + SelectorLexer::identifierLength(text.substr(length + 1));
  return length;
}

// Removes what follows an opening bracket, up to and with the closing one.
JsonPath::Step takeBracketed(std::string_view& rest) {
  if (rest.starts_with('\'') || rest.starts_with('"')) {
    const size_t end = rest.find(std::string{rest.front(), ']'}, 1);
    if (end == std::string_view::npos)
      throw Problem("a name in brackets is never closed", "write it as in $['unit price']");
    JsonPath::Step step{std::string(rest.substr(1, end - 1))};
    rest.remove_prefix(end + 2);
    return step;
  }
  const size_t end = rest.find(']');
  const auto index = end == std::string_view::npos ? std::nullopt : parseDigits(rest.substr(0, end));
  if (!index) {
    throw Problem("the brackets of a JSON field take a position from 0, or a name in quotes",
                  "write it as in $.items[0] or $['unit price']");
  }
  rest.remove_prefix(end + 1);
  return {.index = index};
}

}  // namespace

JsonPath JsonPath::at(std::string_view text) {
  JsonPath path;
  std::string_view rest = text.substr(1);
  while (rest.starts_with('.') || rest.starts_with('[')) {
    const bool bracketed = rest.front() == '[';
    rest.remove_prefix(1);
    if (bracketed) {
      path.steps.push_back(takeBracketed(rest));
      continue;
    }
    const size_t length = memberLength(rest);
    if (length == 0) {
      throw Problem("a dot in a JSON field is not followed by a name",
                    "name one field, as in $.order.id; put an unusual name in brackets, as in $['@type']");
    }
    path.steps.push_back({std::string(rest.substr(0, length))});
    rest.remove_prefix(length);
  }
  path.text = text.substr(0, text.size() - rest.size());
  return path;
}

std::string JsonPath::spell(std::string_view member) {
  return memberLength(member) == member.size() ? fmt::format("$.{}", member) : fmt::format("$['{}']", member);
}

}  // namespace topicbridge
