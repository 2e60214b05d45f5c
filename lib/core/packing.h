#pragma once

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

// Each leaf of the type in turn, led by its zone map: its range, or the texts that occur in it.
void PackColumn(const Column& column, std::string& out);
// The column is meaningless unless `in` is still ok().
Column UnpackColumn(ByteReader& in, const Type& type, std::size_t size);

// Appends a checksum; Unseal returns the rest if that still fits it.
std::string Seal(std::string bytes);
std::optional<std::string_view> Unseal(std::string_view sealed);

}  // namespace viva
