#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "stats/population.h"

namespace viva {

// A proxy score as features for a linear fit: finite, centred, and of about unit variance.
class Features {
 public:
  // Standardises by a sample of a few thousand rows. `proxy` must outlive the features.
  Features(const ProxyScore& proxy, std::uint32_t rows);

  std::size_t width() const { return centres_.size(); }
  void Read(std::uint32_t row, std::span<float> features) const;

  // Adds to each row's score the dot product of its features and the `weights`.
  void AddScores(std::span<const float> weights, std::span<float> scores) const;

  // The quantile of a scalar's value, below kLevels. It is kLevels if the value is missing.
  static constexpr std::size_t kLevels = 256;
  std::size_t LevelOf(float value) const;

 private:
  void ReadLevel(std::size_t level, std::span<float> features) const;
  void Standardise(std::span<const float> raw, std::span<float> features) const;

  const ProxyScore* proxy_;
  // A scalar is rounded to one of these quantiles, which are closest together in the tails. Its
  // features are that value, its rank, the rank's log-odds, and whether it is missing.
  std::vector<float> quantiles_;
  std::vector<float> ranks_;
  std::vector<float> centres_;
  std::vector<float> scales_;
};

}  // namespace viva
