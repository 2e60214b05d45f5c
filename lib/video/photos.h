#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "video/video_source.h"
#include "viva/photo.h"

namespace viva {

struct OpenedFile {
  Timeline timeline;
  std::unique_ptr<FrameReader> reader;
};

// Fails for a file of sound alone. The error does not name the file.
absl::Status CheckHasPicture(const Segment& segment);

// Opens an image or a video, which need not be in any table. An error does not name the file.
absl::StatusOr<OpenedFile> OpenMedia(const std::string& path, const VideoSource& video_source);

// One picture, and what messages call it.
struct NamedPhoto {
  std::string name;
  Photo photo;
};

// Checks the photos as far as can be without reading them, and lists folders and globs.
absl::StatusOr<std::vector<NamedPhoto>> ListPhotos(std::span<const Photo> photos);

// Reads a photo that ListPhotos gave. An error does not name the photo.
absl::StatusOr<FramePtr> ReadPhoto(const Photo& photo, const VideoSource& video_source);

}  // namespace viva
