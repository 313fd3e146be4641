#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "mappings/import/sheet.h"

// The words of WebSphere's console, in any letter case and spacing.
namespace topicbridge::importing {

enum class Direction : std::uint8_t { toMq, fromMq, both };
// `mark` is a check box or a row number.
enum class Column : std::uint8_t { mark, topic, space, direction, stream, point, other };

std::optional<Direction> directionOf(std::string_view cell);
Column columnOf(std::string_view heading);
bool isDefaultSpace(std::string_view cell);
// A check box or a row number, or nothing.
bool isMark(std::string_view cell);

bool isHeader(const Row& row);
// A rule, a comment, a Markdown fence, or what the console puts above and below its rows.
bool isTrimming(const Row& row);
// For a row that was cut at every blank: makes one cell again of "Topic name" and its like.
void joinPhrases(Row& row);

}  // namespace topicbridge::importing
