#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace viva {

inline constexpr std::size_t kMaxSqlBytes = 1 << 20;

struct Token {
  enum class Kind : std::uint8_t {
    kWord,
    kQuotedName,
    kString,
    kNumber,
    kParameter,
    kSymbol,
    kEnd
  };

  Kind kind = Kind::kEnd;
  std::string text;  // Without quotes.
  int position = 0;
};

// Splits SQL text into tokens, the last of which is kEnd.
absl::StatusOr<std::vector<Token>> Tokenize(std::string_view sql);

// Whether a word must be quoted to serve as a name.
bool IsReserved(std::string_view word);

}  // namespace viva
