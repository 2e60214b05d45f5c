#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace viva {

// The first 8 bytes of the SHA-256 of each message, as a little-endian number. The messages lie end
// to end in `bytes`, and message i ends at `ends[i]`. For many short messages this is several times
// as fast as a Hasher, because it hashes one in each lane of the processor's vectors.
std::vector<std::int64_t> ShortDigests(std::string_view bytes, std::span<const std::size_t> ends);

}  // namespace viva
