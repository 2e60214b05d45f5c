#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "plan/binder.h"
#include "plan/plan.h"

namespace viva {

// Collects a statement's build sides, and turns conditions on them into join probes. A condition is
// a list of conjuncts, whose inner slots are a build side's columns and whose outer slots are the
// probing row's (see kOuterSlot). The expressions returned are over the probing row.
class JoinProbes {
 public:
  struct Probe {
    std::size_t join_probe = 0;
    ExprList arguments;
  };

  // The build side holds `columns`, and whatever its join probes need, for the rows that pass
  // `filter`.
  std::size_t AddBuildSide(std::string name, Plan rows, ExprList filter, ExprList columns = {});
  void Restrict(std::size_t side, ExprPtr condition) {
    build_sides_[side].filter.push_back(std::move(condition));
  }
  // Whether building the side runs a function.
  bool IsCostly(std::size_t side) const;

  // Adds a join probe. Fails if a call takes columns of both rows, or if `nearest` is set and the
  // condition is not that of an ASOF join.
  absl::StatusOr<Probe> Match(std::size_t side, const ExprList& condition, bool nearest = false);
  // Whether any row matches. It runs no function for a row that the cheap conjuncts rule out.
  absl::StatusOr<ExprPtr> Exists(std::size_t side, const ExprList& condition);
  // Like Exists, for the cheap conjuncts alone.
  absl::StatusOr<ExprPtr> MayExist(std::size_t side, const ExprList& condition);
  // `value`, which reads no outer slot, for the one row that matches.
  absl::StatusOr<ExprPtr> Fetch(std::size_t side, const ExprList& condition, const ExprPtr& value);

  absl::StatusOr<QueryPlan> Finish(Plan root) &&;

 private:
  struct PendingBuildSide {
    std::string name;
    Plan rows;
    ExprList filter;
    ExprList columns;
  };

  absl::StatusOr<ExprPtr> Found(std::size_t side, const ExprList& condition);

  std::vector<PendingBuildSide> build_sides_;
  std::vector<JoinProbe> join_probes_;
  std::map<std::pair<std::size_t, std::string>, ExprPtr>
      found_;  // Exists tests, by side and the condition's ids.
};

// Whether the expression has a join probe, even inside a lambda.
bool HasJoinProbe(const ExprPtr& expr);
// Whether the probing row needs no call for this conjunct.
bool IsCheapToProbe(const ExprPtr& conjunct);
// Whether a call takes columns of both rows, which no join probe can serve.
bool HasCallOnBoth(const ExprPtr& conjunct);

// A subquery in an expression, planned as a build side.
struct Subquery {
  std::size_t side = 0;
  ExprList condition;  // The conjuncts of its WHERE that read the outer query.
  ExprList outputs;
};

// Binds `value IN (subquery)`, with SQL's rules for NULL. `value` is over the outer query.
absl::StatusOr<ExprPtr> BindIn(const ExprPtr& value, const Subquery& subquery,
                               const BindContext& bind_context, JoinProbes& join_probes);

}  // namespace viva
