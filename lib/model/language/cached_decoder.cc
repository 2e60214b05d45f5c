#include "model/language/cached_decoder.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/status.h"
#include "model/postprocess.h"

namespace viva {
namespace {

// This bounds the memory of attention, and the wait after a query is cancelled.
constexpr std::size_t kMostTokensInRun = 256;

}  // namespace

CachedDecoder::CachedDecoder(const Graph& graph, DecoderShape shape,
                             std::vector<float> image_tokens, const std::atomic<bool>& cancelled)
    : graph_(graph), shape_(shape), image_tokens_(std::move(image_tokens)), cancelled_(cancelled) {}

absl::StatusOr<std::vector<float>> CachedDecoder::LogitsAfter(std::span<const int> text) {
  // Logits are not kept, so the last token runs even if it has run before.
  text_.erase(std::ranges::mismatch(text_, text.first(text.size() - 1)).in1, text_.end());
  past_.resize(text_.size() * 2 * shape_.layers * shape_.key_width);
  std::vector<float> logits;
  while (text_.size() < text.size()) {
    if (cancelled_) return Stopped();
    const std::span<const int> rest = text.subspan(text_.size());
    ASSIGN_OR_RETURN(logits, Extend(rest.first(std::min(rest.size(), kMostTokensInRun))));
  }
  return logits;
}

absl::StatusOr<std::vector<float>> CachedDecoder::Extend(std::span<const int> tokens) {
  const std::int64_t count = std::ssize(tokens);
  const std::int64_t width = shape_.width;
  const Tensor ids{{count}, {tokens.begin(), tokens.end()}};
  Tensor vectors{{count, width}, std::vector<float>(count * width)};
  std::int64_t used = std::ranges::count(text_, kImageToken);
  for (std::int64_t i = 0; i < count; ++i) {
    if (tokens[i] == kImageToken)
      std::copy_n(&image_tokens_[width * used++], width, &vectors.values[width * i]);
  }
  const TensorView past{{std::ssize(text_), std::int64_t{2} * shape_.layers, shape_.key_width},
                        past_.data()};
  ASSIGN_OR_RETURN(std::vector<Tensor> outputs, graph_.Run({ids.view(), vectors.view(), past}));
  RETURN_IF_ERROR(CheckOutput(outputs, 0, {shape_.token_count}));
  RETURN_IF_ERROR(CheckOutput(outputs, 1, {count, past.shape[1], past.shape[2]}));
  text_.insert(text_.end(), tokens.begin(), tokens.end());
  past_.insert(past_.end(), outputs[1].values.begin(), outputs[1].values.end());
  return std::move(outputs[0].values);
}

}  // namespace viva
