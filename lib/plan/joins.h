#pragma once

#include <bitset>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "plan/binder.h"
#include "plan/lookups.h"
#include "plan/scope.h"
#include "viva/query.h"

namespace viva {

// The sources of one FROM, and the steps that join them.
//
// One source drives: the first video table, or else the largest. Its rows stream through in order,
// and the others are sides that it looks rows up in. No function runs for a row, on either hand,
// that the other's cheap columns rule out.
class Joins {
 public:
  static constexpr std::size_t kMaxSources = 64;

  Joins(const Vocabulary& vocabulary, Lookups& lookups)
      : vocabulary_(vocabulary), lookups_(lookups) {}

  const Scope& scope() const { return scope_; }

  // Brings a source's names into the scope. `source` needs its name, table and in_scan_order.
  absl::Status Add(Scope::Source source, Plan rows, const Lineage& lineage, JoinKind kind);
  // The same for the elements of a list, which may read the sources before it.
  absl::Status AddUnnest(std::string name, const std::string& column, const TermPtr& list);
  // Must follow each Add, with conjuncts over the scope and the columns of USING.
  absl::Status On(const Terms& condition, std::vector<std::string> merged);

  // Notes that a side is only ever looked up under `condition`, whose outer slots are the scope's.
  void Correlate(std::size_t side, Terms condition) {
    correlations_.emplace_back(side, std::move(condition));
  }

  // Rows with the scope's columns. It takes over what it can of `where`, and leaves the rest there.
  absl::StatusOr<Plan> Finish(Terms& where);

 private:
  using Set = std::bitset<kMaxSources>;

  struct Member {
    Plan rows;
    JoinKind kind = JoinKind::kInner;
    TermPtr list;  // Of an unnest, which has no rows of its own.
    Terms on;      // Empty for an inner join, whose conjuncts are as good as WHERE's.
    std::size_t side = 0;
  };

  bool IsInner(std::size_t member) const;
  Set ReadBy(const TermPtr& term) const;
  // The terms as a condition on the member's side.
  Terms Toward(std::size_t member, const Terms& terms) const;
  // The conjuncts that tie the member to those in `others`, and to no one else.
  Terms Between(std::size_t member, Set others) const;

  std::size_t ChooseDriver() const;
  std::size_t ChooseNext() const;
  void MakeSide(std::size_t member, Terms& conjuncts);
  absl::Status Narrow(std::size_t side, const Terms& condition, const Terms& where);
  absl::Status Join(std::size_t member);
  absl::Status Unnest(std::size_t member);
  // Adds the step that filters the rows so far and computes `terms`, which then read its columns.
  absl::Status Prepare(Terms& terms);

  const Vocabulary& vocabulary_;
  Lookups& lookups_;
  Scope scope_;
  std::vector<Member> members_;  // As the scope's sources.
  Terms conjuncts_;              // Those that hold for the joined rows, and are not yet applied.
  std::vector<std::pair<std::size_t, Terms>> correlations_;

  // While Finish runs: the rows so far, whose they are, and each of the scope's columns over them.
  Plan rows_;
  Set joined_;
  Terms columns_;
};

}  // namespace viva
