#include "plan/grouping.h"

#include <algorithm>

#include "core/similarity.h"
#include "core/values.h"
#include "plan/columns.h"
#include "plan/steps.h"
#include "sql/location.h"

namespace viva {
namespace {

using Kind = Term::Kind;
using Clause = BoundSelect::Clause;

constexpr double kDefaultMomentGap = 2;

bool Has(const Terms& terms, const Term& term) {
  return std::ranges::count(terms, term.id, &Term::id) != 0;
}

// The columns that `root` reads outside of `keys` and aggregates.
Terms LooseColumns(const TermPtr& root, const Terms& keys) {
  Terms loose;
  Rewrite(root, [&](const TermPtr& term) -> TermPtr {
    if (term->kind == Kind::kAggregate || Has(keys, *term)) return term;
    if (term->kind == Kind::kInput) loose.push_back(term);
    return nullptr;
  });
  return loose;
}

// Rewrites the clauses to read `keys` and then the aggregates, and plans the rows that those need.
// Returns the aggregates through `aggregates`.
absl::StatusOr<Plan> PlanInputs(Plan rows, const Terms& keys, BoundSelect& select,
                                Terms& aggregates) {
  Terms results = keys;
  for (Clause* clause : select.AfterGrouping()) {
    absl::Status status;
    clause->term = Rewrite(clause->term, [&](const TermPtr& term) -> TermPtr {
      if (term->is_constant()) return term;
      if (term->kind == Kind::kTimeWindow) return InputTerm(0, {term->name, term->type});
      if (term->kind == Kind::kAggregate || Has(keys, *term)) return Carry(results, term);
      if (term->kind == Kind::kInput) {
        status = QueryError(term->name,
                            " differs within a group or a window: select it or group by it, ",
                            "or put it in an aggregate such as max()");
      }
      return nullptr;
    });
    RETURN_IF_ERROR(At(status, clause->position));
  }
  Terms inputs = keys;
  for (const TermPtr& aggregate : std::span(results).subspan(keys.size())) {
    Term reading = *aggregate;
    for (TermPtr& arg : reading.args) arg = Carry(inputs, arg);
    aggregates.push_back(MakeTerm(std::move(reading)));
  }
  return ThenEvaluate(std::move(rows),
                      std::exchange(select.filter, std::exchange(select.having.term, nullptr)),
                      inputs);
}

Plan ThenGroup(Plan inputs, const auto& step) {
  Plan plan = Then(std::move(inputs), step);
  plan.columns.resize(step.keys);
  for (const TermPtr& aggregate : step.aggregates)
    plan.columns.push_back({ToString(*aggregate), aggregate->type});
  return plan;
}

bool CanGiveMoments(const Term& window, BoundSelect& select) {
  const auto is_aggregate = [](const Term& term) { return term.kind == Kind::kAggregate; };
  return select.limit.count && !select.having.term && select.group_by.empty() &&
         window.args[1]->value().As<double>() == 0 &&
         std::ranges::none_of(select.AfterGrouping(), [&](Clause* clause) {
           return clause->term->has_over_or_unnest || Contains(clause->term, is_aggregate);
         });
}

absl::Status AskForMoments(const Scope& scope, const Term& window, BoundSelect& select) {
  const int position = select.order_by[0].position;
  if (!CanGiveMoments(window, select)) {
    return At(
        QueryError(
            "ordering by a score of single rows gives the best moments, which takes a LIMIT, and "
            "no "
            "aggregate or min_duration. To order whole windows, use an aggregate such as max()"),
        position);
  }
  const Value gap = window.args[0]->value();
  TermPtr moment = RowWindow(scope.Scanned()->begin);
  double length = 0;
  if (const Term& score = *select.order_by[0].term; score.IsScalar(kClipSimilarity)) {
    length = OffsetsOf(score).back();
    ASSIGN_OR_RETURN(moment, select.vocabulary->Apply({"pad",
                                                       {moment, ConstantTerm(Type::Double(), 0.0),
                                                        ConstantTerm(Type::Double(), length)}}));
  }
  select.moments = {moment, gap.is_null() ? std::max(kDefaultMomentGap, length) : gap.As<double>()};
  for (Clause* clause : select.AfterGrouping()) {
    clause->term = Rewrite(clause->term, [&](const TermPtr& term) {
      return term->kind == Kind::kTimeWindow ? moment : nullptr;
    });
  }
  return absl::OkStatus();
}

// The values of single rows that are selected or grouped by.
Terms SelectedValues(const BoundSelect& select) {
  Terms selected = select.group_by;
  for (const Clause& output : select.outputs) {
    // What is unnested is selected. What a function with OVER reads must be selected apart.
    Rewrite(output.term, [&](const TermPtr& term) -> TermPtr {
      if (!term->has_over_or_unnest) selected.push_back(term);
      return term->has_over_or_unnest && term->kind != Kind::kOver ? nullptr : term;
    });
  }
  std::erase_if(selected,
                [](const TermPtr& term) { return term->has_aggregate || term->is_constant(); });
  return selected;
}

// Whether a key of ORDER BY orders whole windows: it is the same for all of a window's rows, or it
// is a row's place in time.
bool OrdersWindows(const TermPtr& key, const Terms& keys, const Scope& scope) {
  const std::size_t slot = key->slot - scope.Scanned()->begin;
  if (key->kind == Kind::kInput &&
      (slot == kFrameNumberSlot || slot == kTimeSlot || slot == kTimestampSlot))
    return true;
  return std::ranges::all_of(LooseColumns(key, keys),
                             [&](const TermPtr& column) { return scope.IsPerVideo(column->slot); });
}

// Outside an aggregate, `duration` is the window's. Terms are compared by address, since a virtual
// column that reads it is still a value of single rows, and has a copy.
absl::Status UseWindowDuration(const Scope& scope, const TermPtr& window, BoundSelect& select) {
  const TermPtr& of_row = scope.columns[scope.Scanned()->begin + kDurationSlot];
  ASSIGN_OR_RETURN(const TermPtr of_window,
                   select.vocabulary->Apply({"-", {FieldTerm(window, 2), FieldTerm(window, 1)}}));
  const auto replace = [&](const TermPtr& term) -> TermPtr {
    if (term == of_row) return of_window;
    return term->kind == Kind::kAggregate ? term : nullptr;
  };
  for (Clause* clause : select.AfterGrouping()) clause->term = Rewrite(clause->term, replace);
  for (TermPtr& key : select.group_by) key = Rewrite(key, replace);
  return absl::OkStatus();
}

absl::StatusOr<Plan> PlanWindows(Plan rows, const Scope& scope, const Term& window,
                                 BoundSelect& select) {
  const Terms selected = SelectedValues(select);
  Terms keys = {RowWindow(scope.Scanned()->begin)};
  for (const TermPtr& term : selected) {
    if (!IsMedia(term->type)) Intern(keys, term);
  }
  const std::size_t split_keys = keys.size();

  // A similarity differs from row to row, so windows split by it would be single neighbours.
  const bool seeks_nearest = !select.order_by.empty() && IsSimilarity(*select.order_by[0].term) &&
                             CanGiveMoments(window, select);
  if (seeks_nearest || !std::ranges::all_of(select.order_by, [&](const Clause& key) {
        return OrdersWindows(key.term, keys, scope);
      })) {
    RETURN_IF_ERROR(AskForMoments(scope, window, select));
    return rows;
  }
  // Of images, and of columns that need no selecting, the first row's value stands for the window.
  for (const TermPtr& term : selected) Intern(keys, term);
  for (const Clause& key : select.order_by) {
    if (key.term->kind == Kind::kInput) Intern(keys, key.term);
  }
  for (const Clause* clause : select.AfterGrouping()) {
    for (const TermPtr& column : LooseColumns(clause->term, keys)) {
      if (scope.IsPerVideo(column->slot)) Intern(keys, column);
    }
  }

  const Value gap = window.args[0]->value();
  step::MergeWindows merge{split_keys,
                           keys.size(),
                           {},
                           gap.is_null() ? 0 : gap.As<double>(),
                           window.args[1]->value().As<double>()};
  ASSIGN_OR_RETURN(Plan inputs, PlanInputs(std::move(rows), keys, select, merge.aggregates));

  return ThenGroup(std::move(inputs), merge);
}

}  // namespace

absl::StatusOr<Plan> PlanGrouping(Plan rows, const Scope& scope, BoundSelect& select) {
  Terms windows;
  const auto collect_window = [&](const TermPtr& term) {
    if (term->kind == Kind::kTimeWindow) Intern(windows, term);
  };
  bool grouped = !select.group_by.empty() || select.having.term;
  for (const TermPtr& key : select.group_by) Walk(key, collect_window);
  for (const Clause* clause : select.AfterGrouping()) {
    Walk(clause->term, collect_window);
    grouped |= clause->term->has_aggregate;
  }
  if (!grouped) return rows;

  // Beside time_window(gap => 1), a plain time_window is its name.
  const auto is_plain = [](const TermPtr& window) {
    return window->args[0]->constant.IsNull(0) && window->args[1]->value().As<double>() == 0;
  };
  if (windows.size() > 1) std::erase_if(windows, is_plain);
  if (windows.size() > 1)
    return QueryError("a SELECT can have only one gap and one min_duration for time_window");
  if (!windows.empty()) {
    RETURN_IF_ERROR(UseWindowDuration(scope, windows[0], select));
    return PlanWindows(std::move(rows), scope, *windows[0], select);
  }

  step::Aggregate aggregate{select.group_by.size()};
  ASSIGN_OR_RETURN(Plan inputs,
                   PlanInputs(std::move(rows), select.group_by, select, aggregate.aggregates));
  return ThenGroup(std::move(inputs), aggregate);
}

}  // namespace viva
