#include "plan/ranges.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "core/values.h"

namespace viva {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr Bounds kAnything{-kInfinity, kInfinity};
constexpr Bounds kNothing{kInfinity, -kInfinity};  // The range of what is always NULL.

Bounds Either(Bounds a, Bounds b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

// The range of an operation that is monotone in each operand.
Bounds AtCorners(Bounds a, Bounds b, double (*operation)(double, double)) {
  Bounds range = kNothing;
  for (const double x : {a.low, a.high}) {
    for (const double y : {b.low, b.high}) {
      const double value = operation(x, y);
      range = std::isnan(value) ? kAnything : Either(range, {value, value});
    }
  }
  return range;
}

// least and greatest ignore NULL, so only a constant argument is sure to take part.
Bounds OfExtreme(const BoundExpr& expr, const std::vector<Bounds>& args) {
  Bounds range = kNothing;
  for (const Bounds arg : args) range = Either(range, arg);
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!expr.args[i]->is_constant() || expr.args[i]->constant.IsNull(0)) continue;
    const auto pull = [&](double bound) {
      return expr.traits.range == FunctionTraits::Range::kLeast ? std::min(bound, args[i].low)
                                                                : std::max(bound, args[i].low);
    };
    range = {pull(range.low), pull(range.high)};
  }
  return range;
}

Bounds OfScalar(const BoundExpr& expr, const std::vector<Bounds>& args) {
  using enum FunctionTraits::Range;
  const FunctionTraits::Range range = expr.traits.range;
  const std::string& name = expr.name;  // Only the operators of the language are known by name.
  if (range == kNonNegative) return {0, kInfinity};
  if (range == kLeast || range == kGreatest) return OfExtreme(expr, args);
  if (name.starts_with('.') && expr.args[0]->type == Type::Detection()) return {0, 1};
  if (args.size() == 1) {
    if (range == kSame) return args[0];
    if (range == kRounded) return {std::floor(args[0].low), std::ceil(args[0].high)};
    if (range == kAbsolute) return {0, std::max(-args[0].low, args[0].high)};
    if (name == "-") return {-args[0].high, -args[0].low};
  }
  if (args.size() != 2) return kAnything;
  if (name == "+") return {args[0].low + args[1].low, args[0].high + args[1].high};
  if (name == "-") return {args[0].low - args[1].high, args[0].high - args[1].low};
  if (name == "*") return AtCorners(args[0], args[1], [](double x, double y) { return x * y; });
  if (name == "/" && args[1].low * args[1].high > 0)
    return AtCorners(args[0], args[1], [](double x, double y) { return x / y; });
  return kAnything;
}

}  // namespace

Bounds RangeOf(const ExprPtr& expr, absl::FunctionRef<Bounds(const ExprPtr&)> measure) {
  if (expr->is_constant() && expr->constant.IsNull(0)) return kNothing;
  if (expr->type == Type::Boolean()) return {0, 1};
  if (!expr->type.is_number()) return kAnything;
  if (expr->is_constant()) {
    const double value = Conform(expr->value(), Type::Double())->As<double>();
    return std::isnan(value) ? kAnything : Bounds{value, value};
  }
  if (!expr->has_call) return measure(expr);
  if (expr->kind == BoundExpr::Kind::kCall) return kAnything;

  std::vector<Bounds> args;
  Bounds of_values = kNothing;
  for (const ExprPtr& arg : expr->args) {
    args.push_back(RangeOf(arg, measure));
    if (arg->type == expr->type) of_values = Either(of_values, args.back());
  }
  if (expr->kind == BoundExpr::Kind::kCase || expr->kind == BoundExpr::Kind::kSubstitution)
    return of_values;
  return expr->kind == BoundExpr::Kind::kScalar ? OfScalar(*expr, args) : kAnything;
}

}  // namespace viva
