#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/frame.h"

namespace viva {

// All that is cached of a frame to find shots: how it differs from the frame before, and enough of
// its look to compare it with frames further off.
struct ShotSignal {
  static constexpr std::string_view kVersion = "1";
  static constexpr int kColumns = 8;
  static constexpr int kLines = 6;
  static constexpr int kCells = kColumns * kLines;

  using Words = std::array<std::int64_t, 4>;

  Words Pack() const { return std::bit_cast<Words>(*this); }
  // None unless they are as many as Pack gives.
  static std::optional<ShotSignal> Unpack(std::span<const std::int64_t> words);

  std::array<std::uint8_t, 32> bytes{};
};

// `before` is null if that frame cannot be decoded.
absl::StatusOr<ShotSignal> MeasureShotSignal(const FramePtr& before, const FramePtr& now);

}  // namespace viva
