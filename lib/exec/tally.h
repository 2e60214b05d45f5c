#pragma once

#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "viva/result.h"

namespace viva {

// A query's statistics and warnings. Thread-safe.
class Tally {
 public:
  void Count(absl::FunctionRef<void(Stats&)> update) {
    const std::scoped_lock lock(mutex_);
    update(stats_);
  }

  void CountLoaded(std::size_t bytes) {
    Count([&](Stats& stats) { stats.bytes_loaded += static_cast<std::int64_t>(bytes); });
  }

  // Says each thing once.
  void Warn(std::string warning) {
    const std::scoped_lock lock(mutex_);
    warnings_.insert(std::move(warning));
  }

  Stats stats() const {
    const std::scoped_lock lock(mutex_);
    return stats_;
  }

  std::vector<std::string> warnings() const {
    const std::scoped_lock lock(mutex_);
    return {warnings_.begin(), warnings_.end()};
  }

 private:
  mutable std::mutex mutex_;
  Stats stats_;
  std::set<std::string> warnings_;
};

}  // namespace viva
