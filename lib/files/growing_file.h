#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "files/byte_source.h"

namespace viva {

// A new file that is only added to. Errors name it. Not thread-safe.
class GrowingFile {
 public:
  // Makes the folder too. If the name is taken, the file gets a number after its stem.
  static absl::StatusOr<std::unique_ptr<GrowingFile>> Create(const std::filesystem::path& path);
  GrowingFile(const GrowingFile&) = delete;
  GrowingFile& operator=(const GrowingFile&) = delete;
  ~GrowingFile();

  const std::string& path() const { return path_; }
  std::int64_t size() const { return size_; }

  // The bytes are on the disk when this returns.
  absl::Status Append(std::string_view bytes);

 private:
  GrowingFile(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  std::string path_;
  int descriptor_;
  std::int64_t size_ = 0;
};

// Makes a new file that has these ranges of another at the same offsets, and holes between them.
absl::Status CopyRanges(const std::string& from, const std::string& to,
                        std::span<const ByteRange> ranges, absl::FunctionRef<absl::Status()> poll);

// Makes the names in the folder survive a power cut.
void SyncFolder(const std::filesystem::path& folder);

// Turns these ranges of a file into zeros, and frees their space where the file system can.
absl::Status BlankRanges(const std::string& path, std::span<const ByteRange> ranges);

}  // namespace viva
