#include "model/postprocess.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/strings/str_join.h"
#include "core/status.h"

namespace viva {
namespace {

constexpr std::size_t kMostLabels = 10;  // Of a classifier.

struct Candidate {
  float score;
  std::size_t query;
  std::size_t label;
};

// The labels of one image that are worth keeping, best first.
std::vector<Candidate> Candidates(const ModelPackage& package, std::span<const float> logits,
                                  std::size_t queries) {
  const auto& settings = std::get<ImageSettings>(package.settings);
  const bool detects = package.task == kDetectionTask;
  const std::size_t classes = logits.size() / queries;
  std::vector<Candidate> kept;
  for (std::size_t query = 0; query < queries; ++query) {
    std::vector<float> scores = Scores(logits.subspan(query * classes, classes), settings.scoring);
    scores.resize(settings.labels.size());  // Drops "no object".
    const std::size_t best = std::ranges::max_element(scores) - scores.begin();
    for (std::size_t label = 0; label < scores.size(); ++label) {
      // Under a softmax, a detector's query stands for one object.
      if (detects && settings.scoring == Scoring::kSoftmax && label != best) continue;
      if (scores[label] >= package.score_floor || (!detects && label == best)) {
        kept.push_back({scores[label], query, label});
      }
    }
  }
  std::ranges::stable_sort(kept, std::greater(), &Candidate::score);
  kept.resize(std::min(kept.size(), detects ? queries : kMostLabels));
  return kept;
}

Box ToCorners(std::span<const float> centred, const Box& visible) {
  const auto x = [&](double fraction) {
    return std::lerp(visible.x1, visible.x2, std::clamp(fraction, 0.0, 1.0));
  };
  const auto y = [&](double fraction) {
    return std::lerp(visible.y1, visible.y2, std::clamp(fraction, 0.0, 1.0));
  };
  return {x(centred[0] - centred[2] / 2), y(centred[1] - centred[3] / 2),
          x(centred[0] + centred[2] / 2), y(centred[1] + centred[3] / 2)};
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

absl::StatusOr<std::vector<std::vector<Detection>>> Postprocess(const ModelPackage& package,
                                                                std::span<const Tensor> outputs,
                                                                std::span<const Box> visible) {
  const auto& settings = std::get<ImageSettings>(package.settings);
  const bool detects = package.task == kDetectionTask;
  const std::int64_t images = std::ssize(visible);
  const std::int64_t classes =
      std::ssize(settings.labels) + (detects && settings.scoring == Scoring::kSoftmax);
  std::int64_t queries = 1;
  if (detects) {
    if (!outputs.empty() && outputs[0].shape.size() == 3)
      queries = std::max(queries, outputs[0].shape[1]);
    RETURN_IF_ERROR(CheckOutput(outputs, 0, {images, queries, classes}));
    RETURN_IF_ERROR(CheckOutput(outputs, 1, {images, queries, 4}));
  } else {
    RETURN_IF_ERROR(CheckOutput(outputs, 0, {images, classes}));
  }

  std::vector<std::vector<Detection>> all(images);
  for (std::int64_t image = 0; image < images; ++image) {
    const auto logits =
        std::span(outputs[0].values).subspan(image * queries * classes, queries * classes);
    for (const Candidate& found : Candidates(package, logits, queries)) {
      Detection& detection =
          all[image].emplace_back(Detection{settings.labels[found.label], found.score});
      if (!detects) continue;
      const auto box = std::span(outputs[1].values).subspan((image * queries + found.query) * 4, 4);
      detection.box = ToCorners(box, visible[image]);
    }
  }
  return all;
}

}  // namespace viva
