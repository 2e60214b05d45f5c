#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/batch.h"
#include "core/mutex.h"
#include "store/sqlite.h"

namespace viva {

// The rows of a result: the first 64 MiB in memory, and the rest in a temporary file. It is
// thread-safe once all rows are added.
class RowSpool {
 public:
  struct Found {
    std::shared_ptr<const Batch> batch;
    std::size_t first_row = 0;
  };

  // The batch must have rows.
  absl::Status Add(Batch rows);

  std::size_t size() const { return ends_.empty() ? 0 : ends_.back(); }
  // The batch that holds the row.
  absl::StatusOr<Found> Find(std::size_t row) const;

 private:
  std::vector<std::size_t> ends_;  // The row number after each batch.
  std::vector<std::shared_ptr<const Batch>> held_;
  std::size_t bytes_held_ = 0;

  std::unique_ptr<Sqlite> file_;
  mutable Mutex mutex_;
  mutable Found last_read_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
