#include "engine/row_spool.h"

#include <algorithm>
#include <string>
#include <utility>

#include "core/packing.h"
#include "core/status.h"

namespace viva {
namespace {

constexpr std::size_t kMostBytesHeld = std::size_t{64} << 20;

}  // namespace

absl::Status RowSpool::Add(Batch rows) {
  ends_.push_back(size() + rows.size);
  if (bytes_held_ < kMostBytesHeld) {
    for (const Column& column : rows.columns) bytes_held_ += column.Bytes();
    held_.push_back(std::make_shared<const Batch>(std::move(rows)));
    return absl::OkStatus();
  }
  if (!file_) {
    ASSIGN_OR_RETURN(file_, Sqlite::Open({}, Sqlite::Mode::kWritable));
    RETURN_IF_ERROR(file_->Run("CREATE TABLE batches (number INTEGER PRIMARY KEY, data BLOB)"));
  }
  std::string bytes;
  for (const Column& column : rows.columns) PutColumn(column, bytes);
  return Prefixed(
      file_->Run("INSERT INTO batches VALUES (?, ?)", {std::ssize(ends_) - 1, Blob{bytes}}),
      "the result is too large for memory, and VIVA ");
}

absl::StatusOr<RowSpool::Found> RowSpool::Find(std::size_t row) const {
  if (row >= size()) return QueryError("there is no row ", row, " in a result of ", size());
  const std::int64_t number = std::ranges::upper_bound(ends_, row) - ends_.begin();
  const std::size_t first_row = number == 0 ? 0 : ends_[number - 1];
  if (number < std::ssize(held_)) return Found{held_[number], first_row};

  const MutexLock lock(mutex_);
  if (last_read_.first_row == first_row) return last_read_;
  ASSIGN_OR_RETURN(const std::string bytes,
                   file_->Bytes("SELECT data FROM batches WHERE number = ?", {number}));
  ByteReader in(bytes);
  Batch batch{ends_[number] - first_row};
  for (const Column& column : held_[0]->columns)
    batch.columns.push_back(GetColumn(in, column.type()));
  if (!in.ok()) return StorageError("the temporary file of a result is damaged");
  return last_read_ = {std::make_shared<const Batch>(std::move(batch)), first_row};
}

}  // namespace viva
