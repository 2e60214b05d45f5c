#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "viva/value.h"

namespace viva {

// A temporary file beside `path`, so that it can be renamed into place once it is whole.
std::filesystem::path DraftFor(const std::filesystem::path& path);

// Fails unless the path's suffix is that of a PNG or a JPEG file.
absl::Status CheckPictureSuffix(const std::filesystem::path& path);

// Writes a PNG or a JPEG file, by the suffix. The path is replaced only by a whole one.
absl::Status WritePictureFile(const Image& image, const std::filesystem::path& path);

}  // namespace viva
