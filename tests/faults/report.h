#pragma once

#include "tests/faults/trial.h"

namespace topicbridge::faults {

// The tables per case and per kind of fault, and the totals.
std::string tablesOf(const std::vector<Case>& cases, const std::vector<Verdict>& verdicts);

}  // namespace topicbridge::faults
