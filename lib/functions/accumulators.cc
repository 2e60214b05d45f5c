#include "functions/accumulators.h"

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

// Passes on the rows where the last argument is true, without it.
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

// Passes on only the first row of each group with the same arguments.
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
                  const std::function<absl::StatusOr<Term>(const CallSite&)>& make) {
  return [=](CallSite site) -> absl::StatusOr<TermPtr> {
    const bool distinct = std::exchange(site.distinct, false);
    const TermPtr filter = std::exchange(site.filter, nullptr);
    RETURN_IF_ERROR(CheckArguments(site, least, most));
    ASSIGN_OR_RETURN(Term term, make(site));
    term.kind = Term::Kind::kAggregate;
    term.name = absl::StrCat(site.name, distinct ? "_distinct" : "", filter ? "_where" : "");
    if (distinct)
      term.accumulator = [inner = term.accumulator] {
        return std::make_unique<DistinctRows>(inner());
      };
    if (filter) {
      // A row that is filtered out runs no function and cannot fail.
      for (TermPtr& arg : term.args) {
        ASSIGN_OR_RETURN(arg, Apply("CASE", {filter, arg, ConstantTerm(arg->type, {})}));
      }
      term.args.push_back(filter);
      term.accumulator = [inner = term.accumulator] {
        return std::make_unique<FilteredRows>(inner());
      };
    }
    if (std::ranges::any_of(term.args, &Term::has_over_or_unnest) ||
        (!site.has_over && std::ranges::any_of(term.args, &Term::has_aggregate))) {
      return QueryError(
          "aggregates, time_window, OVER and unnest cannot stand inside an aggregate; use a "
          "subquery");
    }
    return MakeTerm(std::move(term));
  };
}

}  // namespace viva
