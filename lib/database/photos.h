#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "store/segment_store.h"
#include "viva/photo.h"

namespace viva {

// One picture, and what messages call it.
struct NamedPhoto {
  std::string name;
  Photo photo;
};

// Checks the photos as far as can be without reading them, and lists folders and globs.
absl::StatusOr<std::vector<NamedPhoto>> ListPhotos(std::span<const Photo> photos);

// Takes one that ListPhotos gave. An error gives the cause alone.
absl::StatusOr<FramePtr> ReadPhoto(const Photo& photo, SegmentStore& segments);

}  // namespace viva
