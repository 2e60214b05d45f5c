#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/tokenizers/byte_pairs.h"

namespace viva {

// GPT-2's byte-pair encoding, which SmolVLM has too. Immutable.
class ByteLevelTokenizer {
 public:
  // Reads a tokenizer.json of `transformers`, whose tokens must lie below `token_count`.
  static absl::StatusOr<ByteLevelTokenizer> Load(const std::filesystem::path& file,
                                                 int token_count);

  // No text spells a special token. The work grows with the square of a word's length.
  std::vector<int> Encode(std::string_view text) const;

  // Valid UTF-8, without the special tokens.
  std::string Decode(std::span<const int> tokens) const;

 private:
  std::array<std::optional<int>, 256> byte_tokens_;  // A byte that has no token is left out.
  BytePairMerges merges_;
  std::vector<std::string> token_bytes_;  // Empty for a special token.
};

}  // namespace viva
