#include "model/backends/dispatcher.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"

namespace viva {

Dispatcher::Dispatcher(std::span<const int> gpus) {
  for (const int gpu : gpus) in_flight_[gpu] = 0;
}

std::vector<Prediction> Dispatcher::Run(std::span<const Picture> pictures, Predict predict) {
  std::vector<Prediction> predictions;
  // A batch seldom spans decoders, so this loop mostly runs once.
  while (!pictures.empty()) {
    std::optional<int> gpu = pictures[0].planes.gpu;
    const auto is_elsewhere = [&](const Picture& next) { return next.planes.gpu != gpu; };
    const std::size_t count = std::ranges::find_if(pictures, is_elsewhere) - pictures.begin();
    {
      const MutexLock lock(mutex_);
      if (!gpu)
        gpu = std::ranges::min_element(in_flight_, {}, [](auto& x) { return x.second; })->first;
      in_flight_.at(*gpu) += count;
    }
    const absl::Cleanup done = [&] {
      const MutexLock lock(mutex_);
      in_flight_[*gpu] -= count;
    };
    std::ranges::move(predict(*gpu, pictures.first(count)), std::back_inserter(predictions));
    pictures = pictures.subspan(count);
  }
  return predictions;
}

}  // namespace viva
