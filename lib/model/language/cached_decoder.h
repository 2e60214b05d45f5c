#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "model/backend.h"

namespace viva {

// The sizes of a language model's graph; docs/ask.md describes its inputs and outputs.
struct DecoderShape {
  int token_count = 0;
  int width = 0;  // Of the vector that stands for a token.
  int layers = 0;
  int key_width = 0;  // Of one layer's keys for one token, and of its values.
};

// Runs a language model on texts about some pictures. It keeps the keys and values of the latest
// text, so the next pays only from where it differs.
class CachedDecoder {
 public:
  // In a text, this stands for the next of the image tokens.
  static constexpr int kImageToken = -1;

  // `image_tokens` are rows of the decoder's width. `graph` and `cancelled` must outlive this.
  CachedDecoder(const Graph& graph, DecoderShape shape, std::vector<float> image_tokens,
                const std::atomic<bool>& cancelled);

  // The logits of the token that follows a text of at least one.
  absl::StatusOr<std::vector<float>> LogitsAfter(std::span<const int> text);

 private:
  absl::StatusOr<std::vector<float>> Extend(std::span<const int> tokens);

  const Graph& graph_;
  DecoderShape shape_;
  std::vector<float> image_tokens_;
  const std::atomic<bool>& cancelled_;
  std::vector<int> text_;
  std::vector<float> past_;  // The keys and values of each token of `text_`.
};

}  // namespace viva
