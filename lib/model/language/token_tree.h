#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "model/backend.h"

namespace viva {

// The sizes of a language model's graph; docs/ask.md describes its inputs and outputs.
struct DecoderShape {
  int token_count = 0;
  int width = 0;  // Of the vector that stands for a token.
  int layers = 0;
  int key_width = 0;  // Of one layer's keys for one token, and of its values.
};

// The tokens that a language model has been given. Each attends only to its ancestors, so one pass
// scores several endings of a prompt. Their keys and values are kept, so each is computed once.
class TokenTree {
 public:
  using Node = int;
  // Gets the logits of the token that follows a node.
  using Reader = absl::FunctionRef<void(Node node, std::span<const float> logits)>;

  static constexpr Node kNoParent = -1;

  // Both `decoder` and `cancelled` must outlive the tree.
  TokenTree(const Graph& decoder, DecoderShape shape, const std::atomic<bool>& cancelled);

  Node Add(Node parent, int token);
  // Adds a vector of the decoder's width, such as an image token, which must outlive the tree.
  Node Add(Node parent, std::span<const float> vector);

  // Runs the nodes that were added since the last run, and reads those of them from `first_read`
  // on.
  absl::Status Run(Node first_read, Reader read);

 private:
  struct Entry {
    Node parent;
    int position;
    int token;  // Negative where there is a vector.
    std::span<const float> vector;
  };

  Node Append(Node parent, int token, std::span<const float> vector);
  absl::Status RunUpTo(Node end, Node first_read, Reader read);

  const Graph& decoder_;
  DecoderShape shape_;
  const std::atomic<bool>& cancelled_;
  std::vector<Entry> entries_;
  Tensor past_;  // One row for each node that has run.
};

}  // namespace viva
