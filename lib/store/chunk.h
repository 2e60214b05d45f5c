#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/column.h"
#include "store/packed_chunk.h"

namespace viva {

inline constexpr std::uint32_t kMostFramesAChunk = 8192;

// Results of one call on neighbouring frames of one segment. Value i belongs to `frames[i]` and, if
// the call has arguments that vary by row, to those whose hash is `hashes[i]`.
struct Chunk {
  std::vector<std::uint32_t> frames;
  std::vector<std::int64_t> hashes;  // Empty if no argument varies.
  Column values;

  // All of `parts`, by frame and hash, each once: where they overlap, the first part wins. Requires
  // at least one part.
  static Chunk Merge(std::span<const Chunk> parts);

  // These require a merged chunk. `guess` is tried first.
  std::optional<std::size_t> Find(std::uint32_t frame, std::int64_t hash, std::size_t guess) const;
  PackedChunk Pack() const;
  // None if the bytes are damaged. Without `detail` only the head is read, and all values are NULL.
  // Of vectors it keeps `only` these frames, which are in order, if any are given.
  static std::optional<Chunk> Unpack(const PackedChunk& packed, const Type& type,
                                     std::optional<Detail> detail = Detail::kAll,
                                     const Rows& only = {});
};

}  // namespace viva
