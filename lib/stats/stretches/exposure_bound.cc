#include "stats/stretches/exposure_bound.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace viva {
namespace {

// Exposures are sorted into bins by the first bits of their floats. Those below the least share the
// first bin, whose edge is 0.
constexpr float kLeastExposure = 0x1p-24F;
constexpr float kMostExposure = 0x1p6F;
constexpr int kExposureBitsDropped = 16;

constexpr std::uint32_t ExposureBits(float exposure) {
  return std::bit_cast<std::uint32_t>(exposure) >> kExposureBitsDropped;
}

constexpr std::uint32_t ExposureBin(float exposure) {
  return ExposureBits(std::clamp(exposure, kLeastExposure, kMostExposure)) -
         ExposureBits(kLeastExposure);
}

float LeastExposureIn(std::uint32_t bin) {
  if (bin == 0) return 0;
  return std::bit_cast<float>((bin + ExposureBits(kLeastExposure)) << kExposureBitsDropped);
}

}  // namespace

ExposureBound::ExposureBound(std::uint32_t size, double risk) : risk_(risk), exposures_(size) {}

// The rates are laid end to end and cut at each whole number, and each part gets one uniform draw.
// A marked draw multiplies the wealth by 1 - stake. Over a part, that has the mean 1 - x, where x
// is the exposure of its marked rows, so multiplying by exp(x) as well leaves a mean of at most 1.
RowNumbers ExposureBound::Draw(std::span<const float> stakes, double level, double most,
                               Random& random) {
  // Higher rates would often draw a row twice.
  constexpr float kMostRate = 0.5;
  std::vector<float>& rates = unsettled_exposures_;
  rates.assign(exposures_.size(), 0);
  double total = 0;
  for (std::size_t row = 0; row < rates.size(); ++row) {
    const float missing = static_cast<float>(level) - exposures_[row];
    if (stakes[row] > 0 && missing > 0) rates[row] = std::min(missing / stakes[row], kMostRate);
    total += rates[row];
  }
  const double share = total > most ? most / total : 1;

  unsettled_bets_.clear();
  RowNumbers rows;
  double reached = 0;
  double parts = 0;
  double next = random.Fraction();
  for (std::uint32_t row = 0; row < rates.size(); ++row) {
    const double rate = share * rates[row];
    reached += rate;
    while (next < reached) {
      next = ++parts + random.Fraction();
      unsettled_bets_.push_back({row, -std::log1p(-stakes[row])});
      if (rows.empty() || rows.back() != row) rows.push_back(row);
    }
    rates[row] = static_cast<float>(rate * stakes[row]);
  }
  return rows;
}

void ExposureBound::Settle() {
  for (std::size_t row = 0; row < unsettled_exposures_.size(); ++row)
    exposures_[row] += unsettled_exposures_[row];
  bets_.insert(bets_.end(), unsettled_bets_.begin(), unsettled_bets_.end());
  unsettled_exposures_.clear();
  unsettled_bets_.clear();
}

double ExposureBound::Allowance(std::span<const Role> roles) const {
  double allowance = -std::log(risk_);
  for (const auto [row, loss] : bets_) allowance += roles[row] == Role::kUnmarked ? 0 : loss;
  for (std::size_t row = 0; row < roles.size(); ++row) {
    if (roles[row] == Role::kMarked) allowance -= exposures_[row];
  }
  return std::max(allowance, 0.0);
}

// The most rows fit into the allowance if they are the least exposed.
double ExposureBound::Most(std::span<const Role> roles) const {
  std::vector<std::uint32_t> counts(ExposureBin(kMostExposure) + 1);
  for (std::size_t row = 0; row < roles.size(); ++row) {
    if (roles[row] == Role::kCounted) ++counts[ExposureBin(exposures_[row])];
  }
  double allowance = Allowance(roles);
  double most = 0;
  for (std::uint32_t bin = 0; bin < counts.size(); ++bin) {
    const double each = LeastExposureIn(bin);
    if (counts[bin] * each > allowance) return most + std::floor(allowance / each);
    most += counts[bin];
    allowance -= counts[bin] * each;
  }
  return most;
}

}  // namespace viva
