#include "stats/calibration_curve.h"

#include <algorithm>
#include <numeric>

namespace viva {

CalibrationCurve::CalibrationCurve(std::span<const float> scores, std::span<const float> outcomes) {
  constexpr double kChance = 6;  // In rows: a fit to noise seldom explains more than so many.
  const auto [least, greatest] = std::ranges::minmax(outcomes);
  least_ = least;
  width_ = greatest - least;
  if (!(width_ > 0)) return;

  const double count = scores.size();
  const double mean_score = std::accumulate(scores.begin(), scores.end(), 0.0) / count;
  const double mean = std::accumulate(outcomes.begin(), outcomes.end(), 0.0) / count;
  const double mean_share = (mean - least_) / width_;
  intercept_ = mean_share;
  double score_squares = 0;
  double products = 0;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    score_squares += (scores[i] - mean_score) * (scores[i] - mean_score);
    products += (scores[i] - mean_score) * (outcomes[i] - mean);
  }
  if (!(products > 0 && score_squares > 0)) return;

  CalibrationCurve line = *this;
  line.slope_ = products / score_squares / width_;
  line.intercept_ = mean_share - line.slope_ * mean_score;
  CalibrationCurve curve = *this;
  curve.FitLogistic(scores, outcomes, mean_share);
  const double line_error = line.SquaredError(scores, outcomes);
  const double curve_error = curve.SquaredError(scores, outcomes);
  const double explained = 1 - std::min(line_error, curve_error) * (1 + kChance / count) /
                                   SquaredError(scores, outcomes);
  if (!(explained > 0)) return;
  *this = curve_error < line_error ? curve : line;
  explained_ = explained;
}

// Newton's method. Its steps are limited, since it overshoots when one outcome is rare.
void CalibrationCurve::FitLogistic(std::span<const float> scores, std::span<const float> outcomes,
                                   double mean) {
  constexpr int kMostSteps = 16;
  constexpr double kLongestStep = 4;
  constexpr double kPenalty = 0.02;  // Keeps the slope finite where the scores are perfect.
  const auto [least, greatest] = std::ranges::minmax(scores);
  const double reach = (double{greatest} - least) / 2;
  const double middle = least + reach;
  double intercept = std::log(mean / (1 - mean));
  double slope = 0;
  for (int step = 0; step < kMostSteps; ++step) {
    double errors = 0;
    double errors_x = -kPenalty * slope;
    double weights = kPenalty;
    double weights_x = 0;
    double weights_xx = kPenalty;
    for (std::size_t i = 0; i < scores.size(); ++i) {
      const double x = (scores[i] - middle) / reach;
      const double share = 1 / (1 + std::exp(static_cast<float>(-intercept - slope * x)));
      const double error = (outcomes[i] - least_) / width_ - share;
      const double weight = share * (1 - share);
      errors += error;
      errors_x += error * x;
      weights += weight;
      weights_x += weight * x;
      weights_xx += weight * x * x;
    }
    const double determinant = weights * weights_xx - weights_x * weights_x;
    const double rise = (errors * weights_xx - errors_x * weights_x) / determinant;
    const double tilt = (errors_x * weights - errors * weights_x) / determinant;
    const double length = std::abs(rise) + std::abs(tilt);
    if (!(length > 0.01)) break;
    intercept += rise * std::min(1.0, kLongestStep / length);
    slope += tilt * std::min(1.0, kLongestStep / length);
  }
  is_logistic_ = true;
  slope_ = slope / reach;
  intercept_ = intercept - slope * middle / reach;
}

double CalibrationCurve::SquaredError(std::span<const float> scores,
                                      std::span<const float> outcomes) const {
  double sum = 0;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const double error = outcomes[i] - (*this)(scores[i]);
    sum += error * error;
  }
  return sum;
}

}  // namespace viva
