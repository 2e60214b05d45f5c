// `only` and `count_of`. Each expands to the very expression that a user would write with
// list_filter, so the planner, hints and WithWeakBoxes need not know them.

#include "core/detection.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"

namespace viva {
namespace {

bool IsLabelOrLabels(const Type& type) {
  const Type label = type.is_list() ? type.element() : type;
  return label == Type::Text() || label == Type();
}

// `name(list, labels)`, where the list holds detections or texts.
absl::StatusOr<ExprPtr> BindOnlyLabels(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  ExprPtr list = site.args[0];
  const ExprPtr& labels = site.args[1];
  if (list->type == Type()) list = ConstantExpr(Type::Detections(), {});
  const bool has_detections = IsDetections(list->type);
  if (!(has_detections || list->type == Type::List(Type::Text())) ||
      !IsLabelOrLabels(labels->type)) {
    return QueryError(site.name, " takes DETECTIONS and a label or a list of labels, as in ",
                      site.name, "(objects, ['car', 'bus']), not ", list->type.ToString(), " and ",
                      labels->type.ToString());
  }
  const auto has_label = [&](const ExprPtr& element) {
    return Apply(labels->type.is_list() ? "IN" : "=",
                 {has_detections ? FieldExpr(element, kLabelField) : element, labels});
  };
  ASSIGN_OR_RETURN(const ExprPtr matches, EachExpr(list, "o", has_label));
  return Builtins().at("list_filter")(
      {.name = "list_filter", .args = {list, matches}, .has_lambda = true});
}

absl::StatusOr<ExprPtr> BindCountOfLabels(const CallSite& site) {
  ASSIGN_OR_RETURN(const ExprPtr kept, BindOnlyLabels(site));
  return Apply("len", {kept});
}

}  // namespace

void AddLabelFilters(Registry& registry) {
  registry["only"] = BindOnlyLabels;
  registry["count_of"] = BindCountOfLabels;
}

}  // namespace viva
