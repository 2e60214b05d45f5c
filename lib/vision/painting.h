#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "core/planes.h"
#include "viva/value.h"

// Preparing frames for people to look at.

namespace viva {

// Leaves of each box, and a margin around it, only a few patches of colour. It works in place.
absl::Status Blur(const Image& image, std::span<const Detection> found);

// Draws each box with any label and its score, in place. A label always has the same colour.
absl::Status Outline(const Image& image, std::span<const Detection> found);

// The largest size of this shape within `bounds`.
Size SizeWithin(Size size, Size bounds);

// These two return the image itself if it already has the size.
absl::StatusOr<Image> Scale(const Image& image, Size size);
absl::StatusOr<Image> CentreOnBlack(const Image& image, Size canvas);

}  // namespace viva
