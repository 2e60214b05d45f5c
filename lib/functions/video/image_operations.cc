#include <utility>
#include "core/images.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/scalar/geometry.h"
#include "vision/edits.h"

namespace viva {
namespace {

constexpr double kGridCells = 10;

// Appends the edit `name` to the edits in args[0]. The other arguments are its numbers.
Kernel AddEdit(const std::string& name) {
  return ByValue(Type::Text(), [name](std::span<const Value> args) -> absl::StatusOr<Value> {
    if (std::ranges::any_of(args, &Value::is_null)) return Value();
    std::vector<double> numbers;
    for (const Value& number : args.subspan(1)) numbers.push_back(number.As<double>());
    ASSIGN_OR_RETURN(const std::string edit, WriteEdit(name, numbers));
    const auto& before = args[0].As<std::string>();
    return edit.empty() ? Value() : Value(before.empty() ? edit : before + " " + edit);
  });
}

absl::StatusOr<ExprPtr> BindEdit(const CallSite& site, std::size_t numbers) {
  std::vector<Type> types(numbers + 1, Type::Double());
  types[0] = Type::Image();
  ASSIGN_OR_RETURN(ExprList args, CoerceArguments(site, types.size(), types));
  const ExprPtr image = std::exchange(args[0], EditsOf(args[0]));
  const ExprPtr edits = ScalarExpr("then " + site.name, Type::Text(), args, AddEdit(site.name));
  // Constant arguments fail to fold only if they are invalid. Report that before any row is read.
  if (!edits->is_constant() && std::ranges::all_of(args, &BoundExpr::is_constant)) {
    std::vector<Column> constants;
    for (const ExprPtr& arg : args) constants.push_back(arg->constant);
    Faults faults;
    edits->kernel(constants, 1, faults);
    return faults[0];
  }
  return EditedExpr(FrameOf(image), edits);
}

// Appends an edit that draws the shape in args[1] to the edits in args[0].
Column AddDrawing(std::span<const Column> args, std::size_t size, Faults& faults) {
  return MapRowNumbers(args, size, faults, [&](std::size_t row) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const Shape shape, ShapeIn(args[1], row, ShapeKind::kEither));
    std::vector<double> numbers;
    for (const auto [x, y] : shape) numbers.insert(numbers.end(), {x, y});
    ASSIGN_OR_RETURN(const std::string edit, WriteEdit("draw", numbers));
    const std::string_view before = args[0].Text(RowIn(args[0], row));
    return absl::StrCat(before, before.empty() ? "" : " ", edit);
  });
}

// `preview(image, shape, ...)`
absl::StatusOr<ExprPtr> BindPreview(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 1, kAnyNumber));
  if (!IsImage(site.args[0]->type)) return WrongTypes(site);
  ASSIGN_OR_RETURN(const ExprPtr image,
                   BindEdit({"grid", {site.args[0], ConstantExpr(Type::Double(), kGridCells)}}, 1));
  ExprPtr edits = EditsOf(image);
  for (const ExprPtr& given : std::span(site.args).subspan(1)) {
    ASSIGN_OR_RETURN(const ExprPtr shape, ShapeOf(given, ShapeKind::kEither));
    edits = ScalarExpr("then draw", Type::Text(), {edits, shape}, AddDrawing);
  }
  return EditedExpr(FrameOf(image), edits);
}

}  // namespace

void AddImageOperations(Registry& registry) {
  registry["crop"] = [](CallSite site) -> absl::StatusOr<ExprPtr> {
    if (site.args.size() == 2) {
      ASSIGN_OR_RETURN(const ExprPtr box, BoxOf(site.args[1], site.name));
      site.args.pop_back();
      for (std::size_t corner = 0; corner < 4; ++corner)
        site.args.push_back(FieldExpr(box, corner));
    }
    return BindEdit(site, 4);
  };
  registry["preview"] = BindPreview;
  registry["resize"] = [](const CallSite& site) { return BindEdit(site, 2); };
  registry["rotate"] =
      registry["threshold"] = [](const CallSite& site) { return BindEdit(site, 1); };
}

}  // namespace viva
