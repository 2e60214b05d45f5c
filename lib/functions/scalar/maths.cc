#include <cmath>
#include <numbers>

#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"

namespace viva {
namespace {

using Checked = absl::StatusOr<double>;

// Wraps `f` so that an argument outside its domain is an error, and not NaN.
Overload Defined(std::string_view name, double (*f)(double), bool (*outside)(double)) {
  return [=](double x) -> Checked {
    if (outside(x)) return QueryError(name, " is not defined for ", x);
    return f(x);
  };
}

bool Nowhere(double /*x*/) { return false; }
bool Negative(double x) { return x < 0; }
bool NotPositive(double x) { return x <= 0; }
bool Infinite(double x) { return std::isinf(x); }
bool BeyondOne(double x) { return std::abs(x) > 1; }

Checked LogToBase(double base, double x) {
  if (base <= 0 || base == 1 || x <= 0)
    return QueryError("log is not defined for ", x, " to the base ", base);
  return std::log10(x) / std::log10(base);
}

}  // namespace

void AddMaths(Registry& registry) {
  const auto define = [&](const char* name, double (*f)(double), bool (*outside)(double)) {
    registry[name] = Overloads({Defined(name, f, outside)});
  };
  define("sqrt", std::sqrt, Negative);
  define("exp", std::exp, Nowhere);
  define("ln", std::log, NotPositive);
  define("log2", std::log2, NotPositive);
  define("log10", std::log10, NotPositive);
  define("sin", std::sin, Infinite);
  define("cos", std::cos, Infinite);
  define("tan", std::tan, Infinite);
  define("asin", std::asin, BeyondOne);
  define("acos", std::acos, BeyondOne);
  define("atan", std::atan, Nowhere);
  define("radians", [](double x) { return x * (std::numbers::pi / 180); }, Nowhere);
  define("degrees", [](double x) { return x * (180 / std::numbers::pi); }, Nowhere);
  registry["log"] = Overloads({Defined("log", std::log10, NotPositive), LogToBase});
  registry["pow"] = registry["power"] =
      Overloads({[](double x, double y) { return std::pow(x, y); }});
  registry["atan2"] = Overloads({[](double y, double x) { return std::atan2(y, x); }});
  registry["pi"] = Overloads({[] { return std::numbers::pi; }});
  registry["sign"] =
      Overloads({[](double x) { return std::int64_t{x > 0} - std::int64_t{x < 0}; }});
  registry["trunc"] =
      Overloads({[](std::int64_t x) { return x; }, [](double x) { return std::trunc(x); }});
  registry["isnan"] = Overloads({[](double x) { return std::isnan(x); }});
  registry["isfinite"] = Overloads({[](double x) { return std::isfinite(x); }});
}

}  // namespace viva
