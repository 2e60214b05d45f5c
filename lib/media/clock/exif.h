#pragma once

#include <string_view>

#include "core/segment.h"
#include "media/clock/file_part.h"

namespace viva {

// Offers to `capture` what a TIFF structure says, which may follow the signature "Exif". FFmpeg
// has a public reader of EXIF only from version 8 on.
void ReadExif(FilePart exif, Capture& capture);

// Offers the time of capture in an XMP packet. A photo's date of creation counts as that, but a
// video's is that of the editor's export.
void ReadXmp(std::string_view xmp, bool is_photo, Capture& capture);

}  // namespace viva
