#include <type_traits>

#include "absl/numeric/int128.h"
#include "functions/aggregate/accumulators.h"
#include "functions/builtins.h"
#include "functions/calls.h"
#include "functions/coercion.h"

namespace viva {
namespace {

using Args = std::span<const Column>;
using Estimator = FunctionTraits::Estimator;

struct Count {
  void Add(Args /*args*/, std::size_t /*row*/) { ++count; }
  absl::StatusOr<Value> Finish() const { return count; }

  std::int64_t count = 0;
};

// Whole numbers add up exactly, in 128 bits.
template <typename T>
struct Sum {
  void Add(Args args, std::size_t row) {
    total += Operand<T>(args[0])[row];
    ++count;
  }

  absl::StatusOr<Value> Finish() const {
    if (count == 0) return Value();
    if (average) return static_cast<double>(total) / static_cast<double>(count);
    if (static_cast<T>(total) != total && std::is_integral_v<T>)
      return QueryError("a sum does not fit in a BIGINT");
    return static_cast<T>(total);
  }

  bool average = false;
  std::conditional_t<std::is_integral_v<T>, absl::int128, double> total = 0;
  std::int64_t count = 0;
};

// The first argument, in the row where the last is least (`sign` is -1) or greatest (1).
struct ArgExtreme {
  void Add(Args args, std::size_t row) {
    if (key.size() != 0 && sign * Compare(args.back(), row, key, place) <= 0) return;
    if (&key.data() != &args.back().data()) {
      value = args.front();
      key = args.back();
    }
    place = row;
  }

  void Detach() {
    if (key.size() <= 1) return;
    value = value.Slice(place, place + 1);
    key = key.Slice(place, place + 1);
    place = 0;
  }

  absl::StatusOr<Value> Finish() const { return key.size() == 0 ? Value() : value.Get(place); }

  int sign = 1;
  Column value;
  Column key;
  std::size_t place = 0;
};

absl::StatusOr<BoundExpr> MakeCount(const CallSite& site) {
  ExprList args = site.args;
  // An image counts only if it can be decoded. It stays an argument for the sake of DISTINCT.
  if (!args.empty()) args.push_back(NullIfUndecodable(args[0]));
  if (args.size() == 2 && args[0] == args[1]) args.pop_back();
  return AggregateOf(Type::BigInt(), args, Count());
}

Binding Sums(bool average) {
  const auto make = [average](const CallSite& site) -> absl::StatusOr<BoundExpr> {
    if (site.args[0]->type == Type::Double())
      return AggregateOf(Type::Double(), site.args, Sum<double>{average});
    ASSIGN_OR_RETURN(const ExprList args, CoerceArguments(site, 1, {Type::BigInt()}));
    return AggregateOf(average ? Type::Double() : Type::BigInt(), args, Sum<std::int64_t>{average});
  };
  return Aggregate(1, 1, make, {.estimator = average ? Estimator::kAverage : Estimator::kSum});
}

Binding Extreme(int sign, const std::optional<Type>& only = std::nullopt) {
  const auto make = [=](const CallSite& site) -> absl::StatusOr<BoundExpr> {
    const Type type = only.value_or(site.args[0]->type);
    ASSIGN_OR_RETURN(const ExprList args, CoerceArguments(site, 1, {type}));
    return AggregateOf(type, args, ArgExtreme{sign});
  };
  return Aggregate(1, 1, make, {.is_any_true = sign > 0 && only == Type::Boolean()});
}

Binding WhereExtreme(int sign) {
  return Aggregate(2, 2, [sign](const CallSite& site) {
    return AggregateOf(site.args[0]->type, site.args, ArgExtreme{sign});
  });
}

}  // namespace

void AddAggregates(Registry& registry) {
  registry["count"] = Aggregate(0, 1, MakeCount, {.estimator = Estimator::kCount});
  registry["sum"] = Sums(false);
  registry["avg"] = registry["mean"] = Sums(true);
  registry["min"] = Extreme(-1);
  registry["max"] = Extreme(1);
  registry["arg_min"] = registry["min_by"] = WhereExtreme(-1);
  registry["arg_max"] = registry["max_by"] = WhereExtreme(1);
  registry["bool_and"] = Extreme(-1, Type::Boolean());
  registry["bool_or"] = Extreme(1, Type::Boolean());
}

}  // namespace viva
