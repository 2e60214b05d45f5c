#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "exec/video_access.h"
#include "viva/photo.h"

namespace viva {

struct OpenedFile {
  Timeline timeline;
  std::unique_ptr<FrameReader> reader;
};

// An image or a video, which need not be in any table. An error gives the cause alone.
absl::StatusOr<OpenedFile> OpenMedia(const std::string& path, const Archive& archive);

// One picture, and what messages call it.
struct NamedPhoto {
  std::string name;
  Photo photo;
};

// Checks the photos as far as can be without reading them, and lists folders and globs.
absl::StatusOr<std::vector<NamedPhoto>> ListPhotos(std::span<const Photo> photos);

// Takes one that ListPhotos gave. An error gives the cause alone.
absl::StatusOr<FramePtr> ReadPhoto(const Photo& photo, const Archive& archive);

}  // namespace viva
