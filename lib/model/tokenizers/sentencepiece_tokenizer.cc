#include "model/tokenizers/sentencepiece_tokenizer.h"

#include <sentencepiece_processor.h>
#include <unicode/locid.h>
#include <unicode/unistr.h>

#include <fstream>
#include <utility>

#include "core/status.h"
#include "model/manifest.h"

namespace viva {
namespace {

// Far more than a sentence's tokens can spell. It bounds the work on a very long text.
constexpr std::size_t kMostSentenceBytes = 16384;

// By Unicode's full rules, under which a letter may become two, or depend on its place in the word.
std::string FullLowerCase(std::string_view text) {
  std::string lower;
  return icu::UnicodeString::fromUTF8(text).toLower(icu::Locale::getRoot()).toUTF8String(lower);
}

}  // namespace

absl::StatusOr<SentencePieceTokenizer> SentencePieceTokenizer::Load(
    const std::filesystem::path& model, const std::filesystem::path& config, std::size_t length) {
  auto loaded = Catching(kFunctionError, [&]() -> absl::StatusOr<SentencePieceTokenizer> {
    auto processor = std::make_shared<sentencepiece::SentencePieceProcessor>();
    manifest::Require(processor->Load(model.string()).ok(), "it is no SentencePiece model");
    manifest::Require(processor->eos_id() >= 0 && processor->pad_id() >= 0,
                      "it lacks a token for the end or for padding");
    manifest::Require(length >= 2, "its graph must be ONNX, and take a fixed number of tokens");
    SentencePieceTokenizer tokenizer;
    const auto settings = manifest::Json::parse(std::ifstream(config));
    for (const manifest::Json& token : settings.at("added_tokens_decoder")) {
      std::string spelling = token.at("content");
      if (token.value("special", false) && spelling.size() > 1)
        tokenizer.special_tokens_.push_back(std::move(spelling));
    }
    tokenizer.processor_ = std::move(processor);
    tokenizer.length_ = length;
    return tokenizer;
  });
  return Prefixed(std::move(loaded), "cannot read the tokenizer ", model.string(), ": ");
}

std::vector<int> SentencePieceTokenizer::Encode(std::string_view text) const {
  const std::string lower = FullLowerCase(text.substr(0, kMostSentenceBytes));
  std::vector<int> tokens;
  // SentencePiece would match some special tokens, so it never sees one whole.
  for (std::string_view rest = lower; !rest.empty() && tokens.size() < length_;) {
    const std::string_view part = rest.substr(0, LengthOfFirstPart(rest));
    std::ranges::copy(processor_->EncodeAsIds(part), std::back_inserter(tokens));
    rest.remove_prefix(part.size());
  }
  tokens.resize(std::min(tokens.size(), length_ - 1));
  tokens.push_back(processor_->eos_id());
  tokens.resize(length_, processor_->pad_id());
  return tokens;
}

std::size_t SentencePieceTokenizer::LengthOfFirstPart(std::string_view text) const {
  std::size_t length = text.size();
  for (const std::string& token : special_tokens_) {
    if (const std::size_t place = text.find(token); place < length) length = place + 1;
  }
  return length;
}

}  // namespace viva
