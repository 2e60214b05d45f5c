#pragma once

#include <torch/csrc/jit/ir/ir.h>

namespace viva {

// Has oneDNN do a frozen graph's convolutions and linear layers, on weights that are laid out for
// it once. LibTorch does that anew for each call, and gives what it thinks small to a BLAS, which
// is slow on some processors. The graph then runs on the CPU alone, and holds its weights twice.
void UseOneDnn(torch::jit::Graph& graph);

}  // namespace viva
