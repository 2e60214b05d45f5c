#pragma once

#include "core/segment.h"
#include "media/clock/file_part.h"

namespace viva {

// Offers to `capture` the EXIF and XMP data of a JPEG, PNG, WebP, TIFF, HEIC, AVIF or JPEG XL file.
// It leaves any other file alone, and fails only if the source does.
absl::Status ReadPhotoTags(MetadataReader& reader, Capture& capture);

}  // namespace viva
