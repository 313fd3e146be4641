#pragma once

#include <string>
#include <vector>

#include "mappings/import/was_words.h"

namespace topicbridge::importing {

// A row of the table. A cell that it lacks is empty.
struct TopicMapping {
  Cell topic;
  Cell space;
  Cell stream;
  Cell point;
  Direction direction = Direction::both;
};

// Finds the encoding, the separator and the columns. Reports each row that it cannot be sure of.
std::vector<TopicMapping> readWasTable(std::string bytes, Diagnostics& diagnostics);

}  // namespace topicbridge::importing
