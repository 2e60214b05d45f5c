#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/model_runner.h"
#include "model/package.h"

namespace viva {

std::vector<float> Scores(std::span<const float> logits, Scoring scoring);

// Fails unless output number `index` is there, has this shape, and is finite.
absl::Status CheckOutput(std::span<const Tensor> outputs, std::size_t index,
                         const std::vector<std::int64_t>& shape);

// Turns a graph's outputs for a batch into each image's detections, best first. `visible[i]` is the
// part of frame i that the model saw.
//
// A classifier gives logits [image, class]. A detector gives logits [image, query, class] and boxes
// [image, query, 4], as centre x, centre y, width and height in fractions of its input.
absl::StatusOr<std::vector<std::vector<Detection>>> Postprocess(const ModelPackage& package,
                                                                std::span<const Tensor> outputs,
                                                                std::span<const Box> visible);

}  // namespace viva
