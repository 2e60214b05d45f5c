#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "media/display/crop.h"
#include "media/ffmpeg.h"

namespace viva {

// How a player shows a stored picture.
struct Display {
  Orientation orientation;
  int width = 0;
  int height = 0;
  Crop crop;  // The part of the decoded frame that is stretched and turned to that size.
};

// For one frame or, with none, as the stream's header has it. Fails past the limits on size.
absl::StatusOr<Display> DisplayOf(AVStream& stream, AVFrame* frame);

// What ingest tells the user about pictures that cannot be shown as they are meant to be.
std::vector<std::string> PictureWarnings(const AVStream& stream);

// A view of a frame that names its colour matrix. None unless it is YUV with luma in its own plane.
std::optional<Planes> YuvPlanes(const AVFrame& frame);

// Makes a Frame of what a decoder gave. `gpu` is the one that holds it, if it is a surface.
absl::StatusOr<FramePtr> MakePicture(AVStream& stream, av::Ptr<AVFrame> frame,
                                     std::optional<int> gpu);

}  // namespace viva
