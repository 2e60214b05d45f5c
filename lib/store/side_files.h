#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/mutex.h"
#include "store/home.h"

namespace viva {

// The folder beside a database, for what is too large for it and can be made again: vector indexes,
// stored images and intermediates. It does not exist until something is written. Thread-safe.
class SideFiles {
 public:
  // With no path the folder is a temporary one, which goes when this does.
  explicit SideFiles(const std::filesystem::path& database);
  SideFiles(const SideFiles&) = delete;
  SideFiles& operator=(const SideFiles&) = delete;
  ~SideFiles();

  const Home& home() const { return home_; }
  // Home::Recordings or, for a temporary database, a temporary folder. It may not exist yet.
  absl::StatusOr<std::filesystem::path> RecordingsFolder();

  absl::Status MakeFolder();
  // Empty while a temporary folder has not been made.
  std::filesystem::path PathOf(std::string_view name) const;
  // None if there is no such file.
  std::optional<std::int64_t> SizeOf(std::string_view name) const;
  // The total size of the files whose names have this prefix.
  std::int64_t BytesOf(std::string_view prefix) const;
  std::optional<std::string> Read(std::string_view name) const;

  // A reader sees the old file or the new one, and never a part.
  absl::Status Replace(std::string_view name, std::string_view content);
  // Returns where the bytes begin. Any number of processes may append to one file.
  absl::StatusOr<std::int64_t> Append(std::string_view name, std::string_view bytes);
  // Removes the files whose names pass the test, and returns the bytes freed.
  std::int64_t Remove(absl::FunctionRef<bool(std::string_view name)> test);

  // Keeps backups, which share the lock, apart from erasures of recorded footage, across processes.
  // It is held until the pointer is let go. While it waits it calls `poll`, whose failure ends
  // that.
  absl::StatusOr<std::shared_ptr<void>> LockRecordings(bool is_shared,
                                                       absl::FunctionRef<absl::Status()> poll);

 private:
  std::vector<std::string> Names() const;

  const Home home_;
  const bool is_temporary_;
  mutable Mutex mutex_;
  std::filesystem::path folder_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
