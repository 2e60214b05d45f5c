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

// The minimum and the maximum, then each distance from the minimum in as few whole bytes as fit
// all.
void PackInts(std::span<const std::int64_t> numbers, std::string& out);
std::vector<std::int64_t> UnpackInts(ByteReader& in, std::size_t size);

// The same for the steps between neighbours, which suits times and file offsets.
void PackSteps(std::span<const std::int64_t> numbers, std::string& out);
std::vector<std::int64_t> UnpackSteps(ByteReader& in, std::size_t size);

// A bit a flag, lowest bit first.
void PackFlags(std::span<const std::uint8_t> flags, std::string& out);
std::vector<std::uint8_t> UnpackFlags(ByteReader& in, std::size_t size);

// A column goes in sealed parts, so that a reader of detections can leave out the boxes, or those
// and the scores. Other types fill only the first.
inline constexpr std::size_t kParts = 3;
using Parts = std::array<std::string, kParts>;
constexpr std::size_t PartsFor(Detail detail) { return static_cast<std::size_t>(detail) + 1; }

Parts PackColumn(const Column& column);
// None if the parts that `detail` takes are damaged. The fields in the others are hollow.
std::optional<Column> UnpackColumn(const Parts& parts, const Type& type, std::size_t size,
                                   Detail detail);

// Just these rows of a column of VECTOR, whose other numbers it never widens.
std::optional<Column> UnpackVectors(const Parts& parts, std::size_t size, const Rows& rows);

// A column's size and all its parts, in a row. What is read is meaningless unless `in` is still
// ok().
void PutColumn(const Column& column, std::string& out);
Column GetColumn(ByteReader& in, const Type& type);

// Appends a checksum; Unseal returns the rest if that still fits it.
std::string Seal(std::string bytes);
std::optional<std::string_view> Unseal(std::string_view sealed);

}  // namespace viva
