#include "model/backend.h"

#include <numeric>

#include "core/status.h"
#include "model/backends/libtorch.h"
#include "model/backends/onnx_runtime.h"
#include "model/postprocess.h"

namespace viva {
namespace {

absl::StatusOr<const Backend*> BackendFor(const GraphFile& file) {
  if (file.format == kOnnx) return &OnnxRuntime();
  return LoadLibTorch();
}

}  // namespace

std::int64_t TensorView::size() const {
  return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

Tensor Tensor::Of(const TensorView& view) {
  if (!view.is_image) return {view.shape, {view.values, view.values + view.size()}};
  const std::vector<std::int64_t>& shape = view.shape;
  const std::int64_t plane = shape[1] * shape[2];
  Tensor planar{{shape[0], 3, shape[1], shape[2]}, std::vector<float>(view.size())};
  for (std::int64_t image = 0; image < shape[0]; ++image) {
    const float* in = view.values + 3 * plane * image;
    float* out = planar.values.data() + 3 * plane * image;
    for (std::int64_t i = 0; i < plane; ++i) {
      for (std::int64_t colour = 0; colour < 3; ++colour)
        out[colour * plane + i] = in[3 * i + colour];
    }
  }
  return planar;
}

absl::StatusOr<std::vector<Prediction>> Graph::Predict(std::span<const Picture> pictures,
                                                       const Pipeline& pipeline) const {
  const Size size = pipeline.preprocessing.InputSize(pictures[0].shown);
  const std::size_t floats = std::size_t{3} * size.width * size.height;
  thread_local std::vector<float> input;  // Reused: fresh pages cost more than filling them.
  input.resize(floats * pictures.size());
  for (std::size_t i = 0; i < pictures.size(); ++i)
    Preprocess(pictures[i], pipeline.preprocessing, std::span(input).subspan(i * floats, floats));
  ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                   Run({TensorView::OfImage(input.data(), size, std::ssize(pictures))}));
  return ReadPredictions(outputs, std::ssize(pictures), pipeline.readout);
}

absl::StatusOr<GraphPtr> LoadGraph(const GraphFile& file, const LoadOptions& options) {
  const GraphFile chosen = options.gpus.empty() || file.cuda.empty() ? file : GraphFile{file.cuda};
  const absl::StatusOr<const Backend*> backend = BackendFor(chosen);
  return Prefixed(backend.ok() ? (*backend)->Load(chosen, options) : backend.status(),
                  "cannot load the graph ", chosen.path.string(), ": ");
}

absl::StatusOr<GraphHeader> ReadGraphHeader(const GraphFile& file) {
  ASSIGN_OR_RETURN(const Backend* backend, BackendFor(file));
  return backend->ReadHeader(file);
}

std::string RuntimeOf(const GraphFile& file) {
  return file.format == kOnnx ? "ONNX Runtime " + OnnxRuntimeVersion() : "LibTorch";
}

}  // namespace viva
