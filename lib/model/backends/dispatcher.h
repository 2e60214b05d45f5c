#pragma once

#include <map>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/mutex.h"
#include "model/pipeline.h"

namespace viva {

// Shares work among GPUs. A picture is run where it was decoded, and one in the host's memory on
// the GPU with the fewest pictures in flight, so that a faster GPU takes more. Thread-safe.
class Dispatcher {
 public:
  using Predict = absl::FunctionRef<std::vector<Prediction>(int gpu, std::span<const Picture>)>;

  explicit Dispatcher(std::span<const int> gpus);

  std::vector<Prediction> Run(std::span<const Picture> pictures, Predict predict);

 private:
  Mutex mutex_;
  std::map<int, std::size_t> in_flight_ ABSL_GUARDED_BY(mutex_);  // By the GPU's index.
};

}  // namespace viva
