#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "plan/binder.h"
#include "plan/plan.h"
#include "sql/syntax.h"
#include "store/catalog.h"

// What hints mean, apart from any query.

namespace viva {

using HintNames = std::set<std::string>;

// A hint, as an implication from a premise to a target. Both are bound over the stored columns of
// its table.
struct BoundHint {
  Hint::Kind kind = Hint::Kind::kSuperset;
  ExprPtr premise;  // For STABLE, the target.
  ExprPtr target;
  double seconds = 0;
  std::vector<std::string> names;  // Several, for a chain.
  bool named = false;              // In USING HINT.
};

struct FoundHint {
  const Table* table = nullptr;
  const HintEntry* entry = nullptr;
};
absl::StatusOr<FoundHint> FindHint(const Catalog& catalog, const Name& name);

// The text that follows AS in the hint's CREATE HINT.
std::string AssertionOf(const HintEntry& hint);

// Binds `A kind B` with A as the premise. Fails if the types do not suit the kind.
absl::StatusOr<BoundHint> BindHint(const HintEntry& hint, const Table& table,
                                   const BindContext& bind_context);

// Whether the hint, bound from A to B, may also decide A from B.
bool IsReversible(const BoundHint& bound, const HintEntry& hint);
// Whether it is used that way. B cannot tell where A is NULL, so A must be the costlier one.
bool RunsBackward(const BoundHint& bound, const HintEntry& hint);

// Adds the reversed hints, except those in `forward_only`, and then the chains of hints, which skip
// their middle.
void AddImplied(const Table& table, const HintNames& forward_only, std::vector<BoundHint>& hints);

// The hints by which some condition would imply its own opposite. Empty if there are none.
std::vector<std::string> FindContradiction(std::span<const BoundHint> hints);

// An id that is the same for expressions that differ only in the order of AND's and OR's operands.
std::string MeaningOf(const ExprPtr& expr);

inline bool IsJunction(const BoundExpr& expr) {
  return expr.kind == BoundExpr::Kind::kAnd || expr.kind == BoundExpr::Kind::kOr;
}

// Whether USING HINT names the hint.
bool IsNamed(const Settings& settings, std::string_view hint);

// The hints that may decide a row of the plan, and those that only steer its search or its sample.
struct HintsInPlan {
  HintNames deciding;
  HintNames ordering;
};
HintsInPlan HintsIn(const QueryPlan& plan);

}  // namespace viva
