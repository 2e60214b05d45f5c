#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/column.h"
#include "exec/measurements.h"
#include "store/catalog.h"

namespace viva {

// Makes up a condition's values for a rehearsal. Like real ones they come in runs, resemble their
// neighbours in the cache, and are the same each time. `frames` may be null. Thread-safe.
class Guesser {
 public:
  // `earlier` is how often the condition with this id held in other queries.
  Guesser(const std::string& id, Mean earlier, std::shared_ptr<const Catalog> catalog);

  // `cached` is NULL where the cache does not tell.
  void Learn(const Column& cached, const Column* frames);
  Column Guess(const Column* frames, std::size_t size);

 private:
  // The value of the nearest cached frame, if one is within so many.
  std::optional<bool> Nearest(std::int64_t handle, double reach) const;

  std::mutex mutex_;
  double quirk_;  // From 0 to 1. It keeps two conditions out of step.
  Mean evidence_;
  std::shared_ptr<const Catalog> catalog_;
  std::map<std::int64_t, bool> cached_;  // By a frame's handle.
  std::optional<double> rate_;
  std::int64_t rows_ = 0;
};

}  // namespace viva
