#include "model/speech/loudness.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <ranges>

#include "viva/value.h"

namespace viva {
namespace {

constexpr std::int64_t kStepMilliseconds = 20;
constexpr std::size_t kStepSamples = Audio::kRate * kStepMilliseconds / 1000;
constexpr double kSilence = 1e-6;
constexpr double kQuiet = 0.003;          // 25 dB below the loudest.
constexpr std::int64_t kMarginSteps = 5;  // Words begin and end softly.

// The first of the loud steps that has some more within a second. That passes over a click, or the
// edge of a neighbouring phrase.
std::int64_t Edge(const auto& loud) {
  constexpr std::int64_t kMore = 10;
  constexpr std::int64_t kSecond = 1000 / kStepMilliseconds;
  for (std::int64_t i = 0; i + kMore < std::ssize(loud); ++i) {
    if (std::abs(loud[i + kMore] - loud[i]) <= kSecond) return loud[i];
  }
  return loud[0];
}

}  // namespace

Loudness::Loudness(std::span<const float> samples) {
  for (; samples.size() >= kStepSamples; samples = samples.subspan(kStepSamples)) {
    const float* step = samples.data();
    powers_.push_back(std::inner_product(step, step + kStepSamples, step, 0.0) / kStepSamples);
  }
}

std::optional<Loudness::Range> Loudness::Audible(Range range) const {
  const std::int64_t begin = std::max<std::int64_t>(range.start / kStepMilliseconds, 0);
  const std::int64_t end = std::min(range.end / kStepMilliseconds, std::ssize(powers_));
  if (begin >= end) return std::nullopt;
  const double loudest = *std::max_element(powers_.begin() + begin, powers_.begin() + end);
  std::vector<std::int64_t> loud;
  for (std::int64_t step = begin; step < end; ++step) {
    if (powers_[step] >= std::max(kSilence, kQuiet * loudest)) loud.push_back(step);
  }
  if (loud.empty()) return std::nullopt;
  return Range{
      std::max(begin, Edge(loud) - kMarginSteps) * kStepMilliseconds,
      std::min(end, Edge(loud | std::views::reverse) + 1 + kMarginSteps) * kStepMilliseconds};
}

}  // namespace viva
