#include "core/images.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/kernels.h"
#include "vision/edits.h"

namespace viva {
namespace {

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

// A detection, its box, or a list of four numbers.
absl::StatusOr<Terms> CornersOf(TermPtr box) {
  if (box->type == Type::Detection()) box = FieldTerm(box, 2);
  const bool is_box = CommonType(box->type, Type::Detection().fields()[2].type).has_value();
  const bool is_list =
      box->is_constant() && box->type.is_list() && box->constant.child(0).size() == 4;
  if (!is_box && !is_list) {
    return QueryError("crop takes one detection, its box, or x1, y1, x2 and y2, and not ",
                      box->type.ToString(),
                      box->type == Type::Detections() ? "; unnest those" : "");
  }
  Terms corners(4, box);
  for (int i = 0; i < 4 && box->type != Type(); ++i) {
    ASSIGN_OR_RETURN(corners[i], is_list ? Apply("[]", {box, ConstantTerm(Type::BigInt(), i + 1)})
                                         : FieldTerm(box, i));
  }
  return corners;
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

}  // namespace

void AddImageOperations(Registry& registry) {
  registry["crop"] = [](CallSite site) -> absl::StatusOr<TermPtr> {
    if (site.args.size() == 2) {
      ASSIGN_OR_RETURN(const Terms corners, CornersOf(site.args[1]));
      site.args.pop_back();
      site.args.insert(site.args.end(), corners.begin(), corners.end());
    }
    return BindEdit(site, 4);
  };
  registry["resize"] = [](const CallSite& site) { return BindEdit(site, 2); };
  registry["rotate"] =
      registry["threshold"] = [](const CallSite& site) { return BindEdit(site, 1); };
}

}  // namespace viva
