#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace viva {

// The unsigned number in up to four bytes at `offset`, or 0 if they do not all lie within `bytes`.
inline std::uint32_t NumberAt(std::string_view bytes, std::size_t offset, std::size_t size,
                              bool is_big_endian = true) {
  if (offset > bytes.size() || size > bytes.size() - offset) return 0;
  std::uint32_t number = 0;
  for (std::size_t i = 0; i < size; ++i) {
    number =
        number << 8 | static_cast<std::uint8_t>(bytes[offset + (is_big_endian ? i : size - 1 - i)]);
  }
  return number;
}

}  // namespace viva
