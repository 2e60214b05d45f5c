#include "model/backends/onnx_runtime.h"

#include <fcntl.h>
#include <onnxruntime_cxx_api.h>
#include <onnxruntime_session_options_config_keys.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/names.h"
#include "core/status.h"
#include "model/backends/optimized_graphs.h"

namespace viva {
namespace {

// From 1.29 on, only this variable stops all of ONNX Runtime's telemetry. It is set as our library
// is loaded, since setenv is not safe once our threads run.
[[maybe_unused]] const bool kTelemetryVariableIsSet =
    strverscmp(OrtGetApiBase()->GetVersionString(), "1.29") < 0 ||
    setenv("ORT_DISABLE_TELEMETRY", "1", /*replace=*/1) == 0;

// It is never destroyed, since a session may outlive any static object.
const Ort::Env& SharedOrtEnvironment() {
  static const Ort::Env* const kEnvironment = [] {
    auto* made = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "viva");
    made->DisableTelemetryEvents();
    return made;
  }();
  return *kEnvironment;
}

// Each worker has a core of its own, so a run stays on the thread that calls it.
Ort::SessionOptions OneThreadOptions() {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).SetInterOpNumThreads(1).SetLogSeverityLevel(
      ORT_LOGGING_LEVEL_FATAL);
  // This optimizer can leave a bicubic Resize, such as DINOv2's, in a layout that cannot run.
  options.AddConfigEntry(kOrtSessionOptionsDisableSpecifiedOptimizers,
                         "TransposeOptimizer_CPUExecutionProvider");
  return options;
}

// Packing the weights would copy them out of the file's mapping.
Ort::SessionOptions OptionsFor(const LoadOptions& load) {
  Ort::SessionOptions options = OneThreadOptions();
  if (load.maps_weights) options.AddConfigEntry(kOrtSessionOptionsConfigDisablePrepacking, "1");
  return options;
}

// Returns what `body` throws as an error of one line.
template <typename Body>
auto WithOnnxRuntime(const Body& body) {
  return Catching(kFunctionError, [&]() -> decltype(body()) {
    try {
      return body();
    } catch (const Ort::Exception& error) {
      std::string message = error.what();
      std::ranges::replace(message, '\n', ' ');
      absl::RemoveExtraAsciiWhitespace(&message);
      return FunctionError("ONNX Runtime: ", ToUtf8(message));
    }
  });
}

// Calls `body` with a zero of the C++ type for a tensor's elements.
template <typename Body>
auto WithElementType(ONNXTensorElementDataType type, const Body& body) {
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return body(float());
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16: return body(Ort::Float16_t());
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16: return body(Ort::BFloat16_t());
    // NOLINTNEXTLINE(bugprone-branch-clone): each branch passes another type.
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE: return body(double());
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: return body(std::int32_t());
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: return body(std::int64_t());
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8: return body(std::uint8_t());
    default:
      throw std::runtime_error(absl::StrCat("it has an input or an output of ONNX's type ", type,
                                            ", which is no float"));
  }
}

// The value borrows the view's floats, if the graph takes floats.
Ort::Value ToOrtValue(const TensorView& view, ONNXTensorElementDataType type) {
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) {
    static const Ort::MemoryInfo kHost =
        Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    // ONNX Runtime has no read-only view.
    return Ort::Value::CreateTensor(kHost, const_cast<float*>(view.values), view.size(),
                                    view.shape.data(), view.shape.size());
  }
  Ort::Value value = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), view.shape.data(),
                                              view.shape.size(), type);
  WithElementType(type, [&]<typename T>(T) {
    std::transform(view.values, view.values + view.size(), value.GetTensorMutableData<T>(),
                   [](float x) {
                     if constexpr (std::is_same_v<T, std::uint8_t>) x = std::clamp(x, 0.0F, 255.0F);
                     return T(std::is_integral_v<T> ? std::round(x) : x);
                   });
  });
  return value;
}

Tensor FromOrtValue(const Ort::Value& value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  Tensor tensor{info.GetShape(), std::vector<float>(info.GetElementCount())};
  WithElementType(info.GetElementType(), [&]<typename T>(T) {
    const T* values = value.GetTensorData<T>();
    std::transform(values, values + tensor.values.size(), tensor.values.begin(),
                   [](T x) { return static_cast<float>(x); });
  });
  return tensor;
}

