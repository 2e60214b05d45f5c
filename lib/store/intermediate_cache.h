#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/encoder.h"
#include "core/mutex.h"
#include "core/segment.h"
#include "store/catalog.h"
#include "store/side_files.h"

namespace viva {

// What an intermediate belongs to: a model's version, and a frame with the edits made to it.
class IntermediateKey {
 public:
  IntermediateKey(std::string_view version, const Segment& segment, std::int64_t frame,
                  std::string_view edits);

  // The name of its side file.
  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

// What encoders have made of pictures, as a side file for each. Any may be lost at any time, so a
// failure to read or to write one is no error. Any number of processes may share the files.
// Thread-safe.
class IntermediateCache {
 public:
  enum class Access : std::uint8_t { kNone, kRead, kWrite };

  struct Inventory {
    std::int64_t pictures = 0;
    std::int64_t bytes = 0;
  };

  // Past `most_bytes`, those that were used longest ago are evicted.
  IntermediateCache(SideFiles& files, Access access, std::int64_t most_bytes)
      : files_(files), access_(access), most_bytes_(most_bytes) {}

  bool Has(const IntermediateKey& key) const;
  // Null if it is missing or damaged.
  Intermediate Get(const IntermediateKey& key) const;
  void Put(const IntermediateKey& key, std::string bytes);
  // Evicts, if the disk is nearly full, to leave room for results. Returns whether it did.
  bool MakeRoom();

  Inventory TakeInventory(std::string_view version) const;

  // Drop removes those of one version, or all, and returns their bytes.
  std::int64_t Drop(std::optional<std::string_view> version);
  // Removes those of the models, and of the pictures, that the catalog does not have.
  void KeepOnly(const Catalog& catalog);
  // Removes those of the segment's frames that pass the test, and returns how many. It fails if one
  // cannot be removed.
  absl::StatusOr<std::int64_t> Erase(const Segment& segment,
                                     absl::FunctionRef<bool(std::size_t frame)> test);

 private:
  // The folder of each model that has any.
  std::vector<std::filesystem::path> ModelFolders() const;
  // How many bytes must go for the disk to have its reserve free.
  std::int64_t DiskShortfall() const;
  // Counts the files and, unless there is room for `wanted` more bytes, evicts some.
  void Evict(std::int64_t wanted) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  SideFiles& files_;
  const Access access_;
  const std::int64_t most_bytes_;
  Mutex mutex_;
  // The bytes that were found at the last count, and those that this has written since.
  std::optional<std::int64_t> counted_ ABSL_GUARDED_BY(mutex_);
  std::int64_t written_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace viva
