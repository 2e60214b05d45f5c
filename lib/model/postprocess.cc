#include "model/postprocess.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "core/status.h"

namespace viva {
namespace {

// Ties keep their order, so that the result is the same always.
void KeepBest(std::vector<Candidate>& candidates, std::size_t count) {
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
  if (candidates.size() > count) candidates.resize(count);
}

std::vector<Candidate> BestClassesOf(std::span<const float> logits, Scoring scoring) {
  std::vector<Candidate> candidates;
  for (const float score : Scores(logits, scoring))
    candidates.push_back({static_cast<int>(candidates.size()), score});
  KeepBest(candidates, Readout::kMostClasses);
  return candidates;
}

// With a softmax, a query stands for one object. With sigmoids, it may give several.
std::vector<Candidate> BestObjectsOf(std::span<const float> logits, std::span<const float> boxes,
                                     const Readout& readout) {
  const std::size_t queries = boxes.size() / 4;
  std::vector<Candidate> candidates;
  for (std::size_t query = 0; query < queries; ++query) {
    const std::size_t classes = logits.size() / queries;
    std::vector<float> scores = Scores(logits.subspan(query * classes, classes), readout.scoring);
    scores.resize(readout.width);
    const Box box = ToCorners(&boxes[4 * query]);
    const auto best = std::ranges::max_element(scores) - scores.begin();
    for (int label = 0; label < readout.width; ++label) {
      if (label == best || readout.scoring == Scoring::kSigmoid)
        candidates.push_back({label, scores[label], box});
    }
  }
  KeepBest(candidates, queries);
  return candidates;
}

}  // namespace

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

absl::StatusOr<std::vector<Prediction>> ReadPredictions(std::span<const Tensor> outputs,
                                                        std::int64_t images,
                                                        const Readout& readout) {
  if (readout.kind == Readout::Kind::kObjects) {
    const bool has_queries = !outputs.empty() && outputs[0].shape.size() == 3;
    const std::int64_t queries = has_queries ? outputs[0].shape[1] : 1;
    const int classes = readout.width + (readout.scoring == Scoring::kSoftmax ? 1 : 0);
    RETURN_IF_ERROR(CheckOutput(outputs, 0, {images, queries, classes}));
    RETURN_IF_ERROR(CheckOutput(outputs, 1, {images, queries, 4}));
  } else {
    RETURN_IF_ERROR(CheckOutput(outputs, 0, {images, readout.width}));
  }
  std::vector<Prediction> predictions(images);
  for (std::int64_t i = 0; i < images; ++i) {
    const auto own = [&](int output) {
      const std::size_t share = outputs[output].values.size() / images;
      return std::span(outputs[output].values).subspan(i * share, share);
    };
    if (readout.kind == Readout::Kind::kVector) {
      predictions[i].vector.assign(own(0).begin(), own(0).end());
    } else if (readout.kind == Readout::Kind::kClasses) {
      predictions[i].candidates = BestClassesOf(own(0), readout.scoring);
    } else {
      predictions[i].candidates = BestObjectsOf(own(0), own(1), readout);
    }
  }
  return predictions;
}

}  // namespace viva
