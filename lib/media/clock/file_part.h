#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "absl/status/status.h"
#include "files/byte_source.h"

namespace viva {

// Reads a file's metadata in small pieces. The offsets and counts that lead to them are untrusted,
// so after a fixed amount of work it reads nothing more.
class MetadataReader {
 public:
  explicit MetadataReader(const ByteSource& source) : source_(source) {}

  const ByteSource& source() const { return source_; }
  std::int64_t size() const { return source_.stamp().size; }
  // Gives fewer bytes at the end of the file, and none after a failure.
  std::string Read(std::int64_t offset, std::int64_t size);
  // The first failure of the source.
  const absl::Status& status() const { return status_; }

 private:
  const ByteSource& source_;
  std::int64_t budget_ = 32 << 20;  // In bytes.
  absl::Status status_;
};

// A range of a file. Offsets count from its beginning, and what lies outside it reads as nothing,
// or as the number 0.
class FilePart {
 public:
  static constexpr std::uint64_t kAll = std::numeric_limits<std::uint64_t>::max();

  explicit FilePart(MetadataReader& reader) : reader_(&reader), size_(reader.size()) {}

  std::uint64_t size() const { return size_; }
  FilePart Part(std::uint64_t offset, std::uint64_t size = kAll) const;
  // At most 128 KiB.
  std::string Bytes(std::uint64_t offset = 0, std::uint64_t size = kAll) const;
  // An unsigned integer of up to 8 bytes.
  std::uint64_t Number(std::uint64_t offset, std::uint64_t size, bool is_big_endian = true) const;

 private:
  MetadataReader* reader_;
  std::uint64_t begin_ = 0;
  std::uint64_t size_;
};

}  // namespace viva
