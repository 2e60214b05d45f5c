#pragma once

#include "absl/functional/function_ref.h"
#include "model/backend.h"

namespace viva {

// Runs TorchScript on the CPU or on GPUs, and AOTInductor's code on the CPU.
const Backend& LibTorchBackend();

// Runs code that calls LibTorch, on this thread alone. What it throws becomes a FunctionError.
absl::Status WithTorch(absl::FunctionRef<void()> body);

}  // namespace viva
