#pragma once

#include <filesystem>
#include <optional>

#include "model/backend.h"

namespace viva {

// Optimising a graph takes several times as long as loading it, and longer than a first frame. So
// ONNX Runtime's optimised copy of a model from the hub is kept in the user's cache. This
// names that folder, which suits only these weights, this processor and this ONNX Runtime. There is
// none for a graph of the user's own, or for one that would take much disk.
std::optional<std::filesystem::path> OptimizedGraphFolder(const GraphFile& file);

}  // namespace viva
