#include "functions/aggregate/accumulators.h"

#include <string>

#include "absl/container/flat_hash_set.h"
#include "functions/builtins.h"
#include "functions/coercion.h"

namespace viva {
namespace {

void AddSome(Accumulator& accumulator, std::span<const Column> args, const Rows& rows,
             const Rows& groups, std::size_t group_count) {
  std::vector<Column> fewer;
  for (const Column& arg : args) fewer.push_back(arg.Take(rows));
  Rows their_groups;
  for (const std::uint32_t row : rows) their_groups.push_back(groups[row]);
  accumulator.Add(fewer, their_groups, group_count);
}

// FILTER: passes on the rows where the last argument is true, without that argument.
class FilteredRows final : public Accumulator {
 public:
  explicit FilteredRows(std::unique_ptr<Accumulator> inner) : inner_(std::move(inner)) {}

  void Add(std::span<const Column> args, const Rows& groups, std::size_t group_count) override {
    Rows rows = RowRange(0, groups.size());
    std::erase_if(rows, [&](std::uint32_t row) { return !args.back().IsTrue(row); });
    AddSome(*inner_, args.first(args.size() - 1), rows, groups, group_count);
  }
  absl::StatusOr<Column> Emit(std::size_t count) override { return inner_->Emit(count); }
  absl::StatusOr<Value> Peek() const override { return inner_->Peek(); }

 private:
  std::unique_ptr<Accumulator> inner_;
};

// DISTINCT: within each group, passes on only the first row that has the same arguments.
class DistinctRows final : public Accumulator {
 public:
  explicit DistinctRows(std::unique_ptr<Accumulator> inner) : inner_(std::move(inner)) {}

  void Add(std::span<const Column> args, const Rows& groups, std::size_t group_count) override {
    seen_.resize(group_count);
    Rows fresh;
    std::string key;
    for (std::uint32_t row = 0; row < groups.size(); ++row) {
      key.clear();
      for (const Column& arg : args) AppendKey(arg, row, key);
      if (seen_[groups[row]].insert(key).second) fresh.push_back(row);
    }
    AddSome(*inner_, args, fresh, groups, group_count);
  }

  absl::StatusOr<Column> Emit(std::size_t count) override {
    seen_.erase(seen_.begin(),
                seen_.begin() + static_cast<std::ptrdiff_t>(std::min(count, seen_.size())));
    return inner_->Emit(count);
  }

  absl::StatusOr<Value> Peek() const override { return inner_->Peek(); }

 private:
  std::unique_ptr<Accumulator> inner_;
  std::vector<absl::flat_hash_set<std::string>> seen_;
};

}  // namespace

Binding Aggregate(std::size_t least, std::size_t most,
                  const std::function<absl::StatusOr<BoundExpr>(const CallSite&)>& make,
                  const FunctionTraits& traits) {
  return [=](CallSite site) -> absl::StatusOr<ExprPtr> {
    const bool distinct = std::exchange(site.distinct, false);
    const ExprPtr filter = std::exchange(site.filter, nullptr);
    RETURN_IF_ERROR(CheckArguments(site, least, most));
    ASSIGN_OR_RETURN(BoundExpr expr, make(site));
    expr.kind = BoundExpr::Kind::kAggregate;
    expr.name = absl::StrCat(site.name, distinct ? "_distinct" : "", filter ? "_where" : "");
    expr.traits = traits;
    expr.traits.is_distinct = distinct;
    expr.traits.is_filtered = filter != nullptr;
    if (distinct)
      expr.accumulator = [inner = expr.accumulator] {
        return std::make_unique<DistinctRows>(inner());
      };
    if (filter) {
      // A row that is filtered out runs no function and cannot fail.
      for (ExprPtr& arg : expr.args) {
        ASSIGN_OR_RETURN(arg, Apply("CASE", {filter, arg, ConstantExpr(arg->type, {})}));
      }
      expr.args.push_back(filter);
      expr.accumulator = [inner = expr.accumulator] {
        return std::make_unique<FilteredRows>(inner());
      };
    }
    if (std::ranges::any_of(expr.args, &BoundExpr::has_over_or_unnest) ||
        (!site.has_over && std::ranges::any_of(expr.args, &BoundExpr::has_aggregate))) {
      return QueryError(
          "aggregates, time_window, OVER and unnest cannot stand inside an aggregate; use a "
          "subquery");
    }
    return MakeBoundExpr(std::move(expr));
  };
}

}  // namespace viva
