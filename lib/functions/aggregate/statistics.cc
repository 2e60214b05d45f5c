// Aggregates that keep more than a running total, and the functions that need OVER.

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "functions/aggregate/accumulators.h"
#include "functions/builtins.h"
#include "functions/coercion.h"

namespace viva {
namespace {

using Args = std::span<const Column>;

struct List {
  static constexpr bool kTakesNulls = true;

  void Add(Args args, std::size_t row) { values.push_back(args[0].Get(row)); }
  absl::StatusOr<Value> Finish() const { return values.empty() ? Value() : values; }

  Value::List values;
};

// The first or the last value. `kNulls` says whether a NULL counts as a value.
template <bool kLast, bool kNulls>
struct FirstOrLast {
  static constexpr bool kTakesNulls = kNulls;

  void Add(Args args, std::size_t row) {
    if (kLast || !picked) picked = args[0].Get(row);
  }
  absl::StatusOr<Value> Finish() const { return picked.value_or(Value()); }

  std::optional<Value> picked;
};

// The commonest value; of several, the first seen.
struct Mode {
  struct Seen {
    Value value;
    std::int64_t count = 0;
  };

  void Add(Args args, std::size_t row) {
    std::string key;
    AppendKey(args[0], row, key);
    const auto [entry, is_new] = place_of.try_emplace(std::move(key), seen.size());
    if (is_new) seen.push_back({args[0].Get(row)});
    ++seen[entry->second].count;
  }
  absl::StatusOr<Value> Finish() const {
    return seen.empty() ? Value() : std::ranges::max(seen, {}, &Seen::count).value;
  }

  absl::flat_hash_map<std::string, std::size_t> place_of;
  std::vector<Seen> seen;
};

// A continuous quantile, which interpolates between the two nearest values.
struct Quantile {
  void Add(Args args, std::size_t row) { values.push_back(args[0].data().doubles[row]); }

  absl::StatusOr<Value> Finish() const {
    if (values.empty()) return Value();
    const auto less = [](double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
    const double rank = fraction * static_cast<double>(values.size() - 1);
    const auto below = values.begin() + static_cast<std::ptrdiff_t>(rank);
    std::nth_element(values.begin(), below, values.end(), less);
    const double beyond = rank - std::floor(rank);
    return beyond == 0
               ? *below
               : *below * (1 - beyond) + *std::min_element(below + 1, values.end(), less) * beyond;
  }

  double fraction = 0.5;
  mutable std::vector<double> values;  // Finish reorders the values.
};

// The variance, or with `root` the standard deviation, by Welford's method.
struct Variance {
  void Add(Args args, std::size_t row) {
    const double x = args[0].data().doubles[row];
    const double before = mean;
    mean += (x - mean) / ++count;
    squares += (x - before) * (x - mean);
  }

  absl::StatusOr<Value> Finish() const {
    if (count <= lost) return Value();
    return root ? std::sqrt(squares / (count - lost)) : squares / (count - lost);
  }

  double lost = 0;  // Degrees of freedom lost: 1 for a sample, and 0 for a population.
  bool root = false;
  double count = 0;
  double mean = 0;
  double squares = 0;
};

struct StringAgg {
  void Add(Args args, std::size_t row) {
    text = text ? std::move(*text).append(args[1].Text(row)).append(args[0].Text(row))
                : std::string(args[0].Text(row));
  }
  absl::StatusOr<Value> Finish() const { return text ? *text : Value(); }

