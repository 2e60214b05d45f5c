#include "model/postprocess.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "core/status.h"

namespace viva {

std::vector<float> Scores(std::span<const float> logits, Scoring scoring) {
  std::vector<float> scores(logits.begin(), logits.end());
  if (scoring == Scoring::kSigmoid) {
    for (float& score : scores) score = 1 / (1 + std::exp(-score));
    return scores;
  }
  const float highest = std::ranges::max(scores);
  float sum = 0;
  for (float& score : scores) sum += score = std::exp(score - highest);
  for (float& score : scores) score /= sum;
  return scores;
}

absl::Status CheckOutput(std::span<const Tensor> outputs, std::size_t index,
                         const std::vector<std::int64_t>& shape) {
  if (index >= outputs.size() || outputs[index].shape != shape) {
    return FunctionError("by its manifest, output ", index, " of the graph should have the shape [",
                         absl::StrJoin(shape, ", "), "], but it ",
                         index < outputs.size()
                             ? "is [" + absl::StrJoin(outputs[index].shape, ", ") + "]"
                             : "is missing");
  }
  const bool finite =
      std::ranges::all_of(outputs[index].values, [](float x) { return std::isfinite(x); });
  return finite ? absl::OkStatus() : FunctionError("the graph gave numbers that are not finite");
}

}  // namespace viva
