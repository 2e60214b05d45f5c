#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"

namespace viva {

// The image that a column's boxes are relative to. Both members are empty if the boxes are of
// several images, or of one that varies by row and is not selected.
struct BoxOrigin {
  std::optional<std::string> edits;   // The edits of the frame that make it, in all rows.
  std::optional<std::size_t> column;  // Or else an IMAGE column that has it.
};

// The origin of each column of the plan, or nothing if no column has detections. Boxes that did not
// come from a call on an image are relative to the whole frame.
std::vector<BoxOrigin> BoxOriginsOf(const QueryPlan& plan);

}  // namespace viva
