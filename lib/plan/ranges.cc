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
constexpr Bounds kNothing{kInfinity, -kInfinity};  // Of what is always NULL.

Bounds Either(Bounds a, Bounds b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

// For an operation that is monotone in each operand.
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

// They pass over NULL, so only a constant is sure to take part.
Bounds OfExtreme(const Term& term, const std::vector<Bounds>& args) {
  Bounds range = kNothing;
  for (const Bounds arg : args) range = Either(range, arg);
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!term.args[i]->is_constant() || term.args[i]->constant.IsNull(0)) continue;
    const auto pull = [&](double bound) {
      return term.name == "least" ? std::min(bound, args[i].low) : std::max(bound, args[i].low);
    };
    range = {pull(range.low), pull(range.high)};
  }
  return range;
}

Bounds OfScalar(const Term& term, const std::vector<Bounds>& args) {
  const std::string& name = term.name;
  if (name == "len") return {0, kInfinity};
  if (name.starts_with('.') && term.args[0]->type == Type::Detection()) return {0, 1};
  if (name == "least" || name == "greatest") return OfExtreme(term, args);
  if (args.size() == 1) {
    if (name == "to_DOUBLE") return args[0];
    if (name == "to_BIGINT" || name == "floor" || name == "ceil" || name == "round")
      return {std::floor(args[0].low), std::ceil(args[0].high)};
    if (name == "-") return {-args[0].high, -args[0].low};
    if (name == "abs") return {0, std::max(-args[0].low, args[0].high)};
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

Bounds RangeOf(const TermPtr& term, absl::FunctionRef<Bounds(const TermPtr&)> measure) {
  if (term->is_constant() && term->constant.IsNull(0)) return kNothing;
  if (term->type == Type::Boolean()) return {0, 1};
  if (!term->type.is_number()) return kAnything;
  if (term->is_constant()) {
    const double value = Conform(term->value(), Type::Double())->As<double>();
    return std::isnan(value) ? kAnything : Bounds{value, value};
  }
  if (!term->has_call) return measure(term);

  std::vector<Bounds> args;
  Bounds of_values = kNothing;
  for (const TermPtr& arg : term->kind == Term::Kind::kCall ? Terms() : term->args) {
    args.push_back(RangeOf(arg, measure));
    if (arg->type == term->type) of_values = Either(of_values, args.back());
  }
  if (term->kind == Term::Kind::kCase || term->kind == Term::Kind::kInfer) return of_values;
  return term->kind == Term::Kind::kScalar ? OfScalar(*term, args) : kAnything;
}

}  // namespace viva
