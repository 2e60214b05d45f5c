#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/column_builder.h"
#include "core/interrupt.h"
#include "core/registry.h"
#include "core/status.h"

namespace viva {

// An Accumulator made of one State for each group. A State has
//
//   void Add(std::span<const Column> args, std::size_t row);  // Where no argument is NULL.
//   absl::StatusOr<Value> Finish() const;
//
// A State whose `kTakesNulls` is true gets every row. A State may point into the current batch if
// it has `void Detach()`, which is called at the end of each batch that had rows for it.
template <typename State>
class Grouped final : public Accumulator {
 public:
  Grouped(Type type, State empty) : type_(std::move(type)), empty_(std::move(empty)) {}

  void Add(std::span<const Column> args, const Rows& groups, std::size_t group_count) override {
    states_.resize(group_count, empty_);
    constexpr bool kTakesNulls = requires { requires State::kTakesNulls; };
    const bool has_nulls = !kTakesNulls && std::ranges::any_of(args, &Column::has_nulls);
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
    InterruptCounter check_interrupt;
    for (const State& state : std::span(states_).first(count)) {
      check_interrupt();
      ASSIGN_OR_RETURN(const Value value, state.Finish());
      out.Append(value);
    }
    states_.erase(states_.begin(), states_.begin() + static_cast<std::ptrdiff_t>(count));
    return std::move(out).Finish();
  }

  absl::StatusOr<Value> Peek() const override {
    return (states_.empty() ? empty_ : states_[0]).Finish();
  }

 private:
  Type type_;
  State empty_;
  std::vector<State> states_;
};

// Describes an aggregate by its type, its arguments, and the state that each group starts with.
template <typename State>
BoundExpr AggregateOf(const Type& type, const ExprList& args, const State& empty) {
  return {.type = type, .args = args, .accumulator = [=] {
            return std::make_unique<Grouped<State>>(type, empty);
          }};
}

// Binds an aggregate: checks the arguments, calls `make`, and applies DISTINCT and FILTER.
Binding Aggregate(std::size_t least, std::size_t most,
                  const std::function<absl::StatusOr<BoundExpr>(const CallSite&)>& make,
                  const FunctionTraits& traits = {});

}  // namespace viva
