#pragma once

#include <optional>
#include <vector>

#include "core/shapes.h"
#include "export/frame_locator.h"

namespace viva {

// Where a thing was in one video. Between two steps it moves evenly.
struct VideoPath {
  struct Step {
    double time = 0;
    Box box;
  };

  double start() const { return steps.front().time; }
  // Past the last step, the thing goes on as it was going.
  Box BoxAt(double time) const;
  // The places of the boxes' anchor between two times.
  std::vector<Point> Trail(double from, double until, Point anchor) const;

  const Video* video = nullptr;
  std::vector<Step> steps;  // In order. There is at least one.
  double end = 0;           // When the thing is gone, which is at most a row after the last step.
};

// Whether the column has the type of the `path` of `tracks`.
bool IsPathColumn(const Field& column);

// Reads the `path` of a row of `video`. It has a part for each file that the track goes through.
std::vector<VideoPath> ReadPath(const Value& path, const Video& video, const Catalog& catalog,
                                FrameLocator& locator);

// Reads a struct of x1, y1, x2 and y2.
std::optional<Box> ReadBoxStruct(const Value& box);

}  // namespace viva
