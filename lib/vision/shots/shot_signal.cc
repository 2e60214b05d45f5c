#include "vision/shots/shot_signal.h"

#include <algorithm>

namespace viva {
namespace {

// Each is a fifteenth more than the last, which is made without a logarithm that may vary.
constexpr auto kEnergyLevels = [] {
  std::array<std::int64_t, 256> levels{};
  for (std::size_t i = 1; i < levels.size(); ++i) levels[i] = levels[i - 1] * 16 / 15 + 1;
  return levels;
}();

}  // namespace

ShotSignal ShotSignal::Of(const Miniature& picture, const Texture& texture, const Texture* before) {
  constexpr int kCellWidth = Miniature::kWidth / kColumns;
  constexpr int kCellHeight = Miniature::kHeight / kLines;
  constexpr int kLevel = kCellWidth * kCellHeight * Miniature::kSteps;
  std::array<int, kCells> sums{};
  for (int y = 0; y < Miniature::kHeight; ++y) {
    for (int x = 0; x < Miniature::kWidth; ++x)
      sums[y / kCellHeight * kColumns + x / kCellWidth] += picture.luma[y * Miniature::kWidth + x];
  }
  const auto [least, most] = std::ranges::minmax(sums);
  const auto halved = [](int colour) {
    return static_cast<std::int8_t>(std::clamp(colour / 2, -127, 127));
  };
  ShotSignal signal{
      .detail = static_cast<std::uint16_t>(texture.detail),
      .change =
          static_cast<std::uint8_t>(before ? UnexplainedChange(*before, texture) : kNoFrameBefore),
      .log_energy = static_cast<std::uint8_t>(
          std::ranges::upper_bound(kEnergyLevels, texture.energy) - kEnergyLevels.begin() - 1),
      .blue = halved(picture.blue),
      .red = halved(picture.red),
      .darkest = static_cast<std::uint8_t>(least / kLevel),
      .brightest = static_cast<std::uint8_t>((most + kLevel - 1) / kLevel)};
  const int range = std::max(1, (signal.brightest - signal.darkest) * kLevel);
  for (int cell = 0; cell < kCells; ++cell) {
    const int step = (15 * (sums[cell] - signal.darkest * kLevel) + range / 2) / range;
    signal.steps[cell / 2] |= step << (cell % 2 * 4);
  }
  return signal;
}

std::array<float, ShotSignal::kCells> ShotSignal::Levels() const {
  std::array<float, kCells> levels{};
  const auto level = [this](int step) {
    return static_cast<float>(15 * darkest + step * (brightest - darkest)) / 15;
  };
  for (std::size_t i = 0; i < steps.size(); ++i) {
    levels[2 * i] = level(steps[i] % 16);
    levels[2 * i + 1] = level(steps[i] / 16);
  }
  return levels;
}

float ShotSignal::Energy() const { return static_cast<float>(kEnergyLevels[log_energy]); }

std::optional<ShotSignal> ShotSignal::Unpack(std::span<const std::int64_t> words) {
  Words all{};
  if (words.size() != all.size()) return std::nullopt;
  std::ranges::copy(words, all.begin());
  return std::bit_cast<ShotSignal>(all);
}

}  // namespace viva
