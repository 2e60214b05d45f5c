#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace viva {

// The encoding that the bytes are likeliest to have, as iconv names it; "" if none is likely.
std::string DetectEncoding(std::string_view bytes);

// Whether iconv knows the encoding.
bool IsEncoding(const std::string& encoding);

// The bytes as UTF-8, with accents composed. An error gives the cause alone.
absl::StatusOr<std::string> DecodeText(std::string bytes, const std::string& encoding);

}  // namespace viva
