#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/column.h"
#include "core/mutex.h"
#include "store/catalog.h"
#include "store/measurements.h"

namespace viva {

// Makes up a condition's values for a dry run. Like real ones they come in runs, resemble their
// neighbours in the cache, and are the same each time. `frames` may be null. Thread-safe.
class SelectivitySimulator {
 public:
  // `earlier` is how often the condition with this id held in other queries.
  SelectivitySimulator(const std::string& id, Mean earlier, double untested_rate,
                       std::shared_ptr<const Catalog> catalog);

  // `cached` is NULL where the cache does not tell.
  void Learn(const Column& cached, const Column* frames);
  Column Guess(const Column* frames, std::size_t size);

 private:
  // The value of the nearest cached frame, if one is within `reach` frames.
  std::optional<bool> Nearest(std::int64_t handle, double reach) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const double phase_;  // From 0 to 1, by the id, so that conditions are not correlated.
  const double untested_rate_;
  const std::shared_ptr<const Catalog> catalog_;
  Mutex mutex_;
  Mean evidence_ ABSL_GUARDED_BY(mutex_);
  std::map<std::int64_t, bool> cached_ ABSL_GUARDED_BY(mutex_);  // By a frame's handle.
  std::optional<double> rate_ ABSL_GUARDED_BY(mutex_);
  std::int64_t rows_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace viva
