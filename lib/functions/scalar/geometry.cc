#include "functions/scalar/geometry.h"

#include <array>

#include "core/detection.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"

namespace viva {
namespace {

struct Anchor {
  const char* name;
  Point place;
};

constexpr auto kAnchors = std::to_array<Anchor>({{"bottom", {0.5, 1}},
                                                 {"center", {0.5, 0.5}},
                                                 {"top", {0.5, 0}},
                                                 {"left", {0, 0.5}},
                                                 {"right", {1, 0.5}}});

// `measure` is given the arguments and a row where none of them is NULL.
Kernel OfBoxes(auto measure) {
  return [=](std::span<const Column> args, std::size_t size, Faults& faults) {
    return MapRowNumbers(args, size, faults, [&](std::size_t row) { return measure(args, row); });
  };
}

absl::StatusOr<ExprList> BoxArguments(const CallSite& site, std::size_t count) {
  RETURN_IF_ERROR(CheckArguments(site, count, count));
  ExprList boxes;
  for (const ExprPtr& given : site.args) {
    ASSIGN_OR_RETURN(boxes.emplace_back(), BoxOf(given, site.name));
  }
  return boxes;
}

absl::StatusOr<ExprPtr> BindArea(const CallSite& site) {
  ASSIGN_OR_RETURN(ExprList boxes, BoxArguments(site, 1));
  const auto area = [](std::span<const Column> args, std::size_t row) -> absl::StatusOr<double> {
    ASSIGN_OR_RETURN(const Box box, BoxIn(args[0], row));
    return Area(box);
  };
  return ScalarExpr("area", Type::Double(), std::move(boxes), OfBoxes(area));
}

absl::StatusOr<ExprPtr> BindIou(const CallSite& site) {
  ASSIGN_OR_RETURN(ExprList boxes, BoxArguments(site, 2));
  const auto iou = [](std::span<const Column> args, std::size_t row) -> absl::StatusOr<double> {
    ASSIGN_OR_RETURN(const Box a, BoxIn(args[0], row));
    ASSIGN_OR_RETURN(const Box b, BoxIn(args[1], row));
    return Iou(a, b);
  };
  return ScalarExpr("iou", Type::Double(), std::move(boxes), OfBoxes(iou));
}

absl::StatusOr<ExprPtr> BindCenter(const CallSite& site) {
  ASSIGN_OR_RETURN(ExprList boxes, BoxArguments(site, 1));
  const Type type = Type::Struct({{"x", Type::Double()}, {"y", Type::Double()}});
  const auto centers = [type](std::span<const Column> args, std::size_t size, Faults& faults) {
    ColumnBuilder points(type);
    for (std::size_t row = 0; row < size; ++row) {
      const bool is_null = args[0].IsNull(RowIn(args[0], row));
      const absl::StatusOr<Box> box = is_null ? Box() : BoxIn(args[0], row);
      if (!box.ok()) faults.Set(row, box.status());
      const auto [x, y] = PointOf(box.value_or(Box()), {0.5, 0.5});
      points.Append(is_null || !box.ok() ? Value() : Value::Struct{.values = {x, y}});
    }
    return std::move(points).Finish();
  };
  return ScalarExpr("center", type, std::move(boxes), centers);
}

absl::StatusOr<ExprPtr> BindInside(CallSite site) {
  ASSIGN_OR_RETURN(const ExprPtr anchor, TakeAnchor(site));
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  ASSIGN_OR_RETURN(const ExprPtr box, BoxOf(site.args[0], site.name));
  ASSIGN_OR_RETURN(const ExprPtr polygon, ShapeOf(site.args[1], ShapeKind::kPolygon));
  const auto inside = [place = AnchorNamed(anchor->constant.Text(0))](
                          std::span<const Column> args, std::size_t row) -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const Shape zone, ShapeIn(args[1], row, ShapeKind::kPolygon));
    ASSIGN_OR_RETURN(const Box corners, BoxIn(args[0], row));
    return IsInside(PointOf(corners, place), zone);
  };
  return ScalarExpr("inside", Type::Boolean(), {box, polygon, anchor}, OfBoxes(inside));
}

