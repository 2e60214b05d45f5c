#pragma once

#include <string>

#include "model/backend.h"

namespace viva {

// Runs ONNX graphs on the CPU. Their inputs and outputs may be of any type of floating point.
const Backend& OnnxRuntime();

std::string OnnxRuntimeVersion();

}  // namespace viva
