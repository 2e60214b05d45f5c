#pragma once

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "model/backend.h"

// For the outputs of graphs that run on the host.

namespace viva {

std::vector<float> Scores(std::span<const float> logits, Scoring scoring);

// Fails unless output number `index` is there, has this shape, and is finite.
absl::Status CheckOutput(std::span<const Tensor> outputs, std::size_t index,
                         const std::vector<std::int64_t>& shape);

// Reads the outputs for a batch of so many images.
absl::StatusOr<std::vector<Prediction>> ReadPredictions(std::span<const Tensor> outputs,
                                                        std::int64_t images,
                                                        const Readout& readout);

}  // namespace viva