  std::optional<std::string> text;
};

template <typename State>
Binding OfAnyType() {
  return Aggregate(1, 1, [](const CallSite& site) {
    return AggregateOf(site.args[0]->type, site.args, State());
  });
}

absl::StatusOr<BoundExpr> OfNumbers(const CallSite& site, const auto& empty) {
  const absl::StatusOr<ExprPtr> number = Coerce(site.args[0], Type::Double());
  if (!number.ok()) return WrongTypes(site);
  // Any further argument is a constant. It stays, so that the expression's id depends on it.
  ExprList args = site.args;
  args[0] = *number;
  return AggregateOf(Type::Double(), args, empty);
}

Binding Dispersion(double lost, bool root) {
  return Aggregate(1, 1,
                   [=](const CallSite& site) { return OfNumbers(site, Variance{lost, root}); });
}

absl::StatusOr<BoundExpr> MakeQuantile(const CallSite& site) {
  const double fraction = ConstantOf(site.args[1], "", Type::Double()).value_or(-1.0).As<double>();
  if (!(fraction >= 0 && fraction <= 1)) return QueryError("a quantile is a constant from 0 to 1");
  return OfNumbers(site, Quantile{fraction});
}

absl::StatusOr<BoundExpr> MakeStringAgg(const CallSite& site) {
  const ExprPtr text = ConstantExpr(Type::Text(), ",");
  ASSIGN_OR_RETURN(const ExprPtr values, Apply("CAST LIKE", {site.args[0], text}, site.zone));
  ASSIGN_OR_RETURN(const ExprPtr separator,
                   Coerce(site.args.size() == 2 ? site.args[1] : text, Type::Text()));
  return AggregateOf(Type::Text(), {values, separator}, StringAgg());
}

Binding NeedsOver(OverClause::Function function) {
  return [function](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    const bool navigates =
        function == OverClause::Function::kLag || function == OverClause::Function::kLead;
    RETURN_IF_ERROR(CheckArguments(site, navigates ? 1 : 0, navigates ? 3 : 0));
    if (!site.has_over) return QueryError(site.name, " needs OVER (...)");
    BoundExpr expr{.kind = BoundExpr::Kind::kOver,
                   .type = Type::BigInt(),
                   .name = site.name,
                   .over = {function}};
    if (navigates) {
      const ExprList& given = site.args;
      ExprList values = {given[0], given.size() > 2 ? given[2] : ConstantExpr({}, {})};
      ASSIGN_OR_RETURN(expr.type, Unify(values, site.zone));
      ASSIGN_OR_RETURN(
          const ExprPtr distance,
          Coerce(given.size() > 1 ? given[1] : ConstantExpr(Type::BigInt(), 1), Type::BigInt()));
      expr.args = {values[0], distance, values[1]};
    }
    return MakeBoundExpr(std::move(expr));
  };
}

}  // namespace

void AddStatistics(Registry& registry) {
  registry["list"] = registry["array_agg"] = Aggregate(1, 1, [](const CallSite& site) {
    return AggregateOf(Type::List(site.args[0]->type), site.args, List());
  });
  registry["first"] = OfAnyType<FirstOrLast<false, true>>();
  registry["last"] = OfAnyType<FirstOrLast<true, true>>();
  registry["any_value"] = OfAnyType<FirstOrLast<false, false>>();
  registry["mode"] = OfAnyType<Mode>();
  registry["median"] =
      Aggregate(1, 1, [](const CallSite& site) { return OfNumbers(site, Quantile()); });
  registry["quantile_cont"] = Aggregate(2, 2, MakeQuantile);
  registry["stddev"] = registry["stddev_samp"] = Dispersion(1, true);
  registry["stddev_pop"] = Dispersion(0, true);
  registry["variance"] = registry["var_samp"] = Dispersion(1, false);
  registry["var_pop"] = Dispersion(0, false);
  registry["string_agg"] = Aggregate(1, 2, MakeStringAgg);

  using Computes = OverClause::Function;
  registry["row_number"] = NeedsOver(Computes::kRowNumber);
  registry["rank"] = NeedsOver(Computes::kRank);
  registry["dense_rank"] = NeedsOver(Computes::kDenseRank);
  registry["lag"] = NeedsOver(Computes::kLag);
  registry["lead"] = NeedsOver(Computes::kLead);
}

}  // namespace viva
