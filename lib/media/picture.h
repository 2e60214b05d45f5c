#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "media/ffmpeg.h"

namespace viva {

// How a player shows a stored picture.
struct Display {
  Orientation orientation;
  int width = 0;
  int height = 0;
};

// For one frame or, with none, as the stream's header has it. Fails past the limits on size.
absl::StatusOr<Display> DisplayOf(AVStream& stream, AVFrame* frame);

// A view of a frame that names its colour matrix. None unless it is YUV with luma in its own plane.
std::optional<Planes> YuvPlanes(const AVFrame& frame);

// Makes a Frame of what a decoder gave. `gpu` is the one that holds it, if it is a surface.
absl::StatusOr<FramePtr> MakePicture(AVStream& stream, av::Ptr<AVFrame> frame,
                                     std::optional<int> gpu);

}  // namespace viva
