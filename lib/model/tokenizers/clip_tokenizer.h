#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/tokenizers/byte_pairs.h"

namespace viva {

// CLIP's byte-pair encoding, which ignores letter case. docs/models.md describes its file.
// Immutable.
class ClipTokenizer {
 public:
  static absl::StatusOr<ClipTokenizer> Load(const std::filesystem::path& file);

  // Exactly the model's length of tokens: the start, as much of the text as fits, and then the end
  // as often as it takes. No text spells either of those.
  std::vector<int> Encode(std::string_view text) const;

 private:
  std::vector<int> EncodeWord(std::string_view word) const;

  std::array<int, 256> bytes_{};
  std::array<int, 256> last_bytes_{};  // The token of each byte at the end of a word.
  BytePairMerges merges_;
  int start_ = 0;
  int end_ = 0;
  std::size_t length_ = 0;
};

}  // namespace viva
