#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"

// The image operations, and the text that stands for them (see core/images.h). That text keys
// cached results, so an operation that came to give other pixels would need another name.

namespace viva {

// Checks the numbers of crop, resize, rotate, threshold, grid or draw, and writes that edit down.
// It is empty if it would leave no pixel.
absl::StatusOr<std::string> WriteEdit(std::string_view name, std::span<const double> given);

// Does those of the edits that the frame has not had. They must begin with those that it has.
absl::StatusOr<FramePtr> ApplyEdits(const FramePtr& frame, std::string_view edits);

// The size of the image that the edits make of a frame.
absl::StatusOr<Size> SizeAfter(std::string_view edits, Size frame);

// Takes boxes in the image that the edits `from` make of a frame to where they lie in the image
// that `to` makes of it. They are cut at its edge, and those that have no area in it are left out.
// Fails if one image is turned and the other is not, since a box is then no box.
absl::StatusOr<std::vector<Detection>> MoveBoxes(std::vector<Detection> found, Size frame,
                                                 std::string_view from, std::string_view to);

}  // namespace viva
