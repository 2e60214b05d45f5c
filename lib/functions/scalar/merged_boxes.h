#pragma once

#include <cstdint>

#include "core/bound_expr.h"

// Gives each thing one box as detections are read, so that what is cached stays as the model gave
// it. core/duplicate_boxes.h says which boxes are of one thing.

namespace viva {

enum class BoxMerge : std::uint8_t {
  kAll,
  kAcrossLabels,  // For boxes whose source has settled how far those of one label may overlap.
  kLookAlikes,    // Only two labels that detectors confuse, such as car and truck.
};

// The detections in their order, without those that are of the same thing as a better one.
ExprPtr MergedExpr(const ExprPtr& detections, BoxMerge merge);

// The expression with no merging, and with each detector's default threshold lowered to the one
// that its manifest states. A threshold that the user wrote stays.
ExprPtr WithWeakBoxes(const ExprPtr& expr);

}  // namespace viva
