#pragma once

#include <array>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "model/backend.h"

namespace viva {

// Some text that lies along one line. Its corners are x and y in fractions of the upright frame,
// clockwise from the top left.
using TextRegion = std::array<std::array<float, 2>, 4>;

struct TextFinderSettings {
  int max_long_side = 0;       // A larger frame is shrunk to it.
  double pixel_threshold = 0;  // The least probability of a pixel that counts as text.
  double growth = 0;           // A region's margin, in units of its area over its perimeter.
  // For RGB from 0 to 1.
  std::array<float, 3> mean = {0.5, 0.5, 0.5};
  std::array<float, 3> deviation = {0.5, 0.5, 0.5};
};

// A model that gives each pixel's chance of lying within text, and the regions that those make.
// Thread-safe.
struct TextFinder {
  absl::StatusOr<std::vector<TextRegion>> Find(const Frame& frame) const;

  GraphPtr graph;
  TextFinderSettings settings;
  double min_score = 0;
};

}  // namespace viva
