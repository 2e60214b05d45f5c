#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "plan/plan.h"

namespace viva {

// Collects a statement's sides, and turns conditions on them into lookups.
//
// A condition here is a list of conjuncts, whose inner slots are the columns of a side's rows and
// whose outer ones belong to the row that asks (see kOuterSlot). Terms that come back are over that
// row.
class Lookups {
 public:
  struct Probe {
    std::size_t lookup = 0;
    Terms arguments;
  };

  // The side holds `columns`, and whatever its lookups need, for the rows that pass `filter`.
  std::size_t AddSide(std::string name, Plan rows, Terms filter, Terms columns = {});
  void Restrict(std::size_t side, TermPtr condition) {
    sides_[side].filter.push_back(std::move(condition));
  }
  // Whether making the side runs a function.
  bool IsCostly(std::size_t side) const;

  // Fails if a call takes columns of both rows, or `nearest` is set and the condition does not say
  // how.
  absl::StatusOr<Probe> Match(std::size_t side, const Terms& condition, bool nearest = false);
  // Whether any row matches. It runs no function for a row that the cheap conjuncts rule out.
  absl::StatusOr<TermPtr> Exists(std::size_t side, const Terms& condition);
  // The same for the cheap conjuncts alone.
  absl::StatusOr<TermPtr> MayExist(std::size_t side, const Terms& condition);
  // `value`, which reads no outer slot, for the one row that matches.
  absl::StatusOr<TermPtr> Fetch(std::size_t side, const Terms& condition, const TermPtr& value);

  absl::StatusOr<QueryPlan> Finish(Plan root) &&;

 private:
  struct PendingSide {
    std::string name;
    Plan rows;
    Terms filter;
    Terms columns;
  };

  absl::StatusOr<TermPtr> Found(std::size_t side, const Terms& condition);

  std::vector<PendingSide> sides_;
  std::vector<Lookup> lookups_;
  std::map<std::pair<std::size_t, std::string>, TermPtr>
      found_;  // By side and the condition's ids.
};

// Whether the term looks rows up, be it inside a lambda.
bool HasLookup(const TermPtr& term);
// Whether the row that asks needs no call for this conjunct.
bool IsCheapToAsk(const TermPtr& conjunct);
// Whether a call takes columns of both rows, which no lookup can serve.
bool HasCallOnBoth(const TermPtr& conjunct);

}  // namespace viva
