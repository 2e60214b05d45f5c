#pragma once

#include <array>
#include <optional>
#include <span>

#include "core/planes.h"
#include "model/resampling.h"
#include "viva/box.h"

namespace viva {

// Part of every model's version: raise it when the same frame would give another tensor or, from
// the same output, other detections.
inline constexpr int kPipelineVersion = 1;

// How a frame becomes a model's input: resize, crop the centre, normalise.
struct Preprocessing {
  // Either stretch to a size, or keep the shape: scale the short side to a length, unless the long
  // side would then pass its own limit.
  Size stretch;
  int short_side = 0;
  int max_long_side = 0;
  Size crop;  // Zero for none.
  Filter filter = Filter::kBilinear;
  std::array<float, 3> mean = {0, 0, 0};  // For RGB from 0 to 1.
  std::array<float, 3> deviation = {1, 1, 1};
  // For an embedding model that stretches, and is sensitive to how pixels are rounded. On the CPU,
  // the frame is converted to RGB and given to ResizeInBytes.
  bool in_bytes = false;

  Size Resized(Size frame) const;
  Size InputSize(Size frame) const { return crop.width > 0 ? crop : Resized(frame); }
  // The part of the frame that the model sees.
  Box Visible(Size frame) const;
  Resampling Plan(const Picture& picture) const;
};

// The x and y of the eyes, the tip of the nose and the corners of the mouth. Of each pair, the one
// on the left of an upright picture comes first.
using Landmarks = std::array<std::array<double, 2>, 5>;

// How a face becomes a model's input.
struct FaceCrop {
  Size size;
  // Either the face is turned and scaled to bring its landmarks near these pixels, or the crop is
  // centred on its box, and `box_scale` times as wide as the box's long side.
  std::optional<Landmarks> landmarks;
  double box_scale = 1;
  std::array<float, 3> mean = {0, 0, 0};  // For RGB from 0 to 1.
  std::array<float, 3> deviation = {1, 1, 1};
};

// Goes from planes in the host's memory straight to the model's input, as rows of RGB pixels.
// `tensor` has room for InputSize(picture.shown).
void Preprocess(const Picture& picture, const Preprocessing& how, std::span<float> tensor);

}  // namespace viva
