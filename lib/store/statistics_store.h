#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"
#include "core/mutex.h"
#include "store/sqlite.h"

namespace viva {

// A sum, and how many things it is over.
struct Mean {
  double value_or(double otherwise) const { return count > 0 ? sum / count : otherwise; }

  double count = 0;
  double sum = 0;
};

// What queries have measured, by keys that are the measurer's to choose. It only guides plans, so
// what cannot be read counts as never measured, and where two processes write, the last wins.
// Thread-safe.
class StatisticsStore {
 public:
  explicit StatisticsStore(Sqlite& db) : db_(db) {}

  Mean Get(const std::string& key);
  void Set(const std::string& key, Mean mean);
  // Old measurements fade as new ones come.
  void Add(const std::string& key, Mean more);

  // A read-only database keeps them in memory instead.
  absl::Status Commit();

 private:
  Sqlite& db_;
  Mutex mutex_;
  std::map<std::string, Mean> uncommitted_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
