#pragma once

#include <cstddef>

#include "viva/detection_fields.h"

// The fields of a detection: label, score and box, and then any of the optional ones that
// detection.cc declares.

namespace viva {

// Positions among the fields of a detection's type, and so among the children of its column.
inline constexpr std::size_t kLabelField = 0;
inline constexpr std::size_t kScoreField = 1;
inline constexpr std::size_t kBoxField = 2;
inline constexpr std::size_t kFirstOptionalField = 3;

// A box as SQL sees it: a struct of x1, y1, x2 and y2.
const Type& BoxStructType();
Value BoxStructOf(const Box& box);

// Requires a field of a detection's type, from kFirstOptionalField on.
const OptionalDetectionField& DeclarationOf(const Field& field);

// The type with just the optional fields that the detection has, or that both types have.
const Type& DetectionTypeOf(const Detection& detection);
const Type& CommonDetectionType(const Type& a, const Type& b);

}  // namespace viva
