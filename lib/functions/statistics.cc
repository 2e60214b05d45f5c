// Aggregates that keep more than a running total, and the functions that need OVER.

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "functions/accumulators.h"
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

// `kNulls` says whether a NULL counts as a value.
template <bool kLast, bool kNulls>
struct Pick {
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

// Between two values, it interpolates.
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
  mutable std::vector<double> values;  // Their order does not matter.
};

// By Welford's method.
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

  double lost = 0;  // Degrees of freedom.
  bool root = false;
  double count = 0;
  double mean = 0;
  double squares = 0;
};

struct Join {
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

absl::StatusOr<Term> OfNumbers(const CallSite& site, const auto& empty) {
  const absl::StatusOr<TermPtr> number = Coerce(site.args[0], Type::Double());
  if (!number.ok()) return WrongTypes(site);
  // Any further argument is a constant, and part of what the aggregate is.
  Terms args = site.args;
  args[0] = *number;
  return AggregateOf(Type::Double(), args, empty);
}

Binding Spread(double lost, bool root) {
  return Aggregate(1, 1,
                   [=](const CallSite& site) { return OfNumbers(site, Variance{lost, root}); });
}

absl::StatusOr<Term> MakeQuantile(const CallSite& site) {
  const absl::StatusOr<TermPtr> given = Coerce(site.args[1], Type::Double());
  const Value fraction = given.ok() && (*given)->is_constant() ? (*given)->value() : Value();
  if (fraction.is_null() || !(fraction.As<double>() >= 0 && fraction.As<double>() <= 1)) {
    return QueryError("a quantile is a constant from 0 to 1");
  }
  return OfNumbers(site, Quantile{fraction.As<double>()});
}

absl::StatusOr<Term> MakeJoin(const CallSite& site) {
  const TermPtr text = ConstantTerm(Type::Text(), ",");
  ASSIGN_OR_RETURN(const TermPtr values, Apply("CAST LIKE", {site.args[0], text}, site.zone));
  ASSIGN_OR_RETURN(const TermPtr separator,
                   Coerce(site.args.size() == 2 ? site.args[1] : text, Type::Text()));
  return AggregateOf(Type::Text(), {values, separator}, Join());
}

Binding NeedsOver(OverClause::Function function) {
  return [function](const CallSite& site) -> absl::StatusOr<TermPtr> {
    const bool navigates =
        function == OverClause::Function::kLag || function == OverClause::Function::kLead;
    RETURN_IF_ERROR(CheckArguments(site, navigates ? 1 : 0, navigates ? 3 : 0));
    if (!site.has_over) return QueryError(site.name, " needs OVER (...)");
    Term term{
        .kind = Term::Kind::kOver, .type = Type::BigInt(), .name = site.name, .over = {function}};
    if (navigates) {
      const Terms& given = site.args;
      Terms values = {given[0], given.size() > 2 ? given[2] : ConstantTerm({}, {})};
      ASSIGN_OR_RETURN(term.type, Unify(values, site.zone));
      ASSIGN_OR_RETURN(
          const TermPtr distance,
          Coerce(given.size() > 1 ? given[1] : ConstantTerm(Type::BigInt(), 1), Type::BigInt()));
      term.args = {values[0], distance, values[1]};
    }
    return MakeTerm(std::move(term));
  };
}

}  // namespace

void AddStatistics(Registry& registry) {
  registry["list"] = registry["array_agg"] = Aggregate(1, 1, [](const CallSite& site) {
    return AggregateOf(Type::List(site.args[0]->type), site.args, List());
  });
  registry["first"] = OfAnyType<Pick<false, true>>();
  registry["last"] = OfAnyType<Pick<true, true>>();
  registry["any_value"] = OfAnyType<Pick<false, false>>();
  registry["mode"] = OfAnyType<Mode>();
  registry["median"] =
      Aggregate(1, 1, [](const CallSite& site) { return OfNumbers(site, Quantile()); });
  registry["quantile_cont"] = Aggregate(2, 2, MakeQuantile);
  registry["stddev"] = registry["stddev_samp"] = Spread(1, true);
  registry["stddev_pop"] = Spread(0, true);
  registry["variance"] = registry["var_samp"] = Spread(1, false);
  registry["var_pop"] = Spread(0, false);
  registry["string_agg"] = Aggregate(1, 2, MakeJoin);

  using Computes = OverClause::Function;
  registry["row_number"] = NeedsOver(Computes::kRowNumber);
  registry["rank"] = NeedsOver(Computes::kRank);
  registry["dense_rank"] = NeedsOver(Computes::kDenseRank);
  registry["lag"] = NeedsOver(Computes::kLag);
  registry["lead"] = NeedsOver(Computes::kLead);
}

}  // namespace viva
