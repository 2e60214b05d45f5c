#include "model/language/token_tree.h"

#include <algorithm>

#include "core/status.h"
#include "model/postprocess.h"

namespace viva {
namespace {

// This bounds the memory of attention, and the wait after a query is cancelled.
constexpr int kMostTokensInRun = 256;

// The graph adds this to the logits of attention.
constexpr float kHiddenFromAttention = -1e30F;

}  // namespace

TokenTree::TokenTree(const Graph& decoder, DecoderShape shape, const std::atomic<bool>& cancelled)
    : decoder_(decoder),
      shape_(shape),
      cancelled_(cancelled),
      past_{.shape = {0, std::int64_t{2} * shape.layers, shape.key_width}} {}

TokenTree::Node TokenTree::Add(Node parent, int token) { return Append(parent, token, {}); }

TokenTree::Node TokenTree::Add(Node parent, std::span<const float> vector) {
  return Append(parent, -1, vector);
}

TokenTree::Node TokenTree::Append(Node parent, int token, std::span<const float> vector) {
  const int position = parent == kNoParent ? 0 : entries_[parent].position + 1;
  entries_.push_back({parent, position, token, vector});
  return static_cast<Node>(entries_.size()) - 1;
}

absl::Status TokenTree::Run(Node first_read, Reader read) {
  while (past_.shape[0] < std::ssize(entries_)) {
    if (cancelled_) return Stopped();
    const auto end =
        std::min<std::int64_t>(past_.shape[0] + kMostTokensInRun, std::ssize(entries_));
    RETURN_IF_ERROR(RunUpTo(static_cast<Node>(end), first_read, read));
  }
  return absl::OkStatus();
}

absl::Status TokenTree::RunUpTo(Node end, Node first_read, Reader read) {
  const auto begin = static_cast<Node>(past_.shape[0]);
  const std::int64_t count = end - begin;
  Tensor tokens{{count}};
  Tensor vectors{{count, shape_.width}, std::vector<float>(count * shape_.width)};
  Tensor positions{{count}};
  Tensor mask{{count, end}, std::vector<float>(count * end, kHiddenFromAttention)};
  for (std::int64_t row = 0; row < count; ++row) {
    const Entry& entry = entries_[begin + row];
    tokens.values.push_back(static_cast<float>(entry.token));
    positions.values.push_back(static_cast<float>(entry.position));
    std::ranges::copy(entry.vector, vectors.values.begin() + row * shape_.width);
    for (auto seen = static_cast<Node>(begin + row); seen != kNoParent;
         seen = entries_[seen].parent)
      mask.values[row * end + seen] = 0;
  }
  // The graph scores at least one row, whether it is read or not.
  const Node first_scored = std::clamp(first_read, begin, end - 1);
  Tensor scored{{end - first_scored}};
  for (Node node = first_scored; node < end; ++node)
    scored.values.push_back(static_cast<float>(node - begin));

  ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                   decoder_.Run({tokens.view(), vectors.view(), positions.view(), mask.view(),
                                 scored.view(), past_.view()}));
  RETURN_IF_ERROR(CheckOutput(outputs, 0, {scored.shape[0], shape_.token_count}));
  RETURN_IF_ERROR(CheckOutput(outputs, 1, {count, past_.shape[1], past_.shape[2]}));
  past_.values.insert(past_.values.end(), outputs[1].values.begin(), outputs[1].values.end());
  past_.shape[0] = end;
  const std::size_t row_size = shape_.token_count;
  for (Node node = std::max(first_read, first_scored); node < end; ++node)
    read(node, std::span(outputs[0].values).subspan((node - first_scored) * row_size, row_size));
  return absl::OkStatus();
}

}  // namespace viva
