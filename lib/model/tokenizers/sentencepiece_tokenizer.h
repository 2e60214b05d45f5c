#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace viva {

// A SentencePiece model as SigLIP 2 uses it, which ignores letter case. Immutable.
class SentencePieceTokenizer {
 public:
  // `config` is the tokenizer_config.json of `transformers`, which names the special tokens.
  static absl::StatusOr<SentencePieceTokenizer> Load(const std::filesystem::path& model,
                                                     const std::filesystem::path& config,
                                                     std::size_t length);

  // Exactly `length` tokens: as much of the text as fits, the end, and then padding. No text spells
  // a special token.
  std::vector<int> Encode(std::string_view text) const;

 private:
  // The length of the text up to the first byte of its first special token, or else of all of it.
  std::size_t LengthOfFirstPart(std::string_view text) const;

  std::shared_ptr<const sentencepiece::SentencePieceProcessor> processor_;
  std::vector<std::string> special_tokens_;
  std::size_t length_ = 0;
};

}  // namespace viva
