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
  // The sums that the colours must tell apart.
  struct Range {
    double median = 0;  // Of the parts that have any heat.
    double peak = 0;
  };

  explicit Heat(Size frame);

  void Add(const Box& box, double weight);

  absl::StatusOr<Range> FindRange() const;
  // Colours the image in place, and adds a scale that names the `unit`.
  absl::Status Draw(const Image& image, Range range, std::string_view unit) const;

 private:
  Size cells_;
  // The sums' differences along both axes, with one more row and column than there are cells.
  std::vector<double> differences_;
};

// Whether two frames look like one camera's view, with other things in it or in another light.
absl::StatusOr<bool> ShowSameView(const Image& a, const Image& b);

}  // namespace viva
