#pragma once

#include <cstdint>
#include <vector>

#include "model/preprocess.h"

// The CUDA code includes this header, so it must not need Abseil; see backends/torch_ops.h.

namespace viva {

// How a graph's logits become scores.
enum class Scoring : std::uint8_t {
  kSoftmax,  // A detector's last class then means "no object".
  kSigmoid,
};

// What a graph's outputs mean; docs/models.md gives their shapes.
struct Readout {
  enum class Kind : std::uint8_t { kClasses, kObjects, kVector };

  Kind kind = Kind::kClasses;
  Scoring scoring = Scoring::kSoftmax;
  int width = 0;  // How many labels there are, or the vector's dimensions.
};

// What comes before and after the graph of a model that takes whole frames.
struct Pipeline {
  Preprocessing preprocessing;
  Readout readout;
};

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
