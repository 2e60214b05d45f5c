#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/mutex.h"
#include "files/block_cache.h"
#include "viva/frame_source.h"
#include "viva/remote.h"

namespace viva {

// What a database knows of remote files, and of an application's frames, between statements. It has
// no threads and no connections, so a result may keep it, in a forked process too. Thread-safe.
class FileManager {
 public:
  // A walk of a folder passes over the files of `database`.
  explicit FileManager(RemoteOptions options, std::filesystem::path database = {});

  const RemoteOptions& options() const { return options_; }
  const BlockCache& cache() const { return cache_; }
  const std::filesystem::path& database() const { return database_; }

  // The address of a path or a URL, which is fit to store. A URL's credentials and its query stay
  // here, in memory. In place of the query, the address ends in a hash of it that is keyed with a
  // secret of this user's, so that no one can try passwords against it.
  std::string Admit(const std::string& source);
  // The path or URL again. One that was never admitted gets the login of its host, if there is one.
  std::string WithCredentials(const std::string& address) const;
  // Whether it stands for a query that this process has not been given.
  bool LacksQuery(const std::string& address) const;
  // From now on, `address` is read from the URL of `other`, as when a link is signed anew.
  void Redirect(const std::string& address, const std::string& other);

  // Keys of stamps that were found to hold their content, for databases that cannot store them.
  void NoteVerified(const std::string& key);
  bool IsVerified(const std::string& key) const;

  // An application's frames, by their segment's fingerprint. Null if this process has none such.
  void Attach(const std::string& fingerprint, std::shared_ptr<const FrameSource> frames);
  std::shared_ptr<const FrameSource> Attached(const std::string& fingerprint) const;

 private:
  const RemoteOptions options_;
  const BlockCache cache_;
  const std::filesystem::path database_;
  mutable Mutex mutex_;
  // The full URL of each address that differs from it.
  absl::flat_hash_map<std::string, std::string> urls_ ABSL_GUARDED_BY(mutex_);
  // Each origin with its login, by the origin without it.
  absl::flat_hash_map<std::string, std::string> logins_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string> verified_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, std::shared_ptr<const FrameSource>> attached_
      ABSL_GUARDED_BY(mutex_);
};

// An address without the hash of its query.
std::string NameOfAddress(std::string_view address);

}  // namespace viva
