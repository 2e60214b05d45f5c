#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace viva {

// Finds the first join in a file's bytes: the place where another file begins, as after `cat`.
class JoinFinder {
 public:
  virtual ~JoinFinder() = default;

  // Looks at the bytes that lie at `offset`, and returns how many it is done with. The others come
  // again, with more behind them. A count past the end skips bytes.
  virtual std::size_t Scan(std::string_view bytes, std::int64_t offset) = 0;

  // Set by Scan, and above 0.
  std::optional<std::int64_t> join;
};

// For an MPEG transport stream and a program stream, given their first bytes; null for any other
// file. These have no header, and one demuxer reads on through a join unless the streams change. So
// only such a join counts.
std::unique_ptr<JoinFinder> TransportStreamJoins(std::string_view head);
std::unique_ptr<JoinFinder> ProgramStreamJoins(std::string_view head);

// Whether the bytes begin a file of a container that has a header, such as MP4 or Matroska.
bool BeginsContainer(std::string_view bytes);

// The number in `size` bytes, most significant first. Bytes past the end count as 0.
inline std::uint64_t BigEndianAt(std::string_view bytes, std::size_t at, std::size_t size = 1) {
  std::uint64_t number = 0;
  for (std::size_t i = at; i < at + size; ++i)
    number = number << 8 | (i < bytes.size() ? static_cast<std::uint8_t>(bytes[i]) : 0);
  return number;
}

}  // namespace viva
