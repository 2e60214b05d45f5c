#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/column_builder.h"
#include "core/interrupt.h"
#include "core/status.h"
#include "exec/operator.h"
#include "exec/ordering.h"

namespace viva {
namespace {

using Computes = OverClause::Function;
using Keys = std::vector<step::Sort::Key>;

struct Span {
  std::size_t begin = 0;
  std::size_t end = 0;

  friend bool operator==(const Span&, const Span&) = default;
};

// Computes one term with OVER, going through its rows in their order.
class OverColumn {
 public:
  OverColumn(const Term& term, const Batch& input)
      : term_(term), over_(term.over), values_(term.type) {
    Batch own{input.size};
    for (const TermPtr& arg : term.args) own.columns.push_back(input.columns[arg->slot]);
    const std::size_t first_order_key = term.args.size() - over_.order.size();
    for (std::size_t slot = over_.arguments; slot < term.args.size(); ++slot) {
      keys_.push_back(
          {slot, slot < first_order_key ? SortDirection() : over_.order[slot - first_order_key]});
    }
    order_ = SortedRows(own, keys_, own.size);
    rows_ = own.Take(order_);
    if (term.accumulator) accumulator_ = term.accumulator();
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

  // Where a frame begins, or ends, at `offset` from the row.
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
    return partition_.begin +
           (std::ranges::partition_point(
                rows,
                [&](std::size_t i) { return is_end ? along(i) <= bound : along(i) < bound; }) -
            rows.begin());
  }

  // A frame that only grows is added to. One that slides is gone through anew.
  absl::StatusOr<Value> Aggregate(Span frame) {
    if (frame == added_ && aggregated_.ok()) return aggregated_;
    if (frame.begin != added_.begin || frame.end < added_.end) {
      accumulator_ = term_.accumulator();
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

  const Term& term_;
  const OverClause& over_;
  Keys keys_;  // The partition's, and then the order's.
  Rows order_;
  Batch rows_;  // The term's arguments, in that order.
  ColumnBuilder values_;

  Span partition_;
  Column whole_;  // The partition's values, if they come all at once.
  Span peers_;
  std::int64_t peer_groups_ = 0;
  std::unique_ptr<Accumulator> accumulator_;
  Span added_;
  absl::StatusOr<Value> aggregated_;
};

class Over final : public Operator {
 public:
  Over(const step::Over& step, OperatorPtr input, QueryContext& context)
      : step_(step), input_(std::move(input)), context_(context) {}

  NextBatch Next() override {
    if (!input_) return std::nullopt;
    std::vector<Batch> held;
    while (true) {
      ASSIGN_OR_RETURN(std::optional<Batch> batch, input_->Next());
      if (!batch) break;
      if (batch->size > 0) held.push_back(*std::move(batch));
    }
    input_.reset();
    if (held.empty()) return std::nullopt;
    Batch all = Batch::Concatenate(std::exchange(held, {}));
    for (const TermPtr& term : step_.terms) {
      ASSIGN_OR_RETURN(all.columns.emplace_back(), OverColumn(*term, all).Compute(context_));
    }
    return all;
  }

 private:
  const step::Over& step_;
  OperatorPtr input_;
  QueryContext& context_;
};

}  // namespace

OperatorPtr MakeOver(const step::Over& over, OperatorPtr input, QueryContext& context) {
  return std::make_unique<Over>(over, std::move(input), context);
}

}  // namespace viva
