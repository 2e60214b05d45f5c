#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "files/block_cache.h"
#include "viva/frame_source.h"
#include "viva/remote.h"

namespace viva {

// What a database knows of remote files, and of an application's frames, between statements. It has
// no threads and no connections, so a result may keep it, in a forked process too. Thread-safe.
class FileManager {
 public:
  explicit FileManager(RemoteOptions options);

  const RemoteOptions& options() const { return options_; }
  const BlockCache& cache() const { return cache_; }

  // The name to store for a path or a URL. A URL's credentials stay here, in memory.
  std::string Admit(const std::string& source);
  // The same again, with them.
  std::string WithCredentials(const std::string& name) const;

  // An application's frames, by their segment's fingerprint. Null if this process has none such.
  void Attach(const std::string& fingerprint, std::shared_ptr<const FrameSource> frames);
  std::shared_ptr<const FrameSource> Attached(const std::string& fingerprint) const;

 private:
  const RemoteOptions options_;
  const BlockCache cache_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, std::string> urls_;  // By name, where the two differ.
  absl::flat_hash_map<std::string, std::shared_ptr<const FrameSource>> attached_;
};

}  // namespace viva
