#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/bytes.h"

namespace viva {

// Reads an unsigned number of up to eight bytes. It is 0 if they are not all there.
inline std::uint64_t GetUnsigned(ByteReader& in, std::size_t bytes, bool is_big_endian = true) {
  const std::string_view digits = in.Bytes(bytes);
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < digits.size(); ++i)
    number = number << 8 | static_cast<std::uint8_t>(digits[is_big_endian ? i : bytes - 1 - i]);
  return number;
}

// The unsigned number in up to four bytes at `offset`, or 0 if they do not all lie within `bytes`.
inline std::uint32_t NumberAt(std::string_view bytes, std::size_t offset, std::size_t size,
                              bool is_big_endian = true) {
  ByteReader in(bytes);
  in.Bytes(offset);
  return static_cast<std::uint32_t>(GetUnsigned(in, size, is_big_endian));
}

}  // namespace viva
