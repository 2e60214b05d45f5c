#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"

namespace viva {

// A line for each step, the last step first, with its inputs indented below it.
std::vector<std::string> Explain(const Plan& plan);

}  // namespace viva
