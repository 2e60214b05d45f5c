#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/segment.h"

namespace viva {

struct ByteRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

// The bytes of one segment. FFmpeg reads through this alone, and never opens anything by name.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // As it was when the source was opened.
  virtual FileStamp stamp() const = 0;
  // Returns how many bytes were read: fewer than asked for only at the end. Thread-safe.
  virtual absl::StatusOr<std::size_t> Read(std::int64_t offset, std::span<char> buffer) const = 0;

  // A remote source counts what it fetches itself, and gains by knowing what will be read.
  virtual bool is_remote() const { return false; }
  // A remote source's ETag, or else its time of change. May be empty.
  virtual std::string_view validator() const { return {}; }
  // Starts fetching.
  virtual void WillRead(const std::vector<ByteRange>& /*ranges*/) const {}
  // As WillRead, but waits until all of the ranges have arrived.
  virtual absl::Status Fetch(const std::vector<ByteRange>& /*ranges*/) const {
    return absl::OkStatus();
  }
};

// An error gives the cause alone; the caller names the file.
absl::StatusOr<std::shared_ptr<const ByteSource>> OpenFile(const std::string& path);

// Opens ranges of a file that may still be growing, as one source with no gaps between them.
absl::StatusOr<std::shared_ptr<const ByteSource>> OpenRanges(const std::string& path,
                                                             std::vector<ByteRange> ranges);

// None if there is no file to be reached at `path`.
std::optional<FileStamp> StampOf(const std::string& path);

}  // namespace viva
