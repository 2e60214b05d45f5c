#pragma once

#include <array>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "core/model_runner.h"
#include "model/package.h"

namespace viva {

// Some text that lies along one line. Its corners are x and y in fractions of the upright frame,
// clockwise from the top left.
using TextRegion = std::array<std::array<float, 2>, 4>;

// A model that gives each pixel's chance of lying within text, and the regions that those make.
// Thread-safe.
class TextFinder {
 public:
  static absl::StatusOr<TextFinder> Load(const ModelPackage& package);

  absl::StatusOr<std::vector<TextRegion>> Find(const Frame& frame) const;

 private:
  std::shared_ptr<ModelRunner> runner_;
  TextFinderSettings settings_;
  double least_score_ = 0;
};

}  // namespace viva
