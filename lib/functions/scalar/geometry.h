#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/registry.h"
#include "core/shapes.h"

// How boxes, lines and polygons are given to a function.

namespace viva {

// Converts a detection, its box, or a constant list of four numbers to a struct of x1, y1, x2, y2.
absl::StatusOr<ExprPtr> BoxOf(const ExprPtr& given, std::string_view function);
// Reads one row of BoxOf. The corners may come in either order. Fails for a box in pixels.
absl::StatusOr<Box> BoxIn(const Column& boxes, std::size_t row);

enum class ShapeKind : std::uint8_t { kLine, kPolygon, kEither };

// Converts to a list of [x, y]. A constant is checked now, and any other shape by ShapeIn.
absl::StatusOr<ExprPtr> ShapeOf(const ExprPtr& given, ShapeKind kind);
absl::StatusOr<Shape> ShapeIn(const Column& shapes, std::size_t row, ShapeKind kind);

// Removes the argument `anchor` from the call, and gives it as constant TEXT.
absl::StatusOr<ExprPtr> TakeAnchor(CallSite& site);
// The anchor's place in a box, for PointOf. Requires a name that TakeAnchor gave.
Point AnchorNamed(std::string_view name);

}  // namespace viva