Ort::ConstTensorTypeAndShapeInfo TensorInfoOf(const Ort::TypeInfo& type) {
  if (type.GetONNXType() != ONNX_TYPE_TENSOR)
    throw std::runtime_error("its inputs and its outputs must be tensors");
  return type.GetTensorTypeAndShapeInfo();
}

std::vector<std::int64_t> DeclaredShape(const Ort::TypeInfo& type) {
  std::vector<std::int64_t> shape = TensorInfoOf(type).GetShape();
  for (std::int64_t& side : shape) side = std::max<std::int64_t>(side, 0);
  return shape;
}

GraphHeader HeaderOf(const Ort::Session& session) {
  GraphHeader header{.input_shape = DeclaredShape(session.GetInputTypeInfo(0)),
                     .output_shape = DeclaredShape(session.GetOutputTypeInfo(0))};
  const Ort::AllocatorWithDefaultOptions allocator;
  for (std::size_t i = 0; i < session.GetOutputCount(); ++i)
    header.output_names.emplace_back(session.GetOutputNameAllocated(i, allocator).get());
  const Ort::ModelMetadata metadata = session.GetModelMetadata();
  for (const auto& key : metadata.GetCustomMetadataMapKeysAllocated(allocator))
    header.metadata[key.get()] =
        metadata.LookupCustomMetadataMapAllocated(key.get(), allocator).get();
  return header;
}

std::vector<const char*> CStringsOf(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

// Writes the optimised graph as it opens the session. Its folder appears whole or not at all.
Ort::Session OpenAndKeepOptimized(const GraphFile& file, Ort::SessionOptions options,
                                  const std::filesystem::path& folder) {
  std::string draft = folder.string() + ".XXXXXX";
  std::error_code error;
  create_directories(folder.parent_path(), error);
  if (!mkdtemp(draft.data())) throw Ort::Exception("the cache is read-only", ORT_FAIL);
  const absl::Cleanup remove_draft = [&] { std::filesystem::remove_all(draft, error); };
  options.SetOptimizedModelFilePath((draft + "/model.onnx").c_str())
      .AddConfigEntry(kOrtSessionOptionsOptimizedModelExternalInitializersFileName, "weights");
  Ort::Session session(SharedOrtEnvironment(), file.path.c_str(), options);
  // After a loss of power, unwritten weights would read as zeros and give wrong answers.
  for (const auto& entry : std::filesystem::directory_iterator(draft)) {
    const int written = open(entry.path().c_str(), O_RDONLY | O_CLOEXEC);
    const bool is_durable = written >= 0 && fsync(written) == 0;
    if (written >= 0) close(written);
    if (!is_durable) return session;
  }
  std::filesystem::rename(draft, folder, error);  // Another process may have been quicker.
  return session;
}

Ort::Session OpenSession(const GraphFile& file, const LoadOptions& load) {
  if (const auto folder = load.maps_weights ? std::nullopt : OptimizedGraphFolder(file)) {
    try {
      if (!exists(*folder)) return OpenAndKeepOptimized(file, OptionsFor(load), *folder);
      Ort::SessionOptions as_it_is = OptionsFor(load);
      as_it_is.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
      return {SharedOrtEnvironment(), (*folder / "model.onnx").c_str(), as_it_is};
    } catch (const Ort::Exception&) {
      // The disk is full, or the copy is damaged. The package's own graph does as well.
      std::error_code error;
      std::filesystem::remove_all(*folder, error);
    }
  }
  return {SharedOrtEnvironment(), file.path.c_str(), OptionsFor(load)};
}

class OnnxGraph final : public Graph {
 public:
  OnnxGraph(const GraphFile& file, const LoadOptions& options)
      : session_(OpenSession(file, options)),
        header_(HeaderOf(session_)),
        observer_(file.observer) {
    const Ort::AllocatorWithDefaultOptions allocator;
    for (std::size_t i = 0; i < session_.GetInputCount(); ++i) {
      std::string name = session_.GetInputNameAllocated(i, allocator).get();
      if (!file.input.empty() && name != file.input) continue;
      input_names_.push_back(std::move(name));
      input_types_.push_back(TensorInfoOf(session_.GetInputTypeInfo(i)).GetElementType());
    }
    if (input_names_.empty()) throw std::runtime_error("it has no input " + file.input);
  }

  GraphHeader header() const override { return header_; }

  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const TensorView> inputs) const override {
    if (inputs.size() != input_names_.size())
      return FunctionError("the graph takes ", input_names_.size(), " inputs, not ", inputs.size());
    if (observer_) RETURN_IF_ERROR(observer_(inputs[0]));
    return WithOnnxRuntime([&]() -> absl::StatusOr<std::vector<Tensor>> {
      std::vector<Tensor> planar(inputs.size());
      std::vector<Ort::Value> values;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i].is_image) planar[i] = Tensor::Of(inputs[i]);
        values.push_back(
            ToOrtValue(inputs[i].is_image ? planar[i].view() : inputs[i], input_types_[i]));
      }
      Ort::RunOptions silent;
      silent.SetRunLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
      std::vector<Tensor> outputs;
      for (const Ort::Value& output :
           session_.Run(silent, CStringsOf(input_names_).data(), values.data(), values.size(),
                        CStringsOf(header_.output_names).data(), header_.output_names.size()))
        outputs.push_back(FromOrtValue(output));
      return outputs;
    });
  }

 private:
  mutable Ort::Session session_;  // Run is thread-safe, though it is not const.
  GraphHeader header_;
  std::vector<std::string> input_names_;
  std::vector<ONNXTensorElementDataType> input_types_;
  decltype(GraphFile::observer) observer_;
};

