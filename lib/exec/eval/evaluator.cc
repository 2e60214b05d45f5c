#include "exec/eval/evaluator.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/column_builder.h"
#include "core/interrupt.h"
#include "core/status.h"
#include "exec/eval/adaptive_filter.h"
#include "exec/operators/join_table.h"

namespace viva {
namespace {

using Kind = BoundExpr::Kind;

// A pending fault outranks an error, so that a row is decoded if any part of it may want pixels.
void AddFault(const absl::Status& fault, std::size_t place, Faults& faults) {
  if (!faults.Has(place) || IsPending(fault)) faults.Set(place, fault);
}

// Adds the faults of `size` rows. `places` maps them to rows of `faults`; null keeps their numbers.
void AddFaults(const Faults& more, std::size_t size, const Rows* places, Faults& faults) {
  for (std::size_t i = 0; !more.empty() && i < size; ++i) {
    if (more.Has(i)) AddFault(more[i], places ? (*places)[i] : i, faults);
  }
}

// Nested lambdas multiply the elements at each level. Past the first limit the rows are taken a
// part at a time. The query fails if it needs more than the second, beyond those in its input.
constexpr std::size_t kLambdaElementsAtOnce = std::size_t{1} << 18;
constexpr std::size_t kMostLambdaElements = std::size_t{1} << 25;

absl::Status TooManyElements() {
  return QueryError("a lambda goes over, or makes, more than 2^25 list elements at a time");
}

// Counts the elements that a lambda goes over, and for each a copy of the other lists it reads.
std::size_t ElementsRead(const Column& lists, std::span<const Column> captured) {
  std::size_t count = lists.data().offsets.back();
  for (const Column& column : captured) {
    if (ElementsIn(column, 0, column.size()) == 0) continue;
    for (std::size_t row = 0; row < lists.size(); ++row) {
      count += (lists.data().offsets[row + 1] - lists.data().offsets[row]) *
               ElementsIn(column, row, row + 1);
    }
  }
  return count;
}

}  // namespace

std::pair<std::size_t, std::size_t> CountTruths(const Outcome& outcome, std::size_t size) {
  std::pair<std::size_t, std::size_t> counts;
  const Column values = outcome.values.Broadcast(size);
  for (std::size_t row = 0; row < size; ++row) {
    if (outcome.faults.Has(row)) continue;
    ++counts.first;
    counts.second += values.IsTrue(row);
  }
  return counts;
}

Outcome Evaluator::Evaluate(const BoundExpr& expr, const Rows& rows, Effort effort) const {
  switch (expr.kind) {
    case Kind::kInput: {
      const Column& column = input_.columns[expr.slot];
      return {rows.size() == input_.size ? column : column.Take(rows)};
    }
    case Kind::kScalar: {
      if (expr.traits.is_first_not_null) return Coalesce(expr, rows, effort);
      Outcome out;
      const std::vector<Column> args = Arguments(expr, rows, effort, out.faults);
      CheckInterrupt();
      Faults own;
      out.values = expr.kernel(args, rows.size(), own);
      AddFaults(own, rows.size(), nullptr, out.faults);
      return out;
    }
    case Kind::kAnd:
    case Kind::kOr: return Junction(expr, rows, effort, false);
    case Kind::kCase: return Case(expr, rows, effort);
    case Kind::kSubstitution: return ApplySubstitution(expr, rows, effort);
    case Kind::kCall: return Call(expr, rows, effort);
    case Kind::kEach:
    case Kind::kExists:
    case Kind::kFetch: return OverArguments(expr, rows, effort);
    default: return {expr.constant};  // The other kinds have plan nodes of their own.
  }
}

Outcome Evaluator::Filter(const BoundExpr& condition, const Rows& rows, Effort effort) const {
  if (condition.kind == Kind::kAnd) return Junction(condition, rows, effort, true);
  Outcome out = Evaluate(condition, rows, effort);
  out.values = out.values.Broadcast(rows.size());
  if (adaptive_filter_ && condition.has_call && effort != Effort::kCacheOnly) {
    const auto [answered, truths] = CountTruths(out, rows.size());
    adaptive_filter_->NoteTruths(condition, answered, truths);
  }
  return out;
}

std::vector<Column> Evaluator::Arguments(const BoundExpr& expr, const Rows& rows, Effort effort,
                                         Faults& faults) const {
  std::vector<Column> args;
  for (const ExprPtr& arg : expr.args) {
    Outcome outcome = Evaluate(*arg, rows, effort);
    AddFaults(outcome.faults, rows.size(), nullptr, faults);
    args.push_back(std::move(outcome.values));
  }
  return args;
}

// Goes through the operands at each level of effort in turn, so that nothing is computed for a row
// that the cache, or a function without pixels, can decide.
Outcome Evaluator::Junction(const BoundExpr& expr, const Rows& rows, Effort effort,
                            bool null_decides) const {
  const bool decisive = expr.kind == Kind::kOr;
  std::vector<std::uint8_t> undecided(rows.size());
  std::vector<std::uint8_t> valid(rows.size(), 1);
  Faults faults;
  Rows open = RowRange(0, rows.size());  // Places in `rows`.
  // Only the rows that an operand had to compute tell how selective it is: of those that it had
  // cached, the ones that it decided are gone.
  absl::flat_hash_set<std::pair<const BoundExpr*, std::uint32_t>> awaited;
  for (const Effort level : {Effort::kCacheOnly, Effort::kNoPixels, Effort::kAll}) {
    std::vector<const BoundExpr*> order;
    std::ranges::transform(expr.args, std::back_inserter(order), &ExprPtr::get);
    if (adaptive_filter_ && expr.has_call) order = adaptive_filter_->Order(expr);
    for (const BoundExpr* operand : order) {
      if (open.empty()) break;
      const Outcome outcome =
          Evaluate(*operand, open.size() == rows.size() ? rows : Pick(rows, open), level);
      const Column values = outcome.values.Broadcast(open.size());
      std::vector<std::uint8_t> stays = values.data().bools;
      if (decisive) std::ranges::transform(stays, stays.begin(), std::logical_not());

      for (std::size_t i = 0; (values.has_nulls() || !outcome.faults.empty()) && i < open.size();
           ++i) {
        if (outcome.faults.Has(i)) {
          AddFault(outcome.faults[i], open[i], faults);
          if (level != effort) awaited.emplace(operand, open[i]);
          stays[i] = true;
        } else if (values.IsNull(i)) {
          if (!null_decides) valid[open[i]] = false;
          stays[i] = !null_decides;
        }
      }
      if (adaptive_filter_ && level != Effort::kCacheOnly) {
        std::size_t answered = 0;
        std::size_t truths = 0;
        for (std::size_t i = 0; i < open.size(); ++i) {
          if (outcome.faults.Has(i) || awaited.erase({operand, open[i]}) == 0) continue;
          ++answered;
          truths += values.IsTrue(i);
        }
        adaptive_filter_->NoteTruths(*operand, answered, truths);
      }
      open = open.size() == rows.size() ? RowsWhere(stays) : Pick(open, RowsWhere(stays));
    }
    // No operand has decided these rows. Those that are pending get another try.
    for (const std::uint32_t place : open) undecided[place] = true;
    if (level == effort || faults.empty()) break;
    std::erase_if(
        open, [&](std::uint32_t place) { return !faults.Has(place) || !IsPending(faults[place]); });
    for (const std::uint32_t place : open) {
      undecided[place] = false;
      faults.Clear(place);
    }
  }
  for (std::size_t place = 0; !faults.empty() && place < rows.size(); ++place) {
    if (!undecided[place]) faults.Clear(place);
  }
  std::transform(valid.begin(), valid.end(), undecided.begin(), valid.begin(),
                 [](std::uint8_t known, std::uint8_t left) { return known | (left ^ 1); });
  std::vector<std::uint8_t> truths = std::move(undecided);
  if (decisive) std::ranges::transform(truths, truths.begin(), std::logical_not());
  if (std::ranges::count(valid, 0) == 0) valid.clear();
  return {Column({.type = Type::Boolean(),
                  .size = rows.size(),
                  .valid = std::move(valid),
                  .bools = std::move(truths)}),
          std::move(faults)};
}

// Each branch sees only the rows that reach it.
Outcome Evaluator::Case(const BoundExpr& expr, const Rows& rows, Effort effort) const {
  Outcome out;
  ColumnBuilder values(expr.type);
  Rows places;  // In `rows`, of each value.
  Rows open = RowRange(0, rows.size());
  for (std::span branch(expr.args); !open.empty(); branch = branch.subspan(2)) {
    const bool is_last = branch.size() == 1;
    Rows taken = std::exchange(open, {});
    if (!is_last) {
      const Rows asked = std::exchange(taken, {});
      const Outcome test = Filter(*branch[0], Pick(rows, asked), effort);
      AddFaults(test.faults, asked.size(), &asked, out.faults);
      for (std::size_t i = 0; i < asked.size(); ++i) {
        if (!test.faults.Has(i)) (test.values.IsTrue(i) ? taken : open).push_back(asked[i]);
      }
    }
    const Outcome chosen = Evaluate(*branch[is_last ? 0 : 1], Pick(rows, taken), effort);
    AddFaults(chosen.faults, taken.size(), &taken, out.faults);
    values.Append(chosen.values.Broadcast(taken.size()));
    places.insert(places.end(), taken.begin(), taken.end());
    if (is_last) break;
  }
  out.values = std::move(values).Finish().Spread(places, rows.size());
  return out;
}

// Each argument sees only the rows where those before it are NULL.
Outcome Evaluator::Coalesce(const BoundExpr& expr, const Rows& rows, Effort effort) const {
  Outcome out;
  ColumnBuilder values(expr.type);
  Rows places;  // In `rows`, of each value.
  Rows open = RowRange(0, rows.size());
  for (const ExprPtr& arg : expr.args) {
    if (open.empty()) break;
    const Rows asked = std::exchange(open, {});
    const Outcome outcome = Evaluate(*arg, Pick(rows, asked), effort);
    AddFaults(outcome.faults, asked.size(), &asked, out.faults);
    const Column column = outcome.values.Broadcast(asked.size());
    Rows found;
    for (std::uint32_t i = 0; i < asked.size(); ++i) {
      if (outcome.faults.Has(i)) continue;
      column.IsNull(i) ? open.push_back(asked[i]) : found.push_back(i);
    }
    values.Append(column.Take(found));
    std::ranges::copy(Pick(asked, found), std::back_inserter(places));
  }
  out.values = std::move(values).Finish().Spread(places, rows.size());
  return out;
}

Outcome Evaluator::Call(const BoundExpr& expr, const Rows& rows, Effort effort) const {
  Outcome out;
  std::vector<Column> args = Arguments(expr, rows, effort, out.faults);
  // A constant NULL stands for an argument that was left out. Any other makes the result NULL.
  std::vector<const Column*> nullable;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!expr.args[i]->is_constant() && args[i].has_nulls()) nullable.push_back(&args[i]);
  }
  if (nullable.empty() && out.faults.empty()) return caller_(expr, args, rows, effort);

  Rows callable;
  for (std::uint32_t i = 0; i < rows.size(); ++i) {
    if (!out.faults.Has(i) &&
        std::ranges::none_of(nullable, [i](auto* arg) { return arg->IsNull(i); }))
      callable.push_back(i);
  }
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!expr.args[i]->is_constant()) args[i] = args[i].Take(callable);
  }
  const Outcome called = caller_(expr, args, Pick(rows, callable), effort);
  AddFaults(called.faults, callable.size(), &callable, out.faults);
  out.values = called.values.Spread(callable, rows.size());
  return out;
}

