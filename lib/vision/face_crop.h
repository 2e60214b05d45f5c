#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "model/settings.h"
#include "vision/face.h"

namespace viva {

// A model's input for one face of the image, as rows of RGB pixels. Past the image's edge is black.
absl::StatusOr<std::vector<float>> CropFace(const Image& image, const Face& face,
                                            const FaceCrop& how);

}  // namespace viva
