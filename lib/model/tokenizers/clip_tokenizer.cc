#include "model/tokenizers/clip_tokenizer.h"

#include <re2/re2.h>
#include <utf8proc.h>

#include <cstdlib>
#include <fstream>
#include <memory>
#include <utility>

#include "core/names.h"
#include "core/status.h"
#include "model/manifest.h"

namespace viva {
namespace {

// Far more than any model's tokens can spell. It bounds the work on a hostile sentence.
constexpr std::size_t kMostBytes = 8192;

// The text in Unicode's composed form (NFC), and in lower case.
std::string Normalised(std::string_view given) {
  const std::string text = ToUtf8(given.substr(0, kMostBytes));
  const auto lower = [](utf8proc_int32_t letter, void*) { return utf8proc_tolower(letter); };
  utf8proc_uint8_t* mapped = nullptr;
  const auto size = utf8proc_map_custom(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &mapped,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE), lower, nullptr);
  if (size < 0) throw std::bad_alloc();
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  return {reinterpret_cast<const char*>(mapped), static_cast<std::size_t>(size)};
}

}  // namespace

absl::StatusOr<ClipTokenizer> ClipTokenizer::Load(const std::filesystem::path& file) {
  auto loaded = Catching(kFunctionError, [&]() -> absl::StatusOr<ClipTokenizer> {
    const auto json = manifest::Json::parse(std::ifstream(file));
    ClipTokenizer tokenizer;
    tokenizer.bytes_ = json.at("bytes");
    tokenizer.last_bytes_ = json.at("last_bytes");
    for (const auto& [left, right, token] :
         json.at("merges").get<std::vector<std::array<int, 3>>>())
      tokenizer.merges_.Add(left, right, token);
    tokenizer.start_ = json.at("start");
    tokenizer.end_ = json.at("end");
    tokenizer.length_ = manifest::InRange(json, "length", 3, 4096);
    return tokenizer;
  });
  return Prefixed(std::move(loaded), "cannot read the tokenizer ", file.string(), ": ");
}

std::vector<int> ClipTokenizer::Encode(std::string_view text) const {
  static const RE2 kWord(R"(('s|'t|'re|'ve|'m|'ll|'d|\pL+|\pN|[^\s\v\x{85}\pZ\pL\pN]+))");
  const std::string normalised = Normalised(text);
  std::vector<int> tokens = {start_};
  absl::string_view word;
  for (absl::string_view rest = normalised;
       tokens.size() < length_ && RE2::FindAndConsume(&rest, kWord, &word);) {
    std::ranges::copy(EncodeWord(word), std::back_inserter(tokens));
  }
  tokens.resize(length_, end_);
  tokens.back() = end_;
  return tokens;
}

std::vector<int> ClipTokenizer::EncodeWord(std::string_view word) const {
  std::vector<int> tokens;
  for (const unsigned char byte : word) tokens.push_back(bytes_[byte]);
  tokens.back() = last_bytes_[static_cast<unsigned char>(word.back())];
  return merges_.Apply(std::move(tokens));
}

}  // namespace viva
