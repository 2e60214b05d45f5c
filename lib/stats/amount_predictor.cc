#include "stats/amount_predictor.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace viva {
namespace {

constexpr float kUnknown = std::numeric_limits<float>::quiet_NaN();

float Outcome(double value) {
  constexpr double kLargest = 1e30;  // Sums of a few floats must not overflow.
  return std::abs(value) < kLargest ? static_cast<float>(value) : kUnknown;
}

double At(const std::vector<float>& predictions, std::uint32_t row) {
  return predictions.empty() ? 0 : predictions[row];
}

void Include(Bounds& bounds, double value) {
  bounds = {std::min(bounds.low, value), std::max(bounds.high, value)};
}

}  // namespace

bool AmountPredictor::Update(std::span<const RowAmount> amounts, const std::vector<bool>& is_known,
                             std::span<const std::uint32_t> drawn) {
  std::vector<float> outcomes(is_known.size(), kUnknown);
  std::uint32_t next = 0;
  for (const bool known : is_known) {
    if (known) outcomes[next] = 0;
    ++next;
  }
  if (is_average_) {
    Amount total;
    for (const auto& [row, amount] : amounts) {
      outcomes[row] = Outcome(amount.count);
      total += amount;
    }
    pivot_ = std::isfinite(total.sum / total.count) ? total.sum / total.count : 0;
    counts_ = count_predictor_.Predict(outcomes, drawn);
  }
  for (const auto& [row, amount] : amounts) outcomes[row] = Outcome(Dot(amount, {1, -pivot_}));
  excesses_ = excess_predictor_.Predict(outcomes, drawn);
  return !excesses_.empty() || !counts_.empty();
}

Amount AmountPredictor::Of(std::uint32_t row) const {
  return {At(excesses_, row) + pivot_ * At(counts_, row), At(counts_, row)};
}

std::vector<PredictionSummary> AmountPredictor::Summarise(const std::vector<bool>& is_known,
                                                          std::span<const std::uint32_t> strata,
                                                          std::size_t count) const {
  constexpr Bounds kNone{std::numeric_limits<double>::max(), std::numeric_limits<double>::lowest()};
  std::vector<PredictionSummary> summaries(count,
                                           {.pivot = pivot_, .excess = kNone, .count = kNone});
  const auto stratum_of = [&](std::uint32_t row) { return strata.empty() ? 0 : strata[row]; };
  for (std::uint32_t row = 0; row < is_known.size();) {
    const std::uint32_t stratum = stratum_of(row);
    PredictionSummary summary = summaries[stratum];  // A copy stays in registers.
    for (; row < is_known.size() && stratum_of(row) == stratum; ++row) {
      if (is_known[row]) continue;
      summary.total += Of(row);
      Include(summary.excess, At(excesses_, row));
      Include(summary.count, At(counts_, row));
    }
    summaries[stratum] = summary;
  }
  return summaries;
}

}  // namespace viva
