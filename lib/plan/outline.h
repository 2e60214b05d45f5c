#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"

namespace viva {

struct OutlineLine {
  std::string indent;
  std::string text;
  const Plan* step = nullptr;  // Null for the heading of a side.
};

// A line for each step, the last step first, with its inputs indented below it. The sides
// that it looks rows up in follow.
std::vector<OutlineLine> Outline(const QueryPlan& plan);

}  // namespace viva
