#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "files/block_cache.h"
#include "viva/remote.h"

namespace viva {

// What a database knows of remote files between statements. It has no threads and no connections,
// so a result may keep it, in a forked process too. Thread-safe.
class FileManager {
 public:
  explicit FileManager(RemoteOptions options);

  const RemoteOptions& options() const { return options_; }
  const BlockCache& cache() const { return cache_; }

  // The name to store for a path or a URL. A URL's credentials stay here, in memory.
  std::string Admit(const std::string& source);
  // The same again, with them.
  std::string WithCredentials(const std::string& name) const;

 private:
  const RemoteOptions options_;
  const BlockCache cache_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, std::string> urls_;  // By name, where the two differ.
};

}  // namespace viva
