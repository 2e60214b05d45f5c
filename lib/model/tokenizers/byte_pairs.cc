#include "model/tokenizers/byte_pairs.h"

#include "model/manifest.h"

namespace viva {

void BytePairMerges::Add(int left, int right, int joined) {
  merges_.try_emplace({left, right}, Merge{merges_.size(), joined});
}

std::vector<int> BytePairMerges::Apply(std::vector<int> tokens) const {
  while (tokens.size() > 1) {
    const Merge* best = nullptr;
    auto place = tokens.end();
    for (auto token = tokens.begin(); token + 1 < tokens.end(); ++token) {
      const auto merge = merges_.find({token[0], token[1]});
      if (merge == merges_.end() || (best && best->rank <= merge->second.rank)) continue;
      best = &merge->second;
      place = token;
    }
    if (!best) break;
    *tokens.erase(place) = best->token;
  }
  return tokens;
}

// A tokenizer's file writes a byte as the character of that number if that is visible, and the
// other bytes as the characters from U+0100 on.
std::string BytesOfSpelling(std::string_view spelling) {
  static const std::string kInvisible = [] {
    std::string bytes;
    for (int byte = 0; byte <= 0xad; ++byte) {
      if (byte <= ' ' || (byte >= 0x7f && byte <= 0xa0) || byte == 0xad)
        bytes += static_cast<char>(byte);
    }
    return bytes;
  }();
  std::string bytes;
  for (std::size_t i = 0; i < spelling.size(); ++i) {
    unsigned code = static_cast<unsigned char>(spelling[i]);
    if (code >= 0x80) code = (code & 0x3f) << 6 | (spelling.at(++i) & 0x3f);
    manifest::Require(code < 0x100 + kInvisible.size(), "\"", spelling, "\" stands for no bytes");
    bytes += code < 0x100 ? static_cast<char>(code) : kInvisible[code - 0x100];
  }
  return bytes;
}

}  // namespace viva
