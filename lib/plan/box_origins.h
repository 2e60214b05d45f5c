#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"

namespace viva {

// The image that a column's boxes are fractions of. It has neither member if the result does not
// tell: the boxes are of several images, or of one that varies by row and is not selected.
struct BoxOrigin {
  std::optional<std::string> edits;   // Those that make it from the frame, in every row.
  std::optional<std::size_t> column;  // Or else an IMAGE column that has it.
};

// For each column of the plan. Boxes that no call on an image gave count as the whole frame's. It
// is empty if no column has detections.
std::vector<BoxOrigin> BoxOriginsOf(const QueryPlan& plan);

}  // namespace viva
