#include "functions/kernels.h"

#include <algorithm>

#include "core/status.h"
#include "core/vectorized.h"

namespace viva {
namespace {

// Expands a result for each dictionary entry into one for each row. A predicate mostly holds for
// just one entry, and comparing the codes with that one vectorizes.
VIVA_VECTORIZED Column ExpandByCode(const Column& entries, const Rows& codes) {
  const Rows holding = entries.has_nulls() ? Rows() : RowsWhere(entries.data().bools);
  if (holding.size() != 1) return entries.Take(codes);
  std::vector<std::uint8_t> truths(codes.size());
  std::ranges::transform(codes, truths.begin(),
                         [only = holding[0]](std::uint32_t code) { return code == only; });
  return Column({.type = entries.type(), .size = codes.size(), .bools = std::move(truths)});
}

}  // namespace

std::vector<std::uint8_t> AllValid(std::span<const Column> args, std::size_t size) {
  std::vector<std::uint8_t> valid;
  for (const Column& arg : args) {
    if (!arg.has_nulls()) continue;
    valid.resize(size, 1);
    for (std::size_t row = 0; row < size; ++row) valid[row] &= arg.data().valid[RowIn(arg, row)];
  }
  return valid;
}

Output::Output(const Type& type, std::size_t size, std::vector<std::uint8_t> valid, Faults& faults)
    : data_{.type = type, .size = size, .valid = std::move(valid)}, faults_(faults) {
  switch (LayoutOf(type)) {
    case Layout::kBool: data_.bools.resize(size); break;
    case Layout::kDouble: data_.doubles.resize(size); break;
    case Layout::kText: data_.codes.resize(size); break;
    case Layout::kStruct: intervals_.resize(size); break;
    default: data_.ints.resize(size); break;
  }
}

void Output::SetNull(std::size_t row) {
  data_.valid.resize(data_.size, 1);
  data_.valid[row] = 0;
}

Column Output::Finish() && {
  if (data_.type == Type::Interval()) return Column::Of(data_.type, intervals_);
  if (data_.type == Type::Text()) {
    if (texts_.empty()) texts_.emplace_back();
    data_.dictionary = std::make_shared<const Dictionary>(std::move(texts_));
  }
  return Column(std::move(data_));
}

absl::Status CheckTextSize(std::size_t bytes) {
  return bytes <= std::size_t{1} << 26 ? absl::OkStatus()
                                       : QueryError("a text grows past the limit of 64 MiB");
}

Kernel ByValue(const Type& type, std::function<absl::StatusOr<Value>(std::span<const Value>)> f) {
  return [type, f = std::move(f)](std::span<const Column> args, std::size_t size, Faults& faults) {
    ColumnBuilder out(type);
    std::vector<Value> values(args.size());
    for (std::size_t row = 0; row < size; ++row) {
      CheckInterrupt();
      for (std::size_t i = 0; i < args.size(); ++i) values[i] = args[i].Get(RowIn(args[i], row));
      const absl::StatusOr<Value> result = f(values);
      if (!result.ok()) faults.Set(row, result.status());
      out.Append(result.ok() ? *result : Value());
    }
    return std::move(out).Finish();
  };
}

Kernel PerDistinctText(Kernel kernel) {
  return
      [kernel = std::move(kernel)](std::span<const Column> args, std::size_t size, Faults& faults) {
        const auto varies = [](const Column& arg) { return arg.size() != 1; };
        const auto text = std::ranges::find_if(args, varies);
        if (std::ranges::count_if(args, varies) != 1 || !text->data().dictionary ||
            text->data().dictionary->size() >= size / 2) {
          return kernel(args, size, faults);
        }
        // Each entry of the dictionary, and then NULL if it occurs.
        const std::size_t null = text->data().dictionary->size();
        const std::size_t entries = null + text->has_nulls();
        Column::Data distinct{.type = Type::Text(),
                              .size = entries,
                              .codes = RowRange(0, entries),
                              .dictionary = text->data().dictionary};
        Rows with_nulls;
        if (text->has_nulls()) {
          distinct.codes[null] = 0;
          distinct.valid.resize(null, 1);
          distinct.valid.push_back(0);
          for (std::size_t row = 0; row < size; ++row) {
            with_nulls.push_back(text->IsNull(row) ? null : text->data().codes[row]);
          }
        }
        const Rows& entry_of_row = text->has_nulls() ? with_nulls : text->data().codes;

        std::vector<Column> fewer(args.begin(), args.end());
        fewer[text - args.begin()] = Column(std::move(distinct));
        Faults entry_faults;
        const Column results = kernel(fewer, entries, entry_faults);
        for (std::size_t row = 0; !entry_faults.empty() && row < size; ++row) {
          if (entry_faults.Has(entry_of_row[row])) faults.Set(row, entry_faults[entry_of_row[row]]);
        }
        return ExpandByCode(results, entry_of_row);
      };
}

}  // namespace viva
