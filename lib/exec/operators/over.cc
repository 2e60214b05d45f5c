#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/column_builder.h"
#include "core/interrupt.h"
#include "core/status.h"
#include "exec/operator.h"
#include "exec/operators/ordering.h"

namespace viva {
namespace {

using Computes = OverClause::Function;

struct Span {
  std::size_t begin = 0;
  std::size_t end = 0;

  friend bool operator==(const Span&, const Span&) = default;
};

// Computes one window function, going through the rows in its order.
class OverColumn {
 public:
  OverColumn(const BoundExpr& expr, const Batch& input)
      : expr_(expr), over_(expr.over), values_(expr.type) {
    Batch own{input.size};
    for (const ExprPtr& arg : expr.args) own.columns.push_back(input.columns[arg->slot]);
    const std::size_t first_order_key = expr.args.size() - over_.order.size();
    for (std::size_t slot = over_.arguments; slot < expr.args.size(); ++slot) {
      keys_.push_back(
          {slot, slot < first_order_key ? SortDirection() : over_.order[slot - first_order_key]});
    }
    order_ = SortedRows(own, keys_, own.size);
    rows_ = own.Take(order_);
    if (expr.accumulator) accumulator_ = expr.accumulator();
  }

  absl::StatusOr<Column> Compute(QueryContext& context) && {
    constexpr std::size_t kRowsBetweenPolls = 64;
    for (std::size_t row = 0; row < rows_.size; ++row) {
      if (row % kRowsBetweenPolls == 0) RETURN_IF_ERROR(context.Poll());
      if (row == partition_.end) {
        partition_ = Ties(row, keys_.size() - over_.order.size());
        peer_groups_ = 0;
        if (over_.whole) RETURN_IF_ERROR(ComputeWhole(context));
      }
      if (row == peers_.end) {
        peers_ = Ties(row, keys_.size());
        ++peer_groups_;
      }
      ASSIGN_OR_RETURN(const Value value, ValueAt(row));
      values_.Append(value);
    }
    return std::move(values_).Finish().Spread(order_, rows_.size);
  }

 private:
  absl::Status ComputeWhole(QueryContext& context) {
    Batch own{rows_.size, {rows_.columns.data(), rows_.columns.data() + over_.arguments}};
    own = own.Slice(partition_.begin, partition_.end);
    ASSIGN_OR_RETURN(whole_, over_.whole(own.columns, [&] { return context.Poll(); }));
    return absl::OkStatus();
  }

  // The rows from `row` on that tie with it in the first `keys` keys.
  Span Ties(std::size_t row, std::size_t keys) const {
    std::size_t end = row + 1;
    InterruptCounter check_interrupt;
    for (; end < rows_.size && CompareRows(rows_, std::span(keys_).first(keys), row, end) == 0;
         ++end)
      check_interrupt();
    return {row, end};
  }

  absl::StatusOr<Value> ValueAt(std::size_t row) {
    switch (over_.function) {
      case Computes::kRowNumber: return Value(row - partition_.begin + 1);
      case Computes::kRank: return Value(peers_.begin - partition_.begin + 1);
      case Computes::kDenseRank: return Value(peer_groups_);
      case Computes::kLag: return Neighbour(row, -1);
      case Computes::kLead: return Neighbour(row, 1);
      case Computes::kWhole: return whole_.Get(row - partition_.begin);
      case Computes::kAggregate: break;
    }
    const std::size_t begin = over_.from ? Edge(row, *over_.from, false) : partition_.begin;
    const std::size_t end = over_.to ? Edge(row, *over_.to, true) : partition_.end;
    return Aggregate({begin, std::max(begin, end)});
  }

