#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/batch.h"
#include "viva/arrow.h"

namespace viva {

// Turns an Arrow stream into batches. The reader takes the stream over, and releases it.
class ArrowReader {
 public:
  explicit ArrowReader(ArrowArrayStream* stream);
  ArrowReader(const ArrowReader&) = delete;
  ArrowReader& operator=(const ArrowReader&) = delete;
  ~ArrowReader();

  // Returns the columns. It must be called before Next.
  absl::StatusOr<std::vector<Field>> Open();
  // Returns nullopt at the end. Timestamps that have no zone are read in `zone`.
  absl::StatusOr<std::optional<Batch>> Next(absl::TimeZone zone);

 private:
  absl::Status Check(int code);

  ArrowArrayStream stream_{};
  ArrowSchema schema_{};
  std::vector<Field> columns_;
};

}  // namespace viva
