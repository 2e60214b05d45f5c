#include "core/images.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/geometry.h"
#include "functions/kernels.h"
#include "vision/edits.h"

namespace viva {
namespace {

constexpr double kGridCells = 10;

// The edits of args[0], and then this one with the other arguments as its numbers.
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

absl::StatusOr<TermPtr> BindEdit(const CallSite& site, std::size_t numbers) {
  RETURN_IF_ERROR(CheckArguments(site, numbers + 1, numbers + 1));
  const absl::StatusOr<TermPtr> image = Coerce(site.args[0], Type::Image());
  if (!image.ok()) return WrongTypes(site);
  Terms args = {EditsOf(*image)};
  for (const TermPtr& given : std::span(site.args).subspan(1)) {
    const absl::StatusOr<TermPtr> number = Coerce(given, Type::Double());
    if (!number.ok()) return WrongTypes(site);
    args.push_back(*number);
  }
  const TermPtr edits = ScalarTerm("then " + site.name, Type::Text(), args, AddEdit(site.name));
  // Constants that did not fold are wrong, which is better said before any row is read.
  if (!edits->is_constant() && std::ranges::all_of(args, &Term::is_constant)) {
    std::vector<Column> constants;
    for (const TermPtr& arg : args) constants.push_back(arg->constant);
    Faults faults;
    edits->kernel(constants, 1, faults);
    return faults[0];
  }
  return EditedTerm(FrameOf(*image), edits);
}

// The edits of args[0], and then the shape in args[1].
Column AddDrawing(std::span<const Column> args, std::size_t size, Faults& faults) {
  Output out(Type::Text(), size, AllValid(args, size), faults);
  const auto edits_at = [&](std::size_t row) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const Shape shape, ShapeIn(args[1], row, ShapeKind::kEither));
    std::vector<double> numbers;
    for (const auto [x, y] : shape) numbers.insert(numbers.end(), {x, y});
    ASSIGN_OR_RETURN(const std::string edit, WriteEdit("draw", numbers));
    const std::string_view before = args[0].Text(RowIn(args[0], row));
    return absl::StrCat(before, before.empty() ? "" : " ", edit);
  };
  for (std::size_t row = 0; row < size; ++row) {
    if (!out.IsNull(row)) out.Set(row, edits_at(row));
  }
  return std::move(out).Finish();
}

// `preview(image, shape, ...)`
absl::StatusOr<TermPtr> BindPreview(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 1, kAnyNumber));
  if (!IsImage(site.args[0]->type)) return WrongTypes(site);
  ASSIGN_OR_RETURN(const TermPtr image,
                   BindEdit({"grid", {site.args[0], ConstantTerm(Type::Double(), kGridCells)}}, 1));
  TermPtr edits = EditsOf(image);
  for (const TermPtr& given : std::span(site.args).subspan(1)) {
    ASSIGN_OR_RETURN(const TermPtr shape, ShapeOf(given, ShapeKind::kEither));
    edits = ScalarTerm("then draw", Type::Text(), {edits, shape}, AddDrawing);
  }
  return EditedTerm(FrameOf(image), edits);
}

}  // namespace

void AddImageOperations(Registry& registry) {
  registry["crop"] = [](CallSite site) -> absl::StatusOr<TermPtr> {
    if (site.args.size() == 2) {
      ASSIGN_OR_RETURN(const TermPtr box, BoxOf(site.args[1], site.name));
      site.args.pop_back();
      for (std::size_t corner = 0; corner < 4; ++corner)
        site.args.push_back(FieldTerm(box, corner));
    }
    return BindEdit(site, 4);
  };
  registry["preview"] = BindPreview;
  registry["resize"] = [](const CallSite& site) { return BindEdit(site, 2); };
  registry["rotate"] =
      registry["threshold"] = [](const CallSite& site) { return BindEdit(site, 1); };
}

}  // namespace viva
