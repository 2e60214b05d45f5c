#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/planes.h"
#include "viva/value.h"

namespace viva {

// Sums, for each part of a frame, the weights of the boxes that cover it. A box costs the same
// whatever its size.
class Heat {
 public:
  explicit Heat(Size frame);

  void Add(const Box& box, double weight);

  // The greatest sum.
  absl::StatusOr<double> Peak() const;
  // Colours the image in place, and adds a scale that runs up to `peak` and names the `unit`.
  absl::Status Draw(const Image& image, double peak, std::string_view unit) const;

 private:
  Size cells_;
  // The sums' differences along both axes, with one more row and column than there are cells.
  std::vector<double> differences_;
};

// Whether two frames look like one camera's view, with at most some things in it changed.
absl::StatusOr<bool> ShowSameView(const Image& a, const Image& b);

}  // namespace viva
