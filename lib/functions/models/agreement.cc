#include "functions/models/agreement.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/shapes.h"
#include "core/vectors.h"

namespace viva {
namespace {

constexpr double kLeastOverlapToAgree = 0.5;
constexpr double kLeastGoodShare = 0.8;
constexpr double kLeastGoodCosine = 0.95;

}  // namespace

void Agreement::AddDetections(std::span<const Detection> expected,
                              std::span<const Detection> actual) {
  std::vector<Detection> unmatched(actual.begin(), actual.end());
  for (const Detection& wanted : expected) {
    const auto overlap = [&](const Detection& found) {
      return found.label == wanted.label ? Iou(found.box, wanted.box) : 0;
    };
    const auto best = std::ranges::max_element(unmatched, {}, overlap);
    if (best == unmatched.end() || overlap(*best) < kLeastOverlapToAgree) continue;
    unmatched.erase(best);
    agreed_ += 2;
  }
  compared_ += static_cast<double>(expected.size() + actual.size());
}

void Agreement::AddVectors(std::span<const float> expected, std::span<const float> actual) {
  ++compared_;
  if (expected.size() != actual.size()) return;
  const std::vector<float> one = Unit({expected.begin(), expected.end()});
  const std::vector<float> other = Unit({actual.begin(), actual.end()});
  const double cosine = std::inner_product(one.begin(), one.end(), other.begin(), 0.0);
  if (cosine > 0) agreed_ += std::min(cosine, 1.0);  // A NaN counts as no agreement.
}

std::string_view Agreement::name() const {
  switch (measure_) {
    case Measure::kSameLabel: return "share of the same label";
    case Measure::kSameBoxes: return "F1 of labelled boxes";
    case Measure::kCosine: break;
  }
  return "mean cosine";
}

std::optional<double> Agreement::value() const {
  return compared_ > 0 ? std::optional(agreed_ / compared_) : std::nullopt;
}

bool Agreement::is_poor() const {
  return value().value_or(1) < (measure_ == Measure::kCosine ? kLeastGoodCosine : kLeastGoodShare);
}

}  // namespace viva
