#include "stats/features.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "stats/random.h"
#include "stats/ridge.h"

namespace viva {
namespace {

constexpr std::size_t kScalarWidth = 4;
constexpr float kMostDeviations = 8;
constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();

RowNumbers SomeRows(std::uint32_t rows, std::uint32_t most) {
  RowNumbers some(std::min(rows, most));
  Random random(0);
  for (std::uint32_t i = 0; i < some.size(); ++i) some[i] = rows <= most ? i : random.Below(rows);
  return some;
}

std::array<float, kScalarWidth> RawFeatures(float value, float rank) {
  return {value, rank, std::log(rank / (1 - rank)), std::isnan(value) ? 1.0F : 0.0F};
}

float Standard(float value, float centre, float scale) {
  const float deviations = (value - centre) * scale;
  const float known = deviations == deviations ? deviations : 0;
  const float capped = known < kMostDeviations ? known : kMostDeviations;
  return capped > -kMostDeviations ? capped : -kMostDeviations;
}

}  // namespace

Features::Features(const ProxyScore& proxy, std::uint32_t rows) : proxy_(&proxy) {
  const bool is_scalar = proxy.width == 1;
  const RowNumbers sample = SomeRows(rows, is_scalar ? 8192 : 1024);
  if (is_scalar) {
    std::vector<float> sorted;
    for (const std::uint32_t row : sample) {
      if (!std::isnan(proxy.values[row])) sorted.push_back(proxy.values[row]);
    }
    if (sorted.empty()) sorted.push_back(0);
    std::ranges::sort(sorted);
    const double size = sorted.size();
    for (std::size_t level = 0; level < kLevels; ++level) {
      const double odds = std::pow(2 * size, 2.0 * level / (kLevels - 1) - 1);
      quantiles_.push_back(sorted[static_cast<std::size_t>(size * odds / (1 + odds))]);
      const auto [first, last] = std::ranges::equal_range(sorted, quantiles_.back());
      ranks_.push_back(((first - sorted.begin()) + (last - sorted.begin())) / (2 * size));
    }
    quantiles_.push_back(kMissing);
    ranks_.push_back(kMissing);
  }

  struct Sums {
    double count = 0;
    double mean = 0;
    double squares = 0;
  };
  std::vector<Sums> sums(is_scalar ? kScalarWidth : proxy.width);
  const auto add = [&](std::span<const float> raw) {
    for (std::size_t i = 0; i < raw.size(); ++i) {
      if (!std::isfinite(raw[i])) continue;
      const double deviation = raw[i] - sums[i].mean;
      sums[i].mean += deviation / ++sums[i].count;
      sums[i].squares += deviation * (raw[i] - sums[i].mean);
    }
  };
  for (const std::uint32_t row : sample) {
    if (is_scalar) {
      const std::size_t level = LevelOf(proxy.values[row]);
      add(RawFeatures(quantiles_[level], ranks_[level]));
    } else {
      add(std::span(proxy.values).subspan(row * proxy.width, proxy.width));
    }
  }
  for (const auto& [count, mean, squares] : sums) {
    centres_.push_back(mean);
    scales_.push_back(squares > 0 ? std::sqrt(count / squares) : 0);
  }
}

void Features::Read(std::uint32_t row, std::span<float> features) const {
  if (proxy_->width == 1) return ReadLevel(LevelOf(proxy_->values[row]), features);
  Standardise(std::span(proxy_->values).subspan(row * width(), width()), features);
}

void Features::AddScores(std::span<const float> weights, std::span<float> scores) const {
  std::vector<float> features(width());
  if (proxy_->width == 1) {
    std::array<float, kLevels + 1> by_level;
    for (std::size_t level = 0; level <= kLevels; ++level) {
      ReadLevel(level, features);
      by_level[level] = Dot(features, weights);
    }
    for (std::size_t row = 0; row < scores.size(); ++row)
      scores[row] += by_level[LevelOf(proxy_->values[row])];
    return;
  }
  for (std::uint32_t row = 0; row < scores.size(); ++row) {
    Read(row, features);
    scores[row] += Dot(features, weights);
  }
}

// A branchless binary search, since its branches could not be predicted.
std::size_t Features::LevelOf(float value) const {
  if (std::isnan(value)) return kLevels;
  std::size_t level = 0;
  for (std::size_t step = kLevels / 2; step > 0; step /= 2)
    level += step * std::size_t{quantiles_[level + step] <= value};
  return level;
}

void Features::ReadLevel(std::size_t level, std::span<float> features) const {
  Standardise(RawFeatures(quantiles_[level], ranks_[level]), features);
}

void Features::Standardise(std::span<const float> raw, std::span<float> features) const {
  constexpr std::size_t kLanes = 4;  // A loop of fixed length is vectorised.
  std::size_t i = 0;
  for (; i + kLanes <= raw.size(); i += kLanes) {
    std::array<float, kLanes> lanes;
    for (std::size_t k = 0; k < kLanes; ++k)
      lanes[k] = Standard(raw[i + k], centres_[i + k], scales_[i + k]);
    for (std::size_t k = 0; k < kLanes; ++k) features[i + k] = lanes[k];
  }
  for (; i < raw.size(); ++i) features[i] = Standard(raw[i], centres_[i], scales_[i]);
}

}  // namespace viva
