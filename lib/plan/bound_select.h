#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/registry.h"
#include "plan/binder.h"
#include "plan/plan.h"

namespace viva {

// A SELECT whose clauses are terms over one input. Planning rewrites them as it adds steps.
struct BoundSelect {
  struct Clause {
    TermPtr term;
    int position = -1;  // In the SQL text.
  };
  struct Output : Clause {
    std::string name;
  };
  struct OrderKey : Clause {
    bool descending = false;
    bool nulls_first = false;
  };
  // Set if the query asks for the best moments: each row's own window, and how far apart they lie.
  struct Moments {
    TermPtr window;
    double gap = 0;
  };

  TermPtr filter;  // May be null.
  std::vector<Output> outputs;
  Terms group_by;
  Clause having;  // Its term may be null.
  std::vector<OrderKey> order_by;
  bool distinct = false;
  step::Limit limit;
  std::optional<Moments> moments;
  const Vocabulary* vocabulary = nullptr;

  // The outputs, HAVING and the order: all that may hold an aggregate.
  std::vector<Clause*> AfterGrouping();
};

// The binder must know the query's aliases.
absl::StatusOr<BoundSelect> BindSelect(const QueryNode& query, Binder& binder);

}  // namespace viva
