#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/column.h"
#include "core/frame.h"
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
  // Its argument is a block of sound, which many rows share. So a call is a block's, and not a
  // row's.
  bool by_block = false;
  // Its last argument is the number of the frame in the row before, whose pixels it also reads.
  bool looks_back = false;
  // Its results are stored by its arguments alone, whatever row asks: it reads no frame.
  bool by_value = false;
  // It reads frames on a GPU, so they are best decoded there.
  bool on_gpu = false;
  std::optional<Service> service{};
};

// The rows of one call. Every IMAGE argument of a row stands for its frame.
struct CallInput {
  std::size_t size = 0;
  std::vector<Column> arguments;
  std::vector<FramePtr> frames;        // Empty if no argument is an IMAGE.
  std::vector<Audio> sounds;           // Those of the AUDIO arguments, row by row.
  const std::atomic<bool>& cancelled;  // Once it is set, a long call should give up with Stopped().
  std::vector<FramePtr>
      earlier_frames;  // If the function looks back. A null one cannot be decoded.
  std::vector<std::vector<FramePtr>> clips{};  // Those of the IMAGE[] arguments, row by row.
  // For a service: it asks before each try, and gives back with a negative sum. See Allowance::Pay.
  std::function<absl::Status(double dollars)> pay{};
};

// How a cluster's worker comes by a function.
struct Recipe {
  enum class Kind : std::uint8_t { kBuiltIn, kModel, kUsers };

  Kind kind = Kind::kBuiltIn;
  std::string details;  // What it takes beside the name and the version.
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

  // One value for each of at most `batch_size` rows, as it will be stored. Throws nothing, takes
  // turns unless the function is thread-safe, and makes no call once the input is cancelled.
  // `seconds` gets the time that its turn took.
  absl::StatusOr<Column> Call(const CallInput& input, double& seconds);

  // Seconds a row, as declared or measured. It is 0 before the first call, so it gets tried.
  double cost() const { return signature_.cost.value_or(measured_cost_); }
  // Call does this itself. It is for calls that were made elsewhere.
  void Measure(std::size_t rows, double seconds);

 private:
  virtual absl::StatusOr<std::vector<Value>> Compute(const CallInput& input) = 0;

  Signature signature_;
  std::mutex turn_;
  std::atomic<double> measured_cost_ = 0;
};

}  // namespace viva