Outcome Evaluator::OverArguments(const BoundExpr& expr, const Rows& rows, Effort effort) const {
  Faults faults;
  Batch args{rows.size(), Arguments(expr, rows, effort, faults)};
  for (Column& column : args.columns) column = column.Broadcast(rows.size());
  const Outcome own =
      expr.is_join_probe() ? ProbeJoin(expr, std::move(args)) : MapElements(expr, args);
  AddFaults(own.faults, rows.size(), nullptr, faults);
  return {own.values, std::move(faults)};
}

Outcome Evaluator::ProbeJoin(const BoundExpr& expr, Batch args) const {
  JoinTable::Search search(*tables_.by_probe[expr.slot], std::move(args), tables_);
  return expr.kind == Kind::kExists ? search.Exists() : search.Fetch();
}

Outcome Evaluator::MapElements(const BoundExpr& expr, const Batch& args) const {
  Outcome out;
  const Column& lists = args.columns[0];
  const std::span captured = std::span(args.columns).subspan(1);
  const std::size_t count = ElementsRead(lists, captured);
  const std::size_t most = kMostLambdaElements + ElementsIn(lists, 0, args.size);
  if (args.size == 1 && count > most) throw Interrupted(TooManyElements());
  if (args.size > 1 && count > kLambdaElementsAtOnce) {
    ColumnBuilder values(expr.type);
    std::size_t made = 0;
    for (const Rows& half : {RowRange(0, args.size / 2), RowRange(args.size / 2, args.size)}) {
      const Outcome part = MapElements(expr, args.Take(half));
      made += ElementsIn(part.values, 0, half.size());
      if (made > most) throw Interrupted(TooManyElements());
      AddFaults(part.faults, half.size(), &half, out.faults);
      values.Append(part.values);
    }
    out.values = std::move(values).Finish();
    return out;
  }
  const std::vector<std::uint32_t>& offsets = lists.data().offsets;
  Rows parents = captured.empty() ? Rows() : ParentsOf(lists);
  Batch elements{offsets.back(), {lists.child(0)}};
  for (const Column& column : captured) elements.columns.push_back(column.Take(parents));

  const Outcome each =
      Evaluator(elements, tables_).Evaluate(*expr.body, RowRange(0, elements.size));
  if (!each.faults.empty()) parents = ParentsOf(lists);
  AddFaults(each.faults, elements.size, &parents, out.faults);
  out.values = Column({.type = expr.type,
                       .size = args.size,
                       .valid = lists.data().valid,
                       .offsets = offsets,
                       .children = {each.values.Broadcast(elements.size)}});
  return out;
}

}  // namespace viva
