#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "model/patches.h"
#include "model/phrase_detector.h"

// Lets a picture of a thing stand for a phrase.

namespace viva {

// The unit vector of the thing that fills the picture.
absl::StatusOr<std::vector<float>> QueryOfPicture(const Frame& picture,
                                                  const PatchEncoder& encoder);

// Each patch's score for such a vector, on about the scale of a phrase's.
std::vector<float> ScoresForPicture(const Patches& patches, std::span<const float> query);

}  // namespace viva
