#pragma once

#include <cmath>
#include <span>

namespace viva {

// A rising curve from a score to the outcome that it predicts: a line or a logistic curve,
// whichever fits better. Its values stay between the least and the greatest outcome.
class CalibrationCurve {
 public:
  // There are as many scores as outcomes, at least one, and all are finite.
  CalibrationCurve(std::span<const float> scores, std::span<const float> outcomes);

  float operator()(float score) const {
    const float line = intercept_ + slope_ * score;
    const float share = is_logistic_ ? 1 / (1 + std::exp(-line)) : line;
    return least_ + width_ * (share > 0 ? (share < 1 ? share : 1) : 0);
  }

  // The share of the outcomes' variance that it explains, less what chance would.
  double explained() const { return explained_; }

 private:
  void FitLogistic(std::span<const float> scores, std::span<const float> outcomes, double mean);
  double SquaredError(std::span<const float> scores, std::span<const float> outcomes) const;

  bool is_logistic_ = false;
  float intercept_ = 0;
  float slope_ = 0;
  float least_ = 0;
  float width_ = 0;
  double explained_ = 0;
};

}  // namespace viva
