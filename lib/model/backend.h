#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/pipeline.h"

namespace viva {

// An input of a graph. The values are borrowed for the call.
struct TensorView {
  // Rows of three-channel pixels, as the tensor [1, 3, height, width].
  static TensorView OfImage(const float* pixels, Size size) {
    return {{1, size.height, size.width, 3}, pixels, true};
  }

  std::vector<std::int64_t> shape;  // As stored, row-major.
  const float* values = nullptr;
  bool is_image = false;  // The graph sees the last axis, the channels, as its second.
};

struct Tensor {
  TensorView view() const { return {shape, values.data()}; }

  std::vector<std::int64_t> shape;
  std::vector<float> values;  // Row-major.
};

// A loaded neural network, whatever its format. A call uses no CPU thread but its own. Thread-safe.
class Graph {
 public:
  virtual ~Graph() = default;

  virtual absl::StatusOr<std::vector<Tensor>> Run(
      std::initializer_list<TensorView> inputs) const = 0;

  // Preprocesses the pictures, runs them as one batch and reads the outputs, all on the graph's
  // device. The pictures, at least one, must have the same Preprocessing::InputSize. A task that
  // calls this accepts only formats whose backend overrides it.
  virtual absl::StatusOr<std::vector<Prediction>> Predict(std::span<const Picture> pictures,
                                                          const Pipeline& pipeline) const;
};

using GraphPtr = std::shared_ptr<const Graph>;

struct GraphFile {
  std::filesystem::path path;
  std::string format = "torchscript";  // As a manifest names it.
  std::string input;         // The input's name, for ONNX that lists its weights as inputs too.
  std::string compiled_for;  // The PyTorch, processor and input that AOTInductor's code needs.
};

struct LoadOptions {
  std::vector<int> gpus;  // CUDA device indices. With none, the graph runs on the CPU.
  Size input_size;        // A compiled graph must have been compiled for this size.
};

// An inference library. Each is a file in backends/, and an entry in the list in LoadGraph.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual bool Supports(std::string_view format) const = 0;
  virtual absl::StatusOr<GraphPtr> Load(const GraphFile& file,
                                        const LoadOptions& options) const = 0;
};

// Loads the file with the first backend that supports its format.
absl::StatusOr<GraphPtr> LoadGraph(const GraphFile& file, const LoadOptions& options = {});

}  // namespace viva
