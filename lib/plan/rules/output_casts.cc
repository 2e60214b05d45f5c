// Casts the query's columns to those of the table that it fills. It follows sampling, which adds
// the bounds of each estimate as further columns.

#include <utility>

#include "plan/planner.h"
#include "plan/rules/rule.h"

namespace viva {

absl::Status CastOutputs(const RuleContext& context, QueryPlan& plan) {
  const std::span<const Field> wanted = context.options.convert_to;
  if (wanted.empty()) return absl::OkStatus();
  const ExprList outputs = ColumnsOf(plan.root);
  if (outputs.size() != wanted.size())
    return QueryError("expected ", wanted.size(), " columns, but the rows have ", outputs.size());
  ASSIGN_OR_RETURN(plan.root,
                   ThenCast(std::move(plan.root), outputs, wanted, context.bind_context));
  return absl::OkStatus();
}

}  // namespace viva
