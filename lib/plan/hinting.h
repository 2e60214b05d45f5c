#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "plan/binder.h"
#include "plan/hints.h"
#include "plan/plan.h"
#include "sql/statement.h"

namespace viva {

// Whether USING HINT names it.
bool IsNamed(const Settings& settings, std::string_view hint);

// Applies the hints that `settings` names, and the general ones: all, or those in `general`. Those
// in `forward_only` never run from B to A. It comes before Optimize.
absl::Status ApplyHints(const Settings& settings, const std::optional<HintNames>& general,
                        const HintNames& forward_only, const Catalog& catalog,
                        const Vocabulary& vocabulary, QueryPlan& plan);

// The hints that may decide a row of the plan, and those that only steer its search or its sample.
struct HintsInPlan {
  HintNames deciding;
  HintNames ordering;
};
HintsInPlan HintsIn(const QueryPlan& plan);

}  // namespace viva
