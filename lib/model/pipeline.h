#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "model/preprocess.h"

// The CUDA code includes this header, so it must not need Abseil; see
// backends/libtorch/torch_ops.h.

namespace viva {

// How a graph's logits become scores.
enum class Scoring : std::uint8_t {
  kSoftmax,  // A detector's last class then means "no object".
  kSigmoid,
};

// What a graph's outputs mean; docs/models.md gives their shapes.
struct Readout {
  enum class Kind : std::uint8_t { kClasses, kObjects, kVector };

  static constexpr int kMostClasses = 10;  // Of a classifier, only the best are kept.

  Kind kind = Kind::kClasses;
  Scoring scoring = Scoring::kSoftmax;
  int width = 0;  // How many labels there are, or the vector's dimensions.
};

// What comes before and after the graph of a model that takes whole frames.
struct Pipeline {
  Preprocessing preprocessing;
  Readout readout;
};

// From a detector's centre x, centre y, width and height, clipped to the input.
inline Box ToCorners(const float* centred) {
  const auto edge = [&](int axis, double side) {
    return std::clamp(centred[axis] + side * centred[axis + 2] / 2, 0.0, 1.0);
  };
  return {edge(0, -1), edge(1, -1), edge(0, 1), edge(1, 1)};
}

struct Candidate {
  int label = 0;
  float score = 0;
  Box box;  // For an object, in fractions of the model's input.
};

// A model's result for one picture: candidates, best first, or a vector.
struct Prediction {
  std::vector<Candidate> candidates;
  std::vector<float> vector;
};

}  // namespace viva
