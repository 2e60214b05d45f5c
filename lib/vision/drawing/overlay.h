#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/shapes.h"
#include "viva/value.h"

namespace viva {

// What is drawn over one frame to show tracks, lines and zones. Places are fractions of the frame.
struct Overlay {
  struct Thing {
    std::int64_t number = 0;  // It also chooses the colour.
    std::string label;
    Box box;
    std::vector<Point> trail;  // The oldest is first.
  };

  struct Boundary {
    Shape shape;
    std::string name;  // May be empty.
  };

  struct Count {
    std::string name;
    std::string value;
  };

  std::vector<Boundary> boundaries;
  std::vector<Thing> things;
  std::vector<Count> counts;  // A table in the top left corner.
};

// Draws in place.
absl::Status DrawOverlay(const Image& image, const Overlay& overlay);

}  // namespace viva