absl::StatusOr<ExprPtr> AsBox(const ExprPtr& given, std::string_view function) {
  if (given->type.kind() == Type::Kind::kDetection) return FieldExpr(given, kBoxField);
  if (given->is_constant() && given->type.is_list() && given->constant.child(0).size() == 4) {
    const absl::StatusOr<Value> numbers = Conform(given->value(), Type::List(Type::Double()));
    if (numbers.ok())
      return ConstantExpr(BoxStructType(), Value::Struct{.values = numbers->As<Value::List>()});
  }
  if (absl::StatusOr<ExprPtr> box = Coerce(given, BoxStructType()); box.ok()) return box;
  return QueryError(function, " takes one detection, its box, or x1, y1, x2 and y2, and not ",
                    given->type.ToString(), IsDetections(given->type) ? "; unnest those" : "");
}

}  // namespace

absl::StatusOr<ExprPtr> BoxOf(const ExprPtr& given, std::string_view function) {
  ASSIGN_OR_RETURN(ExprPtr box, AsBox(given, function));
  if (box->is_constant() && !box->constant.IsNull(0))
    RETURN_IF_ERROR(Prefixed(BoxIn(box->constant, 0).status(), function, ": "));
  return box;
}

absl::StatusOr<Box> BoxIn(const Column& boxes, std::size_t row) {
  const auto corner = [&](std::size_t i) {
    return boxes.child(i).data().doubles[RowIn(boxes, row)];
  };
  for (std::size_t i = 0; i < 4; ++i) {
    if (!IsFraction(corner(i))) {
      return QueryError("a box is given in fractions of the frame, from 0 to 1, but one corner is ",
                        corner(i));
    }
  }
  return Ordered({corner(0), corner(1), corner(2), corner(3)});
}

absl::StatusOr<ExprPtr> ShapeOf(const ExprPtr& given, ShapeKind kind) {
  absl::StatusOr<ExprPtr> shape = Coerce(given, Type::List(Type::List(Type::Double())));
  if (!shape.ok()) {
    return QueryError(
        "a line or a zone is a list of points, such as [[0, 0.5], [1, 0.5]], and not ",
        given->type.ToString());
  }
  if ((*shape)->is_constant() && !(*shape)->constant.IsNull(0))
    RETURN_IF_ERROR(ShapeIn((*shape)->constant, 0, kind).status());
  return shape;
}

absl::StatusOr<Shape> ShapeIn(const Column& shapes, std::size_t row, ShapeKind kind) {
  row = RowIn(shapes, row);
  const Column& points = shapes.child(0);
  const Column& numbers = points.child(0);
  Shape shape;
  for (auto i = shapes.data().offsets[row]; i < shapes.data().offsets[row + 1]; ++i) {
    const std::uint32_t x = points.data().offsets[i];
    if (points.data().offsets[i + 1] != x + 2 || numbers.IsNull(x) || numbers.IsNull(x + 1))
      return QueryError("a point is [x, y], not ", points.Get(i).ToString());
    shape.push_back({numbers.data().doubles[x], numbers.data().doubles[x + 1]});
    if (!IsFraction(shape.back().x) || !IsFraction(shape.back().y))
      return QueryError("a point is in fractions of the frame, from 0 to 1, unlike ",
                        points.Get(i).ToString());
  }
  if (kind == ShapeKind::kPolygon && shape.size() < 3)
    return QueryError("a zone has three points or more, not ", shape.size());
  if (shape.size() < 2 || (kind == ShapeKind::kLine && shape.size() > 2))
    return QueryError("a line has two points, not ", shape.size());
  if (shape.size() == 2 && shape[0].x == shape[1].x && shape[0].y == shape[1].y)
    return QueryError("the two points of a line must differ");
  return shape;
}

absl::StatusOr<ExprPtr> TakeAnchor(CallSite& site) {
  ASSIGN_OR_RETURN(const Value name, TakeOption(site, "anchor", Type::Text(), "bottom"));
  if (const Anchor* anchor = FindNamed(kAnchors, name.ToString()))
    return ConstantExpr(Type::Text(), anchor->name);
  return UnknownNameAmong("anchor", name.ToString(), kAnchors);
}

Point AnchorNamed(std::string_view name) { return FindNamed(kAnchors, name)->place; }

void AddGeometry(Registry& registry) {
  registry["area"] = BindArea;
  registry["center"] = BindCenter;
  registry["inside"] = BindInside;
  registry["iou"] = BindIou;
}

}  // namespace viva
