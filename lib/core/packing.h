#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/bytes.h"
#include "core/column.h"

// The encodings of stored data; docs/storage.md gives their layouts. No reader trusts its input.

namespace viva {

// Frame-of-reference encoding: the minimum and the maximum, then each distance from the minimum in
// as few whole bytes as fit all.
void PackInts(std::span<const std::int64_t> numbers, std::string& out);
std::vector<std::int64_t> UnpackInts(ByteReader& in, std::size_t size);

// Delta encoding: PackInts of the differences of neighbours, which suits times and file offsets.
void PackDeltas(std::span<const std::int64_t> numbers, std::string& out);
std::vector<std::int64_t> UnpackDeltas(ByteReader& in, std::size_t size);

// A bitmap, lowest bit first.
void PackFlags(std::span<const std::uint8_t> flags, std::string& out);
std::vector<std::uint8_t> UnpackFlags(ByteReader& in, std::size_t size);

// A column is stored in parts with a checksum each, so that a reader of detections can skip the
// boxes, or the boxes and the scores. Other types fill only the first part.
inline constexpr std::size_t kParts = 3;
using Parts = std::array<std::string, kParts>;
constexpr std::size_t PartsFor(Detail detail) { return static_cast<std::size_t>(detail) + 1; }

Parts PackColumn(const Column& column);
// None if a part that `detail` needs is damaged. The fields in the other parts are pruned.
std::optional<Column> UnpackColumn(const Parts& parts, const Type& type, std::size_t size,
                                   Detail detail);

// Unpacks only `rows` of a column of VECTOR, which spares converting the others to double.
std::optional<Column> UnpackVectors(const Parts& parts, std::size_t size, const Rows& rows);

// A column's size and all its parts, in one string. What GetColumn returns is meaningless unless
// `in` is still ok().
void PutColumn(const Column& column, std::string& out);
Column GetColumn(ByteReader& in, const Type& type);

// Seal appends a checksum. Unseal returns the bytes before it, or none if they do not match it.
std::string Seal(std::string bytes);
std::optional<std::string_view> Unseal(std::string_view sealed);

}  // namespace viva
