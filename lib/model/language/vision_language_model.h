#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "core/function.h"
#include "model/language/cached_decoder.h"
#include "model/package.h"
#include "model/tokenizers/byte_level_tokenizer.h"

// The two halves of a model that answers questions about pictures, such as SmolVLM.

namespace viva {

// What the manifest says; docs/ask.md describes it.
struct VisionLanguageSettings {
  Preprocessing preprocessing;
  int first_long_side = 0;  // If set, a picture is scaled to this before it is stretched.
  DecoderShape decoder;
  // A prompt is `before`, `picture` for each picture, the user's text, and `after`.
  std::vector<int> before;
  std::vector<int> picture;
  std::vector<int> after;
  int image = 0;  // Each of these in `picture` stands for the next image token.
  int end = 0;
  int yes = 0;
  int no = 0;
  int max_new_tokens = 0;
  std::string yes_or_no_prompt;  // With "{question}".
  std::string choices_prompt;    // With "{question}" and "{choices}".
  std::string before_letter;     // How a reply begins that names a choice by its letter.

  int FloatsPerPicture() const;
};

// From a picture to the bytes of its image tokens. Thread-safe.
class ImageTokenizer {
 public:
  static absl::StatusOr<ImageTokenizer> Load(const ModelPackage& package);

  absl::StatusOr<std::string> Encode(const Frame& frame) const;

 private:
  GraphPtr graph_;
  VisionLanguageSettings settings_;
};

// Replies to text about pictures, which ImageTokenizer has encoded. Thread-safe.
class LanguageModel {
 public:
  using Pictures = std::span<const Intermediate>;

  // All callers share one copy of a model, for as long as any of them holds it.
  static absl::StatusOr<std::shared_ptr<const LanguageModel>> Load(const ModelPackage& package);

  LanguageModel(VisionLanguageSettings settings, ByteLevelTokenizer tokenizer, GraphPtr graph);

  // The probabilities of yes and of no, from one pass.
  absl::StatusOr<std::vector<float>> YesOrNo(Pictures pictures, std::string_view question,
                                             const std::atomic<bool>& cancelled) const;

  // The probability of each choice. They are named by letters, so there may be at most 26.
  absl::StatusOr<std::vector<float>> Choose(Pictures pictures, std::string_view question,
                                            std::span<const std::string> choices,
                                            const std::atomic<bool>& cancelled) const;

  // Decodes greedily, up to the manifest's number of tokens.
  absl::StatusOr<std::string> Reply(Pictures pictures, std::string_view prompt,
                                    const std::atomic<bool>& cancelled) const;

 private:
  absl::StatusOr<CachedDecoder> DecoderFor(Pictures pictures,
                                           const std::atomic<bool>& cancelled) const;
  // The user's turn, and then the start of the reply.
  std::vector<int> Prompt(Pictures pictures, std::string_view text,
                          std::string_view reply = "") const;

  VisionLanguageSettings settings_;
  ByteLevelTokenizer tokenizer_;
  GraphPtr graph_;
};

}  // namespace viva
