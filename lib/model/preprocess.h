#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/frame.h"

namespace viva {

// Part of every model's version: raise it when the same frame would give another tensor or, from
// the same output, other detections.
inline constexpr int kPipelineVersion = 1;

struct Size {
  int width = 0;
  int height = 0;

  friend auto operator<=>(const Size&, const Size&) = default;
};

// How a frame becomes a model's input: resize, crop the centre, normalise.
struct Preprocessing {
  // Both are antialiased, as Pillow's are.
  enum class Filter : std::uint8_t { kBilinear, kBicubic };

  // Either stretch to a size, or keep the shape: scale the short side to a length, unless the long
  // side would then pass its own limit.
  Size stretch;
  int short_side = 0;
  int max_long_side = 0;
  Size crop;  // Zero for none.
  Filter filter = Filter::kBilinear;
  std::array<float, 3> mean = {0, 0, 0};  // Of RGB from 0 to 1.
  std::array<float, 3> deviation = {1, 1, 1};

  Size Resized(Size frame) const;
  Size InputSize(Size frame) const { return crop.width > 0 ? crop : Resized(frame); }
  // The part of the frame that the model sees.
  Box Visible(Size frame) const;
};

// Goes from the stored planes straight to the model's input, as rows of RGB pixels. `frame` is the
// size shown, and `tensor` has room for InputSize(frame).
void Preprocess(const Planes& planes, Size frame, const Preprocessing& how,
                std::span<float> tensor);

}  // namespace viva
