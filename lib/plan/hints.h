#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "plan/binder.h"
#include "sql/statement.h"
#include "store/catalog.h"

// What hints mean, apart from any query.

namespace viva {

using HintNames = std::set<std::string>;

// A hint as a step from one term to another. Both are over the stored columns of its table.
struct Rule {
  Hint::Kind kind = Hint::Kind::kSuperset;
  TermPtr premise;  // For STABLE, the target.
  TermPtr target;
  double seconds = 0;
  std::vector<std::string> hints;  // Several, for a chain.
  bool named = false;              // In USING HINT.
};

struct FoundHint {
  const Table* table = nullptr;
  const HintEntry* entry = nullptr;
};
absl::StatusOr<FoundHint> FindHint(const Catalog& catalog, const Name& name);

// What follows AS in its CREATE HINT.
std::string AssertionOf(const HintEntry& hint);

// From A to B. Fails if their types do not suit the kind.
absl::StatusOr<Rule> BindHint(const HintEntry& hint, const Table& table,
                              const Vocabulary& vocabulary);

// Whether the hint of this rule, which runs from A to B, may also decide A from B.
bool IsReversible(const Rule& rule, const HintEntry& hint);
// Whether it does. It then cannot see where A is NULL, so A must be the one worth sparing.
bool RunsBackward(const Rule& rule, const HintEntry& hint);

// Adds the rules that run from B to A, except for the hints in `forward_only`, and then the rules
// that pass over the middle of a chain.
void AddImplied(const Table& table, const HintNames& forward_only, std::vector<Rule>& rules);

// The hints by which some condition would imply its own opposite. Empty if there are none.
std::vector<std::string> FindContradiction(std::span<const Rule> rules);

// The same for terms that differ only in the order of the operands of AND and OR.
std::string MeaningOf(const TermPtr& term);

inline bool IsJunction(const Term& term) {
  return term.kind == Term::Kind::kAnd || term.kind == Term::Kind::kOr;
}

}  // namespace viva
