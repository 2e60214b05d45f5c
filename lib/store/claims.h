#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/column.h"
#include "core/encoder.h"
#include "core/mutex.h"

namespace viva {

// Where the threads that want one costly result meet, so that only the first computes it. They may
// be of different queries. Thread-safe.
class Claims {
 public:
  struct Claim {
    std::timed_mutex mutex;
    std::optional<Column> value;  // Guarded by `mutex`.
    Intermediate intermediate;    // Likewise, for a claim on encoding a picture.
  };

  // Callers with equal keys share one claim, for as long as any of them holds it.
  std::shared_ptr<Claim> For(const std::string& key) {
    const MutexLock lock(mutex_);
    if (claims_.size() >= sweep_at_) {
      absl::erase_if(claims_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * claims_.size() + 1;
    }
    std::shared_ptr<Claim> claim = claims_[key].lock();
    if (!claim) claims_[key] = claim = std::make_shared<Claim>();
    return claim;
  }

 private:
  Mutex mutex_;
  absl::flat_hash_map<std::string, std::weak_ptr<Claim>> claims_ ABSL_GUARDED_BY(mutex_);
  std::size_t sweep_at_ ABSL_GUARDED_BY(mutex_) = 0;  // Expired claims are dropped at this size.
};

}  // namespace viva
