#include <algorithm>

#include "core/similarity.h"
#include "core/values.h"
#include "plan/bound_select.h"
#include "plan/columns.h"
#include "plan/nodes.h"
#include "sql/location.h"

namespace viva {
namespace {

using Kind = BoundExpr::Kind;
using Clause = BoundSelect::Clause;

constexpr double kDefaultMomentGap = 2;

bool Has(const ExprList& exprs, const BoundExpr& expr) {
  return std::ranges::count(exprs, expr.id, &BoundExpr::id) != 0;
}

// The columns that `root` reads outside of `keys` and aggregates.
ExprList UngroupedColumns(const ExprPtr& root, const ExprList& keys) {
  ExprList loose;
  Rewrite(root, [&](const ExprPtr& expr) -> ExprPtr {
    if (expr->kind == Kind::kAggregate || Has(keys, *expr)) return expr;
    if (expr->is_input()) loose.push_back(expr);
    return nullptr;
  });
  return loose;
}

// Adds `node`, an Aggregate or a MergeWindows by `keys`, and the Evaluate that feeds it. The
// clauses of `select` then read the keys and the aggregates.
absl::StatusOr<Plan> ThenGroup(Plan rows, const ExprList& keys, BoundSelect& select, auto node) {
  ExprList results = keys;
  for (Clause* clause : select.AfterGrouping()) {
    absl::Status status;
    clause->expr = Rewrite(clause->expr, [&](const ExprPtr& expr) -> ExprPtr {
      if (expr->is_constant()) return expr;
      if (expr->kind == Kind::kTimeWindow) return InputExpr(0, {expr->name, expr->type});
      if (expr->kind == Kind::kAggregate || Has(keys, *expr)) return Carry(results, expr);
      if (expr->is_input()) {
        status = QueryError(expr->name,
                            " differs within a group or a window: select it or group by it, ",
                            "or put it in an aggregate such as max()");
      }
      return nullptr;
    });
    RETURN_IF_ERROR(At(status, clause->position));
  }
  ExprList inputs = keys;
  for (const ExprPtr& aggregate : std::span(results).subspan(keys.size())) {
    BoundExpr reading = *aggregate;
    for (ExprPtr& arg : reading.args) arg = Carry(inputs, arg);
    node.aggregates.push_back(MakeBoundExpr(std::move(reading)));
  }
  const ExprPtr filter = std::exchange(select.filter, std::exchange(select.having.expr, nullptr));
  ASSIGN_OR_RETURN(rows, ThenEvaluate(std::move(rows), filter, inputs));
  Plan plan = Then(std::move(rows), node);
  plan.columns.resize(node.keys);
  for (const ExprPtr& aggregate : node.aggregates)
    plan.columns.push_back({ToString(*aggregate), aggregate->type});
  return plan;
}

bool CanGiveMoments(const BoundExpr& window, BoundSelect& select) {
  const auto is_aggregate = [](const BoundExpr& expr) { return expr.kind == Kind::kAggregate; };
  return select.limit.count && !select.having.expr && select.group_by.empty() &&
         window.args[1]->value().As<double>() == 0 &&
         std::ranges::none_of(select.AfterGrouping(), [&](Clause* clause) {
           return clause->expr->has_over_or_unnest || Contains(clause->expr, is_aggregate);
         });
}

absl::Status PlanMoments(const Scope& scope, const BoundExpr& window, BoundSelect& select) {
  const int position = select.order_by[0].position;
  if (!CanGiveMoments(window, select)) {
    return At(
        QueryError(
            "ordering by a score of single rows gives the best moments, which takes a LIMIT, and "
            "no aggregate or min_duration. To order whole windows, use an aggregate such as max()"),
        position);
  }
  const Value gap = window.args[0]->value();
  ExprPtr moment = RowWindow(scope.Scanned()->begin);
  double length = 0;
  if (const BoundExpr& score = *select.order_by[0].expr;
      score.traits.context == FunctionTraits::Context::kClip) {
    length = OffsetsOf(score).back();
    ASSIGN_OR_RETURN(moment, select.bind_context->Apply({"pad",
                                                         {moment, ConstantExpr(Type::Double(), 0.0),
                                                          ConstantExpr(Type::Double(), length)}}));
  }
  select.moments = {moment, gap.is_null() ? std::max(kDefaultMomentGap, length) : gap.As<double>()};
  for (Clause* clause : select.AfterGrouping()) {
    clause->expr = Rewrite(clause->expr, [&](const ExprPtr& expr) {
      return expr->kind == Kind::kTimeWindow ? moment : nullptr;
    });
  }
  return absl::OkStatus();
}

// The values of single rows that are selected or grouped by.
ExprList SelectedValues(const BoundSelect& select) {
  ExprList selected = select.group_by;
  for (const Clause& output : select.outputs) {
    // What is unnested is selected. What a function with OVER reads must be selected apart.
    Rewrite(output.expr, [&](const ExprPtr& expr) -> ExprPtr {
      if (!expr->has_over_or_unnest) selected.push_back(expr);
      return expr->has_over_or_unnest && expr->kind != Kind::kOver ? nullptr : expr;
    });
  }
  std::erase_if(selected,
                [](const ExprPtr& expr) { return expr->has_aggregate || expr->is_constant(); });
  return selected;
}

// Whether a key of ORDER BY orders whole windows: it is the same for all of a window's rows, or it
// is a row's place in time.
bool OrdersWindows(const ExprPtr& key, const ExprList& keys, const Scope& scope) {
  const std::size_t slot = key->slot - scope.Scanned()->begin;
  if (key->is_input() && (slot == kFrameNumberSlot || slot == kTimeSlot || slot == kTimestampSlot))
    return true;
  return std::ranges::all_of(UngroupedColumns(key, keys),
                             [&](const ExprPtr& column) { return scope.IsPerVideo(column->slot); });
}

// Outside an aggregate, `duration` is the window's. Expressions are compared by address, since a
// virtual column that reads it is still a value of single rows, and has a copy.
absl::Status UseWindowDuration(const Scope& scope, const ExprPtr& window, BoundSelect& select) {
  const ExprPtr& of_row = scope.columns[scope.Scanned()->begin + kDurationSlot];
  ASSIGN_OR_RETURN(ExprPtr of_window,
                   select.bind_context->Apply({"-", {FieldExpr(window, 2), FieldExpr(window, 1)}}));
  const auto replace = [&](const ExprPtr& expr) -> ExprPtr {
    if (expr == of_row) return of_window;
    return expr->kind == Kind::kAggregate ? expr : nullptr;
  };
  for (Clause* clause : select.AfterGrouping()) clause->expr = Rewrite(clause->expr, replace);
  for (ExprPtr& key : select.group_by) key = Rewrite(key, replace);
  return absl::OkStatus();
}

absl::StatusOr<Plan> PlanWindows(Plan rows, const Scope& scope, const BoundExpr& window,
                                 BoundSelect& select) {
  const ExprList selected = SelectedValues(select);
  ExprList keys = {RowWindow(scope.Scanned()->begin)};
  for (const ExprPtr& expr : selected) {
    if (!IsMedia(expr->type)) Intern(keys, expr);
  }
  const std::size_t split_keys = keys.size();

  // A similarity differs from row to row, so windows split by it would be single neighbours.
  const bool seeks_nearest = !select.order_by.empty() &&
                             select.order_by[0].expr->traits.is_similarity &&
                             CanGiveMoments(window, select);
  if (seeks_nearest || !std::ranges::all_of(select.order_by, [&](const Clause& key) {
        return OrdersWindows(key.expr, keys, scope);
      })) {
    RETURN_IF_ERROR(PlanMoments(scope, window, select));
    return rows;
  }
  // For images and for per-video columns, the first row's value stands for the window.
  for (const ExprPtr& expr : selected) Intern(keys, expr);
  for (const Clause& key : select.order_by) {
    if (key.expr->is_input()) Intern(keys, key.expr);
  }
  for (const Clause* clause : select.AfterGrouping()) {
    for (const ExprPtr& column : UngroupedColumns(clause->expr, keys)) {
      if (scope.IsPerVideo(column->slot)) Intern(keys, column);
    }
  }

  const Value gap = window.args[0]->value();
  node::MergeWindows merge{.split_keys = split_keys,
                           .keys = keys.size(),
                           .gap = gap.is_null() ? 0 : gap.As<double>(),
                           .min_duration = window.args[1]->value().As<double>()};
  for (const Plan* below = &rows; !below->inputs.empty(); below = below->inputs.data())
    merge.repeats_frames |= !below->Is<node::Evaluate>();
  return ThenGroup(std::move(rows), keys, select, std::move(merge));
}

}  // namespace

absl::StatusOr<Plan> PlanGrouping(Plan rows, const Scope& scope, BoundSelect& select) {
  ExprList windows;
  const auto collect_window = [&](const ExprPtr& expr) {
    if (expr->kind == Kind::kTimeWindow) Intern(windows, expr);
  };
  bool grouped = !select.group_by.empty() || select.having.expr;
  for (const ExprPtr& key : select.group_by) Walk(key, collect_window);
  for (const Clause* clause : select.AfterGrouping()) {
    Walk(clause->expr, collect_window);
    grouped |= clause->expr->has_aggregate;
  }
  if (!grouped) return rows;

  // Beside time_window(gap => 1), a plain time_window refers to the same window.
  const auto is_plain = [](const ExprPtr& window) {
    return window->args[0]->constant.IsNull(0) && window->args[1]->value().As<double>() == 0;
  };
  if (windows.size() > 1) std::erase_if(windows, is_plain);
  if (windows.size() > 1)
    return QueryError("a SELECT can have only one gap and one min_duration for time_window");
  if (!windows.empty()) {
    RETURN_IF_ERROR(UseWindowDuration(scope, windows[0], select));
    return PlanWindows(std::move(rows), scope, *windows[0], select);
  }

  return ThenGroup(std::move(rows), select.group_by, select,
                   node::Aggregate{select.group_by.size()});
}

}  // namespace viva
