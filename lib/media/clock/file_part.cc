#include "media/clock/file_part.h"

#include <algorithm>

namespace viva {

std::string MetadataReader::Read(std::int64_t offset, std::int64_t size) {
  constexpr std::int64_t kCostOfACall = 512;
  budget_ -= size + kCostOfACall;
  if (size == 0 || budget_ < 0 || !status_.ok()) return "";
  std::string bytes(size, '\0');
  const absl::StatusOr<std::size_t> count = source_.Read(offset, bytes);
  status_ = count.status();
  bytes.resize(count.value_or(0));
  return bytes;
}

FilePart FilePart::Part(std::uint64_t offset, std::uint64_t size) const {
  FilePart part = *this;
  offset = std::min(offset, size_);
  part.begin_ += offset;
  part.size_ = std::min(size, size_ - offset);
  return part;
}

std::string FilePart::Bytes(std::uint64_t offset, std::uint64_t size) const {
  constexpr std::uint64_t kMostBytes = 128 << 10;
  const FilePart part = Part(offset, std::min(size, kMostBytes));
  return reader_->Read(part.begin_, part.size_);
}

std::uint64_t FilePart::Number(std::uint64_t offset, std::uint64_t size, bool is_big_endian) const {
  std::string bytes = Bytes(offset, size);
  if (bytes.size() != size) return 0;
  if (!is_big_endian) std::ranges::reverse(bytes);
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<std::uint8_t>(byte);
  return number;
}

}  // namespace viva
