#include "model/tokenizers/byte_level_tokenizer.h"

#include <re2/re2.h>

#include <fstream>
#include <utility>

#include "absl/strings/str_split.h"
#include "core/names.h"
#include "core/status.h"
#include "model/manifest.h"

namespace viva {
namespace {

// Removes the first word from valid UTF-8 that is not empty, and returns it.
std::string_view TakeByteLevelWord(std::string_view& text) {
  static const RE2 kWord(R"('s|'t|'re|'ve|'m|'ll|'d| ?\pL+| ?\pN+| ?[^\t-\r\x{85}\pZ\pL\pN]+)");
  static const RE2 kSpaces(R"(([\t-\r\x{85}\pZ]*)[\t-\r\x{85}\pZ])");
  absl::string_view rest = text;
  absl::string_view all_but_last;
  if (!RE2::Consume(&rest, kWord) && !RE2::Consume(&rest, kSpaces, &all_but_last)) rest = {};
  // Of several spaces, the last belongs to the word that follows.
  const std::size_t length =
      rest.empty() || all_but_last.empty() ? text.size() - rest.size() : all_but_last.size();
  return std::exchange(text, text.substr(length)).substr(0, length);
}

// Older files write a merge as one text, with a space between its halves.
std::pair<std::string, std::string> HalvesOfMerge(const manifest::Json& merge) {
  if (merge.is_string()) return absl::StrSplit(merge.get_ref<const std::string&>(), ' ');
  return {merge.at(0).get<std::string>(), merge.at(1).get<std::string>()};
}

}  // namespace

absl::StatusOr<ByteLevelTokenizer> ByteLevelTokenizer::Load(const std::filesystem::path& file,
                                                            int token_count) {
  auto loaded = Catching(kFunctionError, [&]() -> absl::StatusOr<ByteLevelTokenizer> {
    const auto json = manifest::Json::parse(std::ifstream(file));
    const manifest::Json& vocabulary = json.at("model").at("vocab");
    const auto token_of = [&](const std::string& spelling) {
      return manifest::InRange(vocabulary, spelling.c_str(), 0, token_count - 1);
    };
    ByteLevelTokenizer tokenizer;
    tokenizer.token_bytes_.resize(token_count);
    for (const auto& entry : vocabulary.items()) {
      const int token = token_of(entry.key());
      const std::string& bytes = tokenizer.token_bytes_[token] = BytesOfSpelling(entry.key());
      if (bytes.size() == 1) tokenizer.byte_tokens_[static_cast<unsigned char>(bytes[0])] = token;
    }
    for (const manifest::Json& merge : json.at("model").at("merges")) {
      const auto [left, right] = HalvesOfMerge(merge);
      tokenizer.merges_.Add(token_of(left), token_of(right), token_of(left + right));
    }
    for (const manifest::Json& special : json.at("added_tokens"))
      tokenizer.token_bytes_[manifest::InRange(special, "id", 0, token_count - 1)].clear();
    return tokenizer;
  });
  return Prefixed(std::move(loaded), "cannot read the tokenizer ", file.string(), ": ");
}

std::vector<int> ByteLevelTokenizer::Encode(std::string_view text) const {
  const std::string valid = ToUtf8(text);
  std::vector<int> tokens;
  for (std::string_view rest = valid; !rest.empty();) {
    std::vector<int> word;
    for (const unsigned char byte : TakeByteLevelWord(rest)) {
      if (const std::optional<int> token = byte_tokens_[byte]) word.push_back(*token);
    }
    std::ranges::copy(merges_.Apply(std::move(word)), std::back_inserter(tokens));
  }
  return tokens;
}

std::string ByteLevelTokenizer::Decode(std::span<const int> tokens) const {
  std::string bytes;
  for (const int token : tokens) bytes += token_bytes_[token];
  return ToUtf8(bytes);
}

}  // namespace viva
