#include "core/batch.h"

#include <utility>

#include "core/column_builder.h"
#include "core/interrupt.h"

namespace viva {
namespace {

// Copying a column of so many rows takes some milliseconds.
constexpr std::size_t kManyRows = std::size_t{1} << 18;

}  // namespace

Batch Batch::Of(std::span<const Field> fields, std::span<const std::vector<Value>> rows) {
  Batch batch{.size = rows.size()};
  for (std::size_t i = 0; i < fields.size(); ++i) {
    ColumnBuilder builder(fields[i].type);
    for (const std::vector<Value>& row : rows) builder.Append(row[i]);
    batch.columns.push_back(std::move(builder).Finish());
  }
  return batch;
}

Batch Batch::Concatenate(std::span<const Batch> batches) {
  if (batches.size() == 1) return batches.front();
  Batch all;
  for (const Batch& batch : batches) all.size += batch.size;
  for (std::size_t i = 0; i < batches.front().columns.size(); ++i) {
    ColumnBuilder builder(batches.front().columns[i].type());
    for (const Batch& batch : batches) {
      if (all.size > kManyRows) CheckInterrupt();
      builder.Append(batch.columns[i]);
    }
    all.columns.push_back(std::move(builder).Finish());
  }
  return all;
}

Batch Batch::Take(const Rows& rows) const {
  Batch taken{.size = rows.size()};
  for (const Column& column : columns) {
    if (taken.size > kManyRows) CheckInterrupt();
    taken.columns.push_back(column.Take(rows));
  }
  return taken;
}

Batch Batch::Slice(std::size_t begin, std::size_t end) const {
  return begin == 0 && end == size ? *this : Take(RowRange(begin, end));
}

}  // namespace viva
