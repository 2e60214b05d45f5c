#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "model/pipeline.h"

namespace viva {

// An input of a graph. The values are borrowed for the call. Token ids are floats too.
struct TensorView {
  // Rows of three-channel pixels, as the tensor [count, 3, height, width].
  static TensorView OfImage(const float* pixels, Size size, std::int64_t count = 1) {
    return {{count, size.height, size.width, 3}, pixels, true};
  }

  std::int64_t size() const;

  std::vector<std::int64_t> shape;  // As stored, row-major.
  const float* values = nullptr;
  bool is_image = false;  // The graph sees the last axis, the channels, as its second.
};

struct Tensor {
  // A copy of the view, laid out as the graph sees it.
  static Tensor Of(const TensorView& view);

  TensorView view() const { return {shape, values.data()}; }

  std::vector<std::int64_t> shape;
  std::vector<float> values;  // Row-major.
};

// What a graph's file says of itself.
struct GraphHeader {
  // As Ultralytics writes them: "names", "imgsz", "task". A value that is no text is in its
  // notation.
  std::map<std::string, std::string> metadata;
  // Of the first input and output. They are empty for TorchScript, and a side that may vary is 0.
  std::vector<std::int64_t> input_shape;
  std::vector<std::int64_t> output_shape;
  std::vector<std::string> output_names;
};

// A loaded neural network, whatever its format. A call uses no CPU thread but its own. Thread-safe.
class Graph {
 public:
  virtual ~Graph() = default;

  virtual GraphHeader header() const { return {}; }

  virtual absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const TensorView> inputs) const = 0;

  // Preprocesses the pictures, runs them as one batch and reads the outputs, all on the graph's
  // device. The pictures, at least one, must have the same Preprocessing::InputSize.
  virtual absl::StatusOr<std::vector<Prediction>> Predict(std::span<const Picture> pictures,
                                                          const Pipeline& pipeline) const;
};

using GraphPtr = std::shared_ptr<const Graph>;

inline constexpr std::string_view kOnnx = "onnx";
inline constexpr std::string_view kTorchScript = "torchscript";
inline constexpr std::string_view kAotInductor = "aoti";

struct GraphFile {
  std::filesystem::path path;
  std::string format = std::string(kTorchScript);
  std::string input;              // If set, the name of an ONNX graph's one input.
  std::string compiled_for;       // The PyTorch, processor and input that AOTInductor's code needs.
  std::filesystem::path weights;  // If set, the file in which an ONNX graph's weights lie.
  std::filesystem::path cuda;     // If set, the same network as TorchScript, which GPUs run.
  // If set, an ONNX graph shows it its first input before each run, and fails if it fails.
  std::function<absl::Status(const TensorView& input)> observer;

  bool runs_on_gpus() const { return format == kTorchScript || !cuda.empty(); }
};

struct LoadOptions {
  std::vector<int> gpus;  // CUDA device indices. With none, the graph runs on the CPU.
  Size input_size;        // A compiled graph must have been compiled for this size.
  // The graph runs seldom, so its weights are read where they lie in their file. It then loads at
  // once and takes little memory, and each run is slower.
  bool maps_weights = false;
};

// An inference library. Each is in backends/.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual absl::StatusOr<GraphPtr> Load(const GraphFile& file,
                                        const LoadOptions& options) const = 0;
  // For a file that a user gave, which may be anything. It is quicker than Load.
  virtual absl::StatusOr<GraphHeader> ReadHeader(const GraphFile& file) const = 0;
};

// These use the backend for the file's format. With GPUs, the file must run on them.
absl::StatusOr<GraphPtr> LoadGraph(const GraphFile& file, const LoadOptions& options = {});
absl::StatusOr<GraphHeader> ReadGraphHeader(const GraphFile& file);

// The library that runs the file on the CPU, as SHOW MODELS names it. This loads none.
std::string RuntimeOf(const GraphFile& file);

}  // namespace viva
