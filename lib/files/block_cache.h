#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace viva {

// Blocks of remote objects, a file each. Any number of threads and processes may share the folder.
// It is only a cache: a block that is damaged, or cannot be written, is one that it lacks.
class BlockCache {
 public:
  static constexpr std::int64_t kBlockBytes = 64 << 10;

  // The cache has its own folder within `parent`, so it removes nothing that it did not write.
  BlockCache(const std::filesystem::path& parent, std::int64_t most_bytes)
      : folder_(parent / "blocks-1"), most_bytes_(most_bytes) {}

  std::int64_t most_bytes() const { return most_bytes_; }

  // `object` is a hash in hex. Both count as a use.
  bool Has(const std::string& object, std::int64_t block) const;
  std::optional<std::string> Get(const std::string& object, std::int64_t block) const;

  // Makes room by dropping the blocks that were used longest ago.
  void Put(const std::string& object, std::int64_t block, std::string_view bytes) const;
  void Remove(const std::string& object) const;

 private:
  std::filesystem::path PathOf(const std::string& object, std::int64_t block) const;
  // Returns the bytes that remain.
  std::int64_t Trim(std::int64_t to_bytes) const;

  std::filesystem::path folder_;
  std::int64_t most_bytes_;
};

}  // namespace viva
