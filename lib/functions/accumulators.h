#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/column_builder.h"
#include "core/status.h"
#include "core/term.h"

namespace viva {

// An Accumulator made of one State for each group. A State has
//
//   void Add(std::span<const Column> args, std::size_t row);  // Where no argument is NULL.
//   absl::StatusOr<Value> Finish() const;
//
// and may have `void Detach()`, which is called after a batch that it took part in, so that it can
// point into the batch until then.
template <typename State>
class Grouped final : public Accumulator {
 public:
  Grouped(Type type, State empty) : type_(std::move(type)), empty_(std::move(empty)) {}

  void Add(std::span<const Column> args, const Rows& groups, std::size_t group_count) override {
    states_.resize(group_count, empty_);
    const bool has_nulls = std::ranges::any_of(args, &Column::has_nulls);
    for (std::size_t row = 0; row < groups.size(); ++row) {
      if (has_nulls &&
          std::ranges::any_of(args, [row](const Column& arg) { return arg.IsNull(row); }))
        continue;
      states_[groups[row]].Add(args, row);
    }
    if constexpr (requires(State state) { state.Detach(); }) {
      for (const std::uint32_t group : groups) states_[group].Detach();
    }
  }

  absl::StatusOr<Column> Emit(std::size_t count) override {
    states_.resize(std::max(count, states_.size()), empty_);
    ColumnBuilder out(type_);
    for (const State& state : std::span(states_).first(count)) {
      ASSIGN_OR_RETURN(const Value value, state.Finish());
      out.Append(value);
    }
    states_.erase(states_.begin(), states_.begin() + static_cast<std::ptrdiff_t>(count));
    return std::move(out).Finish();
  }

 private:
  Type type_;
  State empty_;
  std::vector<State> states_;
};

template <typename State>
MakeAccumulator Accumulate(const Type& type, const State& empty) {
  return [=] { return std::make_unique<Grouped<State>>(type, empty); };
}

// Passes on only the first row of each group with the same arguments.
MakeAccumulator OfDistinctRows(MakeAccumulator inner);

}  // namespace viva
