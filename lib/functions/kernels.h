#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/bound_expr.h"
#include "core/column_builder.h"
#include "core/interrupt.h"
#include "core/values.h"

// Turns functions of single values into kernels over columns.

namespace viva {

// The SQL type that a C++ type stands for in a kernel.
template <typename T>
Type SqlType() {
  if constexpr (std::is_convertible_v<T, std::string_view>)
    return Type::Text();
  else if constexpr (requires { typename T::value_type; })
    return SqlType<typename T::value_type>();  // An optional or a StatusOr.
  else
    return *TypeOf(T());
}

// A kernel's argument, by row. A constant gives its one value for every row.
template <typename T>
class Operand {
 public:
  explicit Operand(const Column& column)
      : column_(&column), data_(&column.data()), mask_(column.size() == 1 ? 0 : ~std::size_t{0}) {}

  T operator[](std::size_t row) const {
    row &= mask_;
    if constexpr (std::is_same_v<T, bool>)
      return data_->bools[row];
    else if constexpr (std::is_same_v<T, std::int64_t>)
      return data_->ints[row];
    else if constexpr (std::is_same_v<T, double>)
      return data_->doubles[row];
    else if constexpr (std::is_same_v<T, absl::CivilDay>)
      return kEpoch + data_->ints[row];
    else if constexpr (std::is_same_v<T, absl::Time>)
      return absl::FromUnixMicros(data_->ints[row]);
    else if constexpr (std::is_same_v<T, Interval>)
      return column_->IntervalAt(row);
    else
      return (*data_->dictionary)[data_->codes[row]];
  }

 private:
  const Column* column_;
  const Column::Data* data_;
  std::size_t mask_;
};

// Where `row` is in a kernel's argument.
inline std::size_t RowIn(const Column& argument, std::size_t row) {
  return argument.size() == 1 ? 0 : row;
}

// For each row, whether no argument is NULL. Empty if that holds for all.
std::vector<std::uint8_t> AllValid(std::span<const Column> args, std::size_t size);

// Builds a kernel's result a row at a time. Rows start out NULL where `valid` says so.
class Output {
 public:
  Output(const Type& type, std::size_t size, std::vector<std::uint8_t> valid, Faults& faults);

  bool IsNull(std::size_t row) const { return !data_.valid.empty() && !data_.valid[row]; }
  void SetNull(std::size_t row);

  void Set(std::size_t row, bool truth) { data_.bools[row] = truth; }
  void Set(std::size_t row, std::int64_t number) { data_.ints[row] = number; }
  void Set(std::size_t row, double number) { data_.doubles[row] = number; }
  void Set(std::size_t row, absl::CivilDay day) { data_.ints[row] = day - kEpoch; }
  void Set(std::size_t row, absl::Time time) { data_.ints[row] = absl::ToUnixMicros(time); }
  void Set(std::size_t row, Interval interval) { intervals_[row] = interval; }
  void Set(std::size_t row, std::string_view text) {
    data_.codes[row] = texts_.size();
    texts_.emplace_back(text);
  }
  template <typename T>
  void Set(std::size_t row, const std::optional<T>& value) {
    if (value) return Set(row, *value);
    SetNull(row);
  }
  template <typename T>
  void Set(std::size_t row, const absl::StatusOr<T>& value) {
    if (value.ok()) return Set(row, *value);
    faults_.Set(row, value.status());
    SetNull(row);
  }

  Column Finish() &&;

 private:
  Column::Data data_;
  Dictionary texts_;
  std::vector<Value> intervals_;
  Faults& faults_;
};

inline std::size_t TextSize(std::string_view text) { return text.size(); }
std::size_t TextSize(const auto& /*other*/) { return 0; }

// Applies `f` to each row where no argument is NULL. It may return a value, an optional for NULL,
// or a StatusOr for a fault.
template <typename... In, typename F>
Column MapRows(std::span<const Column> args, std::size_t size, Faults& faults, const F& f) {
  Output out(SqlType<std::invoke_result_t<F, In...>>(), size, AllValid(args, size), faults);
  [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    [[maybe_unused]] const std::tuple<Operand<In>...> in{Operand<In>(args[kIndex])...};
    for (std::size_t row = 0; row < size; ++row) {
      if (out.IsNull(row)) continue;
      if constexpr ((std::is_same_v<In, std::string_view> || ...)) {
        // The work on a text may grow with the square of its length.
        constexpr std::size_t kLongText = 64;
        if ((TextSize(std::get<kIndex>(in)[row]) + ...) > kLongText) CheckInterrupt();
      }
      out.Set(row, f(std::get<kIndex>(in)[row]...));
    }
  }(std::index_sequence_for<In...>());
  return std::move(out).Finish();
}

// Like MapRows, for an `f` that takes a row's number and reads the arguments itself. A row is NULL,
// and skipped, where any of `strict_args` is.
template <typename F>
Column MapRowNumbers(std::span<const Column> strict_args, std::size_t size, Faults& faults,
                     const F& f) {
  Output out(SqlType<std::invoke_result_t<F, std::size_t>>(), size, AllValid(strict_args, size),
             faults);
  for (std::size_t row = 0; row < size; ++row) {
    if (!out.IsNull(row)) out.Set(row, f(row));
  }
  return std::move(out).Finish();
}

// Fails if a function of text would make, or work through, more bytes than the limit.
absl::Status CheckTextSize(std::size_t bytes);

// A slow but general kernel: `f` gets each row as Values, NULLs too. Its result must conform.
Kernel ByValue(const Type& type, std::function<absl::StatusOr<Value>(std::span<const Value>)> f);

// Where the one argument that varies is text, runs `kernel` once for each distinct text.
Kernel PerDistinctText(Kernel kernel);

}  // namespace viva
