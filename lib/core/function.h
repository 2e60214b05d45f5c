#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/column.h"
#include "core/encoder.h"
#include "core/frame.h"
#include "core/mutex.h"
#include "viva/function.h"

namespace viva {

// All that the planner and the executor know about a Function.
struct Signature {
  std::string name;
  std::string version;
  std::vector<Parameter> parameters;
  Type returns;
  int batch_size = 1;
  std::optional<double> cost;  // Seconds a row, in place of measuring.
  bool thread_safe = false;
  // The argument is a block of sound that many rows share, so there is one call for each block.
  bool by_block = false;
  // The last argument is the number of the previous row's frame, whose pixels are read too.
  bool looks_back = false;
  // With `looks_back`: it reads the video's previous frame, row or not, and has no such argument.
  bool looks_between_rows = false;
  // The function reads no frame, so its results are stored by its arguments alone.
  bool by_value = false;
  // The function reads frames on a GPU, so they are best decoded there.
  bool on_gpu = false;
  std::optional<Service> service{};
  // Tells apart the functions of one model, which share a name and a version.
  std::string variant{};
  // If set, the function reads what this makes of its pictures, and not the pictures themselves.
  std::shared_ptr<Encoder> encoder{};
};

// The rows of one call. Every IMAGE argument of a row stands for its frame.
struct CallInput {
  std::size_t size = 0;
  std::vector<Column> arguments;
  std::vector<FramePtr> frames;        // Empty if no argument is an IMAGE.
  std::vector<Audio> sounds;           // The AUDIO arguments, row by row.
  const std::atomic<bool>& cancelled;  // Once it is set, a long call should give up with Stopped().
  std::vector<FramePtr>
      earlier_frames;  // If the function looks back. A null one cannot be decoded.
  std::vector<std::vector<FramePtr>> clips{};  // The IMAGE[] arguments, row by row.
  // For a service: it asks before each try, and gives back with a negative sum. See Budget::Pay.
  std::function<absl::Status(double dollars)> pay{};
  // For a function with an encoder, in place of frames and clips: row by row, one for each picture.
  std::vector<std::vector<Intermediate>> intermediates{};
};

// How a cluster's worker comes by a function.
struct Recipe {
  enum class Kind : std::uint8_t { kBuiltIn, kModel, kUsers };

  Kind kind = Kind::kBuiltIn;
  std::string details;  // What the worker needs beside the name and the version.
};

// Something costly enough to cache: a model or a user's function.
class Function {
 public:
  explicit Function(Signature signature) : signature_(std::move(signature)) {}
  virtual ~Function() = default;

  const Signature& signature() const { return signature_; }

  // None if only this process can run it.
  virtual std::optional<Recipe> recipe() const { return std::nullopt; }

  // Loads whatever Call needs, if that has not been done. A failure here is no row's fault.
  virtual absl::Status Prepare() { return absl::OkStatus(); }

  // One value for each of at most `batch_size` rows, as it will be stored. Throws nothing, and
  // makes no call once the input is cancelled. Calls are serialised unless the function is
  // thread-safe, and `seconds` gets the time of the call without that wait.
  absl::StatusOr<Column> Call(const CallInput& input, double& seconds);

  // Seconds a row, as declared or measured. It is 0 before the first call, so it gets tried.
  double cost() const { return cost_without_encoder() + encoding_cost_; }
  double cost_without_encoder() const { return signature_.cost.value_or(measured_cost_); }
  // Call does this itself. It is for calls that were made elsewhere.
  void Measure(std::size_t rows, double seconds);
  // The time that the encoder took for these rows, which is 0 if all had their intermediates.
  void MeasureEncoding(std::size_t rows, double seconds);

 private:
  virtual absl::StatusOr<std::vector<Value>> Compute(const CallInput& input) = 0;

  Signature signature_;
  Mutex call_mutex_;  // Held during Compute, unless the function is thread-safe.
  std::atomic<double> measured_cost_ = 0;
  std::atomic<double> encoding_cost_ = 0;
};

}  // namespace viva
