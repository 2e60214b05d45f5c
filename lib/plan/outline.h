#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"

namespace viva {

struct OutlineLine {
  std::string indent;
  std::string text;
  const Plan* node = nullptr;  // Null for the heading of a build side.
};

// The lines of EXPLAIN: one for each node, with its inputs indented below it. The build sides
// follow the root.
std::vector<OutlineLine> Outline(const QueryPlan& plan);

}  // namespace viva
