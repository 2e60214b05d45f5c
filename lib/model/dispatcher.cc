#include "model/dispatcher.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"

namespace viva {

Dispatcher::Dispatcher(std::map<int, std::unique_ptr<ImageRunner>> runners)
    : runners_(std::move(runners)) {
  for (const auto& [gpu, runner] : runners_) in_hand_[gpu] = 0;
}

std::vector<Reading> Dispatcher::Run(std::span<const Picture> pictures) {
  std::vector<Reading> readings;
  // A batch seldom spans readers, so it is mostly one stretch.
  for (auto first = pictures.begin(); first != pictures.end();) {
    const std::optional<int> gpu = first->planes.gpu;
    const auto end = std::find_if(first, pictures.end(),
                                  [&](const Picture& next) { return next.planes.gpu != gpu; });
    std::ranges::move(RunOn(gpu, {first, end}), std::back_inserter(readings));
    first = end;
  }
  return readings;
}

std::vector<Reading> Dispatcher::RunOn(std::optional<int> gpu, std::span<const Picture> pictures) {
  {
    const std::scoped_lock lock(mutex_);
    if (!gpu) gpu = std::ranges::min_element(in_hand_, {}, [](auto& x) { return x.second; })->first;
    in_hand_.at(*gpu) += pictures.size();
  }
  const absl::Cleanup done = [&] {
    const std::scoped_lock lock(mutex_);
    in_hand_[*gpu] -= pictures.size();
  };
  return runners_.at(*gpu)->Run(pictures);
}

}  // namespace viva
