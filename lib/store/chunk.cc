#include "store/chunk.h"

#include <algorithm>
#include <utility>

#include "core/column_builder.h"
#include "core/packing.h"

namespace viva {
namespace {

std::pair<std::uint32_t, std::int64_t> KeyAt(const Chunk& chunk, std::size_t index) {
  return {chunk.frames[index], chunk.hashes.empty() ? 0 : chunk.hashes[index]};
}

std::optional<Chunk> KeepVectors(const Chunk& keys, const Parts& parts, const Rows& frames) {
  Chunk kept;
  Rows places;
  for (std::uint32_t i = 0; i < keys.frames.size(); ++i) {
    if (!std::ranges::binary_search(frames, keys.frames[i])) continue;
    places.push_back(i);
    kept.frames.push_back(keys.frames[i]);
    if (!keys.hashes.empty()) kept.hashes.push_back(keys.hashes[i]);
  }
  const std::optional<Column> values = UnpackVectors(parts, keys.frames.size(), places);
  if (!values) return std::nullopt;
  kept.values = *values;
  return kept;
}

}  // namespace

Chunk Chunk::Merge(std::span<const Chunk> parts) {
  Chunk all;
  ColumnBuilder values(parts.front().values.type());
  for (const Chunk& part : parts) {
    all.frames.insert(all.frames.end(), part.frames.begin(), part.frames.end());
    all.hashes.insert(all.hashes.end(), part.hashes.begin(), part.hashes.end());
    values.Append(part.values);
  }
  const auto key = [&](std::uint32_t index) { return KeyAt(all, index); };
  Rows order = RowRange(0, all.frames.size());
  std::ranges::stable_sort(order, {}, key);
  order.erase(std::ranges::unique(order, {}, key).begin(), order.end());

  Chunk merged{.values = std::move(values).Finish().Take(order)};
  for (const std::uint32_t index : order) {
    merged.frames.push_back(all.frames[index]);
    if (!all.hashes.empty()) merged.hashes.push_back(all.hashes[index]);
  }
  return merged;
}

std::optional<std::size_t> Chunk::Find(std::uint32_t frame, std::int64_t hash,
                                       std::size_t guess) const {
  const std::pair wanted(frame, hash);
  if (guess < frames.size() && KeyAt(*this, guess) == wanted) return guess;
  // Rows mostly come in order, so the search goes on from the guess in steps that double.
  std::size_t low = guess > 0 && guess <= frames.size() && frames[guess - 1] < frame ? guess : 0;
  std::size_t step = 1;
  for (; low + step < frames.size() && frames[low + step] < frame; step *= 2) low += step;
  const auto first = std::lower_bound(frames.data() + low,
                                      frames.data() + std::min(frames.size(), low + step), frame);
  std::size_t index = first - frames.data();
  if (!hashes.empty() && index < frames.size() && hashes[index] != hash) {
    const auto last = std::upper_bound(first, frames.data() + frames.size(), frame);
    const auto begin = hashes.begin() + (first - frames.data());
    index = std::lower_bound(begin, begin + (last - first), hash) - hashes.begin();
  }
  if (index < frames.size() && KeyAt(*this, index) == wanted) return index;
  return std::nullopt;
}

PackedChunk Chunk::Pack() const {
  const std::uint32_t first = frames.front();
  std::vector<std::uint8_t> present(frames.back() - first + 1);
  std::vector<std::int64_t> values_of_frame;
  for (const std::uint32_t frame : frames) {
    if (!std::exchange(present[frame - first], 1)) values_of_frame.push_back(0);
    ++values_of_frame.back();
  }
  std::string out;
  Put(out, first);
  Put<std::uint32_t>(out, present.size());
  Put<std::uint32_t>(out, values_of_frame.size());
  if (values_of_frame.size() < present.size()) PackFlags(present, out);
  Put<std::uint32_t>(out, hashes.size());
  if (!hashes.empty()) {
    PackInts(values_of_frame, out);
    PackInts(hashes, out);
  }
  return PackedChunk::Of(values, out);
}

std::optional<Chunk> Chunk::Unpack(const PackedChunk& packed, const Type& type,
                                   std::optional<Detail> detail, const Rows& only) {
  ByteReader in(packed.Preface());
  Chunk chunk;
  const auto first = in.Get<std::uint32_t>();
  const auto span = in.Get<std::uint32_t>();
  if (!in.Require(span <= kMostFramesAChunk)) return std::nullopt;
  if (in.Get<std::uint32_t>() < span) {
    chunk.frames = RowsWhere(UnpackFlags(in, span));
    for (std::uint32_t& frame : chunk.frames) frame += first;
  } else {
    chunk.frames = RowRange(first, std::size_t{first} + span);
  }
  if (const auto hashes = in.Get<std::uint32_t>(); hashes != 0) {
    const std::vector<std::int64_t> values_of_frame = UnpackInts(in, chunk.frames.size());
    chunk.hashes = UnpackInts(in, hashes);
    // With as many hashes as frames, each frame has one value.
    const Rows frames = hashes == chunk.frames.size() ? Rows() : std::exchange(chunk.frames, {});
    for (std::size_t i = 0; i < std::min(frames.size(), values_of_frame.size()); ++i) {
      const auto count = static_cast<std::size_t>(values_of_frame[i]);
      if (!in.Require(count <= chunk.hashes.size() - chunk.frames.size())) break;
      chunk.frames.insert(chunk.frames.end(), count, frames[i]);
    }
    in.Require(chunk.frames.size() == hashes);
  }
  const std::size_t size = chunk.frames.size();
  if (in.ok() && detail && !only.empty() && type == Type::Vector())
    return KeepVectors(chunk, packed.parts, only);
  const std::optional<Column> values =
      detail ? UnpackColumn(packed.parts, type, size, *detail) : Column::Repeat(type, {}, size);
  if (!in.ok() || !values) return std::nullopt;
  chunk.values = *values;
  return chunk;
}

}  // namespace viva
