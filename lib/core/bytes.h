#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace viva {

static_assert(std::endian::native == std::endian::little, "the file format is little-endian");

template <typename T>
void Put(std::string& out, T number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

inline void PutText(std::string& out, std::string_view text) {
  Put<std::uint32_t>(out, text.size());
  out += text;
}

// Reads what Put and PutText wrote. Past the end it gives zeros and stops being ok(), so a decoder
// checks once, when it is done.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  // All `size` bytes, or none.
  std::string_view Bytes(std::size_t size) {
    Require(size <= rest_.size());
    const std::string_view bytes = rest_.substr(0, ok_ ? size : 0);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

  template <typename T>
  T Get() {
    T number{};
    if (const std::string_view bytes = Bytes(sizeof number); ok_) {
      std::memcpy(&number, bytes.data(), sizeof number);
    }
    return number;
  }

  std::string_view Rest() { return Bytes(rest_.size()); }
  std::string_view Text() { return Bytes(Get<std::uint32_t>()); }

  // Marks the input as damaged unless `condition` holds. Returns ok().
  bool Require(bool condition) { return ok_ = ok_ && condition; }
  bool ok() const { return ok_; }
  bool at_end() const { return rest_.empty(); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace viva
