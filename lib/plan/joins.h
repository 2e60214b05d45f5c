#pragma once

#include <bitset>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "plan/binder.h"
#include "plan/join_probes.h"
#include "plan/scope.h"
#include "viva/query.h"

namespace viva {

// The sources of one FROM, and the nodes that join them. One source drives: the first video table,
// or else the largest. Its rows stream through in order, and probe the others, which are build
// sides. No function runs for a row of either that the other's cheap columns rule out.
class Joins {
 public:
  static constexpr std::size_t kMaxSources = 64;

  Joins(const BindContext& bind_context, JoinProbes& join_probes)
      : bind_context_(bind_context), join_probes_(join_probes) {}

  const Scope& scope() const { return scope_; }

  // Brings a source's names into the scope. `source` needs its name, table and in_scan_order.
  absl::Status Add(Scope::Source source, Plan rows, const Lineage& lineage, JoinKind kind);
  // Like Add, for the elements of a list, which may read the sources before it.
  absl::Status AddUnnest(std::string name, const std::string& column, const ExprPtr& list);
  // Must follow each Add, with conjuncts over the scope and the columns of USING.
  absl::Status On(const ExprList& condition, std::vector<std::string> merged);

  // Notes that a build side is only probed under `condition`, whose outer slots are the scope's.
  void Correlate(std::size_t side, ExprList condition) {
    correlations_.emplace_back(side, std::move(condition));
  }

  // Plans rows with the scope's columns. Conjuncts that it applies are removed from `where`.
  absl::StatusOr<Plan> Finish(ExprList& where);

 private:
  using Set = std::bitset<kMaxSources>;

  struct Member {
    Plan rows;
    JoinKind kind = JoinKind::kInner;
    ExprPtr list;  // Set for an unnest, which has no rows of its own.
    ExprList on;   // Empty for an inner join, whose conjuncts are as good as WHERE's.
    std::size_t side = 0;
  };

  bool IsInner(std::size_t member) const;
  Set ReadBy(const ExprPtr& expr) const;
  // The expressions, with the member's columns as inner slots and all others as outer ones.
  ExprList OnBuildSide(std::size_t member, const ExprList& exprs) const;
  // The conjuncts that tie the member to those in `others`, and to no one else.
  ExprList JoinCondition(std::size_t member, Set others) const;

  std::size_t ChooseDriver() const;
  std::size_t ChooseNext() const;
  void MakeBuildSide(std::size_t member, ExprList& conjuncts);
  absl::Status ReduceBuildSide(std::size_t side, const ExprList& condition, const ExprList& where);
  absl::Status Join(std::size_t member);
  absl::Status Unnest(std::size_t member);
  // Adds the node that filters the rows so far and computes `exprs`, which then read its columns.
  absl::Status FilterAndProject(ExprList& exprs);

  const BindContext& bind_context_;
  JoinProbes& join_probes_;
  Scope scope_;
  std::vector<Member> members_;  // In the order of the scope's sources.
  ExprList conjuncts_;           // The conditions on the joined rows that are not yet applied.
  std::vector<std::pair<std::size_t, ExprList>> correlations_;

  // While Finish runs: the plan so far, the members in it, and each scope column over its output.
  Plan rows_;
  Set joined_;
  ExprList columns_;
};

}  // namespace viva
