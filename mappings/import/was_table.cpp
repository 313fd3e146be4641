#include "mappings/import/was_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "mappings/import/importers.h"
#include "mappings/text/charset.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/text_file.h"

namespace topicbridge::importing {
namespace {

constexpr size_t maxColumns = 256;
constexpr const char* addHeader =
    "add a first row that names the columns: Topic name, Topic space, Direction";
constexpr const char* directionWords = "write Bi-directional, To IBM MQ or From IBM MQ";

struct Heading {
  Column column;
  int start = 0;  // The heading's column in the header line, if there is a header.
};
using Layout = std::vector<Heading>;

size_t placeOf(const Layout& layout, Column column) {
  return static_cast<size_t>(std::ranges::find(layout, column, &Heading::column) - layout.begin());
}

// Returns the index of the last cell that names a direction, or the row's size if none does.
size_t directionPlace(const Row& row) {
  for (size_t at = row.size(); at > 0; --at) {
    if (directionOf(row[at - 1].text)) return at - 1;
  }
  return row.size();
}

bool isMapping(const Row& row) {
  return row.size() > 1 && directionPlace(row) < row.size() && !isTrimming(row);
}

size_t filledCells(const Row& row) {
  return static_cast<size_t>(std::ranges::count_if(row, [](const Cell& cell) { return !cell.text.empty(); }));
}

// Throws Problem.
std::string decoded(std::string bytes, Diagnostics& diagnostics) {
  const bool isWorkbook = bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xD0\xCF\x11\xE0");
  std::string text = normalizeText(std::move(bytes));
  if (isWorkbook || text.find('\0') != std::string::npos)
    throw Problem("this is a workbook or another binary file", "save the sheet as CSV");
  if (isUtf8(text)) return text;
  diagnostics.warning({}, "the file is not UTF-8, and is read as Windows-1252",
                      "if the topics' letters are wrong, save it as UTF-8");
  return convertText(text, "WINDOWS-1252", utf8);
}

struct Sheet {
  std::vector<Row> rows;
  bool hasGaps = false;
};

// The separator is the one that yields the most headers and directions. Gaps must yield far more than a sign,
// since they also find the words within a cell.
Sheet bestSheet(std::string_view text) {
  Sheet best;
  std::ptrdiff_t bestScore = 0;
  for (const std::string_view separator : separators) {
    Sheet sheet{splitSheet(text, separator), isGap(separator)};
    if (separator == anyGap) std::ranges::for_each(sheet.rows, joinPhrases);
    const auto score =
        std::ranges::count_if(sheet.rows, [](const Row& row) { return isMapping(row) || isHeader(row); });
    if (score <= bestScore * (sheet.hasGaps ? 2 : 1)) continue;
    bestScore = score;
    best = std::move(sheet);
  }
  return best;
}

// Throws Problem.
Layout layoutOfHeader(const Row& header, Diagnostics& diagnostics) {
  if (header.size() > maxColumns)
    throw Problem(fmt::format("there are more than {} columns", maxColumns),
                  "remove those that are not needed");
  Layout layout;
  for (const Cell& cell : header) {
    const Column column = columnOf(cell.text);
    if (column == Column::other) {
      diagnostics.warning(cell.at, fmt::format("the column {} is not used", inQuotes(cell.text)),
                          "if it has the topic spaces, call it Topic space");
    } else if (column != Column::mark && placeOf(layout, column) < layout.size()) {
      throw Problem(fmt::format("the column {} is there twice", inQuotes(cell.text)), "remove one");
    }
    layout.push_back({column, cell.at.column});
  }
  return layout;
}

// Without a header, the columns are told by what they hold, or else by the console's order. Throws Problem.
Layout layoutOfCells(const std::vector<Row>& rows) {
  size_t direction = 0;
  size_t width = 0;
  for (const Row& row : rows) {
    if (!isMapping(row)) continue;
    direction = std::max(direction, directionPlace(row));
    width = std::max(width, row.size());
  }
  if (width > maxColumns) throw Problem("there is no header, and too many columns to tell apart", addHeader);
  const auto holds = [&](size_t at, const auto& test) {
    return std::ranges::any_of(rows, [&](const Row& row) {
      return at < row.size() && test(row[at].text) && directionPlace(row) == direction && isMapping(row);
    });
  };
  Layout layout(width, {Column::mark});
  layout[direction].column = Column::direction;
  std::vector<size_t> used;
  for (size_t at = 0; at < width; ++at) {
    if (at != direction && holds(at, [](const std::string& text) { return !isMark(text); }))
      used.push_back(at);
  }
  const auto before = static_cast<size_t>(std::ranges::lower_bound(used, direction) - used.begin());
  const auto isTopics = [&](size_t at) {
    return holds(at, [](const std::string& text) { return text.find('/') != std::string::npos; });
  };
  const auto isSpaces = [&](size_t at) {
    return holds(at, [](const std::string& text) { return !text.empty() && isDefaultSpace(text); });
  };
  std::vector<Column> order{Column::topic, Column::space, Column::stream, Column::point};
  if (used.size() == 2 && (isTopics(used[1]) || isSpaces(used[0])) && !isTopics(used[0]) &&
      !isSpaces(used[1])) {
    std::swap(order[0], order[1]);
  } else if (before == 1 && used.size() > 1 && direction >= used[0] + 2) {
    order.erase(order.begin() + 1);  // The topic space column is empty throughout.
  } else if (used.empty() || used.size() > order.size() || before > 2 || isSpaces(used[0]) ||
             (used.size() > 1 && isTopics(used[1])) ||
             (used.size() > 1 && before < 2 && (used.size() > 2 || !isSpaces(used[1])))) {
    throw Problem("there is no header, and the cells do not show which column is which", addHeader);
  }
  for (size_t at = 0; at < used.size(); ++at)
    layout[used[at]].column = at < order.size() ? order[at] : Column::other;
  return layout;
}

// Where every cell starts under a heading, the gaps show which cells are empty.
std::optional<Row> underHeadings(const Row& row, const Layout& layout) {
  Row placed(layout.size());
  for (const Cell& cell : row) {
    const auto heading = std::ranges::lower_bound(layout, cell.at.column, {}, &Heading::start);
    if (heading == layout.end() || heading->start != cell.at.column) return std::nullopt;
    placed[static_cast<size_t>(heading - layout.begin())] = cell;
  }
  return directionOf(placed[placeOf(layout, Column::direction)].text) ? std::optional(placed) : std::nullopt;
}

// Shifts the row so that its direction is in the direction column, since a copy from WebSphere's console may
// gain or lose the check box. Throws Problem.
Row aligned(Row row, const Layout& layout, bool hasGaps) {
  if (const auto placed = hasGaps ? underHeadings(row, layout) : std::nullopt) return *placed;
  const size_t wanted = placeOf(layout, Column::direction);
  const size_t found = directionPlace(row);
  if (found == row.size() || (wanted < row.size() && directionOf(row[wanted].text))) return row;
  const auto surplus = static_cast<std::ptrdiff_t>(found) - static_cast<std::ptrdiff_t>(wanted);
  const auto isMarkColumn = [](const Heading& heading) { return heading.column == Column::mark; };
  if (surplus > 0 &&
      std::all_of(row.begin(), row.begin() + surplus, [](const Cell& cell) { return isMark(cell.text); }))
    return {row.begin() + surplus, row.end()};
  if (surplus < 0 && !isMark(row.front().text) &&
      std::all_of(layout.begin(), layout.begin() - surplus, isMarkColumn)) {
    row.insert(row.begin(), static_cast<size_t>(-surplus), {});
    return row;
  }
  if (row.size() == 2 && hasGaps && !isDefaultSpace(row[1 - found].text)) {
    Row placed(layout.size());
    placed[wanted] = row[found];
    placed[placeOf(layout, Column::topic)] = row[1 - found];
    return placed;
  }
  throw Problem(fmt::format("the direction is in cell {} of this row, and its column is number {}", found + 1,
                            wanted + 1),
                "give the row a cell for each column, and put quotes around one that holds the separator");
}

// Throws Problem.
TopicMapping mappingOf(const Row& row, const Layout& layout) {
  const auto cellOf = [&](Column column) {
    const size_t at = placeOf(layout, column);
    return at < layout.size() && at < row.size() ? row[at] : Cell();
  };
  const std::string word = cellOf(Column::direction).text;
  const auto direction = directionOf(word);
  if (!direction) {
    throw Problem(word.empty() ? "this row has no direction"
                               : fmt::format("the direction cannot be {}", inQuotes(word)),
                  fmt::format("{}; or delete the row, if it is not a mapping", directionWords));
  }
  const size_t last =
      std::max(placeOf(layout, Column::topic), placeOf(layout, Column::space) % layout.size());
  if (row.size() > layout.size() && last > placeOf(layout, Column::direction)) {
    throw Problem("this row has more cells than there are columns",
                  "put quotes around a cell that holds the separator");
  }
  if (cellOf(Column::topic).text.empty())
    throw Problem("this row has no topic name", "add it, or delete the row");
  return {cellOf(Column::topic), cellOf(Column::space), cellOf(Column::stream), cellOf(Column::point),
          *direction};
}

// A title stands above a header, or above the first row where there is none.
bool isTitle(const std::vector<Row>& rows, size_t at, size_t firstHeader, const Layout& layout) {
  const Row& row = rows[at];
  const auto isPattern = [](const Cell& cell) { return cell.text.ends_with("//."); };
  if (directionPlace(row) < row.size() || std::ranges::any_of(row, isPattern)) return false;
  const bool isPhrase = filledCells(row) == 1 && row.back().text.find('/') == std::string::npos;
  if (firstHeader < rows.size())
    return at < firstHeader || (isPhrase && at + 1 < rows.size() && isHeader(rows[at + 1]));
  return row.size() <= placeOf(layout, Column::direction) || filledCells(row) == 1;
}

// Throws Problem for what concerns the whole table.
std::vector<TopicMapping> mappingsOf(const Sheet& sheet, Diagnostics& diagnostics) {
  const std::vector<Row>& rows = sheet.rows;
  const auto header = static_cast<size_t>(std::ranges::find_if(rows, isHeader) - rows.begin());
  const bool hasHeader = header < rows.size();
  Layout layout = hasHeader ? layoutOfHeader(rows[header], diagnostics) : layoutOfCells(rows);
  if (!hasHeader) {
    diagnostics.warning({},
                        fmt::format("there is no header, so column {} is taken for the topic name",
                                    placeOf(layout, Column::topic) + 1),
                        fmt::format("if that is wrong, {}", addHeader));
  }
  std::vector<TopicMapping> mappings;
  for (size_t at = 0; at < rows.size(); ++at) {
    const Position line{rows[at].front().at.line};
    if (at == header || isTrimming(rows[at])) continue;
    if (mappings.size() == maxTopics)
      throw Problem(fmt::format("there are more than {} rows", maxTopics), "import them in parts");
    if (isHeader(rows[at])) {
      layout = layoutOfHeader(rows[at], diagnostics);
    } else if ((hasHeader || mappings.empty()) && isTitle(rows, at, header, layout)) {
      if (!hasHeader || at > header)
        diagnostics.warning(line, "this row is taken for a title", "if it is a mapping, give it a direction");
    } else if (hasHeader && at < header) {
      diagnostics.error(line, "this row looks like a mapping, but stands above the header",
                        "move it below the header, or delete it");
    } else {
      try {
        mappings.push_back(mappingOf(aligned(rows[at], layout, sheet.hasGaps), layout));
      } catch (const Problem& problem) {
        diagnostics.error(line, problem.what(), problem.fix());
      }
    }
  }
  return mappings;
}

}  // namespace

std::vector<TopicMapping> readWasTable(std::string bytes, Diagnostics& diagnostics) {
  try {
    const Sheet sheet = bestSheet(decoded(std::move(bytes), diagnostics));
    std::vector<TopicMapping> mappings;
    if (!sheet.rows.empty()) mappings = mappingsOf(sheet, diagnostics);
    if (!mappings.empty() || diagnostics.errors() > 0) return mappings;
    throw Problem("there is no topic mapping here",
                  fmt::format("give each a line with its topic name, topic space and direction; for that, {}",
                              directionWords));
  } catch (const Problem& problem) {
    diagnostics.error({}, problem.what(), problem.fix());
    return {};
  }
}

}  // namespace topicbridge::importing
