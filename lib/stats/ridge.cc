#include "stats/ridge.h"

#include <array>
#include <numeric>

namespace viva {
namespace {

// Loops over this many floats vectorise without permission to reorder sums.
constexpr std::size_t kLanes = 16;

void AddScaled(std::span<float> sum, float scale, std::span<const float> addend) {
  std::size_t i = 0;
  for (; i + kLanes <= sum.size(); i += kLanes) {
    std::array<float, kLanes> lanes;
    for (std::size_t k = 0; k < kLanes; ++k) lanes[k] = sum[i + k] + scale * addend[i + k];
    for (std::size_t k = 0; k < kLanes; ++k) sum[i + k] = lanes[k];
  }
  for (; i < sum.size(); ++i) sum[i] += scale * addend[i];
}

// The sum of the examples, each weighted by how far its value is above the mean of all.
std::vector<float> Covariances(std::span<const std::span<const float>> examples,
                               std::span<const float> values, std::size_t width) {
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / values.size();
  std::vector<float> sum(width);
  for (std::size_t i = 0; i < examples.size(); ++i) AddScaled(sum, values[i] - mean, examples[i]);
  return sum;
}

}  // namespace

float Dot(std::span<const float> a, std::span<const float> b) {
  float sum = 0;
  std::size_t i = 0;
  if (a.size() >= kLanes) {
    std::array<float, kLanes> lanes{};
    for (; i + kLanes <= a.size(); i += kLanes) {
      for (std::size_t k = 0; k < kLanes; ++k) lanes[k] += a[i + k] * b[i + k];
    }
    sum = std::accumulate(lanes.begin(), lanes.end(), 0.0F);
  }
  for (; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

// Conjugate gradients on the normal equations, which are never formed.
std::vector<float> FitRidge(std::span<const std::span<const float>> examples,
                            std::span<const float> outcomes, std::size_t width, double penalty) {
  constexpr int kMostSteps = 12;
  constexpr float kTolerance = 1e-6F;
  std::vector<float> weights(width);
  std::vector<float> residual = Covariances(examples, outcomes, width);
  std::vector<float> direction = residual;
  std::vector<float> scores(examples.size());
  float norm = Dot(residual, residual);
  const float enough = norm * kTolerance;
  for (int step = 0; step < kMostSteps && norm > enough; ++step) {
    for (std::size_t i = 0; i < examples.size(); ++i) scores[i] = Dot(examples[i], direction);
    std::vector<float> image = Covariances(examples, scores, width);
    AddScaled(image, penalty, direction);
    const float curvature = Dot(direction, image);
    if (!(curvature > 0)) break;
    AddScaled(weights, norm / curvature, direction);
    AddScaled(residual, -norm / curvature, image);
    const float next_norm = Dot(residual, residual);
    for (std::size_t i = 0; i < width; ++i)
      direction[i] = residual[i] + next_norm / norm * direction[i];
    norm = next_norm;
  }
  return weights;
}

}  // namespace viva
