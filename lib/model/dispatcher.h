#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "model/image_runner.h"

namespace viva {

// Shares work among GPUs. A picture is run where it was decoded, and one in the host's memory on
// the GPU with the fewest pictures in hand, so that a faster GPU takes more.
class Dispatcher final : public ImageRunner {
 public:
  // By the GPU's index.
  explicit Dispatcher(std::map<int, std::unique_ptr<ImageRunner>> runners);

  std::vector<Reading> Run(std::span<const Picture> pictures) override;

 private:
  std::vector<Reading> RunOn(std::optional<int> gpu, std::span<const Picture> pictures);

  const std::map<int, std::unique_ptr<ImageRunner>> runners_;
  std::mutex mutex_;
  std::map<int, std::size_t> in_hand_;
};

}  // namespace viva
