#include <cmath>
#include <limits>

#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"

namespace viva {
namespace {

using Int = std::int64_t;
using CheckedInt = absl::StatusOr<Int>;

absl::Status Overflow(Int a, std::string_view symbol, Int b) {
  return QueryError(a, " ", symbol, " ", b, " does not fit in a BIGINT");
}

CheckedInt AddInts(Int a, Int b) {
  if (Int sum = 0; !__builtin_add_overflow(a, b, &sum)) return sum;
  return Overflow(a, "+", b);
}

CheckedInt SubtractInts(Int a, Int b) {
  if (Int difference = 0; !__builtin_sub_overflow(a, b, &difference)) return difference;
  return Overflow(a, "-", b);
}

CheckedInt MultiplyInts(Int a, Int b) {
  if (Int product = 0; !__builtin_mul_overflow(a, b, &product)) return product;
  return Overflow(a, "*", b);
}

absl::StatusOr<std::optional<Int>> Quotient(Int a, Int b) {
  if (b == 0) return std::nullopt;
  if (b == -1 && a == std::numeric_limits<Int>::min()) return Overflow(a, "//", b);
  return a / b;
}

std::optional<Int> IntRemainder(Int a, Int b) {
  if (b == 0) return std::nullopt;
  return b == -1 ? 0 : a % b;
}

double Round(double x, Int digits) {
  const double scale = std::pow(10.0, std::abs(static_cast<double>(digits)));
  const double rounded = digits < 0 ? std::round(x / scale) * scale : std::round(x * scale) / scale;
  if (std::isfinite(rounded)) return rounded;
  return digits < 0 ? 0 : x;
}

CheckedInt RoundWhole(Int x, Int digits) {
  if (digits < -18) return 0;
  Int unit = 1;
  for (; digits < 0; ++digits) unit *= 10;
  const Int rest = x % unit;
  return std::abs(rest) * 2 < unit ? x - rest : AddInts(x - rest, x < 0 ? -unit : unit);
}

}  // namespace

void AddArithmetic(Registry& registry) {
  registry["+"] = Overloads({AddInts, [](double a, double b) { return a + b; }});
  registry["-"] =
      Overloads({SubtractInts, [](double a, double b) { return a - b; },
                 [](Int a) { return SubtractInts(0, a); }, [](double a) { return -a; }});
  registry["*"] = Overloads({MultiplyInts, [](double a, double b) { return a * b; }});
  registry["/"] = Overloads({[](double a, double b) { return a / b; }});
  registry["//"] = Overloads(
      {Quotient, [](double a, double b) { return b == 0 ? std::nullopt : std::optional(a / b); }});
  registry["%"] = Overloads({IntRemainder, [](double a, double b) { return std::fmod(a, b); }});

  using enum FunctionTraits::Range;
  registry["abs"] =
      WithRange(kAbsolute, Overloads({[](Int x) { return x < 0 ? SubtractInts(0, x) : x; },
                                      [](double x) { return std::abs(x); }}));
  registry["floor"] = WithRange(kRounded, Overloads({[](double x) { return std::floor(x); }}));
  registry["ceil"] = registry["ceiling"] =
      WithRange(kRounded, Overloads({[](double x) { return std::ceil(x); }}));
  registry["round"] =
      WithRange(kRounded, Overloads({[](Int x) { return x; },
                                     [](double x) { return std::round(x); }, RoundWhole, Round}));
}

}  // namespace viva
