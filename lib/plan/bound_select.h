#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "plan/binder.h"
#include "plan/plan.h"

namespace viva {

// A SELECT whose clauses are bound over one input. Planning rewrites them as it adds nodes.
struct BoundSelect {
  struct Clause {
    ExprPtr expr;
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
    ExprPtr window;
    double gap = 0;
  };

  ExprPtr filter;  // May be null.
  std::vector<Output> outputs;
  ExprList group_by;
  Clause having;  // `expr` is null without HAVING.
  std::vector<OrderKey> order_by;
  bool distinct = false;
  node::Limit limit;
  std::optional<Moments> moments;
  const BindContext* bind_context = nullptr;

  // The outputs, HAVING and the order: all that may hold an aggregate.
  std::vector<Clause*> AfterGrouping();
};

// The binder must know the query's aliases.
absl::StatusOr<BoundSelect> BindSelect(const QueryNode& query, Binder& binder);

// Adds the nodes for every clause after FROM, above rows that have the scope's columns.
absl::StatusOr<Plan> PlanSelectNodes(Plan rows, const Scope& scope, BoundSelect select);

// Adds the nodes that turn rows into groups or time windows, if the query has any. `select` then
// reads the new plan's columns, and its filter is what was HAVING.
absl::StatusOr<Plan> PlanGrouping(Plan rows, const Scope& scope, BoundSelect& select);

}  // namespace viva