  Value Neighbour(std::size_t row, double direction) const {
    const Column& distances = rows_.columns[1];
    if (distances.IsNull(row)) return {};
    const double other =
        static_cast<double>(row) + direction * static_cast<double>(distances.data().ints[row]);
    const bool inside = other >= static_cast<double>(partition_.begin) &&
                        other < static_cast<double>(partition_.end);
    return inside ? rows_.columns[0].Get(static_cast<std::size_t>(other))
                  : rows_.columns[2].Get(row);
  }

  // Where the row's window frame begins, or ends, given the `offset` of that bound.
  std::size_t Edge(std::size_t row, double offset, bool is_end) const {
    if (over_.rows) {
      return static_cast<std::size_t>(std::clamp(static_cast<double>(row + is_end) + offset,
                                                 static_cast<double>(partition_.begin),
                                                 static_cast<double>(partition_.end)));
    }
    if (offset == 0) return is_end ? peers_.end : peers_.begin;
    // Along the order, NULL and NaN lie infinitely far from every number.
    const auto along = [&, direction = over_.order[0]](std::size_t i) {
      const Column& key = rows_.columns.back();
      if (key.IsNull(i)) return direction.nulls_first ? -HUGE_VAL : HUGE_VAL;
      const double number = key.data().doubles.empty() ? static_cast<double>(key.data().ints[i])
                                                       : key.data().doubles[i];
      return (direction.descending ? -1 : 1) * (std::isnan(number) ? HUGE_VAL : number);
    };
    if (std::isinf(along(row))) return is_end ? peers_.end : peers_.begin;
    const bool in_micros = rows_.columns.back().type() == Type::Timestamp();
    const double bound = along(row) + (in_micros ? std::round(offset * 1e6) : offset);
    const auto rows = std::views::iota(partition_.begin, partition_.end);
    const auto is_before = [&](std::size_t i) {
      return is_end ? along(i) <= bound : along(i) < bound;
    };
    return partition_.begin + (std::ranges::partition_point(rows, is_before) - rows.begin());
  }

  // A window frame that only grows is added to. One that slides is aggregated again.
  absl::StatusOr<Value> Aggregate(Span frame) {
    if (frame == added_ && aggregated_.ok()) return aggregated_;
    if (frame.begin != added_.begin || frame.end < added_.end) {
      accumulator_ = expr_.accumulator();
      added_ = {frame.begin, frame.begin};
    }
    while (added_.end < frame.end) {
      CheckInterrupt();
      const std::size_t end = std::min(frame.end, added_.end + kBatchRows);
      std::vector<Column> args;
      for (const Column& arg : std::span(rows_.columns).first(over_.arguments))
        args.push_back(arg.Slice(added_.end, end));
      accumulator_->Add(args, Rows(end - added_.end), 1);
      added_.end = end;
    }
    return aggregated_ = accumulator_->Peek();
  }

  const BoundExpr& expr_;
  const OverClause& over_;
  std::vector<node::Sort::Key> keys_;  // The partition's, and then the order's.
  Rows order_;
  Batch rows_;  // The function's arguments, in that order.
  ColumnBuilder values_;

  Span partition_;
  Column whole_;  // The partition's values, if they come all at once.
  Span peers_;
  std::int64_t peer_groups_ = 0;
  std::unique_ptr<Accumulator> accumulator_;
  Span added_;
  absl::StatusOr<Value> aggregated_;
};

}  // namespace

OperatorPtr MakeOver(const node::Over& over, OperatorPtr input, QueryContext& context) {
  return MakeOperator([&over, &context, input = std::move(input)]() mutable -> NextBatch {
    if (!input) return std::nullopt;
    std::vector<Batch> held;
    RETURN_IF_ERROR(Consume(input, [&](Batch batch) { held.push_back(std::move(batch)); }));
    if (held.empty()) return std::nullopt;
    Batch all = Batch::Concatenate(std::exchange(held, {}));
    for (const ExprPtr& expr : over.exprs) {
      ASSIGN_OR_RETURN(all.columns.emplace_back(), OverColumn(*expr, all).Compute(context));
    }
    return all;
  });
}

}  // namespace viva
