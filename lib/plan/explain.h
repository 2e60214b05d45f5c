#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"

namespace viva {

// A line for each step, the last step first, with its inputs indented below it. The sides
// that it looks rows up in follow.
std::vector<std::string> Explain(const QueryPlan& plan);

}  // namespace viva