std::string WholeFile(const std::filesystem::path& file) {
  std::string bytes(std::filesystem::file_size(file), '\0');
  std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

class OnnxRuntimeBackend final : public Backend {
 public:
  absl::StatusOr<GraphPtr> Load(const GraphFile& file, const LoadOptions& options) const override {
    return WithOnnxRuntime(
        [&]() -> absl::StatusOr<GraphPtr> { return std::make_shared<OnnxGraph>(file, options); });
  }

  // The graph is read from memory, with no folder to look in. So it fails here if it needs any file
  // but `file.weights`, which alone is covered by the model's version.
  absl::StatusOr<GraphHeader> ReadHeader(const GraphFile& file) const override {
    return WithOnnxRuntime([&]() -> absl::StatusOr<GraphHeader> {
      Ort::SessionOptions options = OneThreadOptions();
      options.SetGraphOptimizationLevel(ORT_DISABLE_ALL)
          .AddConfigEntry(kOrtSessionOptionsConfigDisablePrepacking, "1")
          .AddConfigEntry(kOrtSessionOptionsModelExternalInitializersFileFolderPath, "/dev/null");
      std::string weights = file.weights.empty() ? "" : WholeFile(file.weights);
      if (!weights.empty()) {
        options.AddExternalInitializersFromFilesInMemory({file.weights.filename()},
                                                         {weights.data()}, {weights.size()});
      }
      const std::string bytes = WholeFile(file.path);
      try {
        const Ort::Session session(SharedOrtEnvironment(), bytes.data(), bytes.size(), options);
        if (session.GetInputCount() != 1)
          return FunctionError("it must take one input, an image, and takes ",
                               session.GetInputCount());
        return HeaderOf(session);
      } catch (const Ort::Exception& error) {
        const std::string_view message = error.what();
        if (error.GetOrtErrorCode() == ORT_INVALID_PROTOBUF ||
            absl::StrContains(message, "No graph was found"))
          return FunctionError("it is no whole ONNX or TorchScript file");
        if (absl::StrContains(message, "/dev/null") ||
            absl::StrContainsIgnoreCase(message, "external")) {
          return FunctionError("its weights lie in another file than ",
                               file.path.filename().string(),
                               ".data; export it as one file, with external_data=False");
        }
        throw;
      }
    });
  }
};

}  // namespace

const Backend& OnnxRuntime() {
  static const OnnxRuntimeBackend kBackend{};
  return kBackend;
}

std::string OnnxRuntimeVersion() { return Ort::GetVersionString(); }

}  // namespace viva
