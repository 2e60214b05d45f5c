#pragma once

#include <string_view>

#include "core/bound_expr.h"

namespace viva {

// The registry's entry that applies a column's corrections. Its arguments are the column's
// definition, the frame, and the names of the table and the column.
inline constexpr std::string_view kWithCorrections = "WITH CORRECTIONS";

// The scalar that says whether a correction covers the row.
inline constexpr std::string_view kIsCorrected = "is corrected";

// The scalar that gives the value of a row that a correction covers.
inline constexpr std::string_view kCorrectedValue = "amended";

// Whether kWithCorrections made the expression. That is a CASE with a branch of the two scalars
// above for each table that the row may belong to, and the definition as its ELSE.
inline bool IsCorrectedValue(const BoundExpr& expr) {
  return expr.kind == BoundExpr::Kind::kCase && expr.args.size() > 1 &&
         expr.args[0]->IsScalar(kIsCorrected) && expr.args[1]->IsScalar(kCorrectedValue);
}

// A condition that holds where a correction covers any column that `expr` reads, or null if no such
// column has corrections. `tests` may hold the conditions for columns of earlier plan nodes.
inline ExprPtr IsCorrected(const ExprPtr& expr, ExprList tests = {}) {
  Walk(expr, [&](const ExprPtr& part) {
    if (part->IsScalar(kIsCorrected)) Intern(tests, part);
  });
  if (tests.size() < 2) return tests.empty() ? nullptr : tests[0];
  return MakeBoundExpr(
      {.kind = BoundExpr::Kind::kOr, .type = Type::Boolean(), .name = "OR", .args = tests});
}

}  // namespace viva
