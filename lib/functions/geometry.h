#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/registry.h"
#include "core/shapes.h"

// How boxes, lines and polygons are given to a function.

namespace viva {

// A detection, its box, or a constant list of four numbers, as a struct of x1, y1, x2 and y2.
absl::StatusOr<TermPtr> BoxOf(const TermPtr& given, std::string_view function);
// Its corners may come in either order. Fails for one in pixels.
absl::StatusOr<Box> BoxIn(const Column& boxes, std::size_t row);

enum class ShapeKind : std::uint8_t { kLine, kPolygon, kEither };

// A list of [x, y]. A constant is checked now, and any other by ShapeIn.
absl::StatusOr<TermPtr> ShapeOf(const TermPtr& given, ShapeKind kind);
absl::StatusOr<Shape> ShapeIn(const Column& shapes, std::size_t row, ShapeKind kind);

// Removes the argument `anchor` from the call, and gives it as constant TEXT.
absl::StatusOr<TermPtr> TakeAnchor(CallSite& site);
// For PointOf. Requires a name that TakeAnchor gave.
Point AnchorNamed(std::string_view name);

}  // namespace viva
