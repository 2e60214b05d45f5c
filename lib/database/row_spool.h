#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "core/batch.h"
#include "store/sqlite.h"

namespace viva {

// The rows of a result: the first in memory, and any more in a temporary file. Once all are added,
// it is thread-safe.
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
  std::vector<std::size_t> ends_;  // Of each batch.
  std::vector<std::shared_ptr<const Batch>> held_;
  std::size_t bytes_held_ = 0;

  std::unique_ptr<Sqlite> file_;
  mutable std::mutex mutex_;
  mutable Found last_read_;
};

}  // namespace viva
