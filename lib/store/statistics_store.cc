#include "store/statistics_store.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/status.h"

namespace viva {

Mean StatisticsStore::Get(const std::string& key) {
  {
    const MutexLock lock(mutex_);
    if (const auto own = uncommitted_.find(key); own != uncommitted_.end()) return own->second;
  }
  Mean mean;
  db_.Query("SELECT count, sum FROM statistics WHERE key = ?", {Blob{key}},
            [&](const Sqlite::Row& row) { mean = {row.Double(0), row.Double(1)}; })
      .IgnoreError();
  return mean.count > 0 && mean.sum >= 0 && std::isfinite(mean.count + mean.sum) ? mean : Mean();
}

void StatisticsStore::Set(const std::string& key, Mean mean) {
  const MutexLock lock(mutex_);
  uncommitted_[key] = mean;
}

void StatisticsStore::Add(const std::string& key, Mean more) {
  constexpr double kMostRemembered = 2000;
  if (more.count <= 0) return;
  const Mean old = Get(key);
  const double weight = std::min(old.count, kMostRemembered);
  Set(key, {weight + more.count, weight * old.value_or(0) + more.sum});
}

absl::Status StatisticsStore::Commit() {
  MutexLock lock(mutex_);
  if (uncommitted_.empty() || db_.read_only()) return absl::OkStatus();
  const std::map<std::string, Mean> taken = std::exchange(uncommitted_, {});
  lock.unlock();
  return db_.Transact(Sqlite::Access::kWrite, [&]() -> absl::Status {
    for (const auto& [key, mean] : taken) {
      RETURN_IF_ERROR(db_.Run("INSERT OR REPLACE INTO statistics VALUES (?, ?, ?)",
                              {Blob{key}, mean.count, mean.sum}));
    }
    return absl::OkStatus();
  });
}

}  // namespace viva
